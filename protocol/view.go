package protocol

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"
)

// Vars are the fields of a run's top-level structured outputs.
type Vars map[string]json.RawMessage

// Summary is what the views of a run and of a batch have in common.
type Summary struct {
	ID          string  `json:"id"`
	Status      Status  `json:"status"`
	Pipeline    string  `json:"pipeline"`
	DryRun      bool    `json:"dry_run"`
	Trigger     Trigger `json:"trigger"`
	TriggeredBy string  `json:"triggered_by,omitempty"`
	Owner
	// Evaluation is as in Origin.
	Evaluation string `json:"evaluation,omitempty"`
	Economy    bool   `json:"economy,omitempty"`
	Cost       Money  `json:"cost_usd"`
	// Saved is set on a batch and on a single run.
	Saved Savings `json:"saved,omitzero"`
	// EstimatedCost is the part of Cost charged for calls whose usage never arrived.
	EstimatedCost Money `json:"estimated_cost_usd"`
	// Overrun is the most that one call was billed above its worst case. A ticket's run shows the value of its batch.
	Overrun Money `json:"overrun_usd,omitempty"`
	// MaxCost is the cap. A ticket's run shows the cap of its batch.
	MaxCost Money `json:"max_cost_usd"`
	// CapChanges are the latest changes of the cap, oldest first.
	CapChanges   []CapChange `json:"cap_changes,omitempty"`
	InputTokens  int64       `json:"input_tokens"`
	OutputTokens int64       `json:"output_tokens"`
	// InFlight counts the steps that workers are running, or whose results are not yet applied.
	InFlight int64  `json:"in_flight"`
	Pause    *Pause `json:"pause,omitempty"`
	// Waiting says what delays work that is pending or running, and has nothing in flight but slow model calls. It completes
	// the phrase "waiting for". Work that waits only for approval is paused, and Pause says so.
	Waiting string `json:"waiting,omitempty"`
	// Awaited is set while calls wait for a provider batch, even if the work is paused or cancelled. A ticket's run
	// shows the value of its batch.
	Awaited *Awaited `json:"awaited,omitempty"`
	// Estimate is what a dry run would have cost.
	Estimate *Estimate `json:"estimate,omitempty"`
	// Redacted is left out if the tickets held no secret and no restricted text.
	Redacted  Screening `json:"redacted,omitzero"`
	Notices   []string  `json:"notices,omitempty"`
	CreatedAt time.Time `json:"created_at"`
	EndedAt   time.Time `json:"ended_at,omitzero"`
	// Replayed is set in the answer to a submission whose idempotency key had started the work already.
	Replayed bool `json:"-"`
}

// AtRest reports whether the work has ended or paused, and the last call in flight has been settled.
func (s Summary) AtRest() bool {
	return (s.Status.Ended() || s.Status == Paused) && s.InFlight == 0
}

// BilledPastCap reports whether a call that was billed above its worst case took the work past its cap.
func (s Summary) BilledPastCap() bool { return s.Overrun > 0 && s.Cost > s.MaxCost }

// OverrunNotices returns a notice if the provider billed a call above its worst case.
func (s Summary) OverrunNotices() []string {
	if s.Overrun == 0 {
		return nil
	}
	notice := fmt.Sprintf("the provider reported usage that cost %s more than one call's worst case, and it is charged as reported", s.Overrun)
	if s.BilledPastCap() {
		notice += fmt.Sprintf(", so %s is spent under a cap of %s", s.Cost, s.MaxCost)
	}
	return []string{notice + "; compare `agentfleet spend --calls` with the provider's bill"}
}

