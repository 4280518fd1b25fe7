package model

import "time"

// Class says what to do about a failed call. The adapter decides it, once.
type Class string

// The classes of error.
const (
	// Retry is a fault that may pass at once: a 5xx, a cut connection, a call that was interrupted.
	Retry Class = "retry"
	// Postpone is a provider asking for less traffic (429, 529). Waiting uses no attempt.
	Postpone Class = "postpone"
	// Unreachable means that no connection was made: DNS, a refusal, TLS.
	Unreachable Class = "unreachable"
	// Pause would hit every call to the model: a bad or missing key, a spent quota, an unknown model.
	Pause Class = "pause"
	// Fail means that this request is bad and would be again, as when it overflows the context window.
	Fail Class = "fail"
)

// Error is a failed call.
type Error struct {
	Class Class
	// Message says what happened and what to do. It never holds a key.
	Message string
	// NeedsEdit marks a fault that only other definitions can cure.
	NeedsEdit bool
	// MaybeBilled is true if the provider may have done the work, and false if the request was never
	// sent or the provider refused it.
	MaybeBilled bool
	// RetryAfter is the wait that the provider asked for, or zero.
	RetryAfter time.Duration
	RequestID  string
}

func (e *Error) Error() string { return e.Message }
