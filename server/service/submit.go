package service

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"

	"agentfleet/dispatcher/plan"
	"agentfleet/internal/store"
	"agentfleet/internal/store/idempotency"
	"agentfleet/internal/text/humanize"
	"agentfleet/internal/ticket"
	"agentfleet/internal/ticket/submit"
	"agentfleet/protocol"
	"agentfleet/server/service/fingerprint"
)

// The limits on the texts that a caller may attach to a submission. A label is stored with every run.
const (
	maxLabelBytes     = 256
	maxSelectionBytes = 1 << 20
)

// SubmitRun checks, stores and starts a single run.
func (s *Service) SubmitRun(ctx context.Context, who Principal, request protocol.RunRequest) (protocol.RunView, error) {
	if err := who.Require(protocol.Member); err != nil {
		return protocol.RunView{}, err
	}
	asked, err := newDigest(who, request.IdempotencyKey, "run", request)
	if err != nil {
		return protocol.RunView{}, err
	}
	return s.runOnce(ctx, asked, func() (protocol.RunView, error) {
		work, err := s.accept(ctx, who.Owner, request.Submission, plan.Requested{"": request.Attach})
		if err != nil {
			return protocol.RunView{}, err
		}
		work.Idempotency = asked.record()
		return s.startRun(ctx, work, request)
	})
}

func (s *Service) startRun(ctx context.Context, work *accepted, request protocol.RunRequest) (protocol.RunView, error) {
	if err := checkSubject(request, work.Snapshot.Plan); err != nil {
		return protocol.RunView{}, err
	}
	if request.Ticket != nil {
		alone := []protocol.BatchTicket{{Ticket: *request.Ticket}}
		if request.Ticket.Related == nil {
			work.relate(alone)
		}
		request.Ticket = new(work.screen.Ticket(alone[0]).Ticket)
		request.Ticket.Related = work.relatedToStore(request.Ticket.Related)
	}
	attached, err := work.attachments(request.Ticket)
	if err != nil {
		return protocol.RunView{}, err
	}
	// An estimate depends only on the size of the input, so filler stands in for the recalled turns.
	work.addToEstimate(strings.Repeat("x", work.recalledBytes)+request.Input, request.Ticket, attached)
	work.notices = slices.Concat(work.notices, work.selector.UnknownFields(), humanize.Screening(work.screen.Counts, work.names))
	run := protocol.Run{
		Origin: work.origin, ID: protocol.NewRunID(), Attached: attached, Estimate: work.estimate, Redacted: work.screen.Counts, Notices: work.notices,
	}
	if request.Ticket != nil {
		run.Key, run.Project = request.Ticket.Key, request.Ticket.Project
		run.Subject = fingerprint.Subject(work.Snapshot.Plan.Name, *request.Ticket)
	}
	if work.Chat != nil {
		run.Chat, run.Recall = work.Chat.ID, work.recall
	}
	if err := s.store.CreateRun(ctx, run, work.Submission, request.Input, request.Ticket); err != nil {
		return protocol.RunView{}, inDoubt(err, run.ID)
	}
	s.noteSubmitted("run", run.ID, work)
	// The run is stored, so the sweeper starts it if this call fails.
	_ = s.dispatcher.Advance(ctx, run.ID)
	view, err := s.readRun(ctx, run.ID)
	return view, inDoubt(err, run.ID)
}

func checkSubject(request protocol.RunRequest, plan protocol.Plan) error {
	switch {
	case request.Ticket != nil && request.Input != "":
		return protocol.Refuse(protocol.Invalid, "a run takes an input or a ticket, not both")
	case len(request.Input) > protocol.MaxInputBytes:
		return protocol.Refuse(protocol.TooLarge, "the input is over the limit of %d MiB", protocol.MaxInputBytes>>20)
	case request.Ticket == nil && request.Comment:
		return protocol.Refuse(protocol.Invalid, "--comment needs a ticket to comment on; give one with --tickets FILE --key KEY")
	case request.Ticket == nil && plan.NeedsTicket:
		return protocol.Refuse(protocol.Invalid,
			"%s reads a ticket; %s", plan.Name, protocol.Phrase{
				Full: "give it one with --tickets FILE --key KEY, or use `agentfleet batch run`", Page: "start a batch to run it",
			})
	case request.Ticket != nil:
		if err := ticket.Check(*request.Ticket); err != nil {
			return protocol.Refuse(protocol.Invalid, "%v", err)
		}
		if reason := ticket.Restriction(*request.Ticket); reason != "" && !request.IncludeRestricted {
			return protocol.Refuse(protocol.Invalid,
				"%s is not sent to a model, since %s; to run on it, give --include-restricted (in the API, include_restricted)", request.Ticket.Key, reason)
		}
	}
	return nil
}

// SubmitTickets is SubmitBatch for tickets that are already in memory.
func (s *Service) SubmitTickets(ctx context.Context, who Principal, request protocol.BatchRequest, tickets submit.Batch) (protocol.BatchView, error) {
	return s.SubmitBatch(ctx, who, tickets.Describe(request), func(yield func(protocol.BatchTicket, error) bool) {
		for _, next := range tickets.Tickets {
			if !yield(next, nil) {
				return
			}
		}
	})
}

