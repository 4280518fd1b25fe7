// Package agent runs one attempt of an agent step. What to do next is always worked out from the saved
// transcript, so any worker can go on from where another stopped, and no turn is bought twice.
package agent

import (
	"context"
	"errors"
	"fmt"

	"agentfleet/internal/schema"
	"agentfleet/internal/store"
	"agentfleet/protocol"
	"agentfleet/worker/model"
)

// Attempt is an agent at work on a leased task.
type Attempt struct {
	Agent  protocol.Agent
	Lease  *store.Lease
	Models model.Caller
}

// failedError ends an attempt with a failed result.
type failedError struct {
	message string
	// scope is set when a budget is the cause.
	scope string
}

func (f *failedError) Error() string { return f.message }

// Run takes the attempt to its result. When ctx ends it starts no further call; when owned ends it
// also drops the call in flight. An error means that there is no result yet.
func (a Attempt) Run(ctx, owned context.Context) (protocol.Result, error) {
	result, err := a.converse(ctx, owned)
	if failed, ok := errors.AsType[*failedError](err); ok {
		return protocol.Result{Status: protocol.Failed, Error: failed.message, OverBudget: failed.scope}, nil
	}
	return result, err
}

func (a Attempt) converse(ctx, owned context.Context) (protocol.Result, error) {
	for {
		tokens, err := a.tokenRoom(context.WithoutCancel(ctx))
		if err != nil {
			return protocol.Result{}, err
		}
		result, prompt := a.next()
		switch {
		case tokens.left < 0, result == nil && tokens.left == 0:
			return protocol.Result{}, tokens.exceeded()
		case result != nil:
			return *result, nil
		case owned.Err() != nil:
			return protocol.Result{}, context.Cause(owned)
		case ctx.Err() != nil:
			return protocol.Result{}, ctx.Err()
		}
		if err := a.call(ctx, owned, prompt, tokens.left); err != nil {
			return protocol.Result{}, err
		}
	}
}

// next reads the transcript, and returns either the result or the messages to add for the next call.
func (a Attempt) next() (*protocol.Result, []protocol.Message) {
	var last protocol.Entry
	turns := 0
	for _, entry := range a.Lease.Transcript {
		if entry.Message != nil {
			last = entry
			if entry.Message.Role == protocol.RoleAssistant {
				turns++
			}
		}
	}
	switch {
	case last.Message == nil:
		return nil, a.opening()
	case last.Message.Role != protocol.RoleAssistant:
		return nil, nil
	}
	result, mismatch := a.judge(last)
	if mismatch == nil || turns > 1 || turns >= a.Agent.MaxIterations {
		return &result, nil
	}
	return nil, []protocol.Message{{Role: protocol.RoleUser, Text: fmt.Sprintf(
		"That reply cannot be used: %v\nReply again with only the corrected JSON.", mismatch)}}
}

func (a Attempt) opening() []protocol.Message {
	input := protocol.Message{Role: protocol.RoleUser, Text: a.Lease.Task.Input}
	if a.Agent.SystemPrompt == "" {
		return []protocol.Message{input}
	}
	return []protocol.Message{{Role: protocol.RoleSystem, Text: a.Agent.SystemPrompt}, input}
}

// judge gives the result that a turn amounts to, and what is wrong with it if a repair turn could help.
func (a Attempt) judge(turn protocol.Entry) (result protocol.Result, mismatch error) {
	reply, wanted := turn.Message, a.Lease.Task.Schema
	failed := func(format string, args ...any) protocol.Result {
		return protocol.Result{Status: protocol.Failed, Error: fmt.Sprintf(format, args...)}
	}
	result = protocol.Result{Status: protocol.Completed, Output: reply.Text}
	switch {
	case reply.Stop == protocol.StopRefusal:
		return failed("the model declined to answer; the transcript has what it said"), nil
	case len(reply.Text) > protocol.MaxOutputBytes:
		return failed("its output is over the limit of %d MiB; lower the model's max_output_tokens", protocol.MaxOutputBytes>>20), nil
	case reply.Stop == protocol.StopLength:
		result.Status, result.Error = protocol.Partial, a.cutOff(turn.Call)
	}
	if wanted == nil {
		return result, nil
	}
	value, err := schema.Read(wanted, reply.Text)
	switch {
	case err == nil:
		result.Output = string(value)
	case a.Lease.Run.DryRun:
		// A placeholder is the nearest miss for a schema too tangled to solve; a real model may do better.
	case result.Status == protocol.Partial:
		return failed("its output_schema is not met, since %s", result.Error), nil
	default:
		return failed("the reply does not fit its output_schema: %v", err), err
	}
	result.Structured = true
	return result, nil
}

// cutOff names the limit that ended a reply.
func (a Attempt) cutOff(call *protocol.Call) string {
	if call == nil || call.OutputLimit >= a.Agent.Model.MaxOutputTokens {
		return fmt.Sprintf("the reply was cut off by the model's max_output_tokens (%d) or its context window",
			a.Agent.Model.MaxOutputTokens)
	}
	return fmt.Sprintf("the reply was cut off at %d tokens, all that fitted %s", call.OutputLimit, a.outputBudgets())
}
