package dispatcher

import (
	"context"
	"sync"
	"time"

	"agentfleet/dispatcher/plan"
	"agentfleet/internal/telemetry"
	"agentfleet/protocol"
)

// definitionsGap is how long an edit to the workspace may take to show as series at zero.
const definitionsGap = time.Minute

// Workers lists the workers that are alive, by name.
func (d *Dispatcher) Workers(ctx context.Context) ([]protocol.WorkerInfo, error) {
	return d.store.Workers(ctx)
}

// Metrics gives the metrics of the whole fleet. Every dispatcher gives the same.
func (d *Dispatcher) Metrics(ctx context.Context) (telemetry.Scrape, error) {
	definitions := d.definitions()
	figures, err := d.store.Metrics(ctx)
	if err != nil {
		return nil, err
	}
	for i := range definitions {
		figures.Expect(&definitions[i])
	}
	return figures, nil
}

// outlines keeps the workspace from being compiled at every scrape.
type outlines struct {
	mu     sync.Mutex
	all    []protocol.Snapshot
	readAt time.Time
}

func (d *Dispatcher) definitions() []protocol.Snapshot {
	known := &d.outlines
	known.mu.Lock()
	defer known.mu.Unlock()
	if time.Since(known.readAt) > definitionsGap {
		known.all = plan.Outlines(d.config.Workspace(), d.planOptions("", false))
		known.readAt = time.Now()
	}
	return known.all
}
