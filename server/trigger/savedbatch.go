package trigger

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"agentfleet/config"
	"agentfleet/internal/ticket/selection"
	"agentfleet/internal/ticket/source"
	"agentfleet/internal/ticket/submit"
	"agentfleet/internal/ticket/tracker"
	"agentfleet/protocol"
	"agentfleet/server/service"
)

// trackerMaxWait is the longest wait for a tracker's rate limit within one attempt.
const trackerMaxWait = time.Minute

// startBatch runs a saved batch, or only those of its tickets that keys names.
func (r *Runner) startBatch(ctx context.Context, who service.Principal, saved *config.SavedBatch, submission protocol.Submission, keys []string) error {
	input := ticketInput(saved)
	input.Trackers = tracker.New(r.Getenv, tracker.Options{MaxWait: trackerMaxWait})
	input.Filter.IncludeRestricted = submission.IncludeRestricted
	for _, key := range keys {
		if len(saved.Keys) > 0 && !slices.ContainsFunc(saved.Keys, func(allowed string) bool { return strings.EqualFold(allowed, key) }) {
			return fmt.Errorf("%.80q is not among the keys of this trigger's batch", key)
		}
		input.Filter.Keys = keys
	}
	request := protocol.BatchRequest{Submission: submission, Concurrency: saved.Concurrency, Changed: saved.Changed, NoSkip: saved.NoSkip}
	skip, err := r.Service.PipelineSkip(ctx, who, request)
	if err != nil {
		return err
	}
	input.Relate, input.Filter.PipelineSkip = true, skip
	_, tickets, err := input.Read(ctx)
	if err != nil {
		return withoutFolder(input, err)
	}
	_, err = r.Service.SubmitTickets(ctx, who, request, tickets)
	return err
}

func ticketInput(saved *config.SavedBatch) submit.Input {
	input := submit.Input{Location: saved.Path, HideFolder: true, Options: source.Options{Map: saved.Map}, Filter: selection.Filter{
		Projects: saved.Projects, Statuses: saved.Statuses, Types: saved.Types, Sprints: saved.Sprints, Assignees: saved.Assignees,
		Labels: saved.Labels, Keys: saved.Keys, Skip: saved.Skip.Value, Limit: saved.Limit,
	}}
	if tracker.IsLive(saved.Tickets.Value) {
		input.Location = saved.Tickets.Value
	}
	return input
}

// withoutFolder takes the server's path out of a file error, since a firing's error may be posted to Slack.
func withoutFolder(input submit.Input, err error) error {
	if withPath, ok := errors.AsType[*fs.PathError](err); ok && !input.IsSearch() {
		return fmt.Errorf("cannot read the tickets in %s: %w", input.Name(), withPath.Err)
	}
	return err
}
