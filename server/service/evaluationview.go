package service

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"

	"agentfleet/dispatcher"
	"agentfleet/internal/evaluation"
	"agentfleet/internal/store"
	"agentfleet/internal/ticket"
	"agentfleet/protocol"
)

// GetEvaluation returns an evaluation, with its scores once it has completed. Any of its batches' ids names it.
func (s *Service) GetEvaluation(ctx context.Context, who Principal, id string) (protocol.EvaluationView, error) {
	if err := s.allow(ctx, who, protocol.Viewer, id, protocol.NoSuchEvaluation); err != nil {
		return protocol.EvaluationView{}, err
	}
	return s.readEvaluation(ctx, id)
}

// EvaluationProgress says how far an evaluation has got, and reads none of its runs.
func (s *Service) EvaluationProgress(ctx context.Context, who Principal, id string) (protocol.Progress, error) {
	if err := s.allow(ctx, who, protocol.Viewer, id, protocol.NoSuchEvaluation); err != nil {
		return protocol.Progress{}, err
	}
	batches, err := s.variantBatches(ctx, id)
	if err != nil {
		return protocol.Progress{}, err
	}
	view := s.explainEvaluation(ctx, batches)
	return protocol.Progress{Summary: view.Summary, Counts: view.Counts, SlowedBy: view.SlowedBy}, nil
}

func (s *Service) variantBatches(ctx context.Context, id string) (batches []*store.Batch, _ error) {
	named, err := s.store.Batch(ctx, id)
	switch {
	case protocol.IsRefusal(err, protocol.NotFound):
		return nil, protocol.NoSuchEvaluation(id)
	case err != nil:
		return nil, err
	case named.Variant == nil:
		return nil, protocol.Refuse(protocol.NotFound, "%s is a batch, not an evaluation%s", id, protocol.Advice("; use `agentfleet batch` for it"))
	}
	for _, each := range named.Variant.Batches {
		batch := named
		if each != id {
			if batch, err = s.store.Batch(ctx, each); err != nil {
				return nil, err
			}
		}
		batches = append(batches, batch)
	}
	return batches, nil
}

// statusOrder gives an evaluation the first of these that any of its batches has.
var statusOrder = []protocol.Status{protocol.Running, protocol.Paused, protocol.Cancelled, protocol.Completed}

// evaluationView adds up the batches.
func evaluationView(batches []*store.Batch) protocol.EvaluationView {
	first := batches[0]
	view := protocol.EvaluationView{Selection: first.Selection, Repeat: first.Variant.Repeat, ModelLabelled: first.Variant.ModelLabelled}
	for i, batch := range batches {
		own := batchView(batch)
		view.Variants = append(view.Variants, protocol.VariantView{
			Name: batch.Variant.Name, Batch: batch.ID, Pipeline: batch.Pipeline, Status: own.Status, Cases: own.Counts.Total / view.Repeat,
			Cost: own.Cost, MaxCost: own.MaxCost, Estimate: own.Estimate,
		})
		if i == 0 {
			view.Summary, view.Counts, view.CapChanges, view.Saved = own.Summary, own.Counts, nil, protocol.Savings{}
		} else {
			view.Summary, view.Counts = together(view.Summary, own.Summary), view.Counts.Plus(own.Counts)
		}
	}
	if i := slices.IndexFunc(view.Variants, func(v protocol.VariantView) bool { return v.Status == protocol.Paused }); len(batches) > 1 && view.Pause != nil {
		view.Pause = variantPause(view.Variants[i].Name, *view.Pause)
	}
	return view
}

// variantPause says which variant paused. A batch's own reason would also name its share as if that were the cap.
func variantPause(name string, pause protocol.Pause) *protocol.Pause {
	if pause.Cause == protocol.PauseCap {
		pause.Reason, pause.Plain = "The next call could cost more than is left of its share of the cap.", ""
	}
	if pause.Reason = "For " + name + ": " + pause.Reason; pause.Plain != "" {
		pause.Plain = "For " + name + ": " + pause.Plain
	}
	return &pause
}

func together(a, b protocol.Summary) protocol.Summary {
	if slices.Index(statusOrder, b.Status) < slices.Index(statusOrder, a.Status) {
		a.Status, a.Pause = b.Status, b.Pause
	}
	if b.EndedAt.IsZero() || !a.EndedAt.IsZero() && b.EndedAt.After(a.EndedAt) {
		a.EndedAt = b.EndedAt
	}
	if a.Estimate != nil && b.Estimate != nil {
		a.Estimate = new(a.Estimate.Plus(*b.Estimate))
	}
	a.Cost, a.EstimatedCost, a.MaxCost, a.Overrun = a.Cost+b.Cost, a.EstimatedCost+b.EstimatedCost, a.MaxCost+b.MaxCost, max(a.Overrun, b.Overrun)
	a.InputTokens, a.OutputTokens, a.InFlight = a.InputTokens+b.InputTokens, a.OutputTokens+b.OutputTokens, a.InFlight+b.InFlight
	a.Notices = ticket.Distinct(slices.Concat(a.Notices, b.Notices))
	a.Awaited = bothAwaited(a.Awaited, b.Awaited)
	return a
}

