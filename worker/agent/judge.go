package agent

import (
	"cmp"
	"fmt"
	"strings"

	"agentfleet/internal/schema"
	"agentfleet/protocol"
)

func failed(format string, args ...any) protocol.Result {
	return protocol.Result{Status: protocol.Failed, Error: fmt.Sprintf(format, args...)}
}

// judge gives the result that a turn amounts to, and what is wrong with it if a repair turn could help.
func (a *Attempt) judge(turn protocol.Entry) (result protocol.Result, mismatch error) {
	switch reply := turn.Message; reply.Stop {
	case protocol.StopRefusal:
		return failed("the model declined to answer; the transcript has what it said"), nil
	case protocol.StopLength:
		return a.fit(protocol.Result{Status: protocol.Partial, Output: reply.Text, Error: a.cutOff(turn.Call)})
	default:
		return a.fit(protocol.Result{Status: protocol.Completed, Output: reply.Text})
	}
}

// atLimit ends an attempt with what the model said last.
func (a *Attempt) atLimit(cause string) Ending {
	result, _ := a.fit(protocol.Result{Status: protocol.Partial, Output: a.talk.said, Error: cause})
	if a.Lease.Task.Autonomous {
		result.Draft.Comment = strings.TrimSpace("Stopped before finishing, since " + cause + ".\n\n" + a.talk.said)
		// An agent that only ever called tools has no last words to serve as its summary.
		result.Output = cmp.Or(result.Output, result.Draft.Comment)
	}
	return Ending{Result: result}
}

// fit holds an output to the step's size limit and schema.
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
func (a *Attempt) cutOff(call *protocol.Call) string {
	if call == nil || call.OutputLimit >= a.agent.Model.MaxOutputTokens {
		return fmt.Sprintf("the reply was cut off by the model's max_output_tokens (%d) or its context window",
			a.agent.Model.MaxOutputTokens)
	}
	return fmt.Sprintf("the reply was cut off at %d tokens, all that fitted %s", call.OutputLimit, a.outputBudgets())
}
