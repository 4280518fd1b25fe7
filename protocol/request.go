package protocol

import (
	"errors"
	"fmt"
)

// Submission is what starting a run and starting a batch have in common.
type Submission struct {
	// Exactly one of Name, Pipeline and Agent is set. Name takes a pipeline, else an agent.
	Name     string `json:"name,omitempty"`
	Pipeline string `json:"pipeline,omitempty"`
	Agent    string `json:"agent,omitempty"`
	// Model overrides the default model, not a binding.
	Model string `json:"model,omitempty"`
	// MaxCost is the cap; nil means DefaultCap.
	MaxCost *Money `json:"max_cost_usd,omitempty"`
	DryRun  bool   `json:"dry_run,omitempty"`
	// Comment stages each ticket's result as a comment on it.
	Comment bool `json:"comment,omitempty"`
	// IncludeRestricted lets restricted tickets run, and keeps restricted comments in all tickets.
	IncludeRestricted bool `json:"include_restricted,omitempty"`
	// NeedsVars names the vars that the caller's condition will read. One that the schemas rule out is refused.
	NeedsVars []string `json:"needs_vars,omitempty"`
	// Trigger defaults to TriggerAPI.
	Trigger     Trigger `json:"trigger,omitempty"`
	TriggeredBy string  `json:"triggered_by,omitempty"`
	// Fired takes the place of Trigger when a trigger submits.
	Fired Fired `json:"-"`
	// IdempotencyKey makes repeats of the request, on any dispatcher, answer with the work that the first
	// started. With another request it is a Conflict. Over HTTP it is the Idempotency-Key header.
	IdempotencyKey string `json:"-"`
}

// RunRequest starts a single run, on Input or on Ticket.
type RunRequest struct {
	Submission
	Input  string  `json:"input,omitempty"`
	Ticket *Ticket `json:"ticket,omitempty"`
	// Attach adds agents to those of the pipeline.
	Attach []AttachRequest `json:"attach,omitempty"`
}

// BatchRequest starts a batch. Its tickets follow it as a stream.
type BatchRequest struct {
	Submission
	// Concurrency is how many tickets run at once; zero means the batch.concurrency setting.
	Concurrency int `json:"concurrency,omitempty"`
	// Changed reuses each ticket's last result where nothing behind it has changed, and compares the rest with theirs.
	Changed bool `json:"changed,omitempty"`
	// Selection describes the source and filters, for reports.
	Selection string `json:"selection,omitempty"`
	// Attach adds agents to single tickets, by key. A ticket itself has no say in what runs on it.
	Attach map[string][]AttachRequest `json:"attach,omitempty"`
}

// BatchTicket is a ticket of a batch. A skipped one is counted and never run.
type BatchTicket struct {
	Ticket
	Skip bool `json:"skip,omitempty"`
}

// ResumeRequest lifts a pause.
type ResumeRequest struct {
	// MaxCost is the new total; nil keeps the cap.
	MaxCost *Money `json:"max_cost_usd,omitempty"`
}

// RetryRequest runs failed work again.
type RetryRequest struct {
	// Keys chooses tickets of a batch; empty means all that failed.
	Keys []string `json:"keys,omitempty"`
	// From is the step at which a run starts again; empty means where it stopped.
	From string `json:"from,omitempty"`
	// RepeatWrites lets the retry go back past writes, which are then made again. Without it such a retry is a Conflict.
	RepeatWrites bool `json:"repeat_writes,omitempty"`
}

// Page selects part of a list.
type Page struct {
	Offset int
	Limit  int
}

// RefusalKind says whose move it is after a refusal.
type RefusalKind string

// The kinds of refusal.
const (
	// Invalid is bad usage, definitions or input.
	Invalid  RefusalKind = "invalid"
	NotFound RefusalKind = "not_found"
	// Conflict is a request that the work's present status rules out.
	Conflict RefusalKind = "conflict"
	TooLarge RefusalKind = "too_large"
	// Unavailable is a store that is out of reach or full.
	Unavailable RefusalKind = "unavailable"
	// Internal is any other failure.
	Internal RefusalKind = "internal"
)

// Refusal is an error written for the user. Nothing was started or changed.
type Refusal struct { //nolint:errname // It is also the body of an API reply.
	Kind    RefusalKind `json:"kind"`
	Message string      `json:"error"`
	// WriteCount is set on a retry that would go back past writes, and Writes has the first of them.
	WriteCount int         `json:"write_count,omitempty"`
	Writes     []ToolWrite `json:"writes,omitempty"`
}

func (r *Refusal) Error() string { return r.Message }

// IsRefusal reports whether err is a Refusal of the given kind.
func IsRefusal(err error, kind RefusalKind) bool {
	refusal, ok := errors.AsType[*Refusal](err)
	return ok && refusal.Kind == kind
}

// Refuse makes a Refusal.
func Refuse(kind RefusalKind, format string, args ...any) error {
	return &Refusal{Kind: kind, Message: fmt.Sprintf(format, args...)}
}
