package store_test

import (
	"log/slog"
	"testing"
	"time"

	"agentfleet/internal/store"
	"agentfleet/internal/store/engine"
	"agentfleet/internal/store/txn"
	"agentfleet/protocol"
)

var answer = protocol.Result{Status: protocol.Completed, Output: "done", Draft: protocol.Draft{Comment: "a note"}}

func (f fixture) finishedRun(lease *store.Lease) *store.Run {
	f.Helper()
	run, err := lease.FinishedRun(f.Context(), answer)
	f.must(err)
	return run
}

// offerFor ends step a, and dispatches tasks with an offer to take one.
func (f fixture) offerFor(run *store.Run, dispatches ...protocol.Dispatch) (store.FollowUp, error) {
	return f.store.Advance(f.Context(), run, store.Transition{
		State: run.State, Steps: map[string]protocol.StepState{"a": {Status: protocol.Completed}}, Dispatch: dispatches,
		Offer: &store.Offer{Term: term, Log: slog.New(slog.DiscardHandler)},
	})
}

func firstAttempt(step string) protocol.Dispatch {
	return protocol.Dispatch{Task: protocol.Task{Step: step, Attempt: 1, Input: "for " + step}}
}

func TestOneCommitSavesAResultAndLeasesOneOfTheNextJobs(t *testing.T) {
	withStore(t, func(f fixture) {
		_, runs := f.startBatch(1, 1, protocol.Dollar)
		lease := f.claim(runs[0])
		followUp, err := f.offerFor(f.finishedRun(lease), firstAttempt("b"), firstAttempt("c"))
		f.must(err)

		run := f.run(runs[0])
		if run.Job("a").Phase != "" || run.Job("b").Phase != store.Leased || run.Job("c").Phase != store.Queued || run.Work.Busy != 1 {
			f.Errorf("the jobs are %+v, %+v and %+v, and %d are busy", run.Job("a"), run.Job("b"), run.Job("c"), run.Work.Busy)
		}
		if run.Draft("a").Comment != "a note" || followUp.Lease.Task.Input != "for b" || followUp.Lease.Ticket.Key != "AB-1" ||
			len(followUp.Signals) != 1 || followUp.Signals[0].Step != "c" {
			f.Errorf("the draft is %+v, and the follow-up %+v", run.Draft("a"), followUp)
		}
		f.wantError(lease.Finish(f.Context(), answer), store.ErrLeaseLost)
		f.must(f.reserve(followUp.Lease, protocol.RateLimits{}))
	})
}

func TestAJobWithAPastOrADelayIsNotHandedOver(t *testing.T) {
	for name, dispatch := range map[string]protocol.Dispatch{
		"a delay":        {Task: protocol.Task{Step: "b"}, Delay: time.Second},
		"a retried run":  {Task: protocol.Task{Step: "b", Retries: 1}},
		"writes to read": {Task: protocol.Task{Step: "b", SharesWrites: []string{"a"}}},
		"a next attempt": {Task: protocol.Task{Step: "a", Attempt: 2}},
	} {
		withStore(t, func(f fixture) {
			run := f.finishedRun(f.claim(f.startSingleRun()))
			run.Steps["a"] = protocol.StepState{Status: protocol.Running, Attempts: 1}
			followUp, err := f.offerFor(run, dispatch)
			f.must(err)
			if phase := f.run(run.ID).Job(dispatch.Task.Step).Phase; followUp.Lease != nil || phase != store.Queued && phase != store.Waiting {
				f.Errorf("a job with %s is %q", name, phase)
			}
		})
	}
}

func TestPausedWorkHandsOverNoJob(t *testing.T) {
	withStore(t, func(f fixture) {
		_, runs := f.startBatch(1, 1, protocol.Dollar)
		lease := f.claim(runs[0])
		before := f.finishedRun(lease)
		f.must(f.store.Pause(f.Context(), before.Work, protocol.Pause{}))
		_, err := f.offerFor(before, firstAttempt("b"))
		f.wantError(err, txn.ErrConflict)

		followUp, err := f.offerFor(f.finishedRun(lease), firstAttempt("b"))
		f.must(err)
		if phase := f.run(runs[0]).Job("b").Phase; followUp.Lease != nil || phase != store.Queued {
			f.Errorf("the next job is %q", phase)
		}
	})
}

func TestALostLeaseAdvancesNothing(t *testing.T) {
	withStore(t, func(f fixture) {
		id := f.startSingleRun()
		lease := f.claim(id)
		run := f.finishedRun(lease)
		f.must(f.store.EndLease(f.Context(), jobOf(id)))
		_, err := f.offerFor(run, firstAttempt("b"))
		f.wantError(err, txn.ErrConflict)
		_, err = lease.FinishedRun(f.Context(), answer)
		f.wantError(err, store.ErrLeaseLost)
	})
}

func TestAWorkerLearnsOfAHandOverThatTheEngineHasForgotten(t *testing.T) {
	withStore(t, func(f fixture) {
		run := f.finishedRun(f.claim(f.startSingleRun()))
		f.store.DB.Engine = &lateAnswer{f.store.DB.Engine, func() { time.Sleep(engine.ReplayWindow + time.Second) }}
		if followUp, err := f.offerFor(run, firstAttempt("b")); err != nil || followUp.Lease == nil {
			f.Errorf("got %+v and %v", followUp, err)
		}
	})
}
