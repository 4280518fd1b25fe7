package service

import (
	"cmp"
	"context"
	"slices"

	"agentfleet/config/suggest"
	"agentfleet/dispatcher"
	"agentfleet/internal/store"
	"agentfleet/internal/ticket"
	"agentfleet/protocol"
	"agentfleet/server/service/writeback"
)

// GetRun returns a run as users see it.
func (s *Service) GetRun(ctx context.Context, who Principal, id string) (protocol.RunView, error) {
	if err := s.allow(ctx, who, protocol.Viewer, id, protocol.NoSuchRun); err != nil {
		return protocol.RunView{}, err
	}
	return s.readRun(ctx, id)
}

func (s *Service) readRun(ctx context.Context, id string) (protocol.RunView, error) {
	run, err := s.store.Run(ctx, id)
	if err != nil {
		return protocol.RunView{}, err
	}
	return s.runView(ctx, run)
}

// ListRuns returns a page of the runs that have started, newest first.
func (s *Service) ListRuns(ctx context.Context, who Principal, page protocol.Page) ([]protocol.RunView, error) {
	if err := who.Require(protocol.Viewer); err != nil {
		return nil, err
	}
	runs, err := s.store.LatestRuns(ctx, who.Scope(), page)
	if err != nil {
		return nil, err
	}
	return s.runViews(ctx, runs)
}

// TicketRuns returns the latest runs on the ticket with a key, in any batch or none, newest first.
func (s *Service) TicketRuns(ctx context.Context, who Principal, key string, limit int) ([]protocol.RunView, error) {
	if err := who.Require(protocol.Viewer); err != nil {
		return nil, err
	}
	ids, err := s.store.TicketRunIDs(ctx, who.Scope(), key, limit)
	if err != nil {
		return nil, err
	}
	runs, err := s.store.RunsToList(ctx, ids)
	if err != nil {
		return nil, err
	}
	return s.runViews(ctx, runs)
}

func (s *Service) runViews(ctx context.Context, runs []*store.Run) ([]protocol.RunView, error) {
	views, waits := make([]protocol.RunView, len(runs)), s.waits(ctx)
	for i, run := range runs {
		if run.Damage() != nil {
			views[i] = viewOfDamaged(run)
			continue
		}
		snapshot, err := s.store.Snapshot(ctx, run.Snapshot)
		if err != nil {
			return nil, err
		}
		views[i] = viewOfRun(run, snapshot, waits)
	}
	return views, nil
}

func viewOfDamaged(run *store.Run) protocol.RunView {
	lost := run.Unreadable()
	return protocol.RunView{
		Summary: summary(run.ID, lost.Status, run.Origin, run.Work, run.Spend()),
		Batch:   run.Batch, Key: run.Key, Error: lost.Error, Vars: protocol.Vars{}, Steps: []protocol.StepView{},
	}
}

// Subject returns what a run works on: a ticket, or else an input.
func (s *Service) Subject(ctx context.Context, who Principal, id string) (_ *protocol.Ticket, input string, _ error) {
	if err := s.allow(ctx, who, protocol.Viewer, id, protocol.NoSuchRun); err != nil {
		return nil, "", err
	}
	run, err := s.store.Run(ctx, id)
	if err != nil {
		return nil, "", err
	}
	return run.Ticket, run.Input, nil
}

// Transcripts returns the transcript of each of a run's steps that has one, in file order.
func (s *Service) Transcripts(ctx context.Context, who Principal, id string) ([]protocol.Transcript, error) {
	if err := s.allow(ctx, who, protocol.Viewer, id, protocol.NoSuchRun); err != nil {
		return nil, err
	}
	run, plan, err := s.dispatcher.Load(ctx, id)
	if err != nil {
		return nil, err
	}
	return s.transcripts(ctx, run, plan)
}