// RunView is a run as users see it.
type RunView struct {
	Summary
	Batch string `json:"batch,omitempty"`
	Chat  string `json:"chat,omitempty"`
	Key   string `json:"key,omitempty"`
	// AfterBatch marks the run that makes its batch's overview.
	AfterBatch bool   `json:"after_batch,omitempty"`
	Output     string `json:"output"`
	// AgentSummary joins an autonomous agent's summary and the outputs of parallel agents. It is empty if the run has neither.
	AgentSummary string `json:"summary"`
	// Vars has the corrected values, while Output stays as the run gave it.
	Vars        Vars        `json:"vars"`
	Corrections Corrections `json:"corrections,omitempty"`
	Error       string      `json:"error"`
	// ToolFailures is set if a step answered although some of its tool calls failed.
	ToolFailures ToolFailures `json:"tool_failures,omitzero"`
	// SkipReason is as in TicketView.
	SkipReason string `json:"skip_reason,omitempty"`
	// ReusedFrom is the earlier run whose result this run reused. That run has the transcripts.
	ReusedFrom ResultRef `json:"reused_from,omitzero"`
	// Steps lists groups and their members in file order.
	Steps []StepView `json:"steps"`
	// Approvals are the questions that wait for a decision.
	Approvals []Approval `json:"approvals,omitempty"`
	Artifacts []Artifact `json:"artifacts,omitempty"`
	// Write is set if the run has a comment or labels for its ticket, or a staged change. Of two writes, it is the one that is still open.
	Write *WriteState `json:"write,omitempty"`
	// Change is set if the run has changed a repository.
	Change *ChangeView `json:"change,omitempty"`
}

// StepView is a step as users see it. A group's numbers exclude its members, so the numbers of all steps can be summed.
type StepView struct {
	Name string `json:"name"`
	// Group names the group that the step is a member of.
	Group string `json:"group,omitempty"`
	// Agent names the fallback agent once that has taken over, and Fallback is then set.
	Agent    string `json:"agent"`
	Fallback bool   `json:"fallback,omitempty"`
	Tool     string `json:"tool,omitempty"`
	Model    string `json:"model,omitempty"`
	Status   Status `json:"status"`
	Output   string `json:"output"`
	Error    string `json:"error,omitempty"`
	// StopReason completes the phrase "skipped because" or "cancelled because", if the reason is on record.
	StopReason string `json:"stop_reason,omitempty"`
	// ToolFailures is set if the step answered although some of its tool calls failed.
	ToolFailures ToolFailures `json:"tool_failures,omitzero"`
	// Mode is set on an attached agent, and Timing on a hook.
	Mode   Mode     `json:"mode,omitempty"`
	Timing Timing   `json:"timing,omitempty"`
	Skills []string `json:"skills,omitempty"`
	// Waiting says what a step that has been reached waits for. A moment's wait for a free worker is left out.
	Waiting      string `json:"waiting,omitempty"`
	Attempts     int    `json:"attempts"`
	InputTokens  int64  `json:"input_tokens"`
	OutputTokens int64  `json:"output_tokens"`
	Cost         Money  `json:"cost_usd"`
	// EstimatedCost is as in Summary.
	EstimatedCost Money `json:"estimated_cost_usd,omitempty"`
	DurationMS    int64 `json:"duration_ms"`
}

// Transcript holds a step's messages, model calls and tool uses, over all its attempts.
type Transcript struct {
	Step    string  `json:"step"`
	Entries []Entry `json:"entries"`
}

// BatchView is a batch as users see it.
type BatchView struct {
	Summary
	Selection   string `json:"selection,omitempty"`
	Concurrency int    `json:"concurrency"`
	Counts      Counts `json:"counts"`
	// Changed is copied from the request. Reused counts the completed tickets that reused an earlier result.
	Changed bool `json:"changed,omitempty"`
	Reused  int  `json:"reused,omitempty"`
	// Corrected rises with each correction, so that a page knows when to read the tickets again.
	Corrected int `json:"-"`
	// AwaitingApproval counts the runs that wait only for a person.
	AwaitingApproval int `json:"awaiting_approval,omitempty"`
	// SlowedBy is what some steps wait for while others are in flight. It completes the phrase "waiting for".
	SlowedBy string `json:"slowed_by,omitempty"`
	// WasCancelled stays set when a retry reopens the batch. A retry of such a batch includes its cancelled tickets.
	WasCancelled bool `json:"was_cancelled,omitempty"`
	// Facts, Overview and Tickets are left out of lists and progress updates. Overview is nil if the pipeline has no
	// after_batch, and Facts is nil in a batch of format 1.
	Facts    *Facts       `json:"facts,omitempty"`
	Overview *Overview    `json:"overview,omitempty"`
	Tickets  []TicketView `json:"tickets,omitzero"`
}

// Counts always add up to Total. Pending is every ticket that has not ended.
type Counts struct {
	Total     int `json:"total"`
	Completed int `json:"completed"`
	Partial   int `json:"partial"`
	Failed    int `json:"failed"`
	Skipped   int `json:"skipped"`
	Cancelled int `json:"cancelled"`
	Pending   int `json:"pending"`
}

