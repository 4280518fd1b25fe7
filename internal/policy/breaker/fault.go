// Package breaker is a batch's circuit breaker. It decides from evidence whether a failure belongs to one
// ticket or to the whole batch, and never reads a message to do so.
//
// A step that fails is suspended, and its ticket keeps its slot under the concurrency limit. So a fault of
// every ticket stops the batch after one call for each slot. Judge then looks at what other tickets did, and sends a probe
// when they did nothing. The package does no I/O: the store gathers the evidence and commits the ruling.
package breaker

import (
	"time"

	"agentfleet/protocol"
)

// Kind is how a step failed.
type Kind string

// The kinds of failure.
const (
	// Outage is a 5xx, a cut connection or a reply that cannot be read.
	Outage Kind = "outage"
	// Unreachable means that no worker could connect to the provider.
	Unreachable Kind = "unreachable"
	// Overloaded is a provider that says it is too busy for anyone.
	Overloaded Kind = "overloaded"
	// Throttled is a call that met a rate limit several times in a row.
	Throttled Kind = "throttled"
	// Refused is a request that the provider would not take.
	Refused Kind = "refused"
	// BadAnswer is a reply that was paid for and cannot be used.
	BadAnswer Kind = "bad_answer"
	// TooCostly is a call that is too large for what is left of a cap, when a usual call would fit.
	TooCostly Kind = "too_costly"
)

// transient reports whether waiting may cure the failure.
func (k Kind) transient() bool { return k == Outage || k == Throttled || k.providerWide() }

// providerWide reports whether the failure cannot be one ticket's.
func (k Kind) providerWide() bool { return k == Unreachable || k == Overloaded }

// Verdict tells the worker that takes a suspended step what to do.
type Verdict string

// The verdicts.
const (
	// Retry makes the call again, and uses no attempt.
	Retry Verdict = "retry"
	// Blame makes the failure final, since it is the ticket's own.
	Blame Verdict = "blame"
)

// Fault is a step's latest failure, with counts of the failures in a row before it.
type Fault struct {
	Kind Kind `json:"kind"`
	// Status is the HTTP status of a refusal.
	Status  int    `json:"status,omitempty"`
	Message string `json:"message"`
	// Overflow marks a request that the provider refused as too long.
	Overflow bool `json:"overflow,omitempty"`
	// Hung marks an Outage in which no reply came in time.
	Hung bool `json:"hung,omitempty"`
	// Batched is set if the call went in a provider batch.
	Batched bool `json:"batched,omitempty"`
	// Charged is set when the failure cost money.
	Charged bool   `json:"charged,omitempty"`
	Ticket  string `json:"ticket"`
	Step    string `json:"step"`
	Agent   string `json:"agent"`
	// Since is when the first of the failed calls started, and At is when the latest failure was saved.
	Since time.Time `json:"since"`
	At    time.Time `json:"at"`
	// Strikes counts the further tries that were made while the fault did not seem to be the batch's.
	Strikes int `json:"strikes,omitempty"`
	// Rechecked is set once the step has been tried again after another ticket's answer.
	Rechecked bool `json:"rechecked,omitempty"`
	// Repeated is set unless this is the first failure of the row.
	Repeated bool `json:"repeated,omitempty"`
	// Blamed is set if the step has been found at fault before, and is failing again on another worker or attempt.
	Blamed bool `json:"blamed,omitempty"`
	// Chances counts the earlier attempts and pauses that the step has failed through.
	Chances int     `json:"chances,omitempty"`
	Verdict Verdict `json:"verdict,omitempty"`
}

// After returns the fault with the counts of the step's previous one, which may be nil.
func (f Fault) After(previous *Fault) Fault {
	if previous == nil {
		return f
	}
	f.Chances, f.Repeated = previous.Chances, true
	if previous.Kind == f.Kind && !previous.Since.IsZero() {
		f.Since, f.Strikes, f.Rechecked = previous.Since, previous.Strikes, previous.Rechecked
		f.Blamed = f.Blamed || previous.Blamed
	}
	return f
}

// Resumed returns the fault as a pause leaves it: a person may mend anything, so the call is made again.
func (f Fault) Resumed() Fault {
	f.Verdict, f.Since, f.Strikes, f.Rechecked = Retry, time.Time{}, 0, false
	return f
}

// Paused returns the fault of a suspect whose batch is paused. A pause that names the provider gives a person a
// chance to mend the fault.
func (f Fault) Paused(cause protocol.PauseCause) Fault {
	if cause == protocol.PauseProvider {
		f.Chances++
	}
	return f.Resumed()
}

// MayBeWorkers reports whether one worker's key or network can cause the failure.
func (f Fault) MayBeWorkers() bool {
	return !f.Batched && !f.Hung && (f.Kind == Outage || f.Kind == Refused && !f.Overflow)
}

// Awaits says what a step with the fault waits for. It completes the sentence "waiting for …".
func (f Fault) Awaits() string {
	switch {
	case f.Kind == TooCostly:
		return "the other tickets, since " + f.Ticket + " does not fit the cap"
	case !f.Kind.transient():
		return "another ticket to show whose fault this is: " + f.Message
	case f.Hung:
		return "one more call to show whether the provider has recovered: " + f.Message
	case f.Charged:
		return "the provider to recover, for up to 1 minute: " + f.Message
	}
	return "the provider to recover, for up to 5 minutes: " + f.Message
}

// alike reports whether two failures may have one cause. An outage takes many forms, in any step.
func (f Fault) alike(other Fault) bool {
	if f.Kind.transient() {
		return other.Kind.transient()
	}
	return f.Kind == other.Kind && f.Status == other.Status && f.Step == other.Step
}

func (f Fault) with(verdict Verdict, strikes int) Fault {
	f.Verdict, f.Strikes, f.Blamed = verdict, f.Strikes+strikes, f.Blamed || verdict == Blame
	return f
}
