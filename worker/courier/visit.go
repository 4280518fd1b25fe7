package courier

import (
	"context"
	"slices"
	"strings"
	"time"

	"agentfleet/internal/store"
	"agentfleet/internal/store/txn"
	"agentfleet/protocol"
	"agentfleet/worker/model"
)

const (
	// The gaps between polls, and between the tries of a request that fails, grow from the first of these to the second.
	firstGap, longestGap = 500 * time.Millisecond, 30 * time.Second
	// lookupTimeout bounds a request that only reads or cancels.
	lookupTimeout = time.Minute
	// patience is how long a failure must last to be believed. Other workers get their turn in that time.
	patience = 15 * time.Second
	// outagePatience is the same for a transient failure.
	outagePatience = time.Hour
)

// visit is all that a courier does under one lease.
type visit struct {
	Config
	lease *store.CourierLease
	// next is when the work is to be visited again.
	next time.Time
	// unfit is set after a failure that may be this worker's alone.
	unfit bool
}

// run starts no request once ctx has ended. A creation that is under way goes on a little longer, but never past leased.
func (v *visit) run(ctx, leased context.Context) error {
	stoppable, stop := context.WithCancel(leased)
	defer stop()
	defer context.AfterFunc(ctx, stop)()
	for i := 0; i < len(v.lease.Batches); {
		over, err := v.follow(stoppable, &v.lease.Batches[i])
		if err != nil {
			return err
		}
		if !over {
			i++
			continue
		}
		v.lease.Batches = slices.Delete(v.lease.Batches, i, i+1)
		// The jobs that the results have woken may be about to make their next calls.
		v.lease.Gathering = true
	}
	return v.send(stoppable, leased)
}

func (v *visit) again(at time.Time) {
	if at.Before(v.next) {
		v.next = at
	}
}

func (v *visit) since(at time.Time) time.Duration { return v.lease.Now().Sub(at) }

// waitUntil reports whether a time is still to come, and then has the work visited at that time.
func (v *visit) waitUntil(until time.Time) bool {
	if v.since(until) >= 0 {
		return false
	}
	v.again(until)
	return true
}

// failed adds a failure to a row, and sets the time of the next try.
func (v *visit) failed(row *store.Failures, fault *model.Error) {
	now := v.lease.Now()
	transient := fault.Class == model.Retry || fault.Class == model.Postpone || fault.Class == model.Unreachable
	// One worker's missing key must not make an outage that the others meet look permanent.
	if row.Count == 0 || row.Transient != transient {
		*row = store.Failures{Transient: transient, Since: now}
		v.Log.Info("a request about a provider batch failed", "cause", fault.Message)
	}
	gap := min(max(firstGap<<min(row.Count, 10), fault.RetryAfter), longestGap)
	if fault.Class == model.Unequipped || fault.Class == model.Unreachable {
		v.unfit, gap = true, firstGap
	}
	row.Count, row.Message, row.RetryAt = row.Count+1, fault.Message, now.Add(gap)
	// The advice that ends an adapter's message is for a call that has failed for good.
	if advice := strings.LastIndex(fault.Message, "); "); advice >= 0 && (transient || fault.Overflow) {
		row.Message = fault.Message[:advice+1]
	}
	v.again(row.RetryAt)
}

// lasts reports whether a row of failures has gone on for a time. The count matters too, since no process may have run
// meanwhile, or the clock may have jumped.
func (v *visit) lasts(row store.Failures, length time.Duration) bool {
	const leastTries = 3
	return row.Count >= max(leastTries, int(length/longestGap)) && v.since(row.Since) >= length
}

// pause changes nothing unless the work is running.
func (v *visit) pause(ctx context.Context, fault *model.Error) error {
	work := v.lease.Work
	work.Now = v.lease.Now()
	return txn.IgnoreConflict(v.Store.Pause(ctx, work, protocol.Pause{Cause: protocol.PauseProvider, Reason: fault.Message, NeedsEdit: fault.NeedsEdit}))
}

// publish takes the outcome of a change that queues jobs. The jobs' timers make up for signals that are lost.
func (v *visit) publish(ctx context.Context, signals []protocol.Signal, err error) error {
	if len(signals) > 0 {
		if err := v.Queue.Publish(ctx, signals...); err != nil {
			v.Log.Warn("leaving a message to the sweeper", "error", err)
		}
	}
	return err
}
