// Package report writes a batch's results for people and for programs: the batch as a whole first, then each
// ticket's findings, then failures, then cost.
package report

import (
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"agentfleet/protocol"
)

// Format is one way to write a report.
type Format func(Report, io.Writer) error

// ForFile picks the format that a file's extension asks for.
func ForFile(path string) (Format, error) {
	switch strings.ToLower(filepath.Ext(path)) {
	case ".md", ".markdown":
		return Report.Markdown, nil
	case ".html", ".htm":
		return Report.HTML, nil
	case ".csv":
		return Report.CSV, nil
	case ".json":
		return Report.JSON, nil
	}
	return nil, fmt.Errorf("cannot write a report as %q; end the file's name in .md, .html, .csv or .json", path)
}

// Report is a batch arranged for reading. Every format is written from a Report, so the formats agree with each other
// and none can show a dry run's placeholder.
type Report struct {
	protocol.BatchView
	// groupedBy names the var whose values divide the results into groups, if there is such a var.
	groupedBy string
	groups    []group
	briefing  Briefing
	// offered has the keys of the likely duplicates that were put to each ticket's judge.
	offered  map[string][]string
	program  string
	Rules    []ruleCount
	Failures []failure
}

// Program is the program name for suggested commands, when the report is not made by the command line.
const Program = "agentfleet"

// New arranges a batch whose Tickets are filled in. program starts each command that the report suggests, as
// in "agentfleet -C fleet".
func New(batch protocol.BatchView, program string) Report {
	batch.Tickets, batch.Overview = slices.Clone(batch.Tickets), realOverview(batch)
	var results []result
	rules, whole, offered := ruleKeys{}, newBriefer(batch), offeredTwins(batch.Facts)
	for i, t := range batch.Tickets {
		batch.Tickets[i] = withoutPlaceholders(t, batch.DryRun)
		rules.add(batch.Tickets[i])
		whole.add(batch.Tickets[i])
		if t.Status.Answered() {
			results = append(results, newResult(&batch.Tickets[i]).amongTwins(offered))
		}
	}
	r := Report{BatchView: batch, groupedBy: groupingVar(results...), Rules: rules.counts(), Failures: groupFailures(batch.Tickets)}
	r.groups, r.briefing, r.offered, r.program = groupResults(results, r.groupedBy), whole.briefing(program), offered, program
	for i, f := range r.Failures {
		// An error may suggest a command in backticks. The worker wrote it without the flags that reach the user's fleet.
		r.Failures[i].Error = strings.ReplaceAll(f.Error, "`"+Program+" run ", "`"+program+" run ")
	}
	for i, g := range r.groups {
		if r.DryRun && g.value == "" {
			r.groups[i].label = "Would run"
		}
	}
	return r
}

func offeredTwins(facts *protocol.Facts) map[string][]string {
	if facts == nil {
		return nil
	}
	offered := make(map[string][]string, len(facts.Similar))
	for _, similar := range facts.Similar {
		for _, twin := range similar.Similar {
			offered[similar.Key] = append(offered[similar.Key], twin.Key)
		}
	}
	return offered
}

func (r Report) command(words ...string) string { return r.program + " " + strings.Join(words, " ") }

func withoutPlaceholders(t protocol.TicketView, dryRun bool) protocol.TicketView {
	if dryRun && !t.Reused() {
		t.Vars, t.Output, t.AgentSummary = t.RealVars(), "", ""
	}
	return t
}

// chosen lists the tickets that were neither skipped nor reused.
func (r Report) chosen() []protocol.TicketView {
	return slices.DeleteFunc(slices.Clone(r.Tickets), func(t protocol.TicketView) bool { return t.Status == protocol.Skipped || t.Reused() })
}

func (r Report) keysWhere(match func(protocol.TicketView) bool) (keys []string) {
	for _, t := range r.Tickets {
		if match(t) {
			keys = append(keys, t.Key)
		}
	}
	return keys
}

// withoutResult groups the tickets that have neither a result nor an error.
func (r Report) withoutResult() []TicketGroup {
	all := []TicketGroup{
		{Label: "Still to do", Keys: r.keysWhere(func(t protocol.TicketView) bool { return !t.Status.Ended() })},
		{Label: "Cancelled", Keys: r.keysWhere(func(t protocol.TicketView) bool { return t.Status == protocol.Cancelled })},
	}
	skipped := map[string][]string{}
	for _, t := range r.Tickets {
		if t.Status == protocol.Skipped {
			skipped[t.SkipReason] = append(skipped[t.SkipReason], t.Key)
		}
	}
	for _, reason := range slices.Sorted(maps.Keys(skipped)) {
		all = append(all, TicketGroup{Label: strings.TrimSuffix("Skipped because "+reason, " because "), Keys: skipped[reason]})
	}
	return slices.DeleteFunc(all, func(g TicketGroup) bool { return len(g.Keys) == 0 })
}
