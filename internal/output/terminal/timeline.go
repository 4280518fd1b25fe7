package terminal

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"agentfleet/internal/text/humanize"
	"agentfleet/protocol"
)

// timelineRow is a turn, tool call or approval in a timeline.
type timelineRow struct {
	at                 time.Time
	what, kind, result string
	call               *protocol.Call
	took, detail       string
}

// timeline gathers the rows of one attempt.
type timeline struct {
	rows  []timelineRow
	turns int
	// pipelines has the row index of each tool pipeline that has begun. A transcript records a pipeline after its
	// inner calls, but the timeline shows it before them.
	pipelines map[string]int
}

// Timeline prints a line for each turn, tool call and approval, step by step.
func (s Screen) Timeline(run protocol.RunView, transcripts []protocol.Transcript) {
	for _, transcript := range transcripts {
		for entries := transcript.Settled(); len(entries) > 0; {
			attempt := entries[0].Attempt
			line, by := timeline{pipelines: map[string]int{}}, ""
			var notes []string
			// leading counts the notes that came before the first row.
			var leading int
			for ; len(entries) > 0 && entries[0].Attempt == attempt; entries = entries[1:] {
				if line.take(entries[0]); entries[0].Call != nil {
					by = fmt.Sprintf(": %s on %s", entries[0].Call.Agent, entries[0].Call.Model)
				}
				if note := humanize.Note(entries[0]); note != "" {
					notes = append(notes, note)
				}
				if len(line.rows) == 0 {
					leading = len(notes)
				}
			}
			if len(line.rows) > 0 {
				s.Say("\n%s%s", attemptTitle(transcript.Step, attempt), by)
				s.notes(notes[:leading])
				line.print(s, run.CreatedAt)
				notes = notes[leading:]
			}
			s.notes(notes)
		}
	}
}

func (s Screen) notes(notes []string) {
	for _, note := range notes {
		s.Say("%s", visible(note))
	}
}

func attemptTitle(step string, attempt int) string {
	if attempt == 1 {
		return "Step " + step
	}
	return fmt.Sprintf("Step %s, attempt %d", step, attempt)
}

func (t *timeline) take(entry protocol.Entry) {
	switch {
	case entry.Call != nil:
		t.takeCall(entry.Call, entry.Message)
	case entry.Tool != nil:
		t.takeUse(entry)
	case entry.Check != nil:
		t.takeCheck(*entry.Check)
	case entry.Question != nil:
		question := entry.Question
		t.rows = append(t.rows, timelineRow{
			at: question.AskedAt, what: "approval", result: "asked", detail: cmp.Or(question.Tool, "the step") + " " + protocol.ReadableJSON(question.Arguments),
		})
	case entry.Decision != nil:
		result, detail := describeDecision(*entry.Decision)
		t.rows = append(t.rows, timelineRow{at: entry.Decision.At, what: "approval", result: result, detail: detail})
	}
}

func describeDecision(decision protocol.Decision) (result, detail string) {
	result, detail = "rejected", "by "+cmp.Or(decision.By, "a person")+onlyIf(decision.Reason != "", ": "+decision.Reason)
	if decision.Approved {
		result = "approved"
	}
	return result, detail
}

// stopResults names the ways in which a reply can end badly.
var stopResults = map[protocol.Stop]string{
	protocol.StopLength:    "cut off",
	protocol.StopRefusal:   "declined",
	protocol.StopAborted:   "aborted",
	protocol.StopBadCall:   "bad tool call",
	protocol.StopBadSchema: "invalid",
}

func (t *timeline) takeCall(call *protocol.Call, reply *protocol.Message) {
	row := timelineRow{
		at: call.At, what: fmt.Sprint("turn ", t.turns+1), kind: "model", result: "no reply",
		call: call, took: humanize.Milliseconds(call.DurationMS), detail: callNote(*call),
	}
	if reply != nil {
		t.turns++
		row.result = cmp.Or(stopResults[reply.Stop], onlyIf(len(reply.ToolCalls) > 0, humanize.Count(len(reply.ToolCalls), "call")), "answered")
		row.detail = cmp.Or(row.detail, reply.Text, reply.StopDetail)
	}
	t.rows = append(t.rows, row)
}

func (t *timeline) takeCheck(check protocol.CheckResult) {
	t.rows = append(t.rows, timelineRow{
		at: check.At.Add(-time.Duration(check.DurationMS) * time.Millisecond), what: "check", kind: "fleet",
		result: cmp.Or(onlyIf(check.Passed, "passed"), "failed"), took: humanize.Milliseconds(check.DurationMS), detail: humanize.Command(check.Command),
	})
}

func (t *timeline) takeUse(entry protocol.Entry) {
	use := entry.Tool
	path := strings.Split(use.Place, "/")
	for depth := 1; depth < len(path); depth++ {
		outer := strings.Join(path[:depth], "/")
		if _, begun := t.pipelines[outer]; !begun {
			t.pipelines[outer] = len(t.rows)
			t.rows = append(t.rows, timelineRow{at: use.At, what: nested(depth-1, "tool pipeline"), kind: "pipeline", result: "unfinished"})
		}
		row := &t.rows[t.pipelines[outer]]
		row.at = earlier(row.at, use.At)
	}
	row := timelineRow{
		at: use.At, what: nested(len(path)-1, use.Tool), kind: use.Resource, result: string(use.Outcome), detail: protocol.ReadableJSON(use.Arguments),
	}
	if !use.Success {
		row.detail = entry.ToolOutput() + " " + row.detail
	}
	if use.DurationMS > 0 || use.Outcome == protocol.ToolSucceeded || use.Outcome == protocol.ToolFailed {
		row.took = humanize.Milliseconds(use.DurationMS)
	}
	if i, begun := t.pipelines[use.Place]; begun {
		row.at = earlier(row.at, t.rows[i].at)
		t.rows[i] = row
		return
	}
	t.rows = append(t.rows, row)
}

func earlier(a, b time.Time) time.Time { return slices.MinFunc([]time.Time{a, b}, time.Time.Compare) }

func nested(depth int, name string) string { return strings.Repeat("- ", depth) + name }

func (t *timeline) print(s Screen, start time.Time) {
	table := newTable("AT", "WHAT", "TYPE", "RESULT", "IN", "OUT", "COST", "TIME", "DETAIL").alignRight(4, 5, 6, 7)
	for _, row := range t.rows {
		var in, out, cost string
		if row.call != nil {
			in, out, cost = fmt.Sprint(row.call.Prompt()), fmt.Sprint(row.call.Output), row.call.Cost.String()
		}
		table.add("+"+humanize.Duration(max(row.at.Sub(start), 0)), row.what, row.kind, row.result, in, out, cost, row.took, row.detail)
	}
	table.print(s)
}
