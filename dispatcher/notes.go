package dispatcher

import (
	"time"

	"agentfleet/protocol"
)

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
