// Package traced adds a span for each model call and tool call to the trace of its step. Outside a
// trace it records nothing.
//
// The attribute names are those of OpenTelemetry's conventions for generative AI, which its Go packages
// no longer carry.
package traced

import (
	"context"
	"errors"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"agentfleet/internal/tool"
	"agentfleet/worker/model"
)

// Models traces the calls of a model.Caller.
type Models struct{ model.Caller }

// Call implements model.Caller. Its helpers keep their large locals out of a stack frame that lasts as long as the call.
func (m Models) Call(ctx context.Context, request model.Request) (reply model.Reply, err error) {
	span := startChat(ctx, &request)
	defer span.End()
	reply, err = m.Caller.Call(ctx, request)
	describe(span, &reply, err)
	return reply, err
}

func startChat(ctx context.Context, request *model.Request) trace.Span {
	return start(ctx, "chat", request.Model.ID, trace.SpanKindClient,
		attribute.String("gen_ai.provider.name", request.Model.Provider.Name),
		attribute.String("gen_ai.request.model", request.Model.ID),
		attribute.Int64("gen_ai.request.max_tokens", request.MaxOutputTokens))
}

func describe(span trace.Span, reply *model.Reply, err error) {
	if err != nil {
		class := model.Fail
		if fault, ok := errors.AsType[*model.Error](err); ok {
			class = fault.Class
		}
		fail(span, string(class))
		return
	}
	span.SetAttributes(attribute.StringSlice("gen_ai.response.finish_reasons", []string{string(reply.Message.Stop)}))
	if reply.UsageKnown {
		span.SetAttributes(
			attribute.Int64("gen_ai.usage.input_tokens", reply.Usage.Prompt()),
			attribute.Int64("gen_ai.usage.cache_read.input_tokens", reply.Usage.CacheRead),
			attribute.Int64("gen_ai.usage.cache_write.input_tokens", reply.Usage.CacheWrite),
			attribute.Int64("gen_ai.usage.output_tokens", reply.Usage.Output))
	}
}

// Tools traces the uses of the tools that a tool.Finder finds.
type Tools struct{ tool.Finder }

// Find implements tool.Finder.
func (t Tools) Find(ctx context.Context, scope tool.Scope, name string) (tool.Tool, error) {
	found, err := t.Finder.Find(ctx, scope, name)
	if err != nil {
		return found, err
	}
	run := found.Run
	found.Run = func(ctx context.Context, call tool.Call) (tool.Output, error) {
		span := start(ctx, "execute_tool", name, trace.SpanKindInternal,
			attribute.String("gen_ai.tool.name", name), attribute.String("agentfleet.effect", string(found.Effect)))
		defer span.End()
		output, err := run(ctx, call)
		switch {
		case errors.Is(err, tool.ErrCutOff):
			fail(span, "cut_off")
		case err != nil:
			fail(span, "failed")
		}
		return output, err
	}
	return found, nil
}

func start(ctx context.Context, operation, subject string, kind trace.SpanKind, attributes ...attribute.KeyValue) trace.Span {
	_, span := trace.SpanFromContext(ctx).TracerProvider().Tracer("agentfleet").Start(ctx, operation+" "+subject,
		trace.WithSpanKind(kind), trace.WithAttributes(append(attributes, attribute.String("gen_ai.operation.name", operation))...))
	return span
}

// fail records only the kind of an error, since the error's text may quote the prompt.
func fail(span trace.Span, kind string) {
	span.SetAttributes(attribute.String("error.type", kind))
	span.SetStatus(codes.Error, "")
}
