package chaos_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"agentfleet/worker/model/modeltest"
)

// call is a request of the chain pipeline, as the provider saw it.
type call struct {
	number, ticket int
	step           string
	// follows is the output of the step before, as quoted in the request.
	follows           string
	arrived, answered time.Time
}

// reply is different for every call, so an output shows which call it came from.
func (c call) reply() string { return fmt.Sprint("reply-", c.number) }

// callLog is the provider's own record of calls, independent of the fleet's records.
type callLog struct {
	mu    sync.Mutex
	calls []call
	// longest bounds the time that a call takes.
	longest time.Duration
}

func (l *callLog) answer(request modeltest.Request) modeltest.Answer {
	c := call{number: request.Number, arrived: request.At}
	if _, err := fmt.Sscanf(request.Input(), "T-%d %s %s", &c.ticket, &c.step, &c.follows); err != nil {
		return modeltest.Answer{Fault: modeltest.BadRequest}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	delay := l.longest/4 + rand.N(l.longest*3/4)
	c.answered = time.Now().Add(delay)
	l.calls = append(l.calls, c)
	return modeltest.Answer{Text: c.reply(), Delay: delay}
}

func (l *callLog) setLongest(longest time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.longest = longest
}

func (l *callLog) all() []call {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.calls)
}

func (l *callLog) byTicket() map[int][]call {
	tickets := map[int][]call{}
	for _, c := range l.all() {
		tickets[c.ticket] = append(tickets[c.ticket], c)
	}
	return tickets
}

func (l *callLog) count() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.calls)
}

func (l *callLog) hasCalled(ticket int) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.ContainsFunc(l.calls, func(c call) bool { return c.ticket == ticket })
}

// latestTicket is the highest ticket that has had a call.
func (l *callLog) latestTicket() (latest int) {
	for _, c := range l.all() {
		latest = max(latest, c.ticket)
	}
	return latest
}
