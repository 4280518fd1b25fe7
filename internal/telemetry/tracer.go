package telemetry

import (
	"context"
	"time"

	"agentfleet/protocol"
)

// Tracer is told the moments of a run that belong in its trace. It is safe for concurrent use.
type Tracer interface {
	// Submitted follows the acceptance of a batch or a single run, which began at since.
	Submitted(id string, origin protocol.Origin, since time.Time)
	// Step begins a worker's turn at a task. Calls made under the context are traced as parts of it. The
	// status at its end is Pending if the step is to be taken up again.
	Step(ctx context.Context, run protocol.Run, task protocol.Task) (_ context.Context, end func(protocol.Status))
	// Ended follows the transaction that ended a run.
	Ended(run protocol.Run, state protocol.RunState)
}

// NoTracer records nothing.
type NoTracer struct{}

// Submitted implements Tracer.
func (NoTracer) Submitted(string, protocol.Origin, time.Time) {}

// Step implements Tracer.
func (NoTracer) Step(ctx context.Context, _ protocol.Run, _ protocol.Task) (context.Context, func(protocol.Status)) {
	return ctx, func(protocol.Status) {}
}

// Ended implements Tracer.
func (NoTracer) Ended(protocol.Run, protocol.RunState) {}
