// Package tracing sends OpenTelemetry traces over OTLP. A span holds names, ids and counts, and never a prompt, an
// output or an error's text.
//
// The ids of a submission's and a run's spans are derived from the work's id. So any process can add to a trace, and
// no ids travel in queue messages, which may be rebuilt at any time.
package tracing

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"log/slog"
	"strconv"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"agentfleet/internal/telemetry"
	"agentfleet/protocol"
)

// flushTimeout is how long a stopping process waits for its collector.
const flushTimeout = 3 * time.Second

// Config describes the process that sends traces.
type Config struct {
	Getenv        func(string) string
	Role, Version string
	Log           *slog.Logger
}

// Start returns a tracer and a function that stops it. The tracer records nothing unless an OTLP endpoint is set.
//
// The tracer provider is never made global, because a model provider's SDK would then record its own spans with it.
func Start(ctx context.Context, config Config) (_ telemetry.Tracer, stop func(), _ error) {
	client, err := collectorFrom(config.Getenv)
	if client == nil {
		return telemetry.NoTracer{}, func() {}, err
	}
	exporter, err := otlptrace.New(ctx, client)
	if err != nil {
		return nil, nil, err
	}
	process, err := resource.New(ctx, resource.WithHost(), resource.WithAttributes(
		attribute.String("service.name", "agentfleet"), attribute.String("service.version", config.Version),
		attribute.String("agentfleet.role", config.Role),
	), resource.WithFromEnv())
	if err != nil {
		return nil, nil, err
	}
	lost := func(err error) { config.Log.Warn("spans were lost", "error", err) }
	otel.SetErrorHandler(otel.ErrorHandlerFunc(lost))
	provider := sdk.NewTracerProvider(sdk.WithBatcher(exporter), sdk.WithResource(process), sdk.WithIDGenerator(ids{}))
	return tracer{provider.Tracer("agentfleet")}, func() {
		last, cancel := context.WithTimeout(context.WithoutCancel(ctx), flushTimeout)
		defer cancel()
		if err := provider.Shutdown(last); err != nil {
			lost(err)
		}
	}, nil
}

type tracer struct{ spans trace.Tracer }

func (t tracer) Submitted(id string, origin protocol.Origin, since time.Time) {
	t.submission(id, origin, trace.WithTimestamp(since)).End()
}

func (t tracer) Step(ctx context.Context, run protocol.Run, task protocol.Task) (context.Context, func(protocol.Status)) {
	// The run's span is started only for its ids and the sampling decision. The dispatcher that ends the run sends it.
	parent := trace.ContextWithSpanContext(ctx, t.run(run, task.Retries).SpanContext())
	name, attributes := "step "+task.Step, []attribute.KeyValue{
		attribute.String("agentfleet.run", run.ID), attribute.String("agentfleet.step", task.Step),
		attribute.Int("agentfleet.attempt", task.Attempt),
	}
	if task.Agent != "" {
		name, attributes = "invoke_agent "+task.Agent, append(attributes,
			attribute.String("gen_ai.operation.name", "invoke_agent"), attribute.String("gen_ai.agent.name", task.Agent))
	}
	ctx, span := t.spans.Start(parent, name, trace.WithSpanKind(trace.SpanKindConsumer), trace.WithAttributes(attributes...))
	return ctx, func(status protocol.Status) { end(span, status) }
}

func (t tracer) Ended(run protocol.Run, state protocol.RunState) {
	if !state.StartedAt.IsZero() {
		end(t.run(run, state.Retries, trace.WithTimestamp(state.StartedAt)), state.Status, trace.WithTimestamp(state.EndedAt))
	}
}

func end(span trace.Span, status protocol.Status, options ...trace.SpanEndOption) {
	span.SetAttributes(attribute.String("agentfleet.status", string(status)))
	if status == protocol.Failed {
		span.SetStatus(codes.Error, "")
	}
	span.End(options...)
}

func (t tracer) submission(id string, origin protocol.Origin, options ...trace.SpanStartOption) trace.Span {
	_, span := t.spans.Start(fixIDs(context.Background(), id, "submission"), "submit "+origin.Pipeline, append(options,
		trace.WithSpanKind(trace.SpanKindProducer), trace.WithAttributes(
			attribute.String("agentfleet.work", id), attribute.String("agentfleet.trigger", string(origin.Trigger)),
		))...)
	return span
}

// run starts a single run's span under its submission. A ticket's run gets its own trace with a link to the
// submission, because no trace viewer could show a whole batch.
func (t tracer) run(run protocol.Run, retries int, options ...trace.SpanStartOption) trace.Span {
	ctx := context.Background()
	if run.Batch == "" {
		ctx = trace.ContextWithSpanContext(ctx, t.submission(run.ID, run.Origin).SpanContext())
	} else {
		options = append(options, trace.WithLinks(trace.Link{SpanContext: t.submission(run.Batch, run.Origin).SpanContext()}),
			trace.WithAttributes(attribute.String("agentfleet.batch", run.Batch)))
	}
	_, span := t.spans.Start(fixIDs(ctx, run.ID, "run "+strconv.Itoa(retries)), "invoke_workflow "+run.Pipeline, append(options,
		trace.WithAttributes(
			attribute.String("gen_ai.operation.name", "invoke_workflow"), attribute.String("gen_ai.workflow.name", run.Pipeline),
			attribute.String("agentfleet.run", run.ID), attribute.Bool("agentfleet.dry_run", run.DryRun),
		))...)
	return span
}

// ids gives a span the ids that fixIDs put in its context, and random ones otherwise.
type ids struct{}

type fixedIDs struct {
	trace trace.TraceID
	span  trace.SpanID
}

func fixIDs(ctx context.Context, work, part string) context.Context {
	traceSum, spanSum := sha256.Sum256([]byte(work)), sha256.Sum256([]byte(work+" "+part))
	return context.WithValue(ctx, ids{}, fixedIDs{trace.TraceID(traceSum[:]), trace.SpanID(spanSum[:])})
}

func (ids) NewIDs(ctx context.Context) (trace.TraceID, trace.SpanID) {
	fixed, ok := ctx.Value(ids{}).(fixedIDs)
	if !ok {
		rand.Read(fixed.trace[:])
		rand.Read(fixed.span[:])
	}
	return fixed.trace, fixed.span
}

func (i ids) NewSpanID(ctx context.Context, _ trace.TraceID) trace.SpanID {
	_, span := i.NewIDs(ctx)
	return span
}
