package breaker

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

const (
	// QuickTries is how often a call is repeated after a transient failure, before the failure ends the attempt.
	QuickTries = 2
	// HungTries is the same for a call that hung. It also bounds the probes of such an outage, since each takes minutes.
	HungTries = 1
	// throttledProbes last longer than a rate limit's minute, for a ticket that is alone in being throttled.
	throttledProbes = 8
	// sameTime is how far apart two calls may start, or fail, and still count as made at the same time.
	sameTime = time.Second
	// lastFailures is how many of a batch's last tickets must fail alike to outweigh the successes before them.
	lastFailures = 4

	// The gap between probes doubles from a second up to longestGap. So the probes of an outage take
	// 45 seconds when each is charged, and 5 minutes when they are free.
	longestGap                = 15 * time.Second
	chargedProbes, freeProbes = 6, 23
	// overloadedProbes is lower because each refusal also blocks the model.
	overloadedProbes = 10
	// lastingProbes is for a permanent error. It is high enough that a few bad tickets in a row do not pause the batch.
	lastingProbes = 4
	// newAddressProbes are for an address that has never answered, and so is more likely wrong than down.
	newAddressProbes = 1
)

// QuickGap is the wait before a further try, after so many failures in a row.
func QuickGap(failures int) time.Duration {
	return 250 * time.Millisecond * time.Duration(2*failures-1)
}

func backoff(tries int) time.Duration { return min(time.Second<<min(tries, 4), longestGap) }

// inquiry examines the latest failure and the failures like it.
type inquiry struct {
	Evidence
	latest Suspect
	alike  []int
	probes int
	// last is set when no ticket is left to try.
	last bool
	// tripped is set when the fault seems to be the batch's.
	tripped bool
}

func (e Evidence) openInquiry() (c inquiry, ok bool) {
	c.Evidence = e
	for _, s := range e.Suspects {
		if s.Admitted && (!ok || s.At.After(c.latest.At)) {
			c.latest, ok = s, true
		}
	}
	for i, s := range e.Suspects {
		if c.latest.alike(s.Fault) {
			c.alike = append(c.alike, i)
		}
	}
	c.Idle = c.Idle || c.waitIsUseless()
	c.last = c.Idle && c.Untried == 0
	if c.continuesProbing() {
		c.probes = e.Probing.Count
	}
	c.tripped = c.pointsToBatch() || c.latest.Kind.transient() && len(c.affected()) > 1
	return c, ok
}

// waitIsUseless reports whether only slow calls keep the batch from being idle, and they can add no evidence: no ticket
// is left to start, and a call that started together with the refused one has succeeded.
func (c inquiry) waitIsUseless() bool {
	s := c.latest
	return c.Untried == 0 && !s.Kind.transient() && s.Kind != TooCostly && c.probeIsBack() &&
		s.Succeeded.After(s.Since.Add(-sameTime)) && c.Now.After(s.At.Add(sameTime))
}

// continuesProbing reports whether the probes on record count towards this inquiry. They do not once one has
// succeeded or has ended with no failure, or if every suspect first failed after the latest was sent.
func (c inquiry) continuesProbing() bool {
	wasProbed := func(s Suspect) bool { return s.Repeated || !s.Since.After(c.Probing.At) }
	return c.latest.Succeeded.Before(c.Probing.At) && (!c.Idle || c.probeIsBack()) && slices.ContainsFunc(c.Suspects, wasProbed)
}

// probeIsBack reports whether a failure has come since the latest probe was sent, and that probe is not still out.
func (c inquiry) probeIsBack() bool {
	isProbe := func(s Suspect) bool { return s.Run == c.Probing.Run && !s.At.Before(c.Probing.At) }
	return !c.latest.At.Before(c.Probing.At) &&
		(c.Idle || c.Probing.Run == "" || !c.latest.Succeeded.Before(c.Probing.At) || slices.ContainsFunc(c.Suspects, isProbe))
}

func (c inquiry) worked() bool { return c.AnyCompleted || !c.latest.Succeeded.IsZero() }

// affected names the tickets that fail alike and are not known to be bad. When no ticket is left to try, a
// successful call that started later is the best evidence available, so the failures before it are not counted.
func (c inquiry) affected() (tickets []string) {
	runs := map[string]bool{}
	for _, i := range c.alike {
		if s := c.Suspects[i]; !runs[s.Run] && !s.Blamed && (!c.last || !s.Succeeded.After(s.Since)) {
			runs[s.Run], tickets = true, append(tickets, s.Ticket)
		}
	}
	return tickets
}

// pointsToBatch reports whether the batch is to pause if no probe succeeds.
func (c inquiry) pointsToBatch() bool {
	kind, needed := c.latest.Kind, 2
	switch {
	case kind.providerWide(), kind == Throttled && c.last && !c.worked():
		return true
	case !c.last:
	case c.hadEveryChance():
		return false
	case c.worked() && (c.latest.Charged || !kind.transient()):
		needed = lastFailures
	}
	return len(c.affected()) >= needed
}

