package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"agentfleet/internal/language/schema"
	"agentfleet/internal/store"
	"agentfleet/internal/text/humanize"
	"agentfleet/protocol"
)

// toolStep runs the one tool of a step that has no agent.
func (a *Attempt) toolStep(ctx, leased context.Context) (Ending, error) {
	task := &a.Lease.Task
	arguments, err := a.stepArguments()
	if err != nil {
		return Ending{}, &failedError{message: err.Error(), final: true}
	}
	r := request{place: "1", tool: task.Tool, arguments: arguments, ask: task.Approval}
	if a.repository() != nil {
		return a.checkoutStep(ctx, leased, r)
	}
	observation, err := a.use(ctx, leased, r)
	if err != nil {
		return Ending{}, err
	}
	result := a.resultOf(observation.Use)
	// The step's output has the text already, and only a write is ever replayed from the transcript.
	if observation.Use.Success && observation.Use.Effect != protocol.EffectWrite && result.Status != protocol.Failed {
		observation.Use.Output = ""
	}
	return Ending{Result: result, Last: []store.Observation{observation}}, nil
}

// checkoutStep is a tool step that may edit the run's checkout. Its use is saved before its result, since the check comes between them.
func (a *Attempt) checkoutStep(ctx, leased context.Context, r request) (Ending, error) {
	if err := a.dropFailedEdits(ctx); err != nil {
		return Ending{}, err
	}
	if !concluded(a.journal.latest[r.place]) {
		if _, err := a.useAndSave(ctx, leased, r); err != nil {
			return Ending{}, err
		}
	}
	ending := Ending{Result: a.resultOf(*a.journal.latest[r.place])}
	if ending.Status == protocol.Failed {
		return ending, nil
	}
	_, err := a.check(ctx, leased, &ending)
	return ending, err
}

func (a *Attempt) resultOf(use protocol.ToolUse) protocol.Result {
	task := &a.Lease.Task
	result := protocol.Result{Status: protocol.Completed, Output: use.Output, Structured: use.Structured}
	switch use.Outcome {
	case protocol.ToolSimulated:
		if task.Schema != nil {
			result.Output, result.Structured = string(schema.Placeholder(task.Schema)), true
		}
	case protocol.ToolSucceeded, protocol.ToolReplayed:
		result, _ = a.fit(result)
	default:
		const errorBytes = 2000
		result = failed("%s: %s", use.Tool, shorten(use.Output, errorBytes))
		result.Final = use.Outcome != protocol.ToolFailed
	}
	if result.Status == protocol.Failed {
		result.Error += a.settleAdvice(use)
	}
	return result
}

func (a *Attempt) stepArguments() (json.RawMessage, error) {
	for step := range a.Snapshot.Plan.AllSteps() {
		if err := protocol.CheckShellParams(step.Tool, step.Params); err != nil && step.Name == a.Lease.Task.Step {
			return nil, err
		}
	}
	params := a.Lease.Task.Params
	if params == nil {
		return json.RawMessage("{}"), nil
	}
	// A tool pipeline can put an argument's JSON into the text of a write. Sorting its keys would change that text, and the
	// journal would no longer recognize a write that stored work has already made.
	if _, isPipeline := a.Snapshot.Toolbox.Pipelines[a.Lease.Task.Tool]; isPipeline && params[0] == '{' {
		return params, nil
	}
	return canonical(params)
}

// settleAdvice names the command by which a person lets a tool step go on, if it failed for a write that was cut off.
func (a *Attempt) settleAdvice(last protocol.ToolUse) string {
	// The write that has just been cut off is listed by its intent, since its outcome is saved with the result.
	for _, write := range slices.Backward(slices.Concat(a.scanned, a.Lease.Shared, a.transcript().Writes())) {
		switch run := cmp.Or(write.Run, a.Lease.Run.ID); {
		case isUnknown(last) && isUnknown(write.ToolUse):
			return ". Check whether it did, and " + humanize.SettleAdvice(run, write.Write)
		case !isUnknown(last) && write.Verdict != nil:
			return fmt.Sprintf(". If it needs what %s answered, run `agentfleet run settle %s --write %s --happened --output TEXT`", write.Tool, run, write.Write)
		}
	}
	return ""
}
