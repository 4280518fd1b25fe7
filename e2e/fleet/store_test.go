package fleet

import (
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"agentfleet/e2e/rig"
	"agentfleet/internal/store"
	"agentfleet/internal/store/engine"
	"agentfleet/protocol"
	"agentfleet/server/service"
	"agentfleet/worker/model/modeltest"
	"agentfleet/worker/model/provider"
)

// holdsWork reports whether Redis has any key that belongs to a batch or a run.
func (f *fleet) holdsWork() bool {
	for _, kind := range []string{"work:", "snapshot:", "transcript:", "events:", "results:", "open:", "waiting:", "parked:", "due", "runs", "batches", "active", "finished"} {
		if f.redis.Do("KEYS", "*}:"+kind+"*") != "[]" {
			return true
		}
	}
	return false
}

func (f *fleet) overwrite(key, field, value string) {
	f.t.Helper()
	_, err := f.engine.Commit(f.ctx, engine.Txn{ID: rand.Text(), Writes: []engine.Write{engine.Set{Key: key, Field: field, Value: value}}})
	f.check(err)
}

func TestRetentionDeletesFinishedWorkAndKeepsItsTotals(t *testing.T) {
	t.Parallel()
	f := start(t, options{retention: time.Second, provider: modeltest.Options{Script: func(request modeltest.Request) modeltest.Answer {
		if request.Input() == "pause" {
			return modeltest.Answer{Fault: modeltest.BadKey}
		}
		return modeltest.Answer{}
	}}})
	paused := f.submit(plainStep, "pause")
	f.awaitRun(paused, protocol.Paused)
	finished := f.submit(plainStep, "input")
	large := f.submitBatch(`steps: [{name: a, agent: first, when: {value: "${ticket.key}", equals: AB-7}}]`, 700, 50)
	rig.Eventually(t, "finished work to be deleted", func() bool {
		_, runErr := f.GetRun(f.ctx, service.Process, finished)
		_, batchErr := f.GetBatch(f.ctx, service.Process, large)
		return protocol.IsRefusal(runErr, protocol.NotFound) && protocol.IsRefusal(batchErr, protocol.NotFound)
	})
	if f.run(paused).Status != protocol.Paused || !f.holdsWork() {
		t.Fatal("a paused run was deleted")
	}
	f.check(f.CancelRun(f.ctx, service.Process, paused))
	rig.Eventually(t, "Redis to hold no work", func() bool { return !f.holdsWork() })
	if spend, err := f.Spend(f.ctx, service.Process, protocol.SpendQuery{}); err != nil || spend.Total.Cost != f.provider.Bill() || spend.Total.Calls != 3 {
		t.Errorf("the totals are %+v, %v; the bill is %s for 3 calls", spend.Total, err, f.provider.Bill())
	}
}

func TestARefusedBatchRunsNothingAndLeavesNothing(t *testing.T) {
	t.Parallel()
	f := start(t, options{})
	f.write("pipelines/test.yaml", oneStep)
	for cause, last := range map[string]struct {
		ticket protocol.Ticket
		err    error
	}{
		"given twice": {ticket: protocol.Ticket{Key: "ab-1"}},
		"MiB":         {ticket: protocol.Ticket{Key: "AB-0", Description: strings.Repeat("x", protocol.MaxTicketBytes)}},
		"cut short":   {err: errors.New("the upload was cut short")},
	} {
		_, err := f.SubmitBatch(f.ctx, service.Process, batchRequest(4), func(yield func(protocol.BatchTicket, error) bool) {
			tickets(600)(yield)
			yield(protocol.BatchTicket{Ticket: last.ticket}, last.err)
		})
		if err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want an error with %q", err, cause)
		}
	}
	rig.Eventually(t, "Redis to hold no work", func() bool { return !f.holdsWork() })
	if calls := len(f.provider.Requests()); calls > 0 {
		t.Errorf("%d calls were made", calls)
	}
}

func TestDamageFailsOnlyItsOwnStep(t *testing.T) {
	t.Parallel()
	f := start(t, options{slots: -1})
	id := f.submitBatch(oneStep, 3, 3)
	damaged := protocol.TicketRunID(id, 2)
	rig.Eventually(t, "the run to start", func() bool { return f.run(damaged).Status == protocol.Running })
	f.overwrite("work:"+damaged, "task:a", "{not JSON")
	f.check(f.queue.Publish(f.ctx,
		protocol.Signal{Lane: protocol.LaneBatch, Version: 1, Run: "r-aaaaaaaa", Step: "a"},
		protocol.Signal{Lane: protocol.LaneBatch, Version: 1, Run: damaged, Step: "no\x00such"},
		protocol.Signal{Lane: protocol.LaneResult, Version: 1, Run: "*", Step: "a"}))
	f.startWorker(1, provider.New(modeltest.Getenv))
	f.awaitBatch(id, protocol.Counts{Total: 3, Completed: 2, Failed: 1})
	if cause := f.run(damaged).Error; !strings.Contains(cause, "damaged") {
		t.Errorf("the run failed with %q", cause)
	}
}

func TestAStepThatKillsEveryWorkerFails(t *testing.T) {
	t.Parallel()
	f := start(t, options{slots: -1})
	job := store.JobID{Run: f.submit(plainStep, "input"), Step: "a"}
	deaths := 0
	for ; ; deaths++ {
		dead, err := f.store.Claim(f.ctx, job, time.Hour, f.log)
		if errors.Is(err, store.ErrNoJob) {
			break
		}
		f.check(err)
		if _, err := f.store.Claim(f.ctx, job, time.Hour, f.log); !errors.Is(err, store.ErrNoJob) {
			t.Fatalf("a redelivery took a job that was leased: %v", err)
		}
		f.check(f.store.EndLease(f.ctx, job))
		if err := dead.Finish(f.ctx, protocol.Result{Status: protocol.Completed}); !errors.Is(err, store.ErrLeaseLost) {
			t.Fatalf("a worker without its lease could write: %v", err)
		}
	}
	if run := f.awaitRun(job.Run, protocol.Failed); deaths != 5 || !strings.Contains(run.Error, "5 workers in a row") {
		t.Errorf("after %d deaths: %q", deaths, run.Error)
	}
}

func TestWhatIsTooNewIsLeftAlone(t *testing.T) {
	t.Parallel()
	f := start(t, options{slots: -1})
	job := store.JobID{Run: f.submit(plainStep, "input"), Step: "a"}
	reading, err := f.engine.Read(f.ctx, engine.Hash{Key: "work:" + job.Run})
	f.check(err)
	f.overwrite("work:"+job.Run, "record", strings.Replace(reading.Answers[0].Fields["record"], fmt.Sprint(`"version":`, protocol.Version), fmt.Sprint(`"version":`, protocol.Version+1), 1))
	if _, err := f.store.Claim(f.ctx, job, lease, f.log); !errors.Is(err, store.ErrTooNew) {
		t.Errorf("claiming newer work: %v", err)
	}
	if step := f.run(job.Run).Steps[0]; step.Status != protocol.Pending {
		t.Errorf("newer work should wait for a newer worker: %+v", step)
	}

	f.overwrite("fleet", "format", fmt.Sprint(protocol.Version+1))
	if _, err := store.Open(f.ctx, f.engine); err == nil || !strings.Contains(err.Error(), fmt.Sprint("format ", protocol.Version+1)) {
		t.Errorf("opening a newer store: %v", err)
	}
}
