package protocol

import (
	"cmp"
	"encoding/json"
	"time"
)

// Status is the state of a run, a step or a batch.
type Status string

// The statuses. A batch is only ever running, paused, completed or cancelled.
const (
	Pending   Status = "pending"
	Running   Status = "running"
	Paused    Status = "paused"
	Completed Status = "completed"
	Partial   Status = "partial"
	Failed    Status = "failed"
	Skipped   Status = "skipped"
	Cancelled Status = "cancelled"
)

// Ended reports whether nothing more happens without a retry.
func (s Status) Ended() bool {
	return s.Answered() || s == Failed || s == Skipped || s == Cancelled
}

// Answered reports whether there is an output for later steps to read.
func (s Status) Answered() bool { return s == Completed || s == Partial }

// Succeeded reports whether work has ended with nothing left to do.
func (s Status) Succeeded() bool { return s == Completed || s == Skipped }

// Trigger says how work was started.
type Trigger string

// The triggers.
const (
	TriggerCLI Trigger = "cli"
	TriggerAPI Trigger = "api"
	TriggerUI  Trigger = "ui"
)

// Origin holds what is fixed when a batch or a run is submitted.
type Origin struct {
	// Version is the format that a worker must understand to take the work.
	Version  int    `json:"version"`
	Pipeline string `json:"pipeline"`
	// Snapshot is the hash of the definitions.
	Snapshot    string  `json:"snapshot"`
	DryRun      bool    `json:"dry_run,omitempty"`
	Trigger     Trigger `json:"trigger"`
	TriggeredBy string  `json:"triggered_by,omitempty"`
	Owner
	CreatedAt time.Time `json:"created_at"`
	// Comment and Economy are copied from the submission.
	Comment bool `json:"comment,omitempty"`
	Economy bool `json:"economy,omitempty"`
	// Chain is copied from the submission's Fired.
	Chain []string `json:"chain,omitempty"`
	// Evaluation is the id of the evaluation that the batch is a variant of.
	Evaluation string `json:"evaluation,omitempty"`
	// Doctor marks a run whose steps are the doctor's checks.
	Doctor bool `json:"doctor,omitempty"`
}

// MayWrite reports whether the work may stage a write. A dry run and an evaluation only show what a pipeline would do.
func (o Origin) MayWrite() bool { return !o.DryRun && o.Evaluation == "" }

// Run is the part of a run's record that never changes.
type Run struct {
	Origin
	ID string `json:"id"`
	// Batch is empty for a single run.
	Batch   string `json:"batch,omitempty"`
	Key     string `json:"key,omitempty"`
	Project string `json:"project,omitempty"`
	// Chat is set on a chat's turn, and Recall too unless the turn runs a pipeline.
	Chat   string  `json:"chat,omitempty"`
	Recall *Recall `json:"recall,omitempty"`
	// Scan is set on the tickets of a batch that are not skipped. An evaluation's runs have Expect instead, so no scan finds them.
	Scan   *Scan `json:"scan,omitempty"`
	Expect Vars  `json:"expect,omitempty"`
	// Subject is as in Scan. It is set on a single run that has a ticket.
	Subject string `json:"subject,omitempty"`
	// SkipReason is set on a skipped ticket. It completes the phrase "skipped because".
	SkipReason string `json:"skip_reason,omitempty"`
	// AfterBatch marks the run that makes a batch's overview. That run has no ticket.
	AfterBatch bool `json:"after_batch,omitempty"`
	// Attached holds the ids of the plan's attachments that apply to this run.
	Attached []int `json:"attached,omitempty"`
	// Estimate, Redacted and Notices are set on single runs; a batch keeps its own.
	Estimate *Estimate `json:"estimate,omitempty"`
	Redacted Screening `json:"redacted,omitzero"`
	Notices  []string  `json:"notices,omitempty"`
}

// SubjectHash is the same for all of a pipeline's runs on one ticket. It is empty for a run that no later one can replace.
func (r Run) SubjectHash() string {
	if r.Scan != nil {
		return r.Scan.Subject
	}
	return r.Subject
}

