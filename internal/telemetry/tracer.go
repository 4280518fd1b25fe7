package telemetry

import (
	"context"
	"time"

	"agentfleet/protocol"
)

// Tracer receives the events of a run that belong in its trace. It is safe for concurrent use.
type Tracer interface {
	// Submitted is called after a batch or a single run is accepted. The submission began at since.
	Submitted(id string, origin protocol.Origin, since time.Time)
	// Step is called when a worker starts on a task. Calls made with the returned context are traced as parts of the step.
	// The status passed to end is Pending if the step will continue later.
	Step(ctx context.Context, run protocol.Run, task protocol.Task) (_ context.Context, end func(protocol.Status))
	// Ended is called after the transaction that ended a run.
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
