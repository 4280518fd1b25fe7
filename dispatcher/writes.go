package dispatcher

import (
	"context"

	"agentfleet/protocol"
)

// OpenWrites returns a page of the writes that are still to be applied or rejected, oldest first.
func (d *Dispatcher) OpenWrites(ctx context.Context, page protocol.Page) ([]protocol.Write, error) {
	return d.desk.Open(ctx, page)
}

// RunWrites returns a run's write, as a list of one or none.
func (d *Dispatcher) RunWrites(ctx context.Context, id string) ([]protocol.Write, error) {
	run, err := d.store.Run(ctx, id)
	if err != nil {
		return nil, err
	}
	return d.desk.Writes(ctx, run)
}

// BatchWrites returns the writes of a page of a batch's tickets, whatever their status.
func (d *Dispatcher) BatchWrites(ctx context.Context, id string, page protocol.Page) (all []protocol.Write, _ error) {
	batch, err := d.store.Batch(ctx, id)
	if err != nil {
		return nil, err
	}
	for run, err := range d.ticketRuns(ctx, batch, page) {
		if err != nil {
			return nil, err
		}
		writes, err := d.desk.Writes(ctx, run)
		if err != nil {
			return nil, err
		}
		all = append(all, writes...)
	}
	return all, nil
}

// ApplyWrite posts a run's write with this process's credentials.
func (d *Dispatcher) ApplyWrite(ctx context.Context, id string, decision protocol.WriteDecision) (protocol.Applied, error) {
	return d.desk.Apply(ctx, id, decision)
}

// RejectWrite turns a run's write down.
func (d *Dispatcher) RejectWrite(ctx context.Context, id string, decision protocol.WriteDecision) (protocol.Write, error) {
	return d.desk.Reject(ctx, id, decision)
}