// SubmitBatch checks a batch and stores its tickets as they arrive. The batch starts only once all are stored.
func (s *Service) SubmitBatch(
	ctx context.Context, who Principal, request protocol.BatchRequest, tickets iter.Seq2[protocol.BatchTicket, error],
) (protocol.BatchView, error) {
	if err := who.Require(protocol.Member); err != nil {
		return protocol.BatchView{}, err
	}
	// A tracker's warnings may differ between two readings of the same tickets.
	essence := request
	essence.Notices = nil
	asked, err := newDigest(who, request.IdempotencyKey, "batch", essence)
	if err != nil {
		return protocol.BatchView{}, err
	}
	first, err := idempotency.Get(ctx, s.store.DB, asked.team, asked.key)
	if err != nil {
		return protocol.BatchView{}, err
	}
	if first.Work == "" {
		return s.startBatch(ctx, who, request, asked.including(tickets), asked)
	}
	for _, err := range asked.including(tickets) {
		if err != nil {
			return protocol.BatchView{}, err
		}
	}
	return s.replayBatch(ctx, asked, first)
}

func (s *Service) startBatch(
	ctx context.Context, who Principal, request protocol.BatchRequest, tickets iter.Seq2[protocol.BatchTicket, error], asked digest,
) (protocol.BatchView, error) {
	if err := checkBatchOptions(request); err != nil {
		return protocol.BatchView{}, err
	}
	work, err := s.accept(ctx, who.Owner, request.Submission, request.Attach)
	if err != nil {
		return protocol.BatchView{}, err
	}
	request.Concurrency = s.concurrency(who, request.Concurrency, work)
	id := protocol.NewBatchID()
	loader, err := s.newBatchLoader(ctx, work, protocol.Batch{
		Origin: work.origin, ID: id, Selection: request.Selection, Concurrency: request.Concurrency, Changed: request.Changed,
	}, request)
	if err != nil {
		return protocol.BatchView{}, err
	}
	load, in := loader.load, loader.work
	if tickets = work.checked(tickets); request.Survey == nil {
		tickets = in.withRelated(tickets)
	}
	defer s.dispatcher.SweepSoon()
	if err := loader.addAll(ctx, tickets); err != nil {
		s.discard(ctx, load, id)
		return protocol.BatchView{}, err
	}
	loaded := in.loaded()
	loaded.Idempotency = asked.record()
	if err := load.Start(ctx, loaded); err != nil {
		first, _ := idempotency.Get(ctx, s.store.DB, asked.team, asked.key)
		if first.Work == "" {
			return protocol.BatchView{}, inDoubt(err, id)
		}
		if first.Work != id {
			s.discard(ctx, load, id)
			return s.replayBatch(ctx, asked, first)
		}
	}
	s.noteSubmitted("batch", id, work)
	view, err := s.describeBatch(ctx, id)
	view.Facts = &loaded.Facts
	return view, inDoubt(err, id)
}

// concurrency gives a batch the setting's concurrency, unless it asks for less or an admin asks for more. Workers and rate
// limits serve steps in order of arrival, so one wide batch would hold up every other team's.
func (s *Service) concurrency(who Principal, asked int, work *accepted) int {
	most := s.config.BatchConcurrency
	if work.origin.UsesProviderBatches(work.Snapshot) {
		most = cmp.Or(s.config.EconomyConcurrency, most)
	}
	if asked <= most || who.User == "" || who.Role == protocol.Admin {
		return cmp.Or(asked, most)
	}
	work.notices = append(work.notices, fmt.Sprintf("it runs %d tickets at once, since all teams share the workers; only an admin may run more", most))
	return most
}

func (s *Service) discard(ctx context.Context, load *store.Load, id string) {
	if err := load.Discard(context.WithoutCancel(ctx)); err != nil {
		s.config.Log.Warn("leaving a refused batch to the sweeper", "batch", id, "error", err)
	}
}

func checkBatchOptions(request protocol.BatchRequest) error {
	switch _, unkeyed := request.Attach[""]; {
	case request.Concurrency < 0 || request.Concurrency > protocol.MaxConcurrency:
		return protocol.Refuse(protocol.Invalid, "concurrency must be from 1 to %d", protocol.MaxConcurrency)
	case len(request.Selection) > maxSelectionBytes:
		return protocol.Refuse(protocol.TooLarge, "selection is over the limit of %d bytes", maxSelectionBytes)
	case unkeyed:
		return protocol.Refuse(protocol.Invalid, "attach has an empty key; give a ticket's")
	}
	return nil
}

// noteSubmitted writes the log and the trace. Neither gets a run's input, which can quote a ticket.
func (s *Service) noteSubmitted(kind, id string, work *accepted) {
	origin := work.origin
	s.config.Tracer.Submitted(id, origin, work.since)
	s.config.Log.Info("work was accepted", kind, id, "pipeline", origin.Pipeline, "trigger", origin.Trigger, "dry_run", origin.DryRun)
}

// inDoubt names the work in an error that leaves open whether it was stored, so that the caller can
// look before submitting it again.
func inDoubt(err error, id string) error {
	if protocol.IsRefusal(err, protocol.Unavailable) {
		return protocol.Refuse(protocol.Unavailable, "%v; before submitting again, check whether %s exists", err, id)
	}
	return err
}
