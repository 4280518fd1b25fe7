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
	"agentfleet/internal/repository"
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
	// Batches is used only by economy work.
	Batches model.Batches
	Tools   tool.Finder
	// Repositories is used only if the toolbox has a git resource.
	Repositories *repository.Cache
	// Worker is the id under which the worker is listed.
	Worker string

	// agent is the zero value in a tool step.
	agent     protocol.Agent
	recalled  []protocol.Message
	checkouts *repository.Checkouts
	// prompt is the task's input, or the part of it that the current conversation is about.
	prompt string
	inPart bool
	// history is the step's as of the last load. conv and journal also include the entries that were saved
	// since then. read counts the entries of the attempt's transcript that they include.
	history history
	conv    conversation
	journal journal
	read    int
	// elsewhere holds the run's writes for this task that were made outside this conversation. scanned holds the
	// writes of an earlier scan of the same ticket.
	elsewhere, scanned []protocol.ToolWrite
	// ruled is the fault that the job was suspended for, until the breaker's verdict on it has been acted on.
	ruled *breaker.Fault
	// returned is the fault of the job's call in a provider batch, until it has been acted on.
	returned *breaker.Fault
}

// catchUp adds the entries that were saved since its last call, so that each entry is read once.
func (a *Attempt) catchUp() {
	for _, entry := range a.Lease.Transcript[a.read:] {
		a.addEntry(entry)
	}
	a.read = len(a.Lease.Transcript)
}

func (a *Attempt) addEntry(entry protocol.Entry) {
	a.conv.add(entry)
	if isRecap(entry) {
		// The model no longer sees its earlier calls, so they are replayed as those of another attempt are.
		a.journal.expect(a.conv.plainWrites())
	}
	if entry.Tool != nil {
		a.journal.add(entry.Tool, entry.Attempt == a.Lease.Task.Attempt)
	}
}

// Ending is an attempt's result, with observations that are to be saved in the same transaction.
type Ending struct {
	protocol.Result
	Last []store.Observation
	// finishCall is the id of the finish tool's call, if that ended the attempt.
	finishCall string
}

// failedError ends an attempt with a failed result.
type failedError struct {
	message string
	// scope is set when a budget is the cause.
	scope string
	final bool
	// refused is set when the provider refused the request itself, and overflow when the request is known to be too long.
	refused, overflow bool
}

func (f *failedError) Error() string { return f.message }

// Run takes the attempt to its end. When ctx ends, Run starts no further call. When leased ends, Run also
// abandons the call in flight. An error means that there is no result yet.
func (a *Attempt) Run(ctx, leased context.Context) (Ending, error) {
	if err := a.passOn(ctx); err != nil {
		return Ending{}, err
	}
	a.checkouts = a.Repositories.Checkouts(&a.Snapshot.Toolbox)
	defer a.checkouts.Close()
	ending, err := a.work(ctx, leased)
	if missing, ok := errors.AsType[*tool.MissingError](err); ok {
		return Ending{}, a.decline(ctx, protocol.Pause{Cause: protocol.PauseWorker, Reason: missing.Message})
	}
	if failed, ok := errors.AsType[*failedError](err); ok {
		ending.Result = protocol.Result{Status: protocol.Failed, Error: failed.message, OverBudget: failed.scope, Final: failed.final}
		err = nil
	}
	a.summarize(&ending)
	a.summarizeUses(&ending)
	return ending, err
}

func (a *Attempt) work(ctx, leased context.Context) (Ending, error) {
	if a.Lease.Run.Doctor {
		return a.doctorStep(ctx, leased)
	}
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
	if back := a.Lease.Job().Return; back != nil {
		a.returned = back.Fault
	}
	if err := a.prepareRepositories(ctx, leased); err != nil {
		return Ending{}, err
	}
	if task.Tool != "" {
		return a.toolStep(ctx, leased)
	}
	if task.Approval && a.Lease.Run.MayWrite() {
		rejection, err := a.approval(ctx, protocol.Approval{}, "")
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
	if a.prompt = task.Input; task.BatchInput != nil {
		return a.runOnBatch(ctx, leased)
	}
	return a.runWithBreaker(ctx, leased)
}

// summarize adds to a result what the conversation's tools have staged, read and written. The result's own
// comment is kept only if no tool staged a comment.
func (a *Attempt) summarize(ending *Ending) {
	include := func(use *protocol.ToolUse) {
		ending.Outside = ending.Outside || goesStale(use)
		ending.Draft.Comment = cmp.Or(use.Draft.Comment, ending.Draft.Comment)
		ending.Draft.Labels = append(ending.Draft.Labels, use.Draft.Labels...)
	}
	a.catchUp()
	for _, entry := range a.conv.entries {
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
	ending.Wrote = a.conv.wrote() || slices.ContainsFunc(ending.Last, func(last store.Observation) bool { return tookEffect(&last.Use) })
	slices.Sort(ending.Draft.Labels)
	ending.Draft.Labels = slices.Compact(ending.Draft.Labels)
	if a.Lease.Ticket == nil || !a.Lease.Run.MayWrite() {
		ending.Draft = protocol.Draft{}
	}
}

// halted returns the reason why no new call may start, or nil.
func halted(ctx, leased context.Context) error {
	if leased.Err() != nil {
		return context.Cause(leased)
	}
	return ctx.Err()
}
