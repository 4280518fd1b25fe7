package terminal

import (
	"cmp"
	"fmt"
	"iter"
	"strings"

	"agentfleet/internal/text/humanize"
	"agentfleet/internal/text/sanitize"
	"agentfleet/protocol"
)

// Batches prints a list of batches.
func (s Screen) Batches(batches []protocol.BatchView) {
	t := newTable("ID", "STARTED", "BY", "PIPELINE", "STATUS", "DONE", "FAILED", "COST", worstCaseColumn, "TICKETS").alignRight(5, 6, 7, 8)
	for _, b := range batches {
		t.add(b.ID, when(b.CreatedAt), owner(b.Owner), b.Pipeline, status(b.Summary, b.Counts), fraction(b.Counts), nonZero(b.Counts.Failed),
			b.Cost.String(), worstCase(b.EstimatedCost), b.Selection)
	}
	t.print(s)
}

// Runs prints a list of runs.
func (s Screen) Runs(runs iter.Seq[protocol.RunView]) {
	t := newTable("ID", "STARTED", "BY", "PIPELINE", "TICKET", "STATUS", "COST", worstCaseColumn, "ERROR").alignRight(6, 7)
	printRows(s, t, runs, func(r protocol.RunView) []string {
		return []string{
			r.ID, when(r.CreatedAt), owner(r.Owner), r.Pipeline, r.Key + onlyIf(r.AfterBatch, "(overview)"), status(r.Summary, protocol.Counts{}),
			r.Cost.String(), worstCase(r.EstimatedCost), r.Error,
		}
	})
}

// Batch prints a batch's state and a line for each ticket.
func (s Screen) Batch(b protocol.BatchView, tickets iter.Seq[protocol.TicketView]) {
	b.Waiting = cmp.Or(b.Waiting, b.SlowedBy)
	s.heading("Batch", b.Summary, b.Counts)
	s.detail("", "source", b.Selection)
	s.detail("", "tickets", humanize.Number(b.Counts.Total)+": "+humanize.StatusCounts(b.Counts))
	for _, notice := range b.Notices {
		s.detail("", "note", notice)
	}
	if o := b.Overview; o != nil {
		s.detail("", "overview", string(o.Status)+onlyIf(o.Run != "", fmt.Sprintf(", run %s, %s", o.Run, humanize.Cost(o.Cost, o.EstimatedCost)))+
			onlyIf(o.Error != "", ": "+o.Error))
	}
	s.Awaited("batch", b.Summary)
	s.Say("")
	t := newTable("KEY", "STATUS", "RUN", "COST", worstCaseColumn, "WRITE", "TITLE OR ERROR").alignRight(3, 4)
	printRows(s, t, tickets, func(ticket protocol.TicketView) []string {
		outcome := string(ticket.Status) + onlyIf(ticket.Reused(), " (reused from "+ticket.ReusedFrom.Batch+")")
		write := cmp.Or(ticket.Write, &protocol.WriteState{})
		return []string{
			ticket.Key, outcome, ticket.Run, ticket.Cost.String(), worstCase(ticket.EstimatedCost), string(write.Status),
			cmp.Or(onlyIf(write.Status.WentWrong(), write.Detail), ticket.Error, write.URL, humanize.ToolFailures(ticket.ToolFailures), ticket.Title),
		}
	})
}

// Run prints a run's state, its steps and its output.
func (s Screen) Run(r protocol.RunView) {
	s.heading("Run", r.Summary, protocol.Counts{})
	s.detail("", "ticket", r.Key)
	s.detail("", "batch", r.Batch+onlyIf(r.AfterBatch, ", whose overview this is"))
	if r.ReusedFrom.Run != "" {
		s.detail("", "reused", "from run "+r.ReusedFrom.Run+" of "+when(r.ReusedFrom.At))
	}
	s.detail("", "error", r.Error)
	s.detail("", "checked", humanize.Corrections(r.Corrections))
	s.detail("", "tools", humanize.ToolFailures(r.ToolFailures))
	if r.Change != nil {
		s.detail("", "change", humanize.ChangeSize(r.Change.Change)+onlyIf(r.Change.NotStaged != "", "; it is not staged, since "+r.Change.NotStaged))
	}
	s.detail("", "write", writeState(r.Write))
	if write := r.Write; write != nil && write.By != "" {
		s.detail("", "decided", when(write.At)+" by "+write.By)
	}
	s.Awaited(cmp.Or(onlyIf(r.Batch != "", "batch"), "run"), r.Summary)
	s.Say("")
	t := newTable("STEP", "BY", "STATUS", "TRIES", "IN", "OUT", "COST", worstCaseColumn, "TIME", "NOTE").alignRight(3, 4, 5, 6, 7, 8)
	for _, step := range r.Steps {
		name, cost, took := onlyIf(step.Group != "", "- ")+step.Name, "", ""
		by := cmp.Or(step.Agent, step.Tool) + onlyIf(step.Mode != "", " ("+role(step.Mode, step.Timing)+")") + onlyIf(step.Fallback, " (fallback)")
		if step.Attempts > 0 {
			cost, took = step.Cost.String(), humanize.Milliseconds(step.DurationMS)
		}
		t.add(name, by, string(step.Status), nonZero(step.Attempts), nonZero(step.InputTokens), nonZero(step.OutputTokens),
			cost, worstCase(step.EstimatedCost), took,
			cmp.Or(step.StopReason, humanize.StepError(step), step.Waiting, humanize.ToolFailures(step.ToolFailures)))
	}
	t.print(s)
	s.stepSkills(r.Steps)
	if r.Output != "" {
		s.Say("\nOutput%s:", onlyIf(r.DryRun && r.ReusedFrom.Run == "", " (a dry run's, so a model's part is a placeholder)"))
		s.quote(r.Output)
	}
	s.AgentSummary(r)
}

