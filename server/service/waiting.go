package service

import (
	"context"
	"fmt"
	"sync"
	"time"

	"agentfleet/internal/store"
	"agentfleet/internal/store/registry"
	"agentfleet/internal/text/humanize"
	"agentfleet/protocol"
)

// Each of these completes the phrase "waiting for".
const (
	forApproval    = "approval"
	forItsTurn     = "its turn in the batch"
	forNextAttempt = "its next attempt"
	forFreeWorker  = "a free worker"
	forAnyWorker   = "a worker to start, since none is running"
	forMemory      = "Redis to have room, since its memory is full: raise maxmemory, or delete batches"
)

// notableQueueing is how long a step is queued before its view says so. Every step is queued for a moment.
const notableQueueing = time.Second

// notableCall and notableFlexCall are how long calls are in flight before a view says so.
const notableCall, notableFlexCall = 30 * time.Second, 5 * time.Second

// waits says what work waits for. One value serves all the views of a request.
type waits struct {
	// worker reads the registry at most once, and only if some work waits for a worker.
	worker func() string
	// full is set while the store takes no progress.
	full bool
}

func (s *Service) waits(ctx context.Context) waits {
	return waits{full: s.store.Full(), worker: sync.OnceValue(func() string {
		// A view is still worth having if the registry cannot be read, and forFreeWorker is true either way.
		if none, err := s.hasNoWorker(ctx); none && err == nil {
			return forAnyWorker
		}
		return forFreeWorker
	})}
}

func (s *Service) hasNoWorker(ctx context.Context) (bool, error) {
	workers, err := registry.ReadWorkers(ctx, s.store.DB)
	if err != nil {
		return false, err
	}
	for _, worker := range workers {
		if !worker.Draining {
			return false, nil
		}
	}
	// A one-shot command has a worker of its own, which is not listed.
	mode, err := registry.LastMode(ctx, s.store.DB)
	return mode != registry.ModeCommand, err
}

// explain adds to a batch's view what the batch waits for, or is slowed by.
func (w waits) explain(view protocol.BatchView, batch *store.Batch) protocol.BatchView {
	switch queued, inBackoff := batch.Backlog(); {
	case view.Status != protocol.Running:
	case w.full:
		view.Waiting = forMemory
	case batch.Work.Awaited != nil && w.worker() == forAnyWorker:
		view.Waiting = forAnyWorker
	case batch.Work.Awaited != nil && batch.Work.Busy == 0:
		if view.Waiting = forProviderBatches(batch.Work.Awaited); batch.Work.Waiting != "" {
			view.Waiting += ", and then for " + batch.Work.Waiting
		}
	case batch.Work.Awaited != nil && len(batch.Work.Awaited.ProviderBatches) > 0:
		view.SlowedBy = forProviderBatches(batch.Work.Awaited)
	case batch.Work.FlexCalls > 0 && batch.Work.Now.Sub(batch.Work.LastFlexAt) >= notableFlexCall:
		view.Waiting = forFlex(batch.Work.FlexCalls, batch.Work.LastFlexAt)
	case batch.Work.Calls > 0 && batch.Work.Now.Sub(batch.Work.LastCallAt) >= notableCall:
		view.Waiting = fmt.Sprintf("the provider to answer %s, %s", humanize.Count(batch.Work.Calls, "call"), humanize.Since(batch.Work.LastCallAt))
	case batch.Work.Busy > 0:
		view.SlowedBy = batch.Work.Waiting
	case queued > 0 && (batch.Work.Waiting == "" || w.worker() == forAnyWorker):
		view.Waiting = w.worker()
	case batch.Work.Waiting != "":
		view.Waiting = batch.Work.Waiting
	case inBackoff > 0:
		view.Waiting = "the next attempt of a step that failed"
	}
	return view
}

// ofRun goes by the run's own steps, since the other runs of its batch may wait for something else.
func (w waits) ofRun(run *store.Run, plan protocol.Plan) string {
	switch status := runStatus(run); {
	case status.Ended() || status == protocol.Paused:
		return ""
	case w.full:
		return forMemory
	case !run.Admitted:
		return forItsTurn
	}
	// While some steps work, only a slow call holds the run up.
	working := run.Busy() > 0 && !run.Economy
	for step := range protocol.Walk(plan.Steps) {
		if working && run.Job(step.Name).Hold == nil {
			continue
		}
		if reason := w.ofStep(run, step.Name); reason != "" && reason != forApproval {
			return reason
		}
	}
	return ""
}

func (w waits) ofStep(run *store.Run, step string) string {
	switch job := run.Job(step); {
	case job.Question != nil:
		return forApproval
	case job.Hold != nil && job.Hold.Flex && run.Work.Now.Sub(job.Hold.Call.At) >= notableFlexCall:
		return forFlex(1, job.Hold.Call.At)
	case job.Hold != nil && job.Hold.Patience > 0 && run.Work.Now.Sub(job.Hold.Call.At) >= notableCall:
		return fmt.Sprintf("%s to answer, for up to %.0f minutes, %s", job.Hold.Call.Model, job.Hold.Patience.Minutes(), humanize.Since(job.Hold.Call.At))
	case stepStatus(run, run.Steps[step], job) != protocol.Pending:
	case job.Phase == store.Decided:
		return forItsTurn
	case job.Phase == store.Batched && run.Work.Awaited != nil:
		return forProviderBatches(run.Work.Awaited)
	case job.Phase == store.Queued && run.Work.Now.Sub(job.QueuedAt) >= notableQueueing:
		return w.worker()
	case job.Phase != store.Waiting && job.Phase != store.Suspended:
	case job.Wait != nil:
		return job.Wait.Reason
	default:
		return forNextAttempt
	}
	return ""
}

// forProviderBatches says what economy work waits for. It completes the phrase "waiting for".
func forProviderBatches(awaited *protocol.Awaited) string {
	var reason string
	switch batches := awaited.ProviderBatches; {
	case len(batches) == 0:
		reason = "a provider batch to be sent"
	case batches[0].ID == "":
		reason = fmt.Sprintf("%s to confirm a provider batch of %s", batches[0].Model, humanize.Count(batches[0].Calls, "call"))
	case len(batches) == 1:
		reason = fmt.Sprintf("a provider batch of %s at %s", humanize.Count(batches[0].Calls, "call"), batches[0].Model)
	default:
		calls := 0
		for _, batch := range batches {
			calls += batch.Calls
		}
		reason = fmt.Sprintf("%d provider batches of %s in all", len(batches), humanize.Count(calls, "call"))
	}
	if len(awaited.ProviderBatches) > 0 {
		reason += ", " + humanize.Since(awaited.ProviderBatches[0].SentAt)
	}
	return reason
}

func forFlex(calls int64, since time.Time) string {
	return fmt.Sprintf("%s at the flex tier, for up to 15 minutes, %s", humanize.Count(calls, "call"), humanize.Since(since))
}
