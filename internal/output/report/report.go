// Package report writes a batch's results for people and for programs: the batch as a whole first, then each
// ticket's findings, then failures, then cost.
package report

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"agentfleet/internal/output/report/meeting"
	"agentfleet/internal/output/spool"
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
	spool.Batch
	*survey
	// groupedBy names the var whose values divide the results into groups, if there is such a var.
	groupedBy string
	groups    []group
	briefing  Briefing
	offered   func(key string) []string
	program   string
	Rules     []ruleCount
	Failures  []failure
}

// Program is the program name for suggested commands, when the report is not made by the command line.
const Program = "agentfleet"

// New passes once over a batch, which must stay open while the report is written. program starts each command that the
// report suggests, as in "agentfleet -C fleet". Each format returns any error of the batch's lists.
func New(batch *spool.Batch, program string) Report {
	r := Report{Batch: *batch, offered: offersOf(batch), program: program}
	r.Overview = realOverview(batch.BatchView)
	s, verdicts, standings := r.takeSurvey()
	r.survey, r.Rules, r.Failures = s, s.rules.counts(), s.failed.sorted()
	r.groupedBy = verdicts.verdict()
	r.groups = s.groupResults(r.groupedBy, verdicts.places[r.groupedBy])
	r.briefing = Briefing{meeting.New(batch, standings), newOverview(r.BatchView, program), s.skippedLine()}
	for i, f := range r.Failures {
		// An error may suggest a command in backticks. The worker wrote it without the flags that reach the user's fleet.
		r.Failures[i].Error = strings.ReplaceAll(f.Error, "`"+Program+" run ", "`"+cmp.Or(program, Program)+" run ")
	}
	for i, g := range r.groups {
		if r.DryRun && g.value == "" {
			r.groups[i].label = "Would run"
		}
	}
	return r
}

// Unreadable lists the keys of the tickets whose stored runs are damaged.
func (r Report) Unreadable() []string { return r.unreadable }

func (r Report) ticket(place int) *protocol.TicketView {
	return new(withoutPlaceholders(r.Tickets.At(place), r.DryRun))
}

// result leaves out the var that the results are grouped by, once that is known.
func (r Report) result(place int) result {
	result := newResult(r.ticket(place)).amongTwins(r.offered)
	result.details = slices.DeleteFunc(result.details, func(d detail) bool { return r.groupedBy != "" && d.name == r.groupedBy })
	return result
}

func (r Report) command(words ...string) string { return r.program + " " + strings.Join(words, " ") }

func withoutPlaceholders(t protocol.TicketView, dryRun bool) protocol.TicketView {
	if dryRun && !t.Reused() {
		t.Vars, t.Output, t.AgentSummary = t.RealVars(), "", ""
	}
	return t
}

// chosen lists the places of the tickets that were neither skipped nor reused.
func (r Report) chosen() []int {
	return r.placesWhere(func(t row) bool { return t.status != protocol.Skipped && !t.reused })
}

// withoutResult groups the tickets that have neither a result nor an error.
func (r Report) withoutResult() []TicketGroup {
	all := []TicketGroup{
		{Label: "Still to do", Keys: r.keysOf(r.placesWhere(func(t row) bool { return !t.status.Ended() }))},
		{Label: "Cancelled", Keys: r.keysOf(r.placesWhere(func(t row) bool { return t.status == protocol.Cancelled }))},
	}
	for _, reason := range slices.Sorted(maps.Keys(r.skipped)) {
		all = append(all, TicketGroup{Label: strings.TrimSuffix("Skipped because "+reason, " because "), Keys: r.skipped[reason]})
	}
	return slices.DeleteFunc(all, func(g TicketGroup) bool { return len(g.Keys) == 0 })
}
