// Package agent runs one attempt of a step: an agent's think-act-observe loop, or a single tool. What
// to do next is always worked out from the saved transcript, so any worker can go on from where another
// stopped, no turn is bought twice and no write is repeated.
package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"agentfleet/internal/policy/breaker"
	"agentfleet/internal/store"
	"agentfleet/internal/tool"
	"agentfleet/protocol"
	"agentfleet/worker/model"
)

// Attempt is the work on a leased task. It is run once.
type Attempt struct {
	Snapshot *protocol.Snapshot
	Store    *store.Store
	Lease    *store.Lease
	Models   model.Caller
	Tools    tool.Finder
	// Worker is the id under which the worker is listed.
	Worker string

	// agent is the zero value in a tool step.
	agent    protocol.Agent
	recalled []protocol.Message
	// history is the step's as of the last load. talk and journal have also taken in what was saved since,
	// up to the first read entries of the attempt's transcript.
	history history
	talk    conversation
	journal journal
	read    int
	// elsewhere holds the run's writes towards this task that were not made in this conversation, and scanned
	// those of an earlier scan of its ticket.
	elsewhere, scanned []protocol.ToolWrite
	// ruled is the fault that the job was suspended for, until the breaker's verdict on it has been acted on.
	ruled *breaker.Fault
}

// catchUp takes in what has been saved since it was last called, so that each entry is read once.
func (a *Attempt) catchUp() {
	for _, entry := range a.Lease.Transcript[a.read:] {
		a.take(entry)
	}
	a.read = len(a.Lease.Transcript)
}

func (a *Attempt) take(entry protocol.Entry) {
	a.talk.add(entry)
	if entry.Tool != nil {
		a.journal.add(entry.Tool, entry.Attempt == a.Lease.Task.Attempt)
	}
}

// Ending is an attempt's result, with observations that are to be saved in the same transaction.
type Ending struct {
	protocol.Result
	Last []store.Observation
}

// failedError ends an attempt with a failed result.
type failedError struct {
	message string
	// scope is set when a budget is the cause.
	scope string
	final bool
	// refused is set when the provider refused the request itself, and overflow when it is known to be too long.
	refused, overflow bool
}

func (f *failedError) Error() string { return f.message }

// Run takes the attempt to its end. When ctx ends it starts no further call; when owned ends it also
// drops the call in flight. An error means that there is no result yet.
func (a *Attempt) Run(ctx, owned context.Context) (Ending, error) {
	if err := a.passOn(ctx); err != nil {
		return Ending{}, err
	}
	ending, err := a.work(ctx, owned)
	if missing, ok := errors.AsType[*tool.MissingError](err); ok {
		return Ending{}, a.decline(ctx, protocol.Pause{Cause: protocol.PauseWorker, Reason: missing.Message})
	}
	if failed, ok := errors.AsType[*failedError](err); ok {
		ending.Result = protocol.Result{Status: protocol.Failed, Error: failed.message, OverBudget: failed.scope, Final: failed.final}
		err = nil
	}
	a.sumUp(&ending)
	a.sumUpUses(&ending)
	return ending, err
}

func (a *Attempt) work(ctx, owned context.Context) (Ending, error) {
	task := &a.Lease.Task
	var known bool
	if a.agent, known = a.Snapshot.Agents[task.Agent]; !known && task.Tool == "" {
		return Ending{}, fmt.Errorf("the run's definitions have no agent %q", task.Agent)
	}
	if task.Autonomous {
		a.agent.Grant = withArtifacts(a.agent.Grant)
	}
	var err error
	if a.scanned, err = a.scannedWrites(ctx); err != nil {
		return Ending{}, err
	}
	a.load()
	if task.Tool != "" {
		return a.toolStep(ctx, owned)
	}
	if task.Approval && !a.Lease.Run.DryRun {
		rejection, err := a.permission(ctx, protocol.Approval{}, "")
		if err != nil {
			return Ending{}, err
		}
		if rejection != "" {
			return Ending{}, &failedError{message: rejection, final: true}
		}
	}
	if a.recalled, err = a.recall(ctx); err != nil {
		return Ending{}, err
	}
	return a.deliver(ctx, owned)
}

// sumUp adds to a result what the conversation's tools have staged and reached. The result's own comment
// stands only if no tool staged one.
func (a *Attempt) sumUp(ending *Ending) {
	include := func(use *protocol.ToolUse) {
		ending.Outside = ending.Outside || goesStale(use)
		ending.Draft.Comment = cmp.Or(use.Draft.Comment, ending.Draft.Comment)
		ending.Draft.Labels = append(ending.Draft.Labels, use.Draft.Labels...)
	}
	a.catchUp()
	for _, entry := range a.talk.entries {
		if entry.Message != nil && entry.Message.Role == protocol.RoleSystem {
			ending.Skills = entry.Message.Skills
		}
		if entry.Tool != nil {
			include(entry.Tool)
		}
	}
	for i := range ending.Last {
		include(&ending.Last[i].Use)
	}
	ending.Wrote = a.talk.wrote() || slices.ContainsFunc(ending.Last, func(last store.Observation) bool { return tookEffect(&last.Use) })
	slices.Sort(ending.Draft.Labels)
	ending.Draft.Labels = slices.Compact(ending.Draft.Labels)
	if a.Lease.Ticket == nil || a.Lease.Run.DryRun {
		ending.Draft = protocol.Draft{}
	}
}

// halted says why nothing new may start, if anything does.
func halted(ctx, owned context.Context) error {
	if owned.Err() != nil {
		return context.Cause(owned)
	}
	return ctx.Err()
}
