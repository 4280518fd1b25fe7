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

// Figures gives the metrics of the whole fleet. Every dispatcher gives the same.
func (d *Dispatcher) Figures(ctx context.Context) (telemetry.Figures, error) {
	definitions := d.definitions()
	figures, err := d.store.Figures(ctx)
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
		known.all = plan.Outlines(d.config.Workspace(), plan.Options{Getenv: d.config.Getenv, KeysElsewhere: d.config.KeysElsewhere})
		known.readAt = time.Now()
	}
	return known.all
}

// noteSubmitted and noteEnded write the log and the trace. Neither gets a run's input, output or error,
// which can all quote a ticket.
func (d *Dispatcher) noteSubmitted(kind, id string, origin protocol.Origin, since time.Time) {
	d.config.Tracer.Submitted(id, origin, since)
	d.config.Log.Info("work was accepted", kind, id, "pipeline", origin.Pipeline, "trigger", origin.Trigger, "dry_run", origin.DryRun)
}

func (d *Dispatcher) noteEnded(run protocol.Run, state protocol.RunState) {
	d.config.Tracer.Ended(run, state)
	d.config.Log.Info("a run ended", "run", run.ID, "batch", run.Batch, "pipeline", run.Pipeline, "status", state.Status)
}
