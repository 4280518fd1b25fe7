package sim

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"agentfleet/internal/queue"
	"agentfleet/protocol"
)

var errQueueAway = errors.New("the queue is away")

// mostDrops of one signal keeps the growing gaps between its resends from being taken for stuck work.
const mostDrops = 4

// broker stands for JetStream. Its methods are called with the world's lock held.
type broker struct {
	world *world
	epoch int
	// wiped is set until a dispatcher makes the stream again.
	wiped  bool
	backAt time.Time
	ready  map[protocol.Lane][]protocol.Signal
	pulls  []*pull
	drops  map[protocol.Signal]int
}

// pull is a standing request for messages.
type pull struct {
	by   *process
	lane protocol.Lane
	left int
	out  chan queue.Delivery
}

func newBroker(w *world) *broker {
	return &broker{world: w, ready: map[protocol.Lane][]protocol.Signal{}, drops: map[protocol.Signal]int{}}
}

func (b *broker) down() bool   { return time.Now().Before(b.backAt) }
func (b *broker) usable() bool { return !b.wiped && !b.down() }

func (b *broker) wipe() {
	b.epoch++
	b.wiped = true
	clear(b.ready)
	b.endPulls(func(*pull) bool { return true })
}

func (b *broker) goDown(length time.Duration) {
	b.backAt = time.Now().Add(length)
	b.endPulls(func(*pull) bool { return true })
}

func (b *broker) hangUp(p *process) { b.endPulls(func(open *pull) bool { return open.by == p }) }

func (b *broker) endPulls(which func(*pull) bool) {
	b.pulls = slices.DeleteFunc(b.pulls, func(open *pull) bool {
		if !which(open) {
			return false
		}
		close(open.out)
		return true
	})
}

// later acts after a delay, unless the stream has been wiped by then.
func (b *broker) later(delay time.Duration, act func()) *time.Timer {
	epoch := b.epoch
	return time.AfterFunc(delay, func() {
		b.world.locked(func() {
			if b.epoch == epoch {
				act()
			}
		})
	})
}

func (b *broker) accept(signal protocol.Signal) {
	w := b.world
	delayed := func() { b.later(w.dice.duration(0, latest), func() { b.enqueue(signal) }) }
	switch {
	case b.drops[signal] < mostDrops && w.glitch(messageDropped):
		b.drops[signal]++
	case w.glitch(messageDelayed):
		delayed()
	case w.glitch(messageDuplicated):
		b.enqueue(signal)
		pick(w.dice, delayed, func() { b.enqueue(signal) })()
	default:
		b.enqueue(signal)
	}
}

func (b *broker) enqueue(signal protocol.Signal) {
	ready := b.ready[signal.Lane]
	at := len(ready)
	if at > 0 && b.world.glitch(messageReordered) {
		at = b.world.dice.IntN(at)
	}
	b.ready[signal.Lane] = slices.Insert(ready, at, signal)
	b.deliver(signal.Lane)
}

// deliver serves a lane's standing requests in turn.
func (b *broker) deliver(lane protocol.Lane) {
	for len(b.ready[lane]) > 0 {
		i := slices.IndexFunc(b.pulls, func(open *pull) bool { return open.lane == lane })
		if i < 0 {
			return
		}
		next := b.pulls[i]
		d := &delivery{to: next.by, signal: b.ready[lane][0], epoch: b.epoch}
		d.deadline = b.later(b.world.ackWait, d.redeliver)
		b.ready[lane], b.pulls = b.ready[lane][1:], slices.Delete(b.pulls, i, i+1)
		next.out <- d
		if next.left--; next.left > 0 {
			b.pulls = append(b.pulls, next)
		} else {
			close(next.out)
		}
	}
}

// connection is one process's queue.Queue.
type connection struct{ *process }

func (c connection) Publish(ctx context.Context, signals ...protocol.Signal) (err error) {
	if !c.awake() {
		return errDead
	}
	if len(signals) == 0 || ctx.Err() != nil {
		return ctx.Err()
	}
	w := c.world
	w.locked(func() {
		if !w.broker.usable() {
			err = errQueueAway
			return
		}
		for _, signal := range signals {
			w.broker.accept(signal)
		}
		if w.glitch(confirmationLost) {
			err = errQueueAway
		}
	})
	if err == nil && !c.cross(afterPublish) {
		return errDead
	}
	return err
}

func (c connection) Pull(lane protocol.Lane, limit int, wait time.Duration) (<-chan queue.Delivery, error) {
	c.awake()
	b := c.world.broker
	c.world.mu.Lock()
	defer c.world.mu.Unlock()
	if c.life.Err() != nil || !b.usable() {
		return nil, errQueueAway
	}
	request := &pull{by: c.process, lane: lane, left: limit, out: make(chan queue.Delivery, limit)}
	b.pulls = append(b.pulls, request)
	b.deliver(lane)
	expire := func() { b.endPulls(func(open *pull) bool { return open == request }) }
	if wait == 0 {
		expire()
	} else {
		b.later(wait, expire)
	}
	return request.out, nil
}

func (c connection) Ensure(context.Context) (string, error) {
	if !c.awake() {
		return "", errDead
	}
	b := c.world.broker
	c.world.mu.Lock()
	defer c.world.mu.Unlock()
	if b.down() {
		return "", errQueueAway
	}
	b.wiped = false
	return strconv.Itoa(b.epoch), nil
}

// delivery is a message in a process's hands. Once it is closed, replies to it change nothing.
type delivery struct {
	to       *process
	signal   protocol.Signal
	epoch    int
	deadline *time.Timer
	closed   bool
}

func (d *delivery) Signal() protocol.Signal { return d.signal }

func (d *delivery) Ack() {
	d.to.cross(beforeAck)
	d.reply(func() { d.closed = !d.to.world.glitch(ackLost) })
}

func (d *delivery) Return() { d.reply(d.redeliver) }

func (d *delivery) Extend() { d.reply(func() { d.deadline.Reset(d.to.world.ackWait) }) }

func (d *delivery) reply(act func()) {
	if w := d.to.world; d.to.awake() {
		w.locked(func() {
			if !d.closed && d.epoch == w.broker.epoch && w.broker.usable() {
				act()
			}
		})
	}
}

func (d *delivery) redeliver() {
	if !d.closed {
		d.closed = true
		d.to.world.broker.enqueue(d.signal)
	}
}