// Plus adds another batch's counts.
func (c Counts) Plus(other Counts) Counts {
	return Counts{
		Total: c.Total + other.Total, Completed: c.Completed + other.Completed, Partial: c.Partial + other.Partial, Failed: c.Failed + other.Failed,
		Skipped: c.Skipped + other.Skipped, Cancelled: c.Cancelled + other.Cancelled, Pending: c.Pending + other.Pending,
	}
}

// Done counts the tickets that have had their turn: all but those that are still to do or were cancelled.
func (c Counts) Done() int { return c.Total - c.Pending - c.Cancelled }

// TicketView is one ticket's result in a batch.
type TicketView struct {
	Key    string `json:"key"`
	Title  string `json:"title"`
	URL    string `json:"url,omitempty"`
	Run    string `json:"run"`
	Status Status `json:"status"`
	Output string `json:"output"`
	// Vars and Corrections are as in RunView.
	Vars        Vars        `json:"vars"`
	Corrections Corrections `json:"corrections,omitempty"`
	Planning
	// AgentSummary is as in RunView.
	AgentSummary string `json:"summary,omitempty"`
	// Placeholders names the vars that a dry run made up. They are never findings.
	Placeholders []string `json:"placeholders,omitempty"`
	Error        string   `json:"error"`
	// Unreadable is set if the stored run is damaged. The ticket then counts as failed, and Error has the cause.
	Unreadable bool `json:"unreadable,omitempty"`
	// ToolFailures is as in RunView.
	ToolFailures ToolFailures `json:"tool_failures,omitzero"`
	// SkipReason completes the phrase "skipped because".
	SkipReason string `json:"skip_reason,omitempty"`
	// ReusedFrom is the earlier run whose result this ticket reused.
	ReusedFrom ResultRef `json:"reused_from,omitzero"`
	// Changes is set in a batch with Changed, unless the ticket is skipped.
	Changes *Changes `json:"changes,omitempty"`
	// Cost covers every attempt, retries included.
	Cost Money `json:"cost_usd"`
	// EstimatedCost and Waiting are as in Summary.
	EstimatedCost Money  `json:"estimated_cost_usd,omitempty"`
	Waiting       string `json:"waiting,omitempty"`
	// Write is set if the run has a comment or labels for the ticket.
	Write *WriteState `json:"write,omitempty"`
}

// Planning holds the fields of a ticket by which its result is ranked and shared out.
type Planning struct {
	TicketStatus string   `json:"ticket_status,omitempty"`
	Done         bool     `json:"done,omitempty"`
	Assignee     string   `json:"assignee,omitempty"`
	Type         string   `json:"type,omitempty"`
	Priority     string   `json:"priority,omitempty"`
	Points       *float64 `json:"points,omitempty"`
	Due          string   `json:"due,omitempty"`
}

// Planning returns the ticket's fields that a TicketView repeats.
func (t Ticket) Planning() Planning {
	return Planning{TicketStatus: t.Status, Done: t.Done, Assignee: t.Assignee, Type: t.Type, Priority: t.Priority, Points: t.Points, Due: t.Due}
}

// Reused reports whether the result is an earlier batch's.
func (t TicketView) Reused() bool { return t.ReusedFrom.Run != "" }

// RealVars is a copy of Vars without the placeholders.
func (t TicketView) RealVars() Vars {
	vars := make(Vars, len(t.Vars))
	for name, value := range t.Vars {
		if !slices.Contains(t.Placeholders, name) {
			vars[name] = value
		}
	}
	return vars
}

// Progress is how far a run or a batch has got. Counts is set for a batch.
type Progress struct {
	Summary
	Counts Counts `json:"counts,omitzero"`
	// SlowedBy is as in BatchView.
	SlowedBy string `json:"slowed_by,omitempty"`
}

// WorkerInfo is a worker's latest report about itself.
type WorkerInfo struct {
	// Name is the worker's host name and process id.
	Name       string    `json:"name"`
	Version    string    `json:"version"`
	Slots      int       `json:"slots"`
	SlotsInUse int       `json:"slots_in_use"`
	Draining   bool      `json:"draining"`
	StartedAt  time.Time `json:"started_at"`
	LastSeen   time.Time `json:"last_seen"`
}
