package trigger

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"agentfleet/config"
	"agentfleet/internal/store/idempotency"
	"agentfleet/internal/store/outbox"
	"agentfleet/protocol"
	"agentfleet/server/service"
)

const (
	// How long a firing that fails is tried again. A schedule soon has another, while an event never comes back.
	schedulePatience = 15 * time.Minute
	eventPatience    = 24 * time.Hour
	// These are in characters. A sender and a trigger's name together fit triggered_by.
	maxDetail = 2000
	maxSender = 45
)

var errSwitchedOff = errors.New("the trigger was taken out or switched off before its work could start")

func (s *Service) fire(ctx context.Context, errand *outbox.Task) error {
	firing, key := *errand.Firing, "trigger "+errand.ID
	first, err := idempotency.Get(ctx, s.Store.DB, key)
	if err != nil {
		return err
	}
	if first.Work == "" && errand.Age() > protocol.IdempotencyKeyLife {
		// Its work may have started under a key that is forgotten by now.
		return errand.Done(ctx, s.failure(firing.Name, false, errors.New("no dispatcher ran for a week, so the firing has lapsed")))
	}
	if first.Work == "" {
		failure := s.start(ctx, firing, key)
		// The claim decides, since a failure may be a lost reply, or a twin that won.
		if first, err = idempotency.Get(ctx, s.Store.DB, key); err != nil {
			return err
		}
		if first.Work == "" {
			return s.misfire(ctx, errand, failure)
		}
	}
	record := protocol.FiringRecord{Trigger: firing.Name, Outcome: protocol.FiringStarted, Work: first.Work}
	s.log(record)
	if errand.Reply == nil {
		return errand.Done(ctx, &record)
	}
	errand.Firing, errand.Reply.Work = nil, first.Work
	return errand.Later(ctx, 0, &record)
}

func (s *Service) misfire(ctx context.Context, errand *outbox.Task, cause error) error {
	if cause == nil {
		// A failover of the store lost the work.
		return retry(ctx, errand, nil)
	}
	name, patience := errand.Firing.Name, eventPatience
	if errand.Firing.Trigger == protocol.TriggerSchedule {
		patience = schedulePatience
	}
	switch {
	case errors.Is(cause, errRestricted):
		record := protocol.FiringRecord{Trigger: name, Outcome: protocol.FiringSkipped, Detail: cause.Error()}
		s.log(record)
		return errand.Done(ctx, &record)
	case errand.Reply != nil:
		// Somebody is waiting, and can ask again.
		record := s.failure(name, false, cause)
		errand.Firing, errand.Reply.Failure = nil, record.Detail
		return errand.Later(ctx, 0, record)
	case errors.Is(cause, errSwitchedOff) && errand.Age() > time.Minute, errand.Age() > patience && errand.Failures > 0:
		// The minute is for a dispatcher whose copy of the file is behind.
		return errand.Done(ctx, s.failure(name, false, cause))
	}
	return retry(ctx, errand, s.failure(name, true, cause))
}

// start submits a firing's work by the trigger as it is written now.
func (s *Service) start(ctx context.Context, firing protocol.Firing, key string) error {
	file := config.LoadTriggers(s.Dir)
	if len(file.Problems) > 0 {
		return file.Problems.Sorted()
	}
	at := slices.IndexFunc(file.All, func(t config.Trigger) bool { return t.Name == firing.Name && t.Enabled })
	if at < 0 {
		return errSwitchedOff
	}
	t := file.All[at]
	state, err := (outbox.Outbox{DB: s.Store.DB}).Triggers(ctx)
	if err != nil {
		return err
	}
	if problems := s.obstacles(t, state.Budgeted); len(problems) > 0 {
		return problems
	}
	if err := s.fetchTicket(ctx, t, &firing); err != nil {
		return err
	}
	submission := protocol.Submission{
		Name: t.Pipeline.Value, Model: t.Model, MaxCost: t.MaxCost, DryRun: t.DryRun, Comment: t.Comment, IncludeRestricted: t.IncludeRestricted,
		Fired: firing.Fired, TriggeredBy: t.Name, IdempotencyKey: key,
	}
	if firing.By != "" {
		submission.TriggeredBy += " (" + firing.By + ")"
	}
	if t.Batch != nil {
		return s.startBatch(ctx, t.Batch, submission, strings.Fields(strings.ReplaceAll(firing.Text, ",", " ")))
	}
	if err := checkRestriction(t, firing.Ticket); err != nil {
		return err
	}
	request := protocol.RunRequest{Submission: submission}
	if request.Input, request.Ticket, err = s.subjectOf(ctx, t, firing); err != nil {
		return err
	}
	_, err = s.Fleet.SubmitRun(ctx, service.Trigger, request)
	return err
}

// shorten cuts text to a number of characters.
func shorten(text string, most int) string {
	if cut := fmt.Sprintf("%.*s", most, text); cut != text {
		return cut + "…"
	}
	return text
}