// Batch is the part of a batch's record that never changes once its tickets are loaded.
type Batch struct {
	Origin
	ID          string    `json:"id"`
	Selection   string    `json:"selection,omitempty"`
	Concurrency int       `json:"concurrency"`
	Changed     bool      `json:"changed,omitempty"`
	Estimate    *Estimate `json:"estimate,omitempty"`
	Redacted    Screening `json:"redacted,omitzero"`
	Notices     []string  `json:"notices,omitempty"`
	// AfterBatch is the hash of the definitions of the after_batch steps, as in Scan. It is empty if there are none.
	AfterBatch string `json:"after_batch,omitempty"`
	// Variant is set on the batches of an evaluation.
	Variant *Variant `json:"variant,omitempty"`
}

// RunState is a run's progress, apart from its steps.
type RunState struct {
	Status Status `json:"status"`
	Error  string `json:"error,omitempty"`
	// MainStatus is the status in which the main steps ended, if the run then had to wait for parallel agents.
	MainStatus Status `json:"verdict,omitempty"`
	// Retries counts the times a person retried the run. Each retry starts with fresh budgets.
	Retries int `json:"retries,omitempty"`
	// WorkedBeforeRetry is the working time of the steps that the last retry kept. The retry's budget does not count it.
	WorkedBeforeRetry time.Duration `json:"worked_before_retry_ns,omitempty"`
	StartedAt         time.Time     `json:"started_at,omitzero"`
	EndedAt           time.Time     `json:"ended_at,omitzero"`
	// ReusedFrom is the earlier run whose result this run reused. A retry clears it.
	ReusedFrom ResultRef `json:"reused_from,omitzero"`
	// ReusedCost is what the reused result cost when it was bought. A retry of the earlier run does not change it.
	ReusedCost Money `json:"reused_cost_usd,omitempty"`
}

// StepState is a step's progress. The zero value is a step that has not been reached.
type StepState struct {
	Status Status `json:"status,omitempty"`
	// Attempts counts every attempt ever started, the fallback's included, and so numbers them.
	Attempts int `json:"attempts,omitempty"`
	// Failures counts the failed attempts that count towards retry.max.
	Failures   int  `json:"failures,omitempty"`
	InFallback bool `json:"in_fallback,omitempty"`
	// Interrupted marks an attempt that was stopped from outside. A retry continues that attempt instead of starting
	// another, so that its saved turns are not paid for twice.
	Interrupted bool `json:"interrupted,omitempty"`
	// LastPartial is the latest attempt that came out partial and was retried.
	LastPartial int `json:"last_partial,omitempty"`
	// Output is JSON when Structured is set.
	Output     string `json:"output,omitempty"`
	Structured bool   `json:"structured,omitempty"`
	Error      string `json:"error,omitempty"`
	// StopReason completes "skipped because" or "cancelled because". It is empty if the whole run was cancelled, and in
	// a record from before the field existed.
	StopReason string `json:"stop_reason,omitempty"`
	// Outside is set when the step's tools used something outside the run, so the same input may not give the same output.
	Outside bool `json:"outside,omitempty"`
	// Simulated is set when an evaluation did not run one of the step's tools.
	Simulated bool `json:"simulated,omitempty"`
	// Saw and ToolFailures come from the attempt that answered. Saw is a pointer so that states stay comparable.
	Saw          *FileVersions `json:"saw,omitempty"`
	ToolFailures ToolFailures  `json:"tool_failures,omitzero"`
	// Wrote is set when the step has a write, since its last restart, that happened or may have happened.
	Wrote bool `json:"wrote,omitempty"`
	// Worked is the time that workers spent on the step; WorkedBeforeFallback is the first agent's share.
	Worked               time.Duration `json:"worked_ns,omitempty"`
	WorkedBeforeFallback time.Duration `json:"worked_before_fallback_ns,omitempty"`
}

