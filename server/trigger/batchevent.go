package trigger

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"agentfleet/config"
	"agentfleet/protocol"
	"agentfleet/server/service"
)

// maxChain bounds how many batches one batch's end can start in a row.
const maxChain = 5

// handleBatchEvent fires the triggers of a batch's team that follow it, and turns the task into a notification.
func (r *Runner) handleBatchEvent(ctx context.Context, task *service.OutboxTask) error {
	event, file := task.BatchEvent, config.LoadTriggers(r.Dir)
	if len(file.Problems) > 0 && task.Age() < notifyRetryLimit {
		return retry(ctx, task, nil)
	}
	batch, err := r.Service.DescribeBatch(ctx, service.Process, event.Batch)
	if protocol.IsRefusal(err, protocol.NotFound) || len(file.Problems) > 0 {
		return task.Done(ctx, nil)
	} else if err != nil {
		return err
	}
	// The batch may have been resumed or retried since the event.
	batch.Status, batch.Pause = event.Status, event.Pause
	if event.Status == protocol.Paused {
		batch.Pause = cmp.Or(event.Pause, &protocol.Pause{Cause: protocol.PauseApproval, Reason: "It waits for approval."})
	}
	for _, t := range file.All {
		if t.Kind == config.OnBatchFinished && t.Enabled && t.Team == batch.Team && event.Status == protocol.Completed && !batch.DryRun && batch.Evaluation == "" {
			if err := r.followBatch(ctx, t, batch); err != nil {
				return err
			}
		}
	}
	if file.NotifyFor(batch.Team) == nil {
		return task.Done(ctx, nil)
	}
	task.BatchEvent, task.Failures, task.Notification = nil, 0, &protocol.Notification{
		ID: task.ID, Type: "batch." + string(event.Status), At: task.Since, Text: slackText(describeBatch(batch)), Batch: batch,
	}
	return task.Later(ctx, 0, nil)
}

// followBatch fires a trigger at most once for a batch, however often the batch is retried.
func (r *Runner) followBatch(ctx context.Context, t config.Trigger, batch protocol.BatchView) error {
	if followed, _ := r.compile(ctx, t.Follows, protocol.Submission{DryRun: true}); cmp.Or(followed.Name, t.Follows.Value) != batch.Pipeline {
		return nil
	}
	chain, err := r.outbox.Chain(ctx, batch.ID)
	if err != nil {
		return err
	}
	if slices.Contains(chain, t.Name) || len(chain) >= maxChain {
		record := protocol.FiringRecord{Trigger: t.Name, Outcome: protocol.FiringSkipped, Detail: fmt.Sprintf(
			"%s came of %s; a chain passes a trigger once, and at most %d", batch.ID, strings.Join(chain, ", then "), maxChain)}
		r.log(record)
		return r.outbox.RecordFiring(ctx, record)
	}
	event := protocol.Occurrence{Name: "batch", Action: string(batch.Status), Sender: batch.ID}
	view, err := json.Marshal(batch)
	if err == nil {
		err = json.Unmarshal(view, &event.Payload)
	}
	if err != nil {
		return err
	}
	state, err := r.outbox.Triggers(ctx)
	if err != nil {
		return err
	}
	firing, err := r.match(t, state.Budgets, protocol.TriggerEvent, event)
	if err != nil {
		r.recordFailure(ctx, t.Name, err)
	}
	if firing == nil {
		return nil
	}
	firing.Batch, firing.Chain = batch.ID, slices.Concat(chain, []string{t.Name})
	receipt := service.Receipt{Key: "batch " + batch.ID + " " + t.Name, Life: r.Settings.Retention}
	_, err = r.outbox.Receive(ctx, []service.Receipt{receipt}, protocol.OutboxTask{Firing: firing})
	return err
}
