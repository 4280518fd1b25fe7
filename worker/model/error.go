package model

import (
	"errors"
	"time"

	"agentfleet/protocol"
)

// Class says what to do about a failed call. The adapter decides the class once, from the status, the error's codes
// and how far the call got. The class does not say whose fault the failure is: the breaker decides that.
type Class string

// The classes of error.
const (
	// Retry is a fault that may be gone on the next try: a 5xx, a cut connection, a call that was interrupted.
	Retry Class = "retry"
	// Postpone is a provider asking for less traffic (429, 529). Waiting uses no attempt.
	Postpone Class = "postpone"
	// Unreachable means that no connection was made: DNS or TLS failed, or the connection was refused.
	Unreachable Class = "unreachable"
	// Unequipped is a fault of this worker, such as a missing or bad key. Another worker may succeed.
	Unequipped Class = "unequipped"
	// Pause is a fault that, as the vendor documents, affects every call to the model: a spent quota, an unknown model.
	Pause Class = "pause"
	// Fail is any other refusal. The same request would be refused again.
	Fail Class = "fail"
)

// Error is a failed call.
type Error struct {
	Class Class
	// Message says what happened and what to do. It never contains a key.
	Message string
	// Status is the HTTP status of a refusal, or zero.
	Status int
	// Overflow marks a request that the provider refused as too long.
	Overflow bool
	// Hung marks a Retry for which no reply came in time. Each further try costs that long again, and may be billed.
	Hung bool
	// NoCapacity marks a Postpone of the flex tier alone, which says nothing about the model's rate limits.
	NoCapacity bool
	// SchemaRefused marks a call in a batch that was refused for its enforced schema.
	SchemaRefused bool
	// NeedsEdit marks a fault that can be fixed only by editing the definitions, such as models.yaml.
	NeedsEdit bool
	// MaybeBilled is false only if the request was never sent, or was refused before any work was done.
	MaybeBilled bool
	// Usage is what the provider reported beside the error, or nil.
	Usage *protocol.Usage
	// RetryAfter is the wait that the provider asked for, or zero.
	RetryAfter time.Duration
	RequestID  string
}

// ErrorOf gives a copy of a call's error, or nil for none. An error with no class is taken to be final, and billed.
func ErrorOf(err error) *Error {
	if err == nil {
		return nil
	}
	if classed, ok := errors.AsType[*Error](err); ok {
		return new(*classed)
	}
	return &Error{Class: Fail, Message: err.Error(), MaybeBilled: true}
}

func (e *Error) Error() string { return e.Message }