func (s *Service) transcripts(ctx context.Context, run *store.Run, plan protocol.Plan) ([]protocol.Transcript, error) {
	transcripts := []protocol.Transcript{}
	for step := range protocol.Walk(plan.Steps) {
		if run.Steps[step.Name].Attempts == 0 {
			continue
		}
		entries, err := s.store.Transcript(ctx, store.JobID{Run: run.ID, Step: step.Name})
		if err != nil {
			return nil, err
		}
		if len(entries) > 0 {
			restoreAnswer(entries, run.Steps[step.Name])
			transcripts = append(transcripts, protocol.Transcript{Step: step.Name, Entries: entries})
		}
	}
	return transcripts, nil
}

// restoreAnswer puts a tool step's answer into the step's transcript. The worker saves the answer of a tool that only
// reads once, as the step's output.
func restoreAnswer(entries []protocol.Entry, state protocol.StepState) {
	for _, entry := range slices.Backward(entries) {
		use := entry.Tool
		if use == nil {
			continue
		}
		answered := state.Status.Answered() && !state.InFallback && entry.Attempt == state.Attempts
		if answered && entry.Message == nil && use.Place == toolStepPlace && use.Effect != protocol.EffectWrite && use.Success {
			use.Output = cmp.Or(use.Output, state.Output)
		}
		return
	}
}

// toolStepPlace is the Place of a tool step's one use.
const toolStepPlace = "1"

// Artifact returns one of a run's artifacts with its content.
func (s *Service) Artifact(ctx context.Context, who Principal, id, name string) (protocol.Artifact, error) {
	if err := s.allow(ctx, who, protocol.Viewer, id, protocol.NoSuchRun); err != nil {
		return protocol.Artifact{}, err
	}
	run, err := s.store.Run(ctx, id)
	if err != nil {
		return protocol.Artifact{}, err
	}
	var names []string
	for _, artifact := range run.Artifacts() {
		if artifact.Name == name {
			artifact.Content, err = s.store.ArtifactContent(ctx, run, artifact)
			return artifact, err
		}
		names = append(names, artifact.Name)
	}
	return protocol.Artifact{}, protocol.Refuse(protocol.NotFound, "run %s has no artifact %.80q%s", id, name, suggest.Hint(name, names))
}

// Events returns the transitions of a batch or a run that follow a cursor.
func (s *Service) Events(ctx context.Context, who Principal, id string, after int64) ([]protocol.Event, error) {
	if err := s.allow(ctx, who, protocol.Viewer, id, protocol.NoSuchWork); err != nil {
		return nil, err
	}
	return s.store.Events(ctx, id, after)
}

func (s *Service) runView(ctx context.Context, run *store.Run) (protocol.RunView, error) {
	snapshot, err := s.store.Snapshot(ctx, run.Snapshot)
	if err != nil {
		return protocol.RunView{}, err
	}
	return viewOfRun(run, snapshot, s.waits(ctx)), nil
}

func viewOfRun(run *store.Run, snapshot *protocol.Snapshot, waits waits) protocol.RunView {
	state, plan := dispatcher.StateOf(run), snapshot.Plan.Of(run.Run)
	view := protocol.RunView{
		Summary: runSummary(run, plan, waits),
		Batch:   run.Batch, Key: run.Key, Output: state.RunOutput(plan), AgentSummary: state.AgentSummary(plan), Error: run.State.Error,
		Steps: stepViews(run, snapshot, waits, plan.Steps, ""),
	}
	view.ReusedFrom, view.Chat, view.AfterBatch = run.State.ReusedFrom, run.Chat, run.AfterBatch
	answer, _ := state.Vars(plan)
	view.Vars, view.Corrections = run.Corrected(answer)
	view.ToolFailures = state.ToolFailures(plan)
	view.Approvals, view.Artifacts = addBackground(run.Approvals(), run, snapshot), run.Artifacts()
	view.Change, view.Write = writeback.ViewOf(run, snapshot)
	if view.Status == protocol.Skipped && run.Ticket != nil {
		view.SkipReason = cmp.Or(run.SkipReason, ticket.Restriction(*run.Ticket))
	}
	return view
}

