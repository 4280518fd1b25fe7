package service

import (
	"context"
	"slices"

	"agentfleet/internal/store"
	"agentfleet/protocol"
)

// SubmitEvaluation starts a batch for each variant. If the caller has the same evaluation unfinished, that goes on
// instead, so that a command which is run again after a crash buys nothing twice.
func (s *Service) SubmitEvaluation(ctx context.Context, who Principal, request protocol.EvaluationRequest) (protocol.EvaluationView, error) {
	if err := who.Require(protocol.Member); err != nil {
		return protocol.EvaluationView{}, err
	}
	asked, err := newDigest(who, request.IdempotencyKey, "evaluation", request)
	if err != nil {
		return protocol.EvaluationView{}, err
	}
	view, replayed, err := once(ctx, s.store.DB, asked, s.readEvaluation, func() (protocol.EvaluationView, error) {
		variants, err := s.acceptVariants(ctx, who, &request)
		if err != nil {
			return protocol.EvaluationView{}, err
		}
		id, err := s.findUnfinished(ctx, who.Owner, variants[0].record.Digest)
		pickedUp := id != ""
		if err == nil && pickedUp {
			err = s.pickUp(ctx, who, id, request.MaxCost, asked)
		} else if err == nil {
			id, err = s.startVariants(ctx, variants, request, asked)
		}
		if err != nil {
			return protocol.EvaluationView{}, err
		}
		view, err := s.readEvaluation(ctx, id)
		view.PickedUp = pickedUp
		return view, inDoubt(err, id)
	})
	view.Replayed = replayed
	return view, err
}

// findUnfinished gives the id of an owner's evaluation that has a digest and can go on. It is empty if there is none.
func (s *Service) findUnfinished(ctx context.Context, owner protocol.Owner, digest string) (string, error) {
	active, err := s.store.ActiveWork(ctx)
	for _, work := range slices.Backward(active) {
		origin, err := s.store.Origin(ctx, work.ID)
		if err != nil {
			return "", err
		}
		if origin.Evaluation == "" || origin.Owner != owner {
			continue
		}
		switch batches, err := s.variantBatches(ctx, work.ID); {
		case protocol.IsRefusal(err, protocol.NotFound):
		case err != nil:
			return "", err
		case batches[0].Variant.Digest == digest && !slices.ContainsFunc(batches, isCancelled) && !evaluationView(batches).Status.Ended():
			return origin.Evaluation, nil
		}
	}
	return "", err
}

// pickUp also ties the request's key to the evaluation, which may have ended by the time that the request is sent again.
func (s *Service) pickUp(ctx context.Context, who Principal, id string, maxCost *protocol.Money, asked digest) error {
	if err := s.resumeEvaluation(ctx, who, id, protocol.ResumeRequest{MaxCost: maxCost}); err != nil || asked.key == "" {
		return err
	}
	return s.putKey(ctx, asked.record(), id)
}

func isCancelled(batch *store.Batch) bool { return batch.Work.Lifecycle == protocol.WorkCancelled }

// startVariants stores a batch for each variant, and starts them all in one transaction.
func (s *Service) startVariants(ctx context.Context, variants []*variant, request protocol.EvaluationRequest, asked digest) (id string, err error) {
	var ids []string
	var weights []float64
	for _, next := range variants {
		ids, weights = append(ids, protocol.NewBatchID()), append(weights, float64(next.record.Weight))
	}
	var loads []*store.Load
	defer func() {
		for i := 0; err != nil && i < len(loads); i++ {
			s.discard(ctx, loads[i], ids[i])
		}
		s.dispatcher.SweepSoon()
	}()
	caps := shareOut(variants[0].Cap, weights)
	for i, next := range variants {
		next.Cap, next.origin.Evaluation, next.record.Batches = caps[i], ids[0], ids
		load, err := s.store.LoadBatch(ctx, protocol.Batch{
			Origin: next.origin, ID: ids[i], Selection: request.Selection, Concurrency: next.concurrency, Variant: &next.record,
		}, next.Submission)
		if err != nil {
			return "", err
		}
		loads = append(loads, load)
		if err := next.addCases(ctx, load); err != nil {
			return "", err
		}
		if i > 0 {
			load.StartWith(loads[0], next.loaded())
		}
	}
	first := variants[0].loaded()
	first.Idempotency = asked.record()
	if err := loads[0].Start(ctx, first); err != nil {
		return "", inDoubt(err, ids[0])
	}
	for i, next := range variants {
		s.noteSubmitted("batch", ids[i], next.accepted)
	}
	return ids[0], nil
}

// addCases adds every case once before it repeats any, which casesOf relies on.
func (v *variant) addCases(ctx context.Context, load *store.Load) error {
	for range v.record.Repeat {
		for i, next := range v.cases {
			v.addToEstimate("", &next.Ticket, v.attached[i])
			if err := load.AddCase(ctx, next, v.attached[i]...); err != nil {
				return err
			}
		}
	}
	return nil
}
