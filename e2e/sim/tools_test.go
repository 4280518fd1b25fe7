package sim

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"agentfleet/internal/store"
	"agentfleet/internal/telemetry"
	"agentfleet/internal/tool"
	"agentfleet/protocol"
	"agentfleet/worker/tool/pipeline"
)

// The tools. Every use names a ticket and an item, and no attempt means the same write twice.
const (
	readTool       = "lookup"
	idempotentTool = "mark"
	writeTool      = "post"
	guardedTool    = "deploy"
	pipelineTool   = "relay"
)

// toolsFile takes the path of a program, which must exist and is never started.
const toolsFile = `commands:
  lookup: {run: [%[1]q], effect: read}
  mark: {run: [%[1]q], effect: idempotent}
  post: {run: [%[1]q], effect: write}
  deploy: {run: [%[1]q], effect: write, approval: required}
pipelines:
  relay:
    steps:
      - {name: find, tool: lookup, params: {ticket: $input.ticket, item: $input.item}}
      - {name: tell, tool: post, params: {ticket: $input.ticket, item: $input.item, found: $prev}}
      - {name: ship, tool: deploy, params: {ticket: $input.ticket, item: $input.item}}
`

type arguments struct {
	Ticket string `json:"ticket" yaml:"ticket"`
	Item   string `json:"item"   yaml:"item"`
}

// callAt is the same for every attempt and fallback of a step, so that they ask for the same writes.
func callAt(workload uint64, ticket, step string, turn, position int) (name string, _ arguments) {
	item := fmt.Sprintf("%s/%d.%d", step, turn, position)
	name = pick(diceFor(workload, item), readTool, idempotentTool, writeTool, writeTool, writeTool, guardedTool, pipelineTool, pipelineTool)
	return name, arguments{Ticket: ticket, Item: item}
}

// assignment is the work for which a model or a tool is called.
type assignment struct {
	job  store.JobID
	task protocol.Task
}

type assignmentKey struct{}

// tracer carries a worker's assignment to the simulated provider and tools.
type tracer struct{ telemetry.NoTracer }

func (tracer) Step(ctx context.Context, run protocol.Run, task protocol.Task) (context.Context, func(protocol.Status)) {
	return context.WithValue(ctx, assignmentKey{}, assignment{store.JobID{Run: run.ID, Step: task.Step}, task}), func(protocol.Status) {}
}

func assignmentIn(ctx context.Context) assignment {
	found, _ := ctx.Value(assignmentKey{}).(assignment)
	return found
}

// toolbox is one process's tool.Finder. Its commands are simulated, and its tool pipelines are real.
type toolbox struct{ *process }

func (t toolbox) List(ctx context.Context, scope tool.Scope) (tools []tool.Tool, _ error) {
	for _, name := range scope.Grant.Tools {
		if found, err := t.Find(ctx, scope, name); err == nil {
			tools = append(tools, found)
		}
	}
	return tools, nil
}

func (t toolbox) Find(_ context.Context, scope tool.Scope, name string) (found tool.Tool, _ error) {
	if steps, ok := scope.Toolbox.Pipelines[name]; ok {
		found = pipeline.Tool(name, steps)
	} else if command, ok := scope.Toolbox.Commands[name]; ok {
		found = tool.Tool{
			Name: name, Parameters: command.Parameters, Effect: command.Effect, Approval: command.Approval, Resource: "command",
			Run: func(ctx context.Context, call tool.Call) (tool.Output, error) {
				return t.run(ctx, action{name, string(call.Arguments)})
			},
		}
	} else {
		return found, fmt.Errorf("there is no tool %q", name)
	}
	found.Check = func(json.RawMessage) error { return nil }
	return found, nil
}

// action is a tool with its arguments.
type action struct{ tool, arguments string }

func (a action) writes() bool { return a.tool == writeTool || a.tool == guardedTool }

var errToolFailed = errors.New("exit status 1")

// run answers by the action alone, so that a recorded result equals a fresh one. Only an action that is
// no write may fail in one attempt and pass in the next.
func (t toolbox) run(ctx context.Context, act action) (output tool.Output, err error) {
	if act.writes() && !t.cross(beforeWrite) || !t.awake() {
		return output, errDead
	}
	w := t.world
	var takes time.Duration
	var failures int
	w.locked(func() {
		work := assignmentIn(ctx)
		if takes = w.dice.duration(0, w.longestCall/2); !act.writes() {
			failures = w.referee.job(work.job).failures
		}
		err = w.referee.begin(t.process, work, act)
	})
	switch {
	case err != nil:
	case diceFor(w.workload, act, failures).oneIn(7):
		err = errToolFailed
	case act.writes():
		err = t.write(ctx, act, takes)
	case !sleep(ctx, takes):
		err = ctx.Err()
	}
	if !t.awake() {
		err = errDead
	}
	return tool.Output{Text: fmt.Sprintf("%08x", diceFor(w.workload, act).Uint32())}, err
}

// write takes effect half way through, so one that is cut off may or may not have.
func (t toolbox) write(ctx context.Context, act action, takes time.Duration) (err error) {
	w := t.world
	finished := sleep(ctx, takes/2) && t.cross(duringWrite)
	if finished {
		w.locked(func() { w.referee.takeEffect(act) })
		finished = sleep(ctx, takes/2) && t.cross(afterWrite)
	}
	w.locked(func() {
		switch cause := context.Cause(ctx); {
		case errors.Is(cause, store.ErrCancelled), w.glitch(writeCut):
			w.referee.write(act).hit, err = true, tool.ErrCutOff
		case !finished:
			err = tool.ErrCutOff
		}
	})
	return err
}
