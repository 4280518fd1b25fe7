package sim

import (
	"context"
	"fmt"
	"strings"
	"time"

	"agentfleet/internal/store/engine"
)

var errStoreAway = fmt.Errorf("%w: the connection was lost", engine.ErrUnavailable)

// faultyEngine is one process's connection to the store.
type faultyEngine struct{ *process }

func (e faultyEngine) Close() error { return nil }

// travel lets others go first. Every commit takes time, so that it races with those based on the same
// reading. Most reads take none, since they are most of what a fleet does.
func (e faultyEngine) travel(odds int) bool {
	var latency time.Duration
	e.world.locked(func() {
		if d := e.world.dice; d.oneIn(odds) {
			latency = d.duration(time.Microsecond, pick(d, time.Millisecond, 5*time.Millisecond, 30*time.Millisecond))
		}
	})
	time.Sleep(latency)
	return e.awake()
}

// doze slows the polls of the sweeper, the waker and the couriers while nothing is being committed, since they would find
// what they found before. Around an outage they keep their pace, and race the workers' heartbeats.
func (e faultyEngine) doze(query engine.Query) {
	due, _ := query.(engine.Range)
	lines, _ := query.(engine.Hash)
	if due.Key != "couriers" && (e.role != dispatcherRole || due.Key != "due" && lines.Key != "lines") {
		return
	}
	var quiet time.Duration
	e.world.locked(func() {
		if !e.world.storeRecovering() {
			quiet = time.Since(e.world.lastApplied)
		}
	})
	if quiet > 20*time.Millisecond {
		sleep(e.life, min(2*quiet, time.Second))
	}
}

// lose is called with the lock held. A process that drains tries only a few more times to learn what
// became of a request, and may then leave a lease behind.
func (e faultyEngine) lose() error {
	const fewTries = 5
	if e.running.Err() != nil {
		if e.lostWhileDraining++; e.lostWhileDraining >= fewTries || time.Now().Before(e.world.storeBackAt) {
			e.excuse(time.Now())
		}
	}
	return errStoreAway
}

func (e faultyEngine) Read(ctx context.Context, queries ...engine.Query) (engine.Reading, error) {
	e.doze(queries[0])
	if !e.travel(8) {
		return engine.Reading{}, errDead
	}
	w := e.world
	w.mu.Lock()
	defer w.mu.Unlock()
	if time.Now().Before(w.storeBackAt) {
		return engine.Reading{}, e.lose()
	}
	return w.engine.Read(ctx, queries...)
}

func (e faultyEngine) Commit(ctx context.Context, txn engine.Txn) (engine.Outcome, error) {
	if err := ctx.Err(); err != nil {
		return engine.Outcome{}, err
	}
	if !e.travel(1) || !e.cross(beforeCommit) {
		return engine.Outcome{}, errDead
	}
	w := e.world
	var outcome engine.Outcome
	var err error
	w.locked(func() { outcome, err = e.send(txn) })
	if err == nil && outcome.Applied && !e.cross(afterCommit) || !e.travel(4) {
		return engine.Outcome{}, errDead
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if err != nil || time.Now().Before(w.storeBackAt) {
		return engine.Outcome{}, e.lose()
	}
	return outcome, nil
}

// send is called with the lock held. Its only error is a lost connection.
func (e faultyEngine) send(txn engine.Txn) (engine.Outcome, error) {
	w := e.world
	switch {
	case time.Now().Before(w.storeBackAt):
		return engine.Outcome{}, errStoreAway
	case w.storeRecovering():
	case w.glitch(commitLate):
		e.sendLate(txn)
		return engine.Outcome{}, errStoreAway
	case w.glitch(commitReplyLost):
		e.apply(txn)
		return engine.Outcome{}, errStoreAway
	case w.glitch(commitRepeated):
		e.apply(txn)
	}
	return e.apply(txn), nil
}

// sendLate delivers a transaction after its sender has given up on that connection, or has died.
func (e faultyEngine) sendLate(txn engine.Txn) {
	w := e.world
	delay := w.dice.duration(0, pick(w.dice, latest/10, latest))
	w.background.Go(func() {
		if sleep(w.over, delay) {
			w.locked(func() {
				// If a resend was refused, as a claim is during a pause, its sender will never know of this lease.
				if w.refusedIDs[txn.ID] {
					e.excuse(time.Now())
				}
				e.apply(txn)
			})
		}
	})
}

// apply shows the referee each transaction that takes effect.
func (e faultyEngine) apply(txn engine.Txn) engine.Outcome {
	w := e.world
	outcome, err := w.engine.Commit(context.Background(), txn)
	first, seen := w.appliedAt[txn.ID]
	switch {
	case err != nil:
		w.fail(noErrorLogged, "the engine refused a transaction of %s: %v", e.name, err)
	case !outcome.Applied:
		w.refusedIDs[txn.ID] = true
		w.referee.refused(e.process, txn)
	case !seen || time.Since(first) > engine.ReplayWindow:
		if w.appliedAt[txn.ID] = time.Now(); !isCouriersOwn(txn) {
			w.lastApplied = time.Now()
		}
		w.referee.applied(e.process, txn)
	}
	return outcome
}

// isCouriersOwn reports whether a transaction only changes a courier's lease or state, which moves no work.
func isCouriersOwn(txn engine.Txn) bool {
	if len(txn.Writes) == 0 {
		return false
	}
	first, _ := txn.Writes[0].(engine.Set)
	return strings.HasPrefix(first.Key, "courier:")
}
