package trigger

import (
	"context"
	"errors"
	"sync"
	"time"

	"agentfleet/internal/contain"
	"agentfleet/internal/ticket/screen"
	"agentfleet/protocol"
	"agentfleet/server/service"
)

const (
	pollInterval = 250 * time.Millisecond
	// taskSlots is how many tasks one process runs at once.
	taskSlots = 32
	// The gaps between attempts double from firstRetry up to longestRetry.
	firstRetry   = 2 * time.Second
	longestRetry = 10 * time.Minute
)

func (r *Runner) pollOutbox(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	slots := make(chan struct{}, taskSlots)
	for failing := false; ctx.Err() == nil; wait(ctx, pollInterval, r.pollNow) {
		free := taskSlots - len(slots)
		if free == 0 {
			continue
		}
		var claimed []*service.OutboxTask
		err := contain.Run(func() (err error) {
			claimed, err = r.outbox.Claim(ctx, free, r.Settings.WorkerLease)
			return err
		})
		if err != nil && !failing && ctx.Err() == nil {
			r.Log.Warn("cannot read the triggers' outbox now", "error", err)
		}
		failing = err != nil
		for _, task := range claimed {
			slots <- struct{}{}
			running.Go(func() {
				r.runTask(ctx, task)
				<-slots
				r.wakeOutbox()
			})
		}
	}
}

// runTask does a task and renews its lease meanwhile. After an error, the task is due again when the lease expires.
func (r *Runner) runTask(ctx context.Context, task *service.OutboxTask) {
	var renewing sync.WaitGroup
	defer renewing.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	renewing.Go(func() {
		lease := r.Settings.WorkerLease
		for wait(ctx, lease/3, nil); ctx.Err() == nil; wait(ctx, lease/3, nil) {
			if errors.Is(contain.Run(func() error { return task.Renew(ctx, lease) }), service.ErrConflict) {
				cancel()
			}
		}
	})
	err := contain.Run(func() error { return r.do(ctx, task) })
	if err != nil && ctx.Err() == nil && !errors.Is(err, service.ErrConflict) {
		r.Log.Warn("an outbox task is left for later", "task", task.ID, "error", err)
	}
}

func (r *Runner) do(ctx context.Context, task *service.OutboxTask) error {
	switch {
	case task.BatchEvent != nil:
		return r.handleBatchEvent(ctx, task)
	case task.Notification != nil:
		return r.notify(ctx, task)
	case task.Firing != nil:
		return r.fire(ctx, task)
	case task.Reply != nil:
		return r.reply(ctx, task)
	}
	return nil
}

// retry releases a task with exponential backoff. The record may be nil.
func retry(ctx context.Context, task *service.OutboxTask, record *protocol.FiringRecord) error {
	const doublings = 10
	gap := min(firstRetry<<min(task.Failures, doublings), longestRetry)
	task.Failures++
	return task.Later(ctx, gap, record)
}

// failure logs and gives the record of an attempt that failed.
func (r *Runner) failure(name string, again bool, cause error) *protocol.FiringRecord {
	// The error for a file that cannot be read quotes a part of the file.
	detail := screen.New(r.Settings.Redact).Text(cause.Error())
	record := protocol.FiringRecord{Trigger: name, Outcome: protocol.FiringFailed, Detail: shorten(detail, maxDetail)}
	if again {
		record.Outcome = protocol.FiringRetrying
	}
	r.log(record)
	return &record
}

func (r *Runner) log(record protocol.FiringRecord) {
	switch record.Outcome {
	case protocol.FiringStarted:
		r.Log.Info("a trigger fired", "trigger", record.Trigger, "work", record.Work)
	case protocol.FiringSkipped:
		r.Log.Warn("a firing was skipped", "trigger", record.Trigger, "reason", record.Detail)
	default:
		r.Log.Error("a trigger failed", "trigger", record.Trigger, "outcome", record.Outcome, "error", record.Detail)
	}
}
