package service

import (
	"cmp"
	"context"
	"time"

	"agentfleet/protocol"
)

// Preview shows what submitting a batch would do.
type Preview struct {
	// Estimate is the same as for a dry run, and assumes that no result is reused.
	Estimate protocol.Estimate
	Notices  []string
	// Screened are the tickets as they would be stored.
	Screened []protocol.BatchTicket
	// Obstacle is the error that would stop a real run but not a dry run, such as a missing key, or a cap that no call fits.
	Obstacle error
}

// PreviewBatch checks and estimates a batch, and stores nothing.
func (s *Service) PreviewBatch(ctx context.Context, who Principal, request protocol.BatchRequest, tickets []protocol.BatchTicket) (Preview, error) {
	if err := who.Require(protocol.Member); err != nil {
		return Preview{}, err
	}
	request.Concurrency = cmp.Or(request.Concurrency, s.config.BatchConcurrency)
	if err := checkBatchOptions(request); err != nil {
		return Preview{}, err
	}
	dry := request.Submission
	dry.DryRun = true
	work, err := s.accept(ctx, who.Owner, dry, nil)
	if err != nil {
		return Preview{}, err
	}
	in, err := newIntake(work, request, time.Now())
	if err != nil {
		return Preview{}, err
	}
	screened := make([]protocol.BatchTicket, len(tickets))
	for i, next := range tickets {
		taken, err := in.take(next)
		if err != nil {
			return Preview{}, err
		}
		if screened[i] = taken.BatchTicket; taken.Skip {
			continue
		}
		attached, err := work.attachments(&taken.Ticket)
		if err != nil {
			return Preview{}, err
		}
		work.addToEstimate("", &taken.Ticket, attached)
	}
	preview := Preview{Estimate: *work.estimateWithOverview(in.facts.Facts(in.survey)), Screened: screened, Notices: in.finalNotices()}
	if !request.DryRun {
		_, preview.Obstacle = s.accept(ctx, who.Owner, request.Submission, nil)
		preview.Obstacle = cmp.Or(preview.Obstacle, checkCap(work.Cap, work.estimator.LeastCap()))
	}
	return preview, nil
}

func checkCap(limit, least protocol.Money) error {
	if limit >= least {
		return nil
	}
	return protocol.Refuse(protocol.Invalid,
		"A cap of %s is too low to start, since a call first sets aside the most that it could cost. Raise the cap to at least %s.", limit, least)
}
