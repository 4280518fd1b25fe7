package dispatcher

import (
	"context"
	"slices"

	"agentfleet/internal/text/humanize"
	"agentfleet/protocol"
)

// Preview is what would come of submitting a batch.
type Preview struct {
	// Estimate is a dry run's, with no result reused.
	Estimate protocol.Estimate
	Notices  []string
	// Screened are the tickets as they would be stored.
	Screened []protocol.BatchTicket
	// Obstacle is why only a dry run could start, such as a missing key.
	Obstacle error
}

// PreviewBatch checks and estimates a batch, and stores nothing.
func (d *Dispatcher) PreviewBatch(ctx context.Context, request protocol.Submission, tickets []protocol.BatchTicket) (Preview, error) {
	dry := request
	dry.DryRun = true
	work, err := d.accept(ctx, dry, nil)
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
		work.count("", &next.Ticket, attached)
	}
	preview := Preview{
		Estimate: *work.estimate, Screened: screened, Notices: slices.Concat(work.notices, work.selector.Doubts(), humanize.Screening(work.screen.Counts)),
	}
	if !request.DryRun {
		_, preview.Obstacle = d.accept(ctx, request, nil)
	}
	return preview, nil
}
