package sim

import (
	"math"
	"slices"
	"strings"
	"time"

	"agentfleet/internal/store/engine"
	"agentfleet/protocol"
)

// event is a fault, or a path through the product, that the seeds between them must reach.
type event string

// Glitches hit single operations, at a rate.
const (
	messageDropped    event = "message dropped"
	messageDuplicated event = "message duplicated"
	messageDelayed    event = "message delayed"
	messageReordered  event = "message reordered"
	ackLost           event = "acknowledgement lost"
	confirmationLost  event = "publish confirmation lost"
	commitRepeated    event = "transaction repeated"
	commitReplyLost   event = "transaction's reply lost"
	commitLate        event = "transaction applied late"
	callRefused       event = "call refused with 429"
	callCut           event = "call cut off after billing"
	callSlow          event = "call longer than the lease"
	usageAbsurd       event = "usage that cannot be true"
	usageInflated     event = "usage far above the hold"
	writeCut          event = "write cut off by its connection"
	programMissing    event = "write's program missing"
)

var glitches = []event{
	messageDropped, messageDuplicated, messageDelayed, messageReordered, ackLost, confirmationLost,
	commitRepeated, commitReplyLost, commitLate, callRefused, callCut, callSlow, writeCut, programMissing,
	usageAbsurd, usageInflated,
}

// Incidents strike as a process crosses a boundary. The first three hit that process.
const (
	crash          event = "crash"
	freeze         event = "freeze"
	drain          event = "drain"
	streamWiped    event = "stream wiped"
	queueOutage    event = "queue outage"
	storeOutage    event = "store outage"
	providerOutage event = "provider outage"
	// longOutage keeps the store away for longer than it remembers transactions.
	longOutage event = "store outage past the replay window"
)

// Paths show that the faults and the generated work had their effect.
const (
	leaseExpired  event = "lease expired"
	jobHandedOver event = "job created leased to the worker that finished"
	resultLeft    event = "result left for a dispatcher"
	staleWrite    event = "former holder's write refused"
	callLost      event = "lost call charged at its hold"
	enqueued      event = "job waited in a wait queue"
	capResumed    event = "resumed at a higher cap"
	dailyResumed  event = "resumed at a higher daily budget"
	outageResumed event = "resumed after a provider fault"
	batchRetried  event = "cancelled batch retried"
	runRetried    event = "cancelled run retried"
	turnRepaired  event = "repair turn"
	turnsKept     event = "attempt gone on from saved turns"
	stepRetried   event = "step retried"
	stepFellBack  event = "step fell back"
	stepSkipped   event = "step routed around"
	stepContinued event = "run went on from a failed step"
	stepPartial   event = "reply cut off"
	siblingHalted event = "member stopped by its sibling's failure"

	toolStepRan     event = "tool step completed"
	limitReached    event = "agent stopped at its limit"
	writeReplayed   event = "write answered from an earlier attempt's record"
	writeInherited  event = "write answered from another step of its group"
	unknownDone     event = "write of unknown outcome had taken effect"
	unknownUndone   event = "write of unknown outcome had not taken effect"
	approvalGiven   event = "question approved"
	approvalRefused event = "question rejected"
	placeGivenUp    event = "ticket admitted while another waited for approval"
	compared        event = "results compared"
)

func toolRan(name string) event { return event(name + " ran") }

func attachedRan(mode protocol.Mode, timing protocol.Timing) event {
	return event(strings.TrimSpace(string(timing) + " " + string(mode) + " agent completed"))
}

type role string

const (
	dispatcherRole role = "dispatcher"
	workerRole     role = "worker"
)

type boundary string

const (
	beforeCommit boundary = "before commit"
	afterCommit  boundary = "after commit"
	afterPublish boundary = "after publish"
	beforeAck    boundary = "before ack"
	duringCall   boundary = "during a call"
	// A write has its intent saved before the first of these, and takes effect before the last.
	beforeWrite    boundary = "before a write"
	duringWrite    boundary = "during a write"
	afterWrite     boundary = "after a write"
	beforeCreation boundary = "before creating a provider batch"
	afterCreation  boundary = "after creating a provider batch"
)

// place is a boundary in one kind of process.
type place struct {
	role     role
	boundary boundary
}

var places = []place{
	{dispatcherRole, beforeCommit},
	{dispatcherRole, afterCommit},
	{dispatcherRole, afterPublish},
	{dispatcherRole, beforeAck},
	{workerRole, beforeCommit},
	{workerRole, afterCommit},
	{workerRole, afterPublish},
	{workerRole, beforeAck},
	{workerRole, duringCall},
}

var writePlaces = []place{{workerRole, beforeWrite}, {workerRole, duringWrite}, {workerRole, afterWrite}}

func (p place) hitBy(kind event) event {
	return event(string(p.role)+" ") + kind + event(" "+p.boundary)
}

