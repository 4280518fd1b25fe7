package terminal

import (
	"cmp"
	"fmt"
	"slices"

	"agentfleet/internal/output/spool"
	"agentfleet/internal/text/humanize"
	"agentfleet/protocol"
)

// mostQuestions keeps the message about a large paused batch to a screen or two.
const mostQuestions = 5

// pausedWork describes a run or a batch that is paused or waits for approval.
type pausedWork struct {
	protocol.Summary
	// kind and workID name the work to resume. For a ticket's run, that work is its batch.
	kind, workID string
	remaining    string
	done, left   int
	questions    *spool.List[protocol.Approval]
}

// BatchPaused prints why a batch paused, what it spent, what is left, and the commands that resume it.
func (s Screen) BatchPaused(b protocol.BatchView, questions *spool.List[protocol.Approval], advise Advisor) {
	remaining := humanize.Number(b.Counts.Pending) + " of " + humanize.Count(b.Counts.Total, "ticket")
	if b.Counts.Pending == 0 {
		remaining = "the overview"
	}
	s.paused(pausedWork{
		Summary: b.Summary, kind: "batch", workID: b.ID, questions: questions, remaining: remaining,
		done: b.Counts.Total - b.Counts.Pending - b.Counts.Skipped, left: b.Counts.Pending,
	}, advise)
}

// RunPaused is BatchPaused for a run.
func (s Screen) RunPaused(r protocol.RunView, advise Advisor) {
	w := pausedWork{Summary: r.Summary, kind: "run", workID: r.ID, questions: spool.Of(r.Approvals...)}
	if r.Batch != "" {
		w.kind, w.workID = "batch", r.Batch
	}
	for _, step := range r.Steps {
		if !step.Status.Ended() {
			w.left++
		}
	}
	w.done, w.remaining = len(r.Steps)-w.left, fmt.Sprintf("%d of %s", w.left, humanize.Count(len(r.Steps), "step"))
	s.paused(w, advise)
}

// paused prints the pause and the open questions. Work that is still running has no pause, and may have questions.
func (s Screen) paused(w pausedWork, advise Advisor) {
	if w.Pause != nil {
		s.Say("\nPaused %s: %s\nSpent %s. Left to do: %s.", w.ID, advise.Program.Respell(w.Pause.Reason), spent(w.Summary), w.remaining)
	}
	s.waiting(w, advise)
	if w.Pause == nil || w.Pause.Cause == protocol.PauseApproval {
		return
	}
	if w.questions.Len() > 0 {
		s.Say("")
	}
	noun := w.kind
	if w.Evaluation != "" {
		noun = "evaluation"
	}
	lead, next := "To go on", advise.Work(w.kind, "resume", w.workID)
	switch cause := w.Pause.Cause; {
	case w.Pause.NeedsEdit:
		lead = fmt.Sprintf("The %s keeps the definitions that it started with, so make the edit and start a new one. To drop this one", noun)
		next = advise.Program.With(w.kind, "cancel", w.workID)
	case cause == protocol.PauseCap && w.Evaluation != "" && w.kind != "eval":
		lead, next = "That cap is a share of an evaluation's. To go on with what is left of the whole", advise.Program.With("eval", "resume", w.Evaluation)
	case cause == protocol.PauseCap:
		lead, next = "To go on with a higher cap", next.With("--max-cost", higherCap(w.Summary, w.done, w.left).Decimal())
	case cause == protocol.PauseProvider:
		lead = fmt.Sprintf("An edit to models.yaml reaches only a new %s. After any other fix", noun)
	case cause == protocol.PauseWorker:
		lead = fmt.Sprintf("An edit to tools.yaml reaches only a new %s, and a running worker or server sees a new variable only after a restart.\n"+
			"Once a worker has what it lacks", noun)
	case cause == protocol.PauseDailyBudget, cause == protocol.PauseMonthlyBudget:
		lead = "Once the budget allows"
	}
	s.Say("%s:\n  %s", lead, next)
}

func (s Screen) waiting(w pausedWork, advise Advisor) {
	if w.questions.Len() == 0 {
		return
	}
	s.Say("")
	var first []protocol.Approval
	for place := range min(w.questions.Len(), mostQuestions) {
		first = append(first, w.questions.At(place))
	}
	s.Questions(slices.Values(first), advise)
	if more := w.questions.Len() - mostQuestions; more > 0 {
		s.Say("\nTo see these and %d more:\n  %s", more, advise.Program.With("run", "approvals", w.ID))
	}
	if kind := "run"; w.questions.Len() > 1 {
		if w.ID == w.workID {
			kind = w.kind
		}
		s.Say("\nTo reject them all, or to approve them all:\n  %s\n  %s", advise.Work(kind, "reject", w.ID), advise.Work(kind, "approve", w.ID))
	}
}

// higherCap suggests a cap in whole dollars that is likely to finish the work: a quarter more than the projected
// total. The suggestion is at least double the present cap, because a cap must also cover one call's worst case.
func higherCap(work protocol.Summary, done, left int) protocol.Money {
	need := max(2*float64(work.MaxCost), 1.25*float64(work.Cost))
	if done > 0 {
		// The projection leaves out overruns and estimated costs, which are not typical, unless all the cost is estimated.
		usual := cmp.Or(work.Cost-work.EstimatedCost, work.Cost) - work.Overrun
		need = max(need, 1.25*(float64(work.Cost)+float64(usual)*float64(left)/float64(done)))
	}
	whole := protocol.Money(min(need, float64(protocol.MaxMoney))+float64(protocol.Dollar-1)) / protocol.Dollar
	return max(whole, 1) * protocol.Dollar
}