// Task is one attempt at one step, complete enough that a worker needs no plan.
type Task struct {
	Step    string `json:"step"`
	Attempt int    `json:"attempt"`
	// Retries is copied from RunState. An approval is valid only until the run is retried again.
	Retries int `json:"retries,omitempty"`
	// LastPartial is copied from StepState. A part's answer that was too long up to that attempt is asked for again.
	LastPartial int `json:"last_partial,omitempty"`
	// Agent is a key of the snapshot's agents. Exactly one of Agent and Tool is set.
	Agent string `json:"agent,omitempty"`
	Input string `json:"input,omitempty"`
	// BatchInput replaces Input if the agent reads ${batch}. Only those placeholders are still open, since the worker may have to fill them in parts.
	BatchInput Template        `json:"batch_input,omitempty"`
	Tool       string          `json:"tool,omitempty"`
	Params     json.RawMessage `json:"params,omitempty"`
	Schema     json.RawMessage `json:"schema,omitempty"`
	// Resources, Approval, Autonomous and CitedPaths are copied from the step.
	Resources  []string `json:"resources,omitempty"`
	Approval   bool     `json:"approval,omitempty"`
	Autonomous bool     `json:"autonomous,omitempty"`
	CitedPaths string   `json:"cited_paths,omitempty"`
	// Seen holds the file versions that earlier steps saw. Only a tool step gets it; an agent must read a file itself.
	Seen FileVersions `json:"seen,omitempty"`
	// Recoverable is set when the run can continue if the step fails, with a fallback or without the step.
	Recoverable bool `json:"recoverable,omitempty"`
	// SharesWrites names the steps whose writes count as this step's writes. A group's fallback shares those of its members.
	SharesWrites []string `json:"shares_writes,omitempty"`
	// Budgets are those that the step counts against, outermost first.
	Budgets []ScopedBudget `json:"budgets,omitempty"`
}

// Dispatch is a task to hand to the workers once Delay has passed.
type Dispatch struct {
	Task  Task
	Delay time.Duration
}

// ScopedBudget is a budget together with the step, group or pipeline that it limits.
type ScopedBudget struct {
	Budget
	// Scope is the name of a step or group, or PipelineScope.
	Scope string `json:"scope"`
	// Retries is copied from RunState when the task is made. Each retry of the run has its own spend counters.
	Retries int `json:"retries,omitempty"`
	// TimeUsed is the part of MaxTime that was used before this task.
	TimeUsed time.Duration `json:"time_used_ns,omitempty"`
}

// ScopeName names what the budget limits, for use in a message.
func (b ScopedBudget) ScopeName() string {
	if b.Scope == PipelineScope {
		return "the pipeline"
	}
	return "step " + b.Scope
}

// PipelineScope is the scope of the pipeline's own budget. No step can have this name.
const PipelineScope = "*"

// Result is how a task ended: Completed, Partial or Failed.
type Result struct {
	Status     Status `json:"status"`
	Output     string `json:"output,omitempty"`
	Structured bool   `json:"structured,omitempty"`
	Error      string `json:"error,omitempty"`
	Outside    bool   `json:"outside,omitempty"`
	Simulated  bool   `json:"simulated,omitempty"`
	Wrote      bool   `json:"wrote,omitempty"`
	Draft      Draft  `json:"draft,omitzero"`
	// Saw holds the last version of each file that the task's tools read or wrote.
	Saw          FileVersions `json:"saw,omitempty"`
	ToolFailures ToolFailures `json:"tool_failures,omitzero"`
	// Skills names the skills that were in the prompt.
	Skills []string `json:"skills,omitempty"`
	// Final marks a failure that another attempt would only repeat.
	Final bool `json:"final,omitempty"`
	// OverBudget is the scope whose budget failed the task.
	OverBudget string        `json:"over_budget,omitempty"`
	Worked     time.Duration `json:"worked_ns,omitempty"`
}

// Entry is one line of a step's transcript. A model's message is stored with its Call, and a tool's message with its
// Tool use. A call or use that adds nothing to the conversation has an entry without a Message.
type Entry struct {
	Attempt int      `json:"attempt"`
	Message *Message `json:"message,omitempty"`
	Call    *Call    `json:"call,omitempty"`
	Tool    *ToolUse `json:"tool,omitempty"`
	// Question and Decision record an approval.
	Question *Approval `json:"question,omitempty"`
	Decision *Decision `json:"decision,omitempty"`
	// Rewind says that the attempt continues from these messages, and that all later messages are discarded.
	Rewind *Prefix `json:"rewind,omitempty"`
	// Refused names messages that the provider or the model refused. TooLong is set if the reason was their size.
	Refused *Prefix `json:"refused,omitempty"`
	TooLong bool    `json:"too_long,omitempty"`
	// Restart says that a person restarted the step: no earlier turn is kept, and the step's writes may be made again.
	Restart bool     `json:"restart,omitempty"`
	Verdict *Verdict `json:"verdict,omitempty"`
	// Part ends the conversation about one part of the input. The next message starts a new conversation.
	Part *PartAnswer `json:"part,omitempty"`
	// Check is a run of the repository's check. If it failed, the entry's Message tells the agent.
	Check *CheckResult `json:"check,omitempty"`
}

