package breaker

import (
	"time"

	"agentfleet/protocol"
)

// Suspect is a suspended step.
type Suspect struct {
	Fault
	Run string
	// Admitted is false once its ticket has given its slot to a probe.
	Admitted bool
	// Answered is when the latest call started that was answered in the same step of any ticket, and
	// Succeeded is the same for the calls that ended the step well. A call that started before a failure
	// shows little, since the fault may have begun in between.
	Answered, Succeeded time.Time
}

// Probing is the probes that a batch has sent since a step last succeeded.
type Probing struct {
	Count int       `json:"count"`
	At    time.Time `json:"at"`
	// Run is the id of the suspect's run that was the latest probe. It is empty if that probe was an untried ticket.
	Run string `json:"run,omitempty"`
	// TrippedAt is when the latest probe was sent while the fault seemed to be the whole batch's.
	TrippedAt time.Time `json:"tripped_at,omitzero"`
}

// Evidence is one state of a batch.
type Evidence struct {
	Suspects []Suspect
	Probing  Probing
	// Idle is set when the suspects are the only admitted runs, so no other evidence will come.
	Idle bool
	// Untried counts the tickets that wait for admission and are not suspects.
	Untried int
	// AnyAnswered and AnyCompleted say whether the batch has ever had a reply, and a finished ticket.
	AnyAnswered, AnyCompleted bool
	// ResumedAt is when a person last resumed the batch.
	ResumedAt, Now time.Time
}

// Runs returns the ids of the suspects' runs that are admitted, or of those that are not.
func (e Evidence) Runs(admitted bool) map[string]bool {
	runs := map[string]bool{}
	for _, suspect := range e.Suspects {
		if suspect.Admitted == admitted {
			runs[suspect.Run] = true
		}
	}
	return runs
}

// SetProgress works out Idle and Untried, for evidence that has its suspects.
func (e *Evidence) SetProgress(batch protocol.BatchProgress) {
	e.Untried = batch.Unadmitted - len(e.Runs(false))
	e.Idle = batch.ActiveJobs == len(e.Suspects) && batch.Admitted() == len(e.Runs(true)) &&
		(batch.Unadmitted == 0 || batch.Admitted() >= batch.Concurrency)
}

// Ruling is what to do. The zero value waits.
type Ruling struct {
	// Released holds the suspects that go on, by index, each with its verdict.
	Released map[int]Fault
	// Swap lets an untried ticket in as a probe.
	Swap *Swap
	// Probing is set when a probe is sent.
	Probing *Probing
	// Pause is the reason to pause the batch.
	Pause string
}

// Swap gives the slot of a suspect's ticket to the untried ticket at a position in the order of admission.
type Swap struct{ Suspect, Position int }

// Judge rules on a batch's suspects.
func Judge(e Evidence) Ruling {
	if released := e.settledByOthers(); len(released) > 0 {
		return Ruling{Released: released}
	}
	c, ok := e.openInquiry()
	if !ok || !c.due() {
		return Ruling{}
	}
	if ruling, sent := c.probe(); sent {
		return ruling
	}
	// Calls in flight may yet succeed. Under a rate limit the admitted runs take too long to end.
	if !c.Idle && (!c.outOfProbes() || c.latest.Kind != Throttled && c.latest.Kind != Overloaded) {
		return Ruling{}
	}
	return c.conclude()
}

// settledByOthers releases the suspects whose step has since worked for another ticket, or whose fault a
// person may have mended.
func (e Evidence) settledByOthers() map[int]Fault {
	released := map[int]Fault{}
	for i, s := range e.Suspects {
		switch {
		// A provider batch is often out during a pause, which is no reason to buy its failures again.
		case s.Since.Before(e.ResumedAt) && (!s.Batched || s.At.Before(e.ResumedAt)):
			released[i] = s.Resumed()
		case s.Kind == TooCostly, !s.worksForOthers():
		case s.Kind == Throttled && e.Now.Before(s.At.Add(backoff(s.Strikes))):
		case e.getsAnotherTry(s):
			s.Rechecked = true
			released[i] = s.with(Retry, 1)
		case s.Succeeded.After(s.Since):
			released[i] = s.with(Blame, 0)
		}
	}
	return released
}

// worksForOthers reports whether the suspect's step has worked since it failed. Any answer shows that an outage may
// be over. But a ticket that is not admitted cannot call yet, so it stays a suspect in case a later turn fails.
func (s Suspect) worksForOthers() bool {
	if s.Kind.transient() && s.Admitted {
		return s.Answered.After(s.At)
	}
	return s.Succeeded.After(s.At)
}

// getsAnotherTry reports whether a suspect may not be at fault, although its step works for other tickets.
func (e Evidence) getsAnotherTry(s Suspect) bool {
	// A fault of the whole batch may have ended by itself.
	wasShared := !e.Probing.TrippedAt.Before(s.At)
	switch {
	case s.Kind.providerWide(), s.Kind == Throttled:
		// A rate limit can refuse one call many times while others go through.
		return true
	case s.Kind.transient():
		// Several outages can hit the same call, so a shared fault gets more tries. The limit keeps bad tickets from being retried for ever.
		return s.Strikes < QuickTries || !s.Rechecked || wasShared && s.Strikes < 2*QuickTries
	}
	return wasShared && !s.Rechecked
}

// Waste describes a fault of the batch that is costing money, and is empty if the evidence shows none.
func (e Evidence) Waste() string {
	if c, ok := e.openInquiry(); ok && c.tripped && c.latest.Charged && len(e.settledByOthers()) == 0 {
		return c.reason()
	}
	return ""
}
