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
	"agentfleet/internal/ticket/selection"
	"agentfleet/internal/ticket/source"
	"agentfleet/internal/ticket/tracker"
	"agentfleet/protocol"
	"agentfleet/server/service"
)

// ratePatience is the longest wait for a tracker's rate limit within one attempt.
const ratePatience = time.Minute

// startBatch runs a saved batch, or only those of its tickets that keys names.
func (s *Service) startBatch(ctx context.Context, saved *config.SavedBatch, submission protocol.Submission, keys []string) error {
	filter := selection.Filter{
		Projects: saved.Projects, Statuses: saved.Statuses, Types: saved.Types, Sprints: saved.Sprints, Assignees: saved.Assignees,
		Labels: saved.Labels, Keys: saved.Keys, Skip: saved.Skip.Value, Limit: saved.Limit, IncludeRestricted: submission.IncludeRestricted,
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
	_, err = s.Fleet.SubmitBatch(ctx, service.Trigger, protocol.BatchRequest{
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
		_, tickets, err := tracker.New(s.Plan.Getenv, tracker.Options{MaxWait: ratePatience}).Read(ctx, saved.Tickets.Value, filter)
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
