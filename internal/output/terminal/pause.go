package terminal

import (
	"cmp"
	"fmt"

	"agentfleet/internal/text/humanize"
	"agentfleet/protocol"
)

// mostQuestions keeps the pause of a large batch to a screen or two.
const mostQuestions = 5

// halt is paused work.
type halt struct {
	protocol.Summary
	// kind and owner name what is resumed: a ticket's run goes on with its batch.
	kind, owner string
	remaining   string
	done, left  int
	questions   []protocol.Approval
}

// BatchPaused prints why a batch paused, what it spent, what is left, and the commands that go on.
func (s Screen) BatchPaused(b protocol.BatchView, questions []protocol.Approval, advise Advisor) {
	s.paused(halt{
		Summary: b.Summary, kind: "batch", owner: b.ID, questions: questions,
		remaining: humanize.Number(b.Counts.Pending) + " of " + humanize.Count(b.Counts.Total, "ticket"),
		done:      b.Counts.Total - b.Counts.Pending - b.Counts.Skipped, left: b.Counts.Pending,
	}, advise)
}

// RunPaused is BatchPaused for a run.
func (s Screen) RunPaused(r protocol.RunView, advise Advisor) {
	h := halt{Summary: r.Summary, kind: "run", owner: r.ID, questions: r.Approvals}
	if r.Batch != "" {
		h.kind, h.owner = "batch", r.Batch
	}
	for _, step := range r.Steps {
		if !step.Status.Ended() {
			h.left++
		}
	}
	h.done, h.remaining = len(r.Steps)-h.left, fmt.Sprintf("%d of %s", h.left, humanize.Count(len(r.Steps), "step"))
	s.paused(h, advise)
}

// paused prints only the questions, if there are any, of work that is still running.
func (s Screen) paused(h halt, advise Advisor) {
	if h.Pause != nil {
		s.Say("\nPaused %s: %s\nSpent %s. Left to do: %s.", h.ID, advise.Program.Respell(h.Pause.Reason), spent(h.Summary), h.remaining)
	}
	s.waiting(h, advise)
	if h.Pause == nil || h.Pause.Cause == protocol.PauseApproval {
		return
	}
	if len(h.questions) > 0 {
		s.Say("")
	}
	lead, next := "To go on", advise.Work(h.kind, "resume", h.owner)
	switch cause := h.Pause.Cause; {
	case h.Pause.NeedsEdit:
		lead = fmt.Sprintf("A %s keeps the definitions that it started with, so make the edit and start a new one. To drop this one", h.kind)
		next = advise.Program.With(h.kind, "cancel", h.owner)
	case cause == protocol.PauseCap:
		lead, next = "To go on with a higher cap", next.With("--max-cost", higherCap(h.Summary, h.done, h.left).Decimal())
	case cause == protocol.PauseProvider:
		lead = fmt.Sprintf("An edit to models.yaml reaches only a new %s. After any other fix", h.kind)
	case cause == protocol.PauseWorker:
		lead = fmt.Sprintf("An edit to tools.yaml reaches only a new %s, and a running worker or server sees a new variable only after a restart.\n"+
			"Once a worker has what it lacks", h.kind)
	case cause == protocol.PauseDailyBudget, cause == protocol.PauseMonthlyBudget:
		lead = "Once the budget allows"
	}
	s.Say("%s:\n  %s", lead, next)
}

func (s Screen) waiting(h halt, advise Advisor) {
	if len(h.questions) == 0 {
		return
	}
	s.Say("")
	s.Questions(h.questions[:min(len(h.questions), mostQuestions)], advise)
	if more := len(h.questions) - mostQuestions; more > 0 {
		s.Say("\nTo see these and %d more:\n  %s", more, advise.Program.With("run", "approvals", h.ID))
	}
	if kind := "run"; len(h.questions) > 1 {
		if h.ID == h.owner {
			kind = h.kind
		}
		s.Say("\nTo reject them all, or to approve them all:\n  %s\n  %s", advise.Work(kind, "reject", h.ID), advise.Work(kind, "approve", h.ID))
	}
}

// higherCap is a round sum that is likely to finish the work: a quarter over what the pace so far
// points to, and at least double, since the cap also has to hold a call's worst case.
func higherCap(work protocol.Summary, done, left int) protocol.Money {
	need := 2 * float64(work.MaxCost)
	if done > 0 {
		// Lost calls and one wrong count say nothing of the pace, unless no reply has come with its usage.
		usual := cmp.Or(work.Cost-work.EstimatedCost, work.Cost) - work.Overrun
		need = max(need, 1.25*(float64(work.Cost)+float64(usual)*float64(left)/float64(done)))
	}
	whole := protocol.Money(min(need, float64(protocol.MaxMoney))+float64(protocol.Dollar-1)) / protocol.Dollar
	return max(whole, 1) * protocol.Dollar
}