// Call is the ledger's record of one request to a model, answered or not.
type Call struct {
	At       time.Time `json:"at"`
	Batch    string    `json:"batch,omitempty"`
	Run      string    `json:"run"`
	Step     string    `json:"step"`
	Project  string    `json:"project,omitempty"`
	Agent    string    `json:"agent"`
	Model    string    `json:"model"`
	Pipeline string    `json:"pipeline,omitempty"`
	// Owner is the work's Spender.
	Owner
	Usage
	// Rates are the prices that Cost was calculated with.
	Rates Rates `json:"price"`
	Cost  Money `json:"cost_usd"`
	// InputBound and OutputLimit are the call's worst case in tokens, from which its hold was calculated.
	InputBound  int64 `json:"input_bound"`
	OutputLimit int64 `json:"output_limit"`
	// Estimated marks a call whose usage never arrived, charged at its worst case.
	Estimated  bool   `json:"estimated"`
	RequestID  string `json:"request_id,omitempty"`
	Error      string `json:"error,omitempty"`
	DurationMS int64  `json:"duration_ms"`
}

// Pause says why work is paused.
type Pause struct {
	Cause PauseCause `json:"cause"`
	// Reason is one or two sentences for the user. The CLI adds the amounts, and the command that resumes the work.
	Reason string `json:"reason"`
	// Plain is set if Reason names settings or commands, and says the same for someone who has only the pages.
	Plain string `json:"plain,omitempty"`
	// NeedsEdit says that resuming cannot help: the definitions must be fixed, and work keeps the definitions that it started with.
	NeedsEdit bool `json:"needs_edit,omitempty"`
	// ResumesAt is set if the work resumes by itself.
	ResumesAt time.Time `json:"resumes_at,omitzero"`
}

// PageReason is the reason as the web pages show it.
func (p Pause) PageReason() string { return cmp.Or(p.Plain, p.Reason) }

// PauseCause is the kind of a pause.
type PauseCause string

// The causes of a pause.
const (
	// PauseCap ends when the work is resumed with a higher --max-cost.
	PauseCap PauseCause = "cap"
	// PauseDailyBudget and PauseMonthlyBudget end with a higher setting, or with the next day or month.
	PauseDailyBudget   PauseCause = "daily_budget"
	PauseMonthlyBudget PauseCause = "monthly_budget"
	// PauseProvider is a fault that affects every ticket, such as a bad key or a long outage.
	PauseProvider PauseCause = "provider"
	// PauseWorker means that every live worker lacks a program, a folder or a variable that the work needs.
	PauseWorker PauseCause = "worker"
	// PauseApproval is work with nothing left to do but wait for a person. A decision resumes the work.
	PauseApproval PauseCause = "approval"
	// PauseInterrupted is work whose one-shot command was stopped or died.
	PauseInterrupted PauseCause = "interrupted"
	// PauseUnserved is work whose embedded server is down. The work resumes when serve starts again.
	PauseUnserved PauseCause = "unserved"
	// PauseRestored is work that came back from a backup. Only a person resumes it.
	PauseRestored PauseCause = "restored"
)

// Estimate is the range that work is expected to cost.
type Estimate struct {
	Low  Money `json:"low_usd"`
	High Money `json:"high_usd"`
}

// Plus adds another estimate, and stops at MaxMoney.
func (e Estimate) Plus(other Estimate) Estimate {
	return Estimate{Low: min(e.Low+other.Low, MaxMoney), High: min(e.High+other.High, MaxMoney)}
}

// Event is one transition of a run, or of a step when Step is set, or of a batch when Run is empty.
type Event struct {
	// Cursor rises by one with each event of a batch or single run. It is filled in when reading.
	Cursor int64     `json:"cursor,omitempty"`
	At     time.Time `json:"at"`
	Run    string    `json:"run,omitempty"`
	Key    string    `json:"key,omitempty"`
	Step   string    `json:"step,omitempty"`
	Status Status    `json:"status"`
	Error  string    `json:"error,omitempty"`
}