// hadEveryChance lets a batch end if its last tickets are all bad. The batch would otherwise pause again at each resume.
func (c inquiry) hadEveryChance() bool {
	allowed := 2
	if c.worked() && !c.latest.Kind.transient() {
		allowed = 1
	}
	return !slices.ContainsFunc(c.alike, func(i int) bool { return c.Suspects[i].Chances < allowed })
}

// due reports whether it is time to act. Only a transient failure is probed beside other work, since
// that work may be a call that hangs in the same outage.
func (c inquiry) due() bool {
	if !c.latest.Kind.transient() {
		return c.Idle
	}
	gap := QuickGap(min(c.latest.Strikes, QuickTries) + 1)
	switch {
	case c.outOfProbes():
		gap = 0
	case c.tripped, c.latest.Kind == Throttled:
		gap = backoff(c.probes)
	}
	return (c.Idle || c.probeIsBack()) && !c.Now.Before(c.latest.At.Add(gap))
}

func (c inquiry) outOfProbes() bool { return c.tripped && c.probes >= c.mostProbes() }

func (c inquiry) mostProbes() int {
	switch kind := c.latest.Kind; {
	case !kind.transient():
		return lastingProbes
	case kind == Unreachable && !c.AnyAnswered:
		return newAddressProbes
	case kind == Overloaded:
		return overloadedProbes
	case c.latest.Hung:
		return HungTries
	case c.latest.Charged:
		return chargedProbes
	}
	return freeProbes
}

// probe sends one call. Probes alternate between a suspect, in case the fault has ended, and an untried
// ticket, in case the suspects are all bad tickets.
func (c inquiry) probe() (ruling Ruling, sent bool) {
	// The second bound ends the tries of a lone ticket whose failure keeps changing its kind.
	if c.outOfProbes() || c.probes >= freeProbes {
		return Ruling{}, false
	}
	ruling.Probing = &Probing{Count: c.probes + 1, At: c.Now, TrippedAt: c.Probing.TrippedAt}
	if c.tripped {
		ruling.Probing.TrippedAt = c.Now
	}
	again, canRetry := c.nextToRetry()
	retriesSuspect := c.probes%2 == 0 || !c.latest.Kind.transient()
	canSwap := c.Idle && c.Untried > 0 && !c.latest.Kind.providerWide()
	switch {
	case canRetry && (retriesSuspect || !canSwap):
		strikes := 1
		if c.tripped {
			strikes = 0
		}
		ruling.Probing.Run = c.Suspects[again].Run
		ruling.Released = map[int]Fault{again: c.Suspects[again].with(Retry, strikes)}
	case canSwap:
		ruling.Swap = &Swap{Suspect: slices.Index(c.Suspects, c.latest)}
		if c.tripped {
			// Neighbouring tickets are often alike, so probes come from the middle, the end and the start of the untried tickets.
			positions := [lastingProbes]int{c.Untried / 2, c.Untried / 2, c.Untried - 1, 0}
			ruling.Swap.Position = positions[c.probes%len(positions)]
		}
	default:
		return Ruling{}, false
	}
	return ruling, true
}

// nextToRetry picks the suspect that has waited longest, among those that are worth another call.
func (c inquiry) nextToRetry() (index int, ok bool) {
	for _, i := range c.alike {
		if s := c.Suspects[i]; s.Admitted && c.worthRetrying(s) && (!ok || s.At.Before(c.Suspects[index].At)) {
			index, ok = i, true
		}
	}
	return index, ok
}

func (c inquiry) worthRetrying(s Suspect) bool {
	switch {
	case s.Kind == TooCostly:
		return false
	case !s.Kind.transient():
		// One probe is enough to show that the failure lasts.
		return c.tripped && (c.probes == 1 || c.probes == 0 && c.last)
	case s.Kind == Throttled && c.last && c.probes < throttledProbes:
		return true
	}
	// The last try is kept for after another ticket's answer.
	return c.tripped || s.Strikes == 0 || c.last && s.Strikes < QuickTries
}

// conclude pauses the batch or blames the tickets. A call that is too costly always goes back to a worker, since
// the worker knows whether the cap has been raised, and pauses the batch if not.
func (c inquiry) conclude() Ruling {
	if c.latest.Kind != TooCostly && c.pointsToBatch() {
		return Ruling{Pause: c.reason()}
	}
	released := map[int]Fault{}
	for _, i := range c.alike {
		if s := c.Suspects[i]; s.Kind.transient() && s.Strikes < QuickTries && (!s.Repeated || !s.Admitted) {
			// The probes went to the other suspects, so this one has yet to be tried again.
			released[i] = s.with(Retry, 1)
		} else {
			released[i] = s.with(Blame, 0)
		}
	}
	return Ruling{Released: released}
}

func (c inquiry) reason() string {
	const mostNamed = 3
	tickets := c.affected()
	if len(tickets) < 2 {
		return c.latest.Message
	}
	named := strings.Join(tickets[:min(len(tickets), mostNamed)], ", ")
	if len(tickets) > mostNamed {
		named += fmt.Sprintf(" and %d more", len(tickets)-mostNamed)
	}
	return fmt.Sprintf("Tickets %s failed alike in step %s, and none has succeeded since: %s", named, c.latest.Step, c.latest.Message)
}
