// Package writeback turns a run's comment and labels, and its change to a repository, into writes. It posts
// a write once a person has seen it.
//
// Trackers have no idempotency keys, so every request follows the same steps: read the store, read the
// ticket, commit an intent that is guarded on that first reading, and only then send. An intent with no
// outcome blocks other requests until its write is seen on the ticket, or its request can no longer take effect.
package writeback

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"agentfleet/dispatcher/flow"
	"agentfleet/internal/output/report"
	"agentfleet/internal/store"
	"agentfleet/internal/store/posting"
	"agentfleet/internal/ticket/tracker/comment"
	"agentfleet/protocol"
)

// draft is the comment and labels that a run has for its ticket, or the text of its pull request. A draft is derived from
// the run and is not stored, so the two always agree.
type draft struct {
	run    *store.Run
	kind   protocol.WriteKind
	text   comment.Document
	labels []string
}

func (d *draft) staged() store.Staged { return store.Staged{Run: d.run, Kind: d.kind} }

// draftsOf gives a run's drafts, with that of its change first.
func draftsOf(run *store.Run, plan protocol.Plan) []*draft {
	return slices.DeleteFunc([]*draft{changeDraftOf(run, plan), ticketDraftOf(run, plan)}, func(d *draft) bool { return d == nil })
}

// ticketDraftOf is nil for a run with nothing to write to its ticket.
func ticketDraftOf(run *store.Run, plan protocol.Plan) *draft {
	if !run.MayWrite() || run.Ticket == nil || !run.State.Status.Answered() {
		return nil
	}
	d := &draft{run: run, kind: protocol.WriteTicket}
	var said []string
	for step := range protocol.Walk(plan.Steps) {
		next := run.Draft(step.Name)
		if d.labels = append(d.labels, next.Labels...); next.Comment != "" && !slices.Contains(said, next.Comment) {
			said = append(said, next.Comment)
		}
	}
	if run.Comment {
		state := flow.State{Run: run.State, Steps: run.Steps}
		result := protocol.TicketView{Status: run.State.Status, Output: state.RunOutput(plan)}
		vars, _ := state.Vars(plan)
		result.Vars, result.Corrections = run.Corrected(vars)
		outline := report.OutlineAmong(result, run.Ticket.Related)
		if slices.Contains(said, outline.Prose) {
			outline.Prose = ""
		}
		d.addOutline(outline)
		said = append(said, state.AgentSummary(plan))
	}
	for _, prose := range said {
		d.text.AddProse(prose)
	}
	if len(d.text) == 0 && len(d.labels) == 0 {
		return nil
	}
	if len(d.text) > 0 && run.State.Status == protocol.Partial {
		d.text.Add(comment.Paragraph, "The run stopped at one of its limits, so this may be incomplete.")
	}
	return d
}

func (d *draft) addOutline(outline report.Outline) {
	d.text.Add(comment.Heading, outline.Verdict)
	d.text.Add(comment.Paragraph, outline.Corrected)
	for _, section := range outline.Sections {
		switch first := section.Items[0]; {
		case section.IsList:
			d.text.Add(comment.Heading, section.Label)
			for _, item := range section.Items {
				d.text.Add(comment.Item, item)
			}
		case section.Label == "" || strings.Contains(first, "\n"):
			d.text.Add(comment.Heading, section.Label)
			d.text.AddProse(first)
		default:
			d.text.Add(comment.Paragraph, section.Label+": "+first)
		}
	}
	d.text.AddProse(outline.Prose)
}

func digest(parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return hex.EncodeToString(sum[:16])
}

// record returns the stored record if it belongs to this draft. A retry that changes the draft stages it again.
func (d *draft) record() posting.Record {
	record, content := posting.RecordOf(d.staged()), digest(append([]string{d.text.Text()}, d.labels...)...)
	switch {
	case record.Content != content && !d.staged().Listed():
		record = posting.Record{WriteState: protocol.WriteState{Status: protocol.WriteSuperseded, Detail: "a later run's write has replaced it"}, Content: content}
	case record.Content != content:
		record = posting.Record{WriteState: protocol.WriteState{Status: protocol.WriteStaged}, Content: content}
	case record.Status == protocol.WritePosting && d.run.Work.Now.After(record.Until):
		record.Status, record.Detail = protocol.WriteUnknown, "posting was cut off; applying again looks for it first"
	}
	record.Kind = d.kind
	return record
}

// StateOf gives the status of a run's write, or nil if it has none. Of two writes, it gives the first that is open.
func StateOf(run *store.Run, plan protocol.Plan) *protocol.WriteState {
	return firstOpen(statesOf(run, plan))
}

func statesOf(run *store.Run, plan protocol.Plan) (states []protocol.WriteState) {
	for _, d := range draftsOf(run, plan) {
		states = append(states, d.record().WriteState)
	}
	return states
}

func firstOpen(states []protocol.WriteState) *protocol.WriteState {
	if len(states) == 0 {
		return nil
	}
	return &states[max(slices.IndexFunc(states, func(state protocol.WriteState) bool { return state.Status.Open() }), 0)]
}
