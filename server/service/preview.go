package service

import (
	"context"
	"slices"

	"agentfleet/internal/text/humanize"
	"agentfleet/protocol"
)

// Preview shows what submitting a batch would do.
type Preview struct {
	// Estimate is the same as for a dry run, and assumes that no result is reused.
	Estimate protocol.Estimate
	Notices  []string
	// Screened are the tickets as they would be stored.
	Screened []protocol.BatchTicket
	// Obstacle is the error that would stop a real run but not a dry run, such as a missing key.
	Obstacle error
}

// PreviewBatch checks and estimates a batch, and stores nothing.
func (s *Service) PreviewBatch(ctx context.Context, who Principal, request protocol.Submission, tickets []protocol.BatchTicket) (Preview, error) {
	if err := who.Require(FullAccess); err != nil {
		return Preview{}, err
	}
	dry := request
	dry.DryRun = true
	work, err := s.accept(ctx, dry, nil)
	if err != nil {
		return Preview{}, err
	}
	screened := make([]protocol.BatchTicket, len(tickets))
	for i, next := range tickets {
		next = work.screen.Ticket(next)
		if screened[i] = next; next.Skip {
			continue
		}
		attached, err := work.attachments(&next.Ticket)
		if err != nil {
			return Preview{}, err
		}
		work.addToEstimate("", &next.Ticket, attached)
	}
	preview := Preview{
		Estimate: *work.estimate, Screened: screened, Notices: slices.Concat(work.notices, work.selector.FinalNotices(), humanize.Screening(work.screen.Counts)),
	}
	if !request.DryRun {
		_, preview.Obstacle = s.accept(ctx, request, nil)
	}
	return preview, nil
}