// required lists the events without which the simulation would prove less than it says.
func required() []event {
	events := slices.Concat(glitches, economyGlitches, moods, clockEvents, []event{
		batchCancelledThere, callWithdrawn, lateReplyKept, retryWaited,
		refusesOne, keyMissing, handedOn, moodWaited, moodMended, probeSwapped,
		overviewCompared, overviewResumed, overviewOutdated, overviewRemade, repeatAsked, partsCombined, partsKept,
		streamWiped, queueOutage, storeOutage, providerOutage, longOutage,
		leaseExpired, jobHandedOver, resultLeft, staleWrite, callLost, enqueued, capResumed, dailyResumed, outageResumed, batchRetried, runRetried,
		turnRepaired, turnsKept, stepRetried, stepFellBack, stepSkipped, stepContinued, stepPartial, siblingHalted,
		toolStepRan, limitReached, writeReplayed, writeInherited, unknownDone, unknownUndone, approvalGiven, approvalRefused, placeGivenUp,
		toolRan(readTool), toolRan(idempotentTool), toolRan(writeTool), toolRan(guardedTool), toolRan(pipelineTool), compared,
		attachedRan(protocol.ModeParallel, ""), attachedRan(protocol.ModeAutonomous, ""), attachedRan(protocol.ModeStandalone, ""),
	})
	for _, timing := range timings {
		events = append(events, attachedRan(protocol.ModeHook, timing))
	}
	for _, p := range slices.Concat(places, writePlaces, creationPlaces) {
		events = append(events, p.hitBy(crash), p.hitBy(freeze), p.hitBy(drain))
	}
	return events
}

// incident strikes at a place's nth crossing, counted over the whole fleet, so always amid work.
type incident struct {
	kind  event
	place place
	nth   int
	// lasts is the length of an outage, of a freeze beyond the lease, of the wait for a restart, or of a jump.
	lasts time.Duration
}

type schedule struct {
	// odds is one in how many operations each glitch hits. Those left out never do.
	odds      map[event]int
	incidents []incident
}

const (
	// latest is the longest that a transaction or a message is held up.
	latest = 3 * time.Second
	// storeRecovery is how long the store is sound after an outage. Workers get a grace to renew the
	// leases that ran out meanwhile, and rightly lose them if the store fails again within it.
	storeRecovery = 4 * time.Second
)

// newSchedule turns on only some glitches in each seed, since one fault often hides another: a
// duplicate makes up for a drop.
func newSchedule(d dice, seed uint64, steps int) schedule {
	s := schedule{odds: map[event]int{}}
	for _, glitch := range glitches {
		if d.oneIn(3) {
			s.odds[glitch] = pick(d, 8, 15, 30)
		}
		// A seed has few writes.
		if glitch == writeCut || glitch == programMissing {
			s.odds[glitch] /= 4
		}
	}
	for range d.between(2, 7) {
		next := incident{
			kind: pick(d, crash, crash, crash, crash, freeze, freeze, freeze, drain, drain,
				streamWiped, queueOutage, storeOutage, providerOutage),
			place: pick(d, places...), nth: d.between(1, steps), lasts: d.duration(100*time.Millisecond, 4*time.Second),
		}
		if next.place.boundary == beforeCommit || next.place.boundary == afterCommit {
			next.nth = d.between(1, 2*steps)
		}
		if next.kind == storeOutage {
			next.lasts *= 3
			if d.oneIn(8) {
				next.kind, next.lasts = longOutage, engine.ReplayWindow+next.lasts
			}
		}
		s.incidents = append(s.incidents, next)
	}
	// Seeds take the incidents at a write in turn, since chance would leave some of them rare.
	kinds, turn := []event{crash, crash, freeze, drain}, int(seed%math.MaxInt32)
	if at := turn / len(kinds) % (len(writePlaces) + 1); at < len(writePlaces) {
		s.incidents = append(s.incidents, incident{
			kind: kinds[turn%len(kinds)], place: writePlaces[at], nth: pick(d, 1, 1, 2), lasts: d.duration(0, time.Second),
		})
	}
	return s
}

// glitch decides whether one hits now. The caller holds the lock.
func (w *world) glitch(kind event) bool {
	odds := w.faults.odds[kind]
	if odds == 0 || w.calm || !w.dice.oneIn(odds) {
		return false
	}
	w.note(kind)
	return true
}

// cross takes a process over a boundary, and reports whether it is still alive on the other side.
func (p *process) cross(at boundary) bool {
	if !p.awake() {
		return false
	}
	w, here := p.world, place{p.role, at}
	w.mu.Lock()
	w.crossings[here]++
	w.pending = slices.DeleteFunc(w.pending, func(next incident) bool {
		return !w.calm && next.place == here && next.nth <= w.crossings[here] && w.strike(next, p)
	})
	w.mu.Unlock()
	return p.awake()
}

// strike reports false if the incident has to wait for a later crossing.
func (w *world) strike(next incident, p *process) bool {
	now := time.Now()
	switch next.kind {
	case streamWiped:
		w.broker.wipe()
	case queueOutage:
		w.broker.goDown(next.lasts)
	case providerOutage:
		w.providerBackAt = now.Add(next.lasts)
	case storeOutage, longOutage:
		if w.storeRecovering() {
			return false
		}
		w.storeBackAt = now.Add(next.lasts)
	case jumpAhead, jumpBack:
		if w.storeRecovering() {
			return false
		}
		w.jump(next.lasts)
	default:
		return w.strikeProcess(next, p)
	}
	w.note(next.kind)
	return true
}

func (w *world) strikeProcess(next incident, p *process) bool {
	if p.dead || time.Now().Before(p.thawsAt) || p.role == workerRole && w.referee.nearPoison() {
		return false
	}
	w.note(next.place.hitBy(next.kind))
	w.tracef("%s is hit", p.name)
	p.restartAfter = next.lasts
	switch next.kind {
	case crash:
		p.kill()
	case freeze:
		p.thawsAt = time.Now().Add(w.lease + 2*next.lasts)
		p.excuse(p.thawsAt)
	default:
		p.stop()
	}
	return true
}

func (w *world) storeRecovering() bool { return time.Now().Before(w.storeBackAt.Add(storeRecovery)) }