func bothAwaited(a, b *protocol.Awaited) *protocol.Awaited {
	if a == nil || b == nil {
		return cmp.Or(a, b)
	}
	out := slices.Concat(a.ProviderBatches, b.ProviderBatches)
	slices.SortStableFunc(out, func(x, y protocol.ProviderBatch) int { return x.SentAt.Compare(y.SentAt) })
	return &protocol.Awaited{Calls: a.Calls + b.Calls, Held: a.Held + b.Held, ProviderBatches: out, Trouble: cmp.Or(a.Trouble, b.Trouble)}
}

// explainEvaluation is evaluationView, with what the evaluation waits for.
func (s *Service) explainEvaluation(ctx context.Context, batches []*store.Batch) protocol.EvaluationView {
	view, waits := evaluationView(batches), s.waits(ctx)
	for _, batch := range batches {
		if own := waits.explain(batchView(batch), batch); view.InFlight == 0 {
			view.Waiting = cmp.Or(view.Waiting, own.Waiting)
		} else {
			view.SlowedBy = cmp.Or(view.SlowedBy, own.SlowedBy, own.Waiting)
		}
	}
	return view
}

// readEvaluation scores nothing until every run has ended, since the cases that end first are not a fair sample.
func (s *Service) readEvaluation(ctx context.Context, id string) (protocol.EvaluationView, error) {
	batches, err := s.variantBatches(ctx, id)
	if err != nil {
		return protocol.EvaluationView{}, err
	}
	view := s.explainEvaluation(ctx, batches)
	var variants [][]evaluation.Case
	for i, batch := range batches {
		snapshot, err := s.store.Snapshot(ctx, batch.Snapshot)
		if err != nil {
			return view, err
		}
		if view.Variants[i].Models = modelsOf(snapshot); view.Status == protocol.Completed && !view.DryRun {
			cases, err := s.casesOf(ctx, batch, snapshot.Plan)
			if err != nil {
				return view, err
			}
			variants = append(variants, cases)
		}
	}
	if variants != nil {
		evaluation.Score(&view, variants...)
	}
	return view, nil
}

func (s *Service) casesOf(ctx context.Context, batch *store.Batch, plan protocol.Plan) ([]evaluation.Case, error) {
	cases, read := make([]evaluation.Case, batch.Counts.Total/batch.Variant.Repeat), 0
	for run, err := range s.store.TicketRuns(ctx, batch, protocol.Page{Limit: batch.Counts.Total}) {
		if err != nil {
			return nil, err
		}
		c := &cases[read%len(cases)]
		c.Key, c.Title, c.Repeats, read = run.Key, run.Ticket.Title, append(c.Repeats, repeatOf(run, plan.Of(run.Run))), read+1
	}
	// Only a ticket that was deleted is skipped, and it must not count as a wrong answer.
	cases = slices.DeleteFunc(cases, func(c evaluation.Case) bool { return len(c.Repeats) > 0 && c.Repeats[0].Status == protocol.Skipped })
	if read < batch.Counts.Total || len(cases) == 0 {
		// The batch has begun to be deleted since it was read, or all its tickets are.
		return nil, protocol.NoSuchEvaluation(batch.Evaluation)
	}
	return cases, nil
}

func repeatOf(run *store.Run, plan protocol.Plan) evaluation.Run {
	spend := run.Spend()
	repeat := evaluation.Run{
		ID: run.ID, Status: runStatus(run), Error: run.State.Error, Expect: run.Expect,
		Cost: spend.Cost, WorstCase: spend.EstimatedCost > 0, Retried: run.State.Retries > 0,
	}
	repeat.Vars, _ = dispatcher.StateOf(run).Vars(plan)
	maps.DeleteFunc(repeat.Vars, func(name string, _ json.RawMessage) bool { return run.Expect[name] == nil })
	for step := range protocol.Walk(plan.Steps) {
		state := run.Steps[step.Name]
		repeat.Simulated = repeat.Simulated || state.Simulated
		// A run that went on after a failed step has failed as a case, if that left it without an answer.
		if state.Status == protocol.Failed && repeat.Status.Answered() && len(repeat.Vars) < len(run.Expect) {
			repeat.Status, repeat.Error = protocol.Failed, "step "+step.Name+": "+state.Error
		}
	}
	return repeat
}

// modelsOf names the models that a ticket's run can call.
func modelsOf(snapshot *protocol.Snapshot) []string {
	models := []string{}
	for _, name := range snapshot.Plan.AgentNames() {
		models = append(models, snapshot.Agents[name].Model.Name())
	}
	return ticket.Distinct(models)
}
