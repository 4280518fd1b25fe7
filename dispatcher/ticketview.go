package dispatcher

import (
	"context"

	"agentfleet/protocol"
)

// Subject returns what a run works on: a ticket, or else an input.
func (d *Dispatcher) Subject(ctx context.Context, id string) (ticket *protocol.Ticket, input string, _ error) {
	run, err := d.store.Run(ctx, id)
	if err != nil {
		return nil, "", err
	}
	return run.Ticket, run.Input, nil
}

// TicketRuns returns the latest runs on the ticket with a key, in any batch or none, newest first.
func (d *Dispatcher) TicketRuns(ctx context.Context, key string, limit int) ([]protocol.RunView, error) {
	runs, err := d.store.TicketRuns(ctx, key, limit)
	views := make([]protocol.RunView, len(runs))
	for i := 0; i < len(runs) && err == nil; i++ {
		views[i], err = d.runView(ctx, runs[i])
	}
	return views, err
}
