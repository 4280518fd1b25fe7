// Package report writes a batch's results for people and for programs: findings first, then failures,
// then cost.
package report

import (
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"agentfleet/protocol"
)

// Format writes the report of a batch whose Tickets are filled in.
type Format func(w io.Writer, batch protocol.BatchView) error

// ForFile picks the format that a file's extension asks for.
func ForFile(path string) (Format, error) {
	switch strings.ToLower(filepath.Ext(path)) {
	case ".md", ".markdown":
		return Markdown, nil
	case ".json":
		return JSON, nil
	}
	return nil, fmt.Errorf("cannot write a report as %q; end the file's name in .md or .json", path)
}

// report is a batch arranged for reading. Every format draws on it, so they agree, and none can show
// a placeholder.
type report struct {
	protocol.BatchView
	// groupedBy is the var that groups divides the results by, if there is one.
	groupedBy string
	groups    []group
	rules     []ruleCount
	failures  []failure
}

func newReport(batch protocol.BatchView) report {
	batch.Tickets = slices.Clone(batch.Tickets)
	var results []result
	for i, t := range batch.Tickets {
		batch.Tickets[i] = withoutPlaceholders(t, batch.DryRun)
		if t.Status.Answered() {
			results = append(results, newResult(batch.Tickets[i]))
		}
	}
	r := report{BatchView: batch, groupedBy: groupingVar(results), rules: countRules(batch.Tickets), failures: groupFailures(batch.Tickets)}
	r.groups = groupResults(results, r.groupedBy)
	return r
}

func withoutPlaceholders(t protocol.TicketView, dryRun bool) protocol.TicketView {
	vars := make(protocol.Vars, len(t.Vars))
	for name, value := range t.Vars {
		if !slices.Contains(t.Placeholders, name) {
			vars[name] = value
		}
	}
	if t.Vars = vars; dryRun {
		t.Output = ""
	}
	return t
}

// chosen lists the tickets that were not skipped.
func (r report) chosen() []protocol.TicketView {
	return slices.DeleteFunc(slices.Clone(r.Tickets), func(t protocol.TicketView) bool { return t.Status == protocol.Skipped })
}

// keysWith lists the tickets that have one of the statuses.
func (r report) keysWith(statuses ...protocol.Status) (keys []string) {
	for _, t := range r.Tickets {
		if slices.Contains(statuses, t.Status) {
			keys = append(keys, t.Key)
		}
	}
	return keys
}

// leftOver is a kind of ticket that has neither a result nor an error.
type leftOver struct {
	label string
	keys  []string
}

func (r report) leftOvers() []leftOver {
	return slices.DeleteFunc([]leftOver{
		{"Still to do", r.keysWith(protocol.Pending, protocol.Running, protocol.Paused)},
		{"Cancelled", r.keysWith(protocol.Cancelled)},
		{"Skipped", r.keysWith(protocol.Skipped)},
	}, func(l leftOver) bool { return len(l.keys) == 0 })
}