func summary(id string, status protocol.Status, origin protocol.Origin, work store.Work, spend protocol.Spend) protocol.Summary {
	summary := protocol.Summary{
		ID: id, Status: status, Pipeline: origin.Pipeline, DryRun: origin.DryRun, Trigger: origin.Trigger,
		TriggeredBy: origin.TriggeredBy, Owner: origin.Owner, CreatedAt: origin.CreatedAt, MaxCost: work.Cap, CapChanges: work.CapChanges, InFlight: work.Busy,
		Cost: spend.Cost, EstimatedCost: spend.EstimatedCost, Overrun: work.Overrun, InputTokens: spend.Prompt(), OutputTokens: spend.Output,
		Evaluation: origin.Evaluation, Economy: origin.Economy, Awaited: work.Awaited,
	}
	if status == protocol.Paused {
		summary.Pause = cmp.Or(work.Pause, &awaitingApproval)
	}
	return summary
}

// runStatus takes the status of an unfinished run from its work's lifecycle, since pausing or cancelling a
// batch does not update each of its runs.
func runStatus(run *store.Run) protocol.Status {
	switch {
	case run.State.Status.Ended():
	case run.Work.Lifecycle == protocol.WorkCancelled:
		return protocol.Cancelled
	case run.Work.Lifecycle == protocol.WorkPaused || run.Stalled:
		return protocol.Paused
	}
	return run.State.Status
}

func stepViews(run *store.Run, snapshot *protocol.Snapshot, waits waits, steps []protocol.Step, group string) (views []protocol.StepView) {
	whole := dispatcher.StateOf(run)
	for _, step := range steps {
		state, job, spend := run.Steps[step.Name], run.Job(step.Name), run.StepSpend(step.Name)
		view := protocol.StepView{
			Name: step.Name, Group: group, Agent: step.Agent, Tool: step.Tool, Status: stepStatus(run, state, job),
			Output: whole.Output(step), Error: state.Error, Attempts: state.Attempts, ToolFailures: state.ToolFailures,
			InputTokens: spend.Prompt(), OutputTokens: spend.Output, Cost: spend.Cost, EstimatedCost: spend.EstimatedCost,
			Mode: step.Attached.Mode, Timing: step.Attached.Timing, Skills: run.Skills(step.Name),
			DurationMS: (whole.Elapsed(step) + job.Worked).Milliseconds(), Waiting: waits.ofStep(run, step.Name), StopReason: stopReason(run, state),
		}
		if state.InFallback {
			view.Agent, view.Tool, view.Fallback = step.Fallback.Agent, "", true
		}
		if agent, ok := snapshot.Agents[view.Agent]; ok {
			view.Model = agent.Model.Name()
		}
		views = append(append(views, view), stepViews(run, snapshot, waits, step.Members, step.Name)...)
	}
	return views
}

// stopReason adds the reasons that are the whole run's, and so are not stored with each step.
func stopReason(run *store.Run, state protocol.StepState) string {
	switch status := runStatus(run); {
	case state.StopReason != "":
		return state.StopReason
	case status == protocol.Skipped:
		return "the ticket was skipped"
	case status == protocol.Cancelled && (state.Status == protocol.Cancelled || !state.Status.Ended()):
		return "the run was cancelled"
	}
	return ""
}

func stepStatus(run *store.Run, state protocol.StepState, job store.Job) protocol.Status {
	switch status := runStatus(run); {
	case state.Status.Ended():
		return state.Status
	case status == protocol.Cancelled || status == protocol.Skipped:
		return status
	case state.Status == "":
		return protocol.Pending
	case job.Question != nil:
		return protocol.Paused
	case job.Phase == store.Leased || job.Phase == store.Done:
		return protocol.Running
	case status == protocol.Paused || job.Phase == "":
		return status
	}
	return protocol.Pending
}
