package terminal

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"agentfleet/internal/output/scorecard"
	"agentfleet/internal/output/spool"
	"agentfleet/internal/text/humanize"
	"agentfleet/internal/text/sanitize"
	"agentfleet/protocol"
)

const (
	// mostCases keeps each list of an evaluation to about a screen.
	mostCases = 15
	lineWidth = 100
)

// EvaluationStarted prints what a submission started, or went on with.
func (s Screen) EvaluationStarted(e protocol.EvaluationView) {
	names := make([]string, len(e.Variants))
	for i, v := range e.Variants {
		names[i] = v.Name
	}
	verb, limit := "Started", "capped at "+e.MaxCost.String()
	if e.PickedUp {
		verb = "Going on with the unfinished"
	}
	if e.DryRun {
		limit = "as a dry run"
	}
	s.Say("%s evaluation %s: %s on %s%s, %s", verb, e.ID, sanitize.Line(strings.Join(names, " and "), 0), humanize.Count(e.Variants[0].Cases, "case"),
		onlyIf(e.Repeat > 1, fmt.Sprintf(", %d times each", e.Repeat)), onlyIf(e.Economy, "in economy, ")+limit)
	s.Notices(e.Notices)
}

// Evaluation prints an evaluation's scores, or how far it has got if it has none.
func (s Screen) Evaluation(e protocol.EvaluationView, program Command) {
	if !e.Scored() {
		s.unscored(e)
		return
	}
	card := scorecard.Of(e)
	s.Say("%s\n%s\n", sanitize.Line(card.Headline, 0), card.Detail)
	t := newTable("VARIANT", "RIGHT", "SCORE", "95% RANGE", "COST", "1,000 TICKETS", "BATCH", "MODEL").alignRight(1, 2, 3, 4, 5)
	for _, v := range card.Variants {
		t.add(v.Name, v.Right, v.Score, v.Range, v.Cost.String(), v.PerThousand.String(), v.Batch, v.Models)
	}
	t.print(s)
	for i, caveat := range card.Caveats {
		s.Say("%s%s", onlyIf(i == 0, "\n"), sanitize.Line(caveat, 0))
	}
	for _, confusion := range card.Confusion {
		s.confusion(confusion)
	}
	for _, list := range card.Lists {
		s.cases(list, program)
	}
	s.Say("\nEvaluation %s%s. Spent %s%s.", e.ID, onlyIf(e.Selection != "", ", on "+sanitize.Line(e.Selection, lineWidth)), spent(e.Summary),
		onlyIf(e.Economy, ", in economy"))
	if len(card.Lists) > 0 {
		s.Say("To see why a case got its answer: %s", program.With("run", "show", card.Lists[0].Cases[0].Answers[0].Run, "--transcripts"))
	}
}

func (s Screen) unscored(e protocol.EvaluationView) {
	// The heading would otherwise call the evaluation a part of itself.
	e.Evaluation = ""
	e.Waiting = cmp.Or(e.Waiting, e.SlowedBy)
	s.heading("Evaluation", e.Summary, protocol.Counts{})
	s.detail("", "cases", humanize.Number(e.Variants[0].Cases)+onlyIf(e.Selection != "", ", from "+e.Selection))
	s.detail("", "runs", humanize.Number(e.Counts.Total)+": "+humanize.StatusCounts(e.Counts))
	s.Awaited("evaluation", e.Summary)
	s.Say("")
	t := newTable("VARIANT", "STATUS", "COST", "ESTIMATE", "BATCH", "MODEL").alignRight(2, 3)
	for _, v := range e.Variants {
		estimate := ""
		if v.Estimate != nil {
			estimate = fmt.Sprintf("%s to %s", v.Estimate.Low, v.Estimate.High)
		}
		t.add(v.Name, string(v.Status), v.Cost.String(), estimate, v.Batch, strings.Join(v.Models, ", "))
	}
	t.print(s)
	if e.DryRun {
		s.Say("\nNo model was called, so there is no score.")
	} else {
		s.Say("\nThere is no score until every case has run.")
	}
}

