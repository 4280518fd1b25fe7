package outbox_test

import (
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"agentfleet/internal/store/engine/memory"
	"agentfleet/internal/store/outbox"
	"agentfleet/internal/store/txn"
	"agentfleet/protocol"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

const lease = time.Minute

func withOutbox(t *testing.T, test func(*testing.T, outbox.Outbox)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(t, outbox.Outbox{DB: &txn.DB{Engine: memory.New()}}) })
}

func receive(t *testing.T, o outbox.Outbox, receipts ...outbox.Receipt) (fresh bool) {
	t.Helper()
	fresh, err := o.Receive(t.Context(), receipts, protocol.OutboxTask{Firing: &protocol.Firing{Name: "hook"}})
	must(t, err)
	return fresh
}

// claim checks how many tasks are due.
func claim(t *testing.T, o outbox.Outbox, want int) []*outbox.Task {
	t.Helper()
	tasks, err := o.Claim(t.Context(), 100, lease)
	if err != nil || len(tasks) != want {
		t.Fatalf("claimed %d tasks, want %d: %v", len(tasks), want, err)
	}
	return tasks
}

func TestARepeatedDeliveryAddsNoTaskAndNoReceipt(t *testing.T) {
	withOutbox(t, func(t *testing.T, o outbox.Outbox) {
		first, second := outbox.Receipt{Key: "first"}, outbox.Receipt{Key: "second"}
		if !receive(t, o, first) || receive(t, o, second, first) {
			t.Error("want only the first delivery to be fresh")
		}
		claim(t, o, 1)
		if known, err := o.Received(t.Context(), []outbox.Receipt{second, first}); err != nil || !known {
			t.Errorf("the first receipt is not stored: %v", err)
		}
		if known, err := o.Received(t.Context(), []outbox.Receipt{second}); err != nil || known {
			t.Errorf("the second receipt is stored: %v", err)
		}
	})
}

func TestConcurrentDispatchersClaimEachTaskOnce(t *testing.T) {
	withOutbox(t, func(t *testing.T, o outbox.Outbox) {
		const count = 50
		for range count {
			receive(t, o)
		}
		var claimed atomic.Int64
		var dispatchers sync.WaitGroup
		for range 8 {
			dispatchers.Go(func() {
				tasks, err := o.Claim(t.Context(), count, lease)
				if claimed.Add(int64(len(tasks))); err != nil {
					t.Error(err)
				}
			})
		}
		if dispatchers.Wait(); claimed.Load() != count {
			t.Errorf("%d tasks were claimed %d times", count, claimed.Load())
		}
	})
}

func TestATaskWhoseLeaseExpiresGoesToANewHolder(t *testing.T) {
	withOutbox(t, func(t *testing.T, o outbox.Outbox) {
		receive(t, o)
		old := claim(t, o, 1)[0]
		time.Sleep(lease / 2)
		must(t, old.Renew(t.Context(), lease))
		time.Sleep(lease / 2)
		claim(t, o, 0)
		time.Sleep(lease / 2)
		next := claim(t, o, 1)[0]
		for _, err := range []error{old.Renew(t.Context(), lease), old.Later(t.Context(), 0, nil), old.Done(t.Context(), nil)} {
			if !errors.Is(err, txn.ErrConflict) {
				t.Errorf("the old holder got %v", err)
			}
		}
		must(t, next.Done(t.Context(), nil))
		time.Sleep(lease)
		claim(t, o, 0)
	})
}

func TestAPostponedTaskComesBackWithItsChanges(t *testing.T) {
	withOutbox(t, func(t *testing.T, o outbox.Outbox) {
		receive(t, o)
		task := claim(t, o, 1)[0]
		task.Failures++
		must(t, task.Later(t.Context(), time.Hour, nil))
		if err := task.Renew(t.Context(), lease); !errors.Is(err, txn.ErrConflict) {
			t.Errorf("a late renewal gave %v", err)
		}
		claim(t, o, 0)
		time.Sleep(time.Hour)
		if again := claim(t, o, 1)[0]; again.ID != task.ID || again.Failures != 1 || again.Age() != time.Hour {
			t.Errorf("after %s the task is %+v", again.Age(), again.OutboxTask)
		}
	})
}

func TestOfTwoDispatchersOnlyOneFiresASchedule(t *testing.T) {
	withOutbox(t, func(t *testing.T, o outbox.Outbox) {
		read, err := o.Triggers(t.Context())
		must(t, err)
		fire := func() error {
			return o.MoveSchedule(t.Context(), read, "nightly", outbox.Schedule{Spec: "@daily", Since: read.Now}, &protocol.Firing{Name: "nightly"}, nil)
		}
		must(t, fire())
		if err := fire(); !errors.Is(err, txn.ErrConflict) {
			t.Errorf("the second dispatcher got %v", err)
		}
		expectLatest := func(wantStarting bool, wantWork string) {
			t.Helper()
			read, err := o.Triggers(t.Context())
			must(t, err)
			if starting, work, err := o.LatestWork(t.Context(), read, "nightly"); err != nil || starting != wantStarting || work != wantWork {
				t.Errorf("starting is %t and the work is %q: %v", starting, work, err)
			}
		}
		expectLatest(true, "")
		must(t, claim(t, o, 1)[0].Done(t.Context(), &protocol.FiringRecord{Trigger: "nightly", Outcome: protocol.FiringStarted, Work: "batch"}))
		expectLatest(false, "batch")
	})
}
