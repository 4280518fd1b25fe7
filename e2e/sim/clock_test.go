package sim

import (
	"context"
	"sync"
	"time"

	"agentfleet/internal/store/engine"
	"agentfleet/internal/store/engine/memory"
)

// A jump is an incident that moves the clock of the store's host by its length. The processes keep the true time.
const (
	jumpAhead    event = "store's clock set ahead"
	jumpBack     event = "store's clock set back"
	jumpFarAhead event = "store's clock set ahead by days"
	jumpFarBack  event = "store's clock set back by days"
	clocksDiffer event = "store's clock wrong from the start"
)

var clockEvents = []event{jumpAhead, jumpBack, jumpFarAhead, jumpFarBack, clocksDiffer}

const (
	day = 24 * time.Hour
	// retention is the dispatchers' setting, which no work may reach.
	retention = 30 * day
)

// jumpingEngine is a store whose host has a clock of its own. It steadies that clock as Redis and bbolt do.
type jumpingEngine struct {
	*memory.Engine

	mu sync.Mutex
	// skew is how far the host's clock is ahead. last is the store's time at readAt.
	skew         time.Duration
	last, readAt time.Time
	laterDays    int
}

func (e *jumpingEngine) Read(ctx context.Context, queries ...engine.Query) (engine.Reading, error) {
	reading, err := e.Engine.Read(ctx, queries...)
	reading.Now = e.now()
	return reading, err
}

func (e *jumpingEngine) now() time.Time {
	e.mu.Lock()
	defer e.mu.Unlock()
	now := time.Now().Round(0)
	if e.readAt.IsZero() {
		e.last, e.readAt = now.Add(e.skew), now
	}
	next := engine.Steady(e.last, now.Sub(e.readAt), now.Add(e.skew))
	if next.Truncate(day).After(e.last) {
		e.laterDays++
	}
	e.last, e.readAt = next, now
	return next
}

// daysOpened counts the times that the clock has reached a later day, with a budget of its own. A jump back opens none.
func (e *jumpingEngine) daysOpened() int {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.laterDays
}

// disturbClock gives two seeds in five a wrong clock. It has its own dice, so that it changes no other choice of the seed.
func (s *scenario) disturbClock() {
	d := newDice(s.seed, 3)
	if s.seed%5 >= 2 {
		return
	}
	length := func() time.Duration {
		back := pick(d, true, false)
		length := d.duration(time.Second, pick(d, time.Minute, time.Hour, 2*day, 365*day, 365*day))
		if back {
			return -length
		}
		return length
	}
	if d.oneIn(2) {
		s.skew = length()
	}
	skew := s.skew
	for range d.between(1, 3) {
		// Most jumps away from the true time are corrected.
		next := incident{kind: jumpAhead, place: pick(d, places...), nth: d.between(1, s.steps), lasts: -skew}
		if skew == 0 || d.oneIn(3) {
			next.lasts = length()
		}
		if s.economy && d.oneIn(2) {
			next.place, next.nth = pick(d, creationPlaces...), d.between(1, 2)
		}
		if next.lasts < 0 {
			next.kind = jumpBack
		}
		skew += next.lasts
		s.faults.incidents = append(s.faults.incidents, next)
	}
}

// retention is off if the store's clock may be far behind, since what it dates then is rightly taken for old.
func (s scenario) retention() time.Duration {
	behind := -s.skew
	for _, next := range s.faults.incidents {
		if next.kind == jumpBack {
			behind -= next.lasts
		}
	}
	if behind > retention/2 {
		return 0
	}
	return retention
}

// jump is called with the lock held. Like an outage of the store, a jump ahead makes every lease run out.
func (w *world) jump(by time.Duration) {
	w.storeBackAt = time.Now()
	w.engine.mu.Lock()
	defer w.engine.mu.Unlock()
	w.engine.skew += by
	w.tracef("the store's clock moves by %s", by)
	switch {
	case by > engine.LongestLead:
		w.note(jumpFarAhead)
	case by < -engine.LongestLead:
		w.note(jumpFarBack)
	}
}