func (s Screen) confusion(c scorecard.Table) {
	s.Say("\n%s", sanitize.Line(fmt.Sprintf("%s: the expected %s in the rows, and its answer in the columns", c.Variant, c.Field), 0))
	t := newTable(fitted(slices.Concat([]string{""}, c.Columns))...)
	for i := range c.Columns {
		t.rightAligned = append(t.rightAligned, i+1)
	}
	for _, row := range c.Rows {
		cells := []string{row.Expected}
		for _, cell := range row.Cells {
			cells = append(cells, humanize.Number(cell.Cases))
		}
		t.add(cells...)
	}
	t.print(s)
}

func (s Screen) cases(list scorecard.List, program Command) {
	s.Say("\n%s (%s)", list.Title, humanize.Number(len(list.Cases)))
	for _, c := range list.Cases[:min(len(list.Cases), mostCases)] {
		s.Say("  %s  %s", sanitize.Line(c.Key, widestCell), sanitize.Line(c.Title, lineWidth-widestCell/2))
		s.Say("    expected: %s", sanitize.Line(c.Expected, lineWidth))
		for _, answer := range c.Answers {
			s.Say("    %s: %s  %s", sanitize.Line(answer.Variant, widestCell), sanitize.Line(answer.Text, widestLast), answer.Run)
		}
	}
	if more := len(list.Cases) - mostCases; more > 0 {
		s.Say("  and %s more; --json has them all", humanize.Number(more))
	}
	for _, batch := range list.Retry {
		s.Say("  Run only these again: %s", program.With("batch", "retry", batch))
	}
}

// EvaluationPaused is BatchPaused for an evaluation.
func (s Screen) EvaluationPaused(e protocol.EvaluationView, advise Advisor) {
	if e.HasSpareCap() {
		s.Say("\nPaused %s: one variant has used its share of the cap. Spent %s.\nTo give it the rest:\n  %s", e.ID, spent(e.Summary), advise.Work("eval", "resume", e.ID))
		return
	}
	s.paused(pausedWork{
		Summary: e.Summary, questions: &spool.List[protocol.Approval]{}, kind: "eval", workID: e.ID, done: e.Counts.Total - e.Counts.Pending, left: e.Counts.Pending,
		remaining: humanize.Number(e.Counts.Pending) + " of " + humanize.Count(e.Counts.Total, "run"),
	}, advise)
}

// BatchComparison prints the tickets on which two batches differ.
func (s Screen) BatchComparison(c protocol.BatchComparison) {
	s.Say("%s of the %s that both batches ran %s.", humanize.Number(len(c.Differ)), humanize.Count(c.Compared, "ticket"),
		"differ"+onlyIf(len(c.Differ) == 1, "s"))
	for i, batch := range []protocol.BatchView{c.A, c.B} {
		s.Say("  %c: %s, %s, started %s, %s, %s", 'A'+i, batch.ID, sanitize.Line(batch.Pipeline, 0), when(batch.CreatedAt), status(batch.Summary, batch.Counts), batch.Cost)
	}
	for _, d := range c.Differ {
		s.Say("\n%s  %s%s", sanitize.Line(d.Key, 0), sanitize.Line(d.Title, lineWidth), onlyIf(d.Edited, "  (the ticket was edited)"))
		for _, field := range d.Fields {
			s.Say("  %s: %s -> %s", sanitize.Line(field.Field, widestCell), shownValue(field.A), shownValue(field.B))
		}
		s.Say("  runs: %s, %s", d.RunA, d.RunB)
	}
	if c.Reworded+len(c.OnlyA)+len(c.OnlyB) > 0 {
		s.Say("")
	}
	if c.Reworded > 0 {
		s.Say("Different only in their sentences, which a model words anew each time: %s", humanize.Count(c.Reworded, "ticket"))
	}
	for i, keys := range [][]string{c.OnlyA, c.OnlyB} {
		if len(keys) > 0 {
			s.Say("Run only in %c (%s): %s", 'A'+i, humanize.Number(len(keys)), sanitize.List(keys, mostCases))
		}
	}
}

func shownValue(value []byte) string {
	if value == nil {
		return "(none)"
	}
	return sanitize.Line(humanize.Value(value), lineWidth)
}
