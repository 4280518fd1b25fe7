package agent

import (
	"cmp"
	"fmt"
	"strings"

	"agentfleet/internal/language/schema"
	"agentfleet/protocol"
)

func failed(format string, args ...any) protocol.Result {
	return protocol.Result{Status: protocol.Failed, Error: fmt.Sprintf(format, args...)}
}

const (
	callAgain = "Your tool call could not be run (%s). Make it again as a real tool call and not as text, " +
		"or answer without it if you were given no such tool."
	answerAgain = "That reply does not fit the schema: %v\nReply again with only the corrected JSON."
)

// judge gives the result of a turn that has no tool calls. If a repair turn could help, it also
// gives the message that asks for one.
func (a *Attempt) judge(turn protocol.Entry) (result protocol.Result, repair string) {
	reply, detail := turn.Message, ""
	if reply.StopDetail != "" {
		detail = " (" + reply.StopDetail + ")"
	}
	switch reply.Stop {
	case protocol.StopEnd:
		if reply.IsBlank() {
			return a.judgeBlank(reply)
		}
		result, mismatch := a.fit(protocol.Result{Status: protocol.Completed, Output: reply.Text})
		if mismatch != nil {
			repair = fmt.Sprintf(answerAgain, mismatch)
		}
		return result, repair
	case protocol.StopLength:
		limit, cure := a.outputLimit(turn)
		if reply.IsBlank() {
			return failed("the model's reasoning used all the output tokens, and it wrote no answer within %s; %s or lower the model's effort",
				limit, cure), ""
		}
		result, _ = a.fit(protocol.Result{Status: protocol.Partial, Output: reply.Text, Error: "the reply was cut off by " + limit})
		if result.Status == protocol.Failed {
			result.Error += "; " + cure + " or ask for a shorter answer"
		}
		return result, ""
	case protocol.StopRefusal:
		return failed("the model declined to answer%s; the transcript has what it said", detail), ""
	case protocol.StopBadCall:
		return failed("the model's tool call could not be run%s; check that the server has a tool-call parser for this model, "+
			"or use another model", detail), fmt.Sprintf(callAgain, reply.StopDetail)
	case protocol.StopBadSchema:
		return failed("the provider could not hold the reply to its output_schema%s; check that the prompt and the schema ask for the same",
			detail), fmt.Sprintf(answerAgain, "it was not complete JSON of that form")
	default:
		return failed("the model's reply did not end normally%s, so it may be incomplete; check the provider's logs and try again", detail), ""
	}
}

// judgeBlank is for a turn that ended well and says nothing.
func (a *Attempt) judgeBlank(reply *protocol.Message) (result protocol.Result, repair string) {
	if reply.StopDetail != "" {
		return failed("the model's answer is empty: %s; check the server's reasoning parser and chat template, or turn reasoning off",
			reply.StopDetail), ""
	}
	// A model may think that its work is done after its last tool call, before any call has enforced the schema.
	if a.Lease.Task.Schema != nil && len(a.conv.tools) > 0 {
		repair = fmt.Sprintf(answerAgain, "it is empty")
	}
	return failed("the model's answer is empty; try again, or check the prompt and the model"), repair
}

// atLimit ends an attempt with what the model said last.
func (a *Attempt) atLimit(cause string) Ending {
	result, _ := a.fit(protocol.Result{Status: protocol.Partial, Output: a.conv.said, Error: cause})
	if a.Lease.Task.Autonomous {
		result.Draft.Comment = strings.TrimSpace("Stopped before finishing, since " + cause + ".\n\n" + a.conv.said)
		// An agent that only ever called tools has no text to serve as its summary.
		result.Output = cmp.Or(result.Output, result.Draft.Comment)
	}
	return Ending{Result: result}
}

// fit checks an output against the step's size limit and schema.
func (a *Attempt) fit(result protocol.Result) (fitted protocol.Result, mismatch error) {
	if len(result.Output) > protocol.MaxOutputBytes {
		return failed("its output is over the limit of %d MiB", protocol.MaxOutputBytes>>20), nil
	}
	if a.Lease.Task.Schema == nil {
		return result, nil
	}
	value, err := schema.Read(a.Lease.Task.Schema, result.Output)
	switch {
	case err == nil:
		result.Output = string(value)
	case a.Lease.Run.DryRun && a.Lease.Task.Agent != "":
		// A dry run's placeholder may miss a very complex schema that a real model would meet, so that is no failure.
	case result.Status == protocol.Partial:
		return failed("its output_schema is not met, since %s", result.Error), nil
	default:
		return failed("the reply does not fit its output_schema: %v", err), err
	}
	result.Structured = true
	return result, nil
}

// outputLimit names the limit that cut a turn off, and the way to raise it.
func (a *Attempt) outputLimit(turn protocol.Entry) (limit, cure string) {
	switch most := a.agent.Model.MaxOutputTokens; {
	case turn.Message.StopDetail != "":
		return turn.Message.StopDetail, "shorten the input, raise context_tokens in models.yaml if the server allows more,"
	case turn.Call == nil || turn.Call.OutputLimit >= most:
		return fmt.Sprintf("the model's max_output_tokens (%d)", most), "raise max_output_tokens in models.yaml"
	default:
		return a.outputBudgets(), "raise the budget"
	}
}
