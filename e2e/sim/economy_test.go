package sim

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"time"

	"agentfleet/internal/store"
	"agentfleet/protocol"
	"agentfleet/worker/model"
)

// These glitches hit only economy work.
const (
	creationUnanswered event = "provider batch created, and the reply lost"
	creationLost       event = "provider batch lost on its way"
	creationRefused    event = "provider batch refused with 429"
	lookalikeCreated   event = "somebody else's provider batch of the same size"
	lookupFailed       event = "poll of a provider batch failed"
	resultsCut         event = "results cut off"
	resultLeftOut      event = "billed request left out of the results"
	requestExpired     event = "request expired in a provider batch"
	noCapacity         event = "flex call without capacity"
	flexAtUsualPrice   event = "flex call billed at the usual price"
)

var economyGlitches = []event{
	creationUnanswered, creationLost, creationRefused, lookalikeCreated, lookupFailed, resultsCut, resultLeftOut, requestExpired,
	noCapacity, flexAtUsualPrice,
}

// These show that economy work took its rarer paths.
const (
	batchCancelledThere event = "provider batch cancelled at the provider"
	callWithdrawn       event = "batched call withdrawn unsent"
	lateReplyKept       event = "reply saved for a job that was stopped"
	retryWaited         event = "retried step waited for its earlier call"
)

// The provider has a batch between the two boundaries.
var creationPlaces = []place{{workerRole, beforeCreation}, {workerRole, afterCreation}}

// hasTiers picks the workloads whose models have discounted tiers. Their undisturbed run is still bought the usual way.
func hasTiers(workload uint64) bool { return workload%7 == 0 }

// disturbEconomy has its own dice, so that it changes no other choice of the seed.
func (s *scenario) disturbEconomy() {
	d := newDice(s.seed, 2)
	// A mood counts on the bound that the usual concurrency puts on waste.
	s.economy, s.mood = true, mood{}
	for _, glitch := range economyGlitches {
		if !d.oneIn(3) {
			s.faults.odds[glitch] = pick(d, 4, 8)
		}
	}
	// The search for a lost batch takes most of a minute. Few batches have several results, so the first of those loses one.
	s.faults.odds[creationLost] *= 2
	s.faults.odds[resultLeftOut] = min(s.faults.odds[resultLeftOut], 1)
	kinds, turn := []event{crash, freeze, drain}, int(s.seed%6)
	s.faults.incidents = append(s.faults.incidents, incident{
		kind: kinds[turn%3], place: creationPlaces[turn%2], nth: 1, lasts: d.duration(0, 15*time.Second),
	})
	for i := range s.orders {
		if o := &s.orders[i]; !isLongBatch(s.workload) && !o.cancel.atOverview {
			o.cancel = cancellation{after: 1, retryAfter: pick(d, 0, 6*time.Second, 6*time.Second), once: (*world).awaitsBatch}
			if s.seed%4 == 0 {
				o.cancel.once = (*world).hasUnsentCall
			}
		}
	}
}

// inProviderBatches is what an error says more than that of a call that was made the usual way.
var inProviderBatches = regexp.MustCompile(`its call failed in \d+ provider batches in a row: `)

// providerBatch is billed when it ends, which nobody need see.
type providerBatch struct {
	model.Batch
	listedAt          time.Time
	endsAt            time.Time
	polled, cancelled bool
	results           []batchResult
}

type batchResult struct {
	id      string
	leftOut bool
	response
}

// awaitsBatch reports whether a courier is polling a batch of its own that will take a while yet.
func (w *world) awaitsBatch() bool {
	return slices.ContainsFunc(w.batches, func(batch *providerBatch) bool {
		return batch.polled && batch.results[0].job != nil && time.Until(batch.endsAt) > 2*time.Second
	})
}

func (w *world) hasUnsentCall() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(w.referee.batched)), func(call *batchedCall) bool { return !call.sent })
}

// batchedCall is what the referee has seen stored.
type batchedCall struct {
	job *jobRecord
	// sent is set once the provider has the call.
	sent bool
}

// setback is a glitch that makes a courier wait. A long row of them would look like work that is stuck.
func (w *world) setback(kind event) bool {
	return time.Since(w.referee.progressAt) < stuckAfter/3 && w.glitch(kind)
}

