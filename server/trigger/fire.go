package trigger

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"agentfleet/config"
	"agentfleet/internal/condition"
	"agentfleet/internal/inert"
	"agentfleet/internal/report"
	"agentfleet/internal/store"
	"agentfleet/internal/ticket/selection"
	"agentfleet/internal/ticket/source"
	"agentfleet/internal/tracker"
	"agentfleet/protocol"
)

const (
	// How long a firing that fails is tried again. A schedule soon has another, while an event never comes back.
	schedulePatience = 15 * time.Minute
	eventPatience    = 24 * time.Hour
	// ratePatience is the longest wait for a tracker's rate limit within one attempt.
	ratePatience = time.Minute
	// These are in characters. A sender and a trigger's name together fit triggered_by.
	maxDetail = 2000
	maxSender = 45
)

var errSwitchedOff = errors.New("the trigger was taken out or switched off before its work could start")

// firingOf gives the firing that an event calls for, or nil if it does not meet the trigger's condition.
func firingOf(t config.Trigger, way protocol.Trigger, event protocol.Occurrence) (*protocol.Firing, error) {
	if t.Condition.Given() {
		test, err := condition.OnEvent(t.Condition.Value)
		if err != nil {
			return nil, err
		}
		if met, err := test.Match(event); err != nil || !met {
			return nil, err
		}
	}
	firing := &protocol.Firing{Name: t.Name, By: shorten(inert.Line(event.Sender, 0), maxSender), Fired: protocol.Fired{Trigger: way}}
	if t.Batch == nil && !t.Input.Given() {
		if firing.Ticket = event.Ticket; event.Ticket == nil {
			firing.Text = event.Text
		}
	}
	return firing, nil
}

// noteFailure records a failure that came before there was an errand.
func (s *Service) noteFailure(ctx context.Context, name string, cause error) {
	// It is in the log either way.
	_ = s.Store.RecordFiring(ctx, *s.failure(name, false, cause))
}

func (s *Service) fire(ctx context.Context, errand *store.Errand) error {
	firing, key := *errand.Firing, "trigger "+errand.ID
	first, err := s.Store.Claimed(ctx, key)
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
		if first, err = s.Store.Claimed(ctx, key); err != nil {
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

func (s *Service) misfire(ctx context.Context, errand *store.Errand, cause error) error {
	if cause == nil {
		// A failover of the store lost the work.
		return retry(ctx, errand, nil)
	}
	name, patience := errand.Firing.Name, eventPatience
	if errand.Firing.Trigger == protocol.TriggerSchedule {
		patience = schedulePatience
	}
	switch {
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
	state, err := s.Store.Triggers(ctx)
	if err != nil {
		return err
	}
	if problems := s.obstacles(t, state.Budgeted); len(problems) > 0 {
		return problems
	}
	submission := protocol.Submission{
		Name: t.Pipeline.Value, Model: t.Model, MaxCost: t.MaxCost, DryRun: t.DryRun, Comment: t.Comment,
		Fired: firing.Fired, TriggeredBy: t.Name, IdempotencyKey: key,
	}
	if firing.By != "" {
		submission.TriggeredBy += " (" + firing.By + ")"
	}
	if t.Batch != nil {
		return s.startBatch(ctx, t.Batch, submission, strings.Fields(strings.ReplaceAll(firing.Text, ",", " ")))
	}
	request := protocol.RunRequest{Submission: submission, Input: firing.Text, Ticket: firing.Ticket}
	if t.Input.Given() {
		request.Input, request.Ticket = t.Input.Value, nil
	} else if firing.Batch != "" {
		if request.Input, err = s.reportOf(ctx, firing.Batch); err != nil {
			return err
		}
	}
	_, err = s.Dispatcher.SubmitRun(ctx, request)
	return err
}

func (s *Service) reportOf(ctx context.Context, id string) (string, error) {
	batch, err := s.Dispatcher.GetBatch(ctx, id)
	if err != nil {
		return "", err
	}
	if batch.Tickets, err = s.Dispatcher.BatchTickets(ctx, id, protocol.Page{Limit: batch.Counts.Total}); err != nil {
		return "", err
	}
	var text strings.Builder
	err = report.Markdown(&text, batch)
	return text.String(), err
}

// startBatch runs a saved batch, or only those of its tickets that keys names.
func (s *Service) startBatch(ctx context.Context, saved *config.SavedBatch, submission protocol.Submission, keys []string) error {
	filter := selection.Filter{
		Projects: saved.Projects, Statuses: saved.Statuses, Types: saved.Types, Sprints: saved.Sprints, Assignees: saved.Assignees,
		Labels: saved.Labels, Keys: saved.Keys, Skip: saved.Skip.Value, Limit: saved.Limit,
	}
	for _, key := range keys {
		if len(saved.Keys) > 0 && !slices.ContainsFunc(saved.Keys, func(allowed string) bool { return strings.EqualFold(allowed, key) }) {
			return fmt.Errorf("%.80q is not among the keys of this trigger's batch", key)
		}
		filter.Keys = keys
	}
	tickets, err := s.readTickets(ctx, saved, filter)
	if err != nil {
		return err
	}
	_, err = s.Dispatcher.SubmitBatch(ctx, protocol.BatchRequest{
		Submission: submission, Concurrency: saved.Concurrency, Changed: saved.Changed,
		Selection: strings.TrimSuffix(sourceName(saved)+", "+filter.String(), ", "),
	}, func(yield func(protocol.BatchTicket, error) bool) {
		for _, next := range tickets {
			if !yield(next, nil) {
				return
			}
		}
	})
	return err
}

func (s *Service) readTickets(ctx context.Context, saved *config.SavedBatch, filter selection.Filter) ([]protocol.BatchTicket, error) {
	if tracker.IsLive(saved.Tickets.Value) {
		_, tickets, err := tracker.New(s.Plan.Getenv, tracker.Options{Patience: ratePatience}).Read(ctx, saved.Tickets.Value, filter)
		return tickets, err
	}
	input, err := os.Open(saved.Path)
	if err != nil {
		return nil, unreadable(saved, err)
	}
	defer input.Close()
	file, err := source.Read(input, sourceName(saved), source.Options{Map: saved.Map})
	if _, ofTheFile := errors.AsType[*fs.PathError](err); ofTheFile {
		return nil, unreadable(saved, err)
	} else if err != nil {
		return nil, err
	}
	return filter.Apply(file.Tickets)
}

// sourceName leaves out a file's folder, since reports and replies travel further than that should.
func sourceName(saved *config.SavedBatch) string {
	if tracker.IsLive(saved.Tickets.Value) {
		return saved.Tickets.Value
	}
	return filepath.Base(saved.Path)
}

func unreadable(saved *config.SavedBatch, err error) error {
	if withPath, ok := errors.AsType[*fs.PathError](err); ok {
		err = withPath.Err
	}
	return fmt.Errorf("cannot read the tickets in %s: %w", sourceName(saved), err)
}

// shorten cuts text to a number of characters.
func shorten(text string, most int) string {
	if cut := fmt.Sprintf("%.*s", most, text); cut != text {
		return cut + "…"
	}
	return text
}
