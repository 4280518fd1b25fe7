package sim

import (
	"fmt"
	"testing"
	"time"

	"agentfleet/protocol"
	"agentfleet/worker/model"
)

// Moods are faults of the provider that hit every call. They strike only long batches, since a fault that
// meets the last few tickets rightly fails them.
const (
	billsAndFails event = "provider bills every call and then fails"
	overloaded    event = "provider overloaded"
	goesAway      event = "provider goes away"
	refusesAll    event = "provider refuses every ticket"
	answersNone   event = "provider bills every call for an empty answer"
)

var moods = []event{billsAndFails, overloaded, goesAway, refusesAll, answersNone}

// These show that a long batch met its other trouble, and how it came through.
const (
	refusesOne   event = "provider refuses one ticket"
	keyMissing   event = "worker lacks the key"
	handedOn     event = "step taken by a worker after another declined it"
	moodWaited   event = "outage waited out with no pause"
	moodMended   event = "batch paused by a lasting fault, and resumed"
	probeSwapped event = "untried ticket admitted as a probe"
)

const (
	longBatchTickets = 16
	// mostProbes is the breaker's limit for an outage, and one more for a failure in another step.
	mostProbes = 7
)

// mood begins with the provider's nth call.
type mood struct {
	kind event
	nth  int
	// lasts is zero for a fault that stays until the user sees the batch paused, and mends it.
	lasts time.Duration

	calls   int
	beganAt time.Time
	over    bool
	// wasted counts the calls that it failed since the batch was last resumed.
	wasted int
}

// isLongBatch picks the workloads that have one plain batch, whose model fails only when told to.
func isLongBatch(workload uint64) bool { return workload%6 == 0 }

func (s *scenario) writeLongBatch(t *testing.T, d dice) {
	t.Helper()
	o := order{label: "order-0", pipeline: "p0", maxCost: protocol.DefaultCap, concurrency: d.between(1, 3)}
	for i := range longBatchTickets {
		o.tickets = append(o.tickets, protocol.BatchTicket{Ticket: protocol.Ticket{Key: fmt.Sprintf("SIM-1%02d", i), Title: "Export hangs"}})
	}
	if d.oneIn(2) {
		s.badTicket = pick(d, o.tickets...).Key
	}
	var file pipelineFile
	for i := range d.between(1, 2) {
		file.Steps = append(file.Steps, stepSpec{Name: fmt.Sprint("s", i), Agent: secondAgent})
	}
	s.add(t, o, file, len(file.Steps))
}

func newMood(d dice, seed uint64) mood {
	m := mood{kind: moods[seed%uint64(len(moods))], nth: d.between(2, 4)}
	if m.kind == overloaded || m.kind == goesAway || m.kind == billsAndFails && d.oneIn(2) {
		m.lasts = d.duration(time.Second, 20*time.Second)
	}
	return m
}

// inMood reports whether the mood hits the call that has just arrived.
func (w *world) inMood() bool {
	m := &w.mood
	if m.calls++; m.calls == m.nth {
		m.beganAt = time.Now()
	}
	if m.kind == "" || m.over || m.calls < m.nth {
		return false
	}
	if m.over = m.lasts > 0 && time.Since(m.beganAt) > m.lasts; m.over {
		w.note(moodWaited)
		return false
	}
	w.note(m.kind)
	// Each worker tries a connection for itself, and a step whose lease ran out makes its call again.
	if m.wasted++; m.kind != goesAway && m.wasted > w.orders[0].concurrency+mostProbes+w.events[leaseExpired] {
		w.fail(wasteBounded, "%d calls failed while the %s", m.wasted, m.kind)
	}
	return true
}

// sulk turns a good response into the mood's, and reports whether the call is billed all the same.
func (m *mood) sulk(r *response) (billed bool) {
	switch m.kind {
	case billsAndFails:
		r.fault = &model.Error{Class: model.Retry, Status: 502, Message: "502", MaybeBilled: true}
	case overloaded:
		r.fault = &model.Error{Class: model.Retry, Status: 503, Message: "503"}
	case goesAway:
		r.fault = &model.Error{Class: model.Unreachable, Message: "no connection"}
	case refusesAll:
		r.fault = &model.Error{Class: model.Fail, Status: 400, Message: "400 for all"}
	default:
		r.reply.Message.Text = ""
	}
	return r.fault == nil || r.fault.MaybeBilled
}

// mend ends a lasting mood. The user calls it on seeing a pause that blames the provider.
func (w *world) mend() {
	if m := &w.mood; m.lasts == 0 && !m.beganAt.IsZero() && !m.over {
		m.over = true
		w.note(moodMended)
	}
}
