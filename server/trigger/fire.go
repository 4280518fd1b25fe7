package trigger

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"agentfleet/config"
	"agentfleet/protocol"
	"agentfleet/server/service"
)

const (
	// A firing that fails is retried for this long. A schedule soon fires again, but an event is never sent again.
	scheduleRetryLimit = 15 * time.Minute
	eventRetryLimit    = 24 * time.Hour
	// These limits count characters. A sender's and a trigger's names must fit triggered_by together.
	maxDetail = 2000
	maxSender = 45
)

var errSwitchedOff = errors.New("the trigger was taken out or switched off before its work could start")

func (r *Runner) fire(ctx context.Context, task *service.OutboxTask) error {
	firing, key := *task.Firing, "trigger "+task.ID
	work, err := r.outbox.StartedWork(ctx, firing.Team, key)
	if err != nil {
		return err
	}
	if work == "" && task.Age() > protocol.IdempotencyKeyLife {
		// The firing's work may have started under an idempotency key that has expired by now.
		return task.Done(ctx, r.failure(firing.Name, false, errors.New("no dispatcher ran for a week, so the firing has lapsed")))
	}
	if work == "" {
		failure := r.start(ctx, firing, key)
		// The idempotency record decides, since the reply may have been lost, or another dispatcher may have started the work.
		if work, err = r.outbox.StartedWork(ctx, firing.Team, key); err != nil {
			return err
		}
		if work == "" {
			return r.handleFailedStart(ctx, task, failure)
		}
	}
	record := protocol.FiringRecord{Trigger: firing.Name, Outcome: protocol.FiringStarted, Work: work}
	r.log(record)
	if task.Reply == nil {
		return task.Done(ctx, &record)
	}
	task.Firing, task.Reply.Work = nil, work
	return task.Later(ctx, 0, &record)
}

func (r *Runner) handleFailedStart(ctx context.Context, task *service.OutboxTask, cause error) error {
	if cause == nil {
		// A failover of the store lost the work.
		return retry(ctx, task, nil)
	}
	name, retryLimit := task.Firing.Name, eventRetryLimit
	if task.Firing.Trigger == protocol.TriggerSchedule {
		retryLimit = scheduleRetryLimit
	}
	switch {
	case errors.Is(cause, errRestricted):
		record := protocol.FiringRecord{Trigger: name, Outcome: protocol.FiringSkipped, Detail: cause.Error()}
		r.log(record)
		return task.Done(ctx, &record)
	case task.Reply != nil:
		// A Slack user is waiting and can send the command again, so the firing is not retried.
		record := r.failure(name, false, cause)
		task.Firing, task.Reply.Failure = nil, record.Detail
		return task.Later(ctx, 0, record)
	case errors.Is(cause, errSwitchedOff) && task.Age() > time.Minute, task.Age() > retryLimit && task.Failures > 0:
		// A missing trigger is retried for a minute, since this dispatcher's copy of the file may be out of date.
		return task.Done(ctx, r.failure(name, false, cause))
	}
	return retry(ctx, task, r.failure(name, true, cause))
}

// start submits a firing's work, using the trigger's current definition.
func (r *Runner) start(ctx context.Context, firing protocol.Firing, key string) error {
	file := config.LoadTriggers(r.Dir)
	if len(file.Problems) > 0 {
		return file.Problems.Sorted()
	}
	at := slices.IndexFunc(file.All, func(t config.Trigger) bool { return t.Name == firing.Name && t.Enabled })
	if at < 0 {
		return errSwitchedOff
	}
	t := file.All[at]
	t.Team = firing.Team
	state, err := r.outbox.Triggers(ctx)
	if err != nil {
		return err
	}
	if problems := r.obstacles(t, state.Budgets); len(problems) > 0 {
		return problems
	}
	if err := r.fetchTicket(ctx, t, &firing); err != nil {
		return err
	}
	submission := protocol.Submission{
		Name: t.Pipeline.Value, Model: t.Model, MaxCost: t.MaxCost, DryRun: t.DryRun, Economy: t.Economy, Comment: t.Comment,
		IncludeRestricted: t.IncludeRestricted, Fired: firing.Fired, TriggeredBy: t.Name, IdempotencyKey: key,
	}
	if firing.By != "" {
		submission.TriggeredBy += " (" + firing.By + ")"
	}
	if t.Batch != nil {
		return r.startBatch(ctx, service.Trigger(firing.Team), t.Batch, submission, strings.Fields(strings.ReplaceAll(firing.Text, ",", " ")))
	}
	if err := checkRestriction(t, firing.Ticket); err != nil {
		return err
	}
	request := protocol.RunRequest{Submission: submission}
	if request.Input, request.Ticket, err = r.runInput(ctx, t, firing); err != nil {
		return err
	}
	_, err = r.Service.SubmitRun(ctx, service.Trigger(firing.Team), request)
	return err
}

// shorten cuts text to a number of characters.
func shorten(text string, most int) string {
	if cut := fmt.Sprintf("%.*s", most, text); cut != text {
		return cut + "…"
	}
	return text
}