// visit stands for any request about a batch, and returns the error of one that fails.
func (p provider) visit(ctx context.Context) (err error) {
	if !p.awake() || !sleep(ctx, time.Millisecond) || !p.awake() || ctx.Err() != nil {
		return &model.Error{Class: model.Retry, Message: "the request was not sent"}
	}
	p.world.locked(func() {
		if p.keyless {
			err = &model.Error{Class: model.Unequipped, Message: "the key is not set"}
		} else if time.Now().Before(p.world.providerBackAt) {
			err = &model.Error{Class: model.Unreachable, Message: "the provider is away"}
		}
	})
	return err
}

func (p provider) Create(ctx context.Context, calls []model.BatchCall) (created model.Batch, err error) {
	lost := &model.Error{Class: model.Retry, Message: "the connection was cut", MaybeBilled: true}
	p.cross(beforeCreation)
	if err := p.visit(ctx); err != nil {
		return created, err
	}
	w := p.world
	w.locked(func() {
		if w.glitch(lookalikeCreated) {
			w.addBatch(slices.Repeat([]batchResult{{id: "somebody-else"}}, len(calls)))
		}
		switch {
		case w.setback(creationRefused):
			err = &model.Error{Class: model.Postpone, Status: http.StatusTooManyRequests, Message: "429"}
		case w.setback(creationLost):
			err = lost
		default:
			batch := w.addBatch(w.takeCalls(calls))
			if created = batch.Batch; w.glitch(creationUnanswered) {
				err, batch.listedAt = lost, time.Now().Add(w.dice.duration(0, 10*time.Second))
			}
		}
	})
	if !p.cross(afterCreation) || ctx.Err() != nil {
		return model.Batch{}, lost
	}
	return created, err
}

// takeCalls decides each call's result now, as for a call that is made the usual way.
func (w *world) takeCalls(calls []model.BatchCall) (results []batchResult) {
	for _, call := range calls {
		stored := w.referee.batched[call.ID]
		if stored == nil || stored.sent {
			w.fail(boughtOnce, "the call %s was sent twice, or with no hold", call.ID)
			continue
		}
		stored.sent = true
		job, r := stored.job, response{job: stored.job}
		run := w.referee.runs[job.id.Run]
		r.reply, r.fault = answer(w.workload, run.Run, job, call.Request)
		leftOut := false
		switch r.reply.Usage.Tier = protocol.TierBatch; {
		case run.Key == w.badTicket:
			r.fault = &model.Error{Class: model.Fail, Status: 403, Message: "403"}
		case r.fault != nil:
			r.fault.MaybeBilled = false
		case job.steady() && w.glitch(requestExpired):
			r.fault = &model.Error{Class: model.Retry, Message: "expired"}
		case job.steady() && len(calls) > 1 && w.events[resultLeftOut] == 0 && w.glitch(resultLeftOut):
			leftOut = true
			job.broken++
		}
		job.calls, job.stumbled = job.calls+1, r.fault != nil || leftOut
		results = append(results, batchResult{call.ID, leftOut, r})
	}
	return results
}

func (w *world) addBatch(results []batchResult) *providerBatch {
	// The provider's clock is an hour slow, and counts whole seconds.
	created := model.Batch{ID: fmt.Sprint("batch-", len(w.batches)), CreatedAt: time.Now().Add(-time.Hour).Truncate(time.Second), Calls: len(results)}
	batch := &providerBatch{Batch: created, results: results, endsAt: time.Now().Add(w.dice.duration(0, pick(w.dice, time.Second, 12*time.Second, 12*time.Second)))}
	w.batches = append(w.batches, batch)
	w.tracef("the provider has %s of %d calls", batch.ID, len(results))
	w.endAfter(batch, time.Until(batch.endsAt))
	return batch
}

func (w *world) endAfter(batch *providerBatch, delay time.Duration) {
	w.background.Go(func() {
		if sleep(w.over, delay) {
			w.locked(func() { w.endBatch(batch) })
		}
	})
}

