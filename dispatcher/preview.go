package dispatcher

import (
	"context"

	"agentfleet/protocol"
)

// Preview is what would come of submitting a batch.
type Preview struct {
	// Estimate is a dry run's, with no result reused.
	Estimate protocol.Estimate
	Notices  []string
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
	for _, next := range tickets {
		if next.Skip {
			continue
		}
		attached, err := work.attachments(&next.Ticket)
		if err != nil {
			return Preview{}, err
		}
		work.count("", &next.Ticket, attached)
	}
	preview := Preview{Estimate: *work.estimate, Notices: append(work.notices, work.selector.Doubts()...)}
	if !request.DryRun {
		_, preview.Obstacle = d.accept(ctx, request, nil)
	}
	return preview, nil
}
