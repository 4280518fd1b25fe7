package dispatcher_test

import (
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"agentfleet/e2e/fleettest"
	"agentfleet/e2e/rig"
	"agentfleet/internal/store"
	"agentfleet/internal/store/engine"
	"agentfleet/protocol"
	"agentfleet/worker/model/modeltest"
	"agentfleet/worker/model/provider"
)

func overwrite(f *fleettest.Fleet, key, field, value string) {
	f.T.Helper()
	_, err := f.Engine.Commit(f.Ctx, engine.Txn{ID: rand.Text(), Writes: []engine.Write{engine.Set{Key: key, Field: field, Value: value}}})
	f.Check(err)
}

func TestDamageFailsOnlyItsOwnStep(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, fleettest.Options{Slots: -1})
	id := f.StartBatch(fleettest.OneStep, 3, 3)
	damaged := protocol.TicketRunID(id, 2)
	rig.Eventually(t, "the run to start", func() bool { return f.RunView(damaged).Status == protocol.Running })
	overwrite(f, "work:"+damaged, "task:a", "{not JSON")
	f.Check(f.Queue.Publish(f.Ctx,
		protocol.Signal{Lane: protocol.LaneBatch, Version: 1, Run: "r-aaaaaaaa", Step: "a"},
		protocol.Signal{Lane: protocol.LaneBatch, Version: 1, Run: damaged, Step: "no\x00such"},
		protocol.Signal{Lane: protocol.LaneResult, Version: 1, Run: "*", Step: "a"}))
	f.StartWorker(1, provider.New(modeltest.Getenv))
	f.AwaitBatch(id, protocol.Counts{Total: 3, Completed: 2, Failed: 1})
	if cause := f.RunView(damaged).Error; !strings.Contains(cause, "damaged") {
		t.Errorf("the run failed with %q", cause)
	}
}

func TestAStepThatKillsEveryWorkerFails(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, fleettest.Options{Slots: -1})
	job := store.JobID{Run: f.Submit(fleettest.PlainStep, "input"), Step: "a"}
	deaths := 0
	for ; ; deaths++ {
		dead, err := f.Store.Claim(f.Ctx, job, time.Hour, f.Log)
		if errors.Is(err, store.ErrNoJob) {
			break
		}
		f.Check(err)
		if _, err := f.Store.Claim(f.Ctx, job, time.Hour, f.Log); !errors.Is(err, store.ErrNoJob) {
			t.Fatalf("a redelivery took a job that was leased: %v", err)
		}
		f.Check(f.Store.EndLease(f.Ctx, job))
		if err := dead.Finish(f.Ctx, protocol.Result{Status: protocol.Completed}); !errors.Is(err, store.ErrLeaseLost) {
			t.Fatalf("a worker without its lease could write: %v", err)
		}
	}
	if run := f.AwaitRun(job.Run, protocol.Failed); deaths != 5 || !strings.Contains(run.Error, "5 workers in a row") {
		t.Errorf("after %d deaths: %q", deaths, run.Error)
	}
}

func TestWhatIsTooNewIsLeftAlone(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, fleettest.Options{Slots: -1})
	job := store.JobID{Run: f.Submit(fleettest.PlainStep, "input"), Step: "a"}
	reading, err := f.Engine.Read(f.Ctx, engine.Hash{Key: "work:" + job.Run})
	f.Check(err)
	overwrite(f, "work:"+job.Run, "record", strings.Replace(reading.Answers[0].Fields["record"], fmt.Sprint(`"version":`, protocol.Version), fmt.Sprint(`"version":`, protocol.Version+1), 1))
	if _, err := f.Store.Claim(f.Ctx, job, fleettest.Lease, f.Log); !errors.Is(err, store.ErrTooNew) {
		t.Errorf("claiming newer work: %v", err)
	}
	if step := f.RunView(job.Run).Steps[0]; step.Status != protocol.Pending {
		t.Errorf("newer work should wait for a newer worker: %+v", step)
	}

	overwrite(f, "fleet", "format", fmt.Sprint(protocol.Version+1))
	if _, err := store.Open(f.Ctx, f.Engine); err == nil || !strings.Contains(err.Error(), fmt.Sprint("format ", protocol.Version+1)) {
		t.Errorf("opening a newer store: %v", err)
	}
}

func TestARecordThatCausesPanicsStopsOnlyItsOwnRun(t *testing.T) {
	t.Parallel()
	var poisoned atomic.Value
	var panics atomic.Int64
	f := fleettest.Start(t, fleettest.Options{Slots: -1, BeforeRead: func(query engine.Query) {
		// Putting a timer off reads only the revision, and decodes nothing.
		if hash, _ := query.(engine.Hash); hash.Key == poisoned.Load() && len(hash.Fields) != 1 {
			panics.Add(1)
			panic("a bad record")
		}
	}})
	job := store.JobID{Run: f.Submit(fleettest.PlainStep, "input"), Step: "a"}
	_, err := f.Store.Claim(f.Ctx, job, time.Millisecond, f.Log)
	f.Check(err)
	poisoned.Store("work:" + job.Run)
	f.Check(f.Queue.Publish(f.Ctx, protocol.Signal{Lane: protocol.LaneResult, Version: 1, Run: job.Run, Step: job.Step}))
	f.StartWorker(1, provider.New(modeltest.Getenv))
	rig.Eventually(t, "the worker, the applier and the sweeper to meet the record", func() bool { return panics.Load() >= 3 })
	f.AwaitRun(f.Submit(fleettest.PlainStep, "another input"), protocol.Completed)
	rig.Eventually(t, "the run's timer to be put off", func() bool {
		due, err := f.Store.Due(f.Ctx, 10)
		return err == nil && len(due) == 0
	})
}