func (w *world) endBatch(batch *providerBatch) {
	if batch.Ended {
		return
	}
	batch.Ended = true
	for i := range batch.results {
		switch r := &batch.results[i]; {
		case r.job == nil || r.fault != nil:
		case batch.cancelled && w.dice.oneIn(2):
			r.fault, r.job.stumbled = &model.Error{Class: model.Retry, Message: "cancelled"}, true
		default:
			r.reply.RequestID = w.charge(w.referee.runs[r.job.id.Run], r.job.id, r.reply.Usage)
			// A result can be read again and again, so none may go unsaved.
			w.bill.charges[r.reply.RequestID].answered = !r.leftOut
		}
	}
}

// lookUp calls use with the lock held, unless the request fails.
func (p provider) lookUp(ctx context.Context, id string, use func(*providerBatch)) error {
	err, w := p.visit(ctx), p.world
	w.locked(func() {
		if err == nil && w.setback(lookupFailed) {
			err = &model.Error{Class: model.Retry, Status: http.StatusBadGateway, Message: "502"}
		}
		if err == nil {
			use(w.batches[slices.IndexFunc(w.batches, func(batch *providerBatch) bool { return batch.ID == id })])
		}
	})
	return err
}

func (p provider) Get(ctx context.Context, _ protocol.Model, id string) (found model.Batch, _ error) {
	err := p.lookUp(ctx, id, func(batch *providerBatch) { found, batch.polled = batch.Batch, true })
	return found, err
}

func (p provider) Cancel(ctx context.Context, _ protocol.Model, id string) error {
	return p.lookUp(ctx, id, func(batch *providerBatch) {
		if batch.cancelled = true; batch.results[0].job == nil {
			p.world.fail(boughtOnce, "somebody else's %s was cancelled", id)
		}
		p.world.note(batchCancelledThere)
		p.world.endAfter(batch, p.world.dice.duration(0, time.Second))
	})
}

func (p provider) List(ctx context.Context, _ protocol.Model) iter.Seq2[model.Batch, error] {
	return func(yield func(model.Batch, error) bool) {
		if err := p.visit(ctx); err != nil {
			yield(model.Batch{}, err)
			return
		}
		var listed []model.Batch
		p.world.locked(func() {
			for _, batch := range slices.Backward(p.world.batches) {
				if !time.Now().Before(batch.listedAt) {
					listed = append(listed, batch.Batch)
				}
			}
		})
		_ = slices.ContainsFunc(listed, func(batch model.Batch) bool { return !yield(batch, nil) })
	}
}

func (p provider) Results(ctx context.Context, _ protocol.Model, id string) iter.Seq2[model.BatchResult, error] {
	return func(yield func(model.BatchResult, error) bool) {
		var results []batchResult
		var cut error
		err := p.lookUp(ctx, id, func(batch *providerBatch) {
			w := p.world
			results = slices.DeleteFunc(slices.Clone(batch.results), func(r batchResult) bool { return r.leftOut })
			w.dice.Shuffle(len(results), func(i, j int) { results[i], results[j] = results[j], results[i] })
			if w.setback(resultsCut) {
				results, cut = results[:len(results)/2], &model.Error{Class: model.Retry, Message: "the results were cut off"}
			}
		})
		for _, result := range results {
			if !yield(model.BatchResult{ID: result.id, Read: result.read}, nil) {
				return
			}
		}
		if err == nil {
			err = cut
		}
		if err != nil {
			yield(model.BatchResult{}, err)
		}
	}
}

func (r batchResult) read(model.Request) (model.Reply, error) {
	if r.fault != nil {
		return model.Reply{}, r.fault
	}
	return r.reply, nil
}

// batchedCallStored is the hold of a call that goes in a provider batch.
func (r *referee) batchedCallStored(text string) {
	call := decode[store.BatchedCall](r.world, text)
	job := r.job(store.JobID{Run: call.Hold.Call.Run, Step: call.Hold.Call.Step})
	r.batched[call.ID] = &batchedCall{job: job}
	job.holds++
	r.checkReservation(job)
}

func (r *referee) batchedCallEnded(id string) {
	call := r.batched[id]
	delete(r.batched, id)
	switch {
	case !call.sent:
		call.job.holds--
		r.world.note(callWithdrawn)
	case call.job.Phase == "":
		r.world.note(lateReplyKept)
	}
}