func (s Screen) heading(noun string, work protocol.Summary, tickets protocol.Counts) {
	s.Say("%s %s of %s: %s", noun, work.ID, work.Pipeline, status(work, tickets))
	started := when(work.CreatedAt) + " " + starter(work)
	if !work.EndedAt.IsZero() {
		started += ", took " + humanize.Duration(work.EndedAt.Sub(work.CreatedAt))
	}
	s.detail("", "started", started)
	s.detail("", "part of", onlyIf(work.Evaluation != "", "evaluation "+work.Evaluation))
	s.detail("", "cost", spent(work))
	s.detail("", "savings", strings.Join(humanize.Savings(work), " "))
	s.capChanges(work.CapChanges)
	s.detail("", "waiting", onlyIf(work.Waiting != "", "for "+work.Waiting))
}

// spent gives the words that follow "cost" or "Spent" in a message.
func spent(work protocol.Summary) string {
	if work.DryRun && work.Estimate != nil {
		return fmt.Sprintf("nothing in this dry run; a real one would cost %s to %s", work.Estimate.Low, work.Estimate.High)
	}
	text := fmt.Sprintf("%s of the %s cap", work.Cost, work.MaxCost)
	if work.MaxCost == 0 && work.Cost > 0 {
		// A run that has outlived its batch has no cap any more.
		text = work.Cost.String()
	}
	if work.EstimatedCost > 0 {
		text += " (" + humanize.WorstCaseExplained(work.EstimatedCost) + ")"
	}
	return text
}

// status takes a batch's counts. A run has none.
func status(work protocol.Summary, tickets protocol.Counts) string {
	marks := onlyIf(work.DryRun, ", dry run") + onlyIf(work.Evaluation != "" && !work.DryRun, ", evaluation") + onlyIf(work.Economy, ", economy")
	return humanize.OutcomeOf(work.Status, tickets).Label + onlyIf(marks != "", " ("+strings.TrimPrefix(marks, ", ")+")")
}

func fraction(c protocol.Counts) string { return fmt.Sprintf("%d/%d", c.Done(), c.Total) }

// worstCaseColumn follows a column of costs. Like any column, it is left out if all its cells are empty.
const worstCaseColumn = "OF IT WORST CASE"

func worstCase(estimated protocol.Money) string { return onlyIf(estimated != 0, estimated.String()) }

func nonZero[N int | int64](n N) string { return onlyIf(n != 0, fmt.Sprint(n)) }

// Started prints what was submitted, and its notices.
func (s Screen) Started(noun string, work protocol.Progress) {
	line := fmt.Sprintf("Started %s %s: %s", noun, work.ID, work.Pipeline)
	if work.Counts.Total > 0 {
		line += " on " + humanize.Count(work.Counts.Total-work.Counts.Skipped, "ticket")
	}
	if work.Counts.Skipped > 0 {
		line += fmt.Sprintf(" (%d skipped)", work.Counts.Skipped)
	}
	line += onlyIf(work.Economy, ", in economy")
	if work.DryRun {
		s.Say("%s, as a dry run", line)
	} else {
		s.Say("%s, capped at %s", line, work.MaxCost)
	}
	s.Notices(work.Notices)
}

// RunEnded prints one line on how a run ended.
func (s Screen) RunEnded(r protocol.RunView) {
	s.Say("Run %s %s, cost %s%s", r.ID, status(r.Summary, protocol.Counts{}), humanize.Cost(r.Cost, r.EstimatedCost), onlyIf(r.Error != "", ": "+r.Error))
	if savings := humanize.Savings(r.Summary); savings != nil {
		s.Say("%s", strings.Join(savings, " "))
	}
	if r.ToolFailures.Failed > 0 {
		s.Say("The result may be incomplete: %s", sanitize.Line(humanize.ToolFailures(r.ToolFailures), 0))
	}
}

// Cancelled prints the state and the spend of work that the user asked to cancel.
func (s Screen) Cancelled(noun string, work protocol.Progress) {
	line := fmt.Sprintf("Cancelled %s %s. Spent %s.", noun, work.ID, spent(work.Summary))
	if work.Status != protocol.Cancelled {
		line = fmt.Sprintf("Nothing to cancel: %s %s had ended as %s.", noun, work.ID, status(work.Summary, work.Counts))
	}
	if work.Counts.Total > 0 {
		line += fmt.Sprintf(" Tickets: %s.", humanize.StatusCounts(work.Counts))
	}
	s.Say("%s", line)
}

// AgentSummary prints a run's summary, unless that only repeats its output.
func (s Screen) AgentSummary(r protocol.RunView) {
	if r.AgentSummary != "" && r.AgentSummary != r.Output {
		s.Say("\nSummary:")
		s.quote(r.AgentSummary)
	}
}

func (s Screen) stepSkills(steps []protocol.StepView) {
	for _, step := range steps {
		if len(step.Skills) > 0 {
			s.Say("Skills of %s: %s", step.Name, strings.Join(step.Skills, ", "))
		}
	}
}

// Artifacts lists the files that a run has kept.
func (s Screen) Artifacts(artifacts []protocol.Artifact) {
	if len(artifacts) == 0 {
		return
	}
	s.Say("")
	rows := newTable("ARTIFACT", "STEP", "BYTES").alignRight(2)
	for _, artifact := range artifacts {
		rows.add(artifact.Name, artifact.Step, fmt.Sprint(artifact.Bytes))
	}
	rows.print(s)
}
