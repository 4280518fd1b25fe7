package protocol

import "errors"

// Submission is what starting a run and starting a batch have in common.
type Submission struct {
	// Exactly one of Name, Pipeline and Agent is set. Name is looked up as a pipeline, then as an agent.
	Name     string `json:"name,omitempty"`
	Pipeline string `json:"pipeline,omitempty"`
	Agent    string `json:"agent,omitempty"`
	// Model overrides the default model, but not a model that is bound to an agent.
	Model string `json:"model,omitempty"`
	// MaxCost is the cap; nil means DefaultCap.
	MaxCost *Money `json:"max_cost_usd,omitempty"`
	DryRun  bool   `json:"dry_run,omitempty"`
	// Economy buys each call at its provider's discounted tier, which may take hours.
	Economy bool `json:"economy,omitempty"`
	// Comment stages each ticket's result as a comment on it.
	Comment bool `json:"comment,omitempty"`
	// IncludeRestricted lets restricted tickets run, and keeps restricted comments in all tickets.
	IncludeRestricted bool `json:"include_restricted,omitempty"`
	// NeedsVars names the vars that the caller's condition will read. A var that no schema allows is refused.
	NeedsVars []string `json:"needs_vars,omitempty"`
	// Trigger defaults to TriggerAPI.
	Trigger     Trigger `json:"trigger,omitempty"`
	TriggeredBy string  `json:"triggered_by,omitempty"`
	// Fired replaces Trigger when a trigger submits.
	Fired Fired `json:"-"`
	// IdempotencyKey makes a repeat of the request, on any dispatcher, return the work that the first request started. The
	// same key with a different request is a Conflict. Over HTTP it is the Idempotency-Key header.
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
	// Changed reuses a ticket's last result if its inputs are unchanged, and otherwise compares the new result with the last.
	Changed bool `json:"changed,omitempty"`
	// NoSkip also runs the tickets that the pipeline's skip would leave out.
	NoSkip bool `json:"no_skip,omitempty"`
	// Survey is nil if the submitter has not looked for related tickets. The server then looks among the batch's own.
	Survey *Survey `json:"survey,omitempty"`
	// Selection describes the source and filters, for reports.
	Selection string `json:"selection,omitempty"`
	// Notices are the warnings from reading the source, such as that an export is partial. They are screened, bounded and
	// added to the batch's own. Two requests that differ only in these are the same to an idempotency key.
	Notices []string `json:"notices,omitempty"`
	// Attach adds agents to single tickets, by key. A ticket's content never decides what runs on it.
	Attach map[string][]AttachRequest `json:"attach,omitempty"`
}

// BatchTicket is a ticket of a batch. A skipped one is counted and never run.
type BatchTicket struct {
	Ticket
	Skip bool `json:"skip,omitempty"`
}

// ResumeRequest resumes paused work.
type ResumeRequest struct {
	// MaxCost is the new cap, which includes what is already spent; nil keeps the cap.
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
	// IdempotencyKey makes a repeat of the request fail with ErrRepeated, even if the first retry has ended by then.
	IdempotencyKey string `json:"-"`
}

// Page selects part of a list.
type Page struct {
	Offset int
	Limit  int
}

// RefusalKind is the class of a refusal. It tells the caller what to do next.
type RefusalKind string

// The kinds of refusal.
const (
	// Invalid is bad usage, definitions or input.
	Invalid  RefusalKind = "invalid"
	NotFound RefusalKind = "not_found"
	// Conflict is a request that is not allowed in the work's current status.
	Conflict RefusalKind = "conflict"
	TooLarge RefusalKind = "too_large"
	// Unavailable is a store that is unreachable or full.
	Unavailable RefusalKind = "unavailable"
	// Internal is any other failure.
	Internal RefusalKind = "internal"
	// Unauthorized is a caller who is not known, and Forbidden is a known caller who lacks the right.
	Unauthorized RefusalKind = "unauthorized"
	Forbidden    RefusalKind = "forbidden"
)

// Refusal is an error written for the user. Nothing was started or changed.
type Refusal struct { //nolint:errname // It is also the body of an API reply.
	Kind    RefusalKind `json:"kind"`
	Message string      `json:"error"`
	// WriteCount is set on a retry that would go back past writes, and Writes has the first few.
	WriteCount int         `json:"write_count,omitempty"`
	Writes     []ToolWrite `json:"writes,omitempty"`
	// pageText is empty unless the pages word the message otherwise.
	pageText string
}

func (r *Refusal) Error() string { return r.Message }

// ErrRepeated refuses a retry whose idempotency key has been used.
var ErrRepeated = Refuse(Conflict, "that was sent already, so it was not done again")

// IsRefusal reports whether err is a Refusal of the given kind.
func IsRefusal(err error, kind RefusalKind) bool {
	refusal, ok := errors.AsType[*Refusal](err)
	return ok && refusal.Kind == kind
}

// Refuse makes a Refusal. Words that name a command, a flag or a field of the API belong in an argument that is a Phrase.
func Refuse(kind RefusalKind, format string, args ...any) error {
	message := Phrasef(format, args...)
	refusal := &Refusal{Kind: kind, Message: message.Full}
	if message.Page != message.Full {
		refusal.pageText = message.Page
	}
	return refusal
}
