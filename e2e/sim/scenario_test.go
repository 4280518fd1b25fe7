package sim

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"agentfleet/config"
	"agentfleet/protocol"
)

// scenario is all that a seed fixes.
type scenario struct {
	seed uint64
	// files is the workspace.
	files  map[string]string
	orders []order
	// concurrency is each model's limit on calls in flight; zero is none.
	concurrency map[string]int

	dispatchers int
	// slots has one entry for each worker.
	slots          []int
	lease, ackWait time.Duration
	longestCall    time.Duration
	// startsAt is the time of day.
	startsAt time.Duration
	// daily is zero for no daily budget.
	daily  protocol.Money
	faults schedule
}

// order is a batch or a single run, and what its user does with it.
type order struct {
	label, pipeline string
	tickets         []protocol.BatchTicket
	// window is zero for a single run, which takes its one ticket as plain input if asInput is set.
	window  int
	asInput bool
	maxCost protocol.Money
	delay   time.Duration
	cancel  cancellation
}

// cancellation is followed by a retry of whatever it ended.
type cancellation struct {
	// after is zero for none.
	after, retryAfter time.Duration
	// position picks one ticket of a batch; zero means the whole order.
	position int
}

// callCost is about the worst case of one call.
const callCost = 6 * protocol.Dollar / 1000

func (d dice) duration(low, high time.Duration) time.Duration {
	return low + time.Duration(d.Int64N(int64(high-low)+1))
}

func generate(t *testing.T, seed uint64) scenario {
	t.Helper()
	d := newDice(seed, 0)
	s := scenario{
		seed: seed, files: map[string]string{}, concurrency: map[string]int{}, dispatchers: pick(d, 1, 2, 2, 3),
		lease: pick(d, 2*time.Second, 2*time.Second, 4*time.Second), ackWait: pick(d, 2*time.Second, 5*time.Second),
		longestCall: pick(d, 20*time.Millisecond, 300*time.Millisecond, time.Second),
	}
	for range d.between(2, 3) {
		s.slots = append(s.slots, d.between(1, 6))
	}
	switch d.IntN(6) {
	case 0:
		s.daily = callCost * protocol.Money(d.between(2, 8))
	case 1:
		// The day and the month change while calls are in flight.
		s.startsAt = 31*24*time.Hour - d.duration(0, 3*time.Second)
	}
	s.writeAgents(d)
	capped, steps := d.oneIn(3), 0
	for i := range d.between(1, 3) {
		writer := pipelineWriter{dice: d}
		file, err := yaml.Marshal(writer.pipeline())
		if err != nil {
			t.Fatal(err)
		}
		next := newOrder(d, i, capped)
		next.asInput = next.window == 0 && !writer.usesTicket && d.oneIn(2)
		s.files["pipelines/"+next.pipeline+".yaml"] = string(file)
		s.orders = append(s.orders, next)
		steps += writer.leaves * len(next.tickets)
	}
	s.faults = newSchedule(d, steps)
	return s
}

func (s *scenario) writeAgents(d dice) {
	for _, agent := range []string{firstAgent, secondAgent, spareAgent, stallingAgent} {
		s.files["agents/"+agent+".yaml"] = "system_prompt: " + agent + "\n"
	}
	var models strings.Builder
	models.WriteString("providers:\n  sim: {kind: openai-compatible, base_url: 'https://llm.invalid/v1'}\n" +
		"default: large\nbindings: {" + secondAgent + ": small}\nmodels:\n")
	for _, name := range []string{"large", "small"} {
		fmt.Fprintf(&models, "  %s:\n    provider: sim\n    id: %[1]s\n    max_output_tokens: 1000\n"+
			"    price: {input: %d, output: %d}\n", name, inputDollars, outputDollars)
		switch {
		case d.oneIn(6):
			s.concurrency["sim/"+name] = d.between(1, 3)
			fmt.Fprintf(&models, "    limits: {concurrency: %d}\n", s.concurrency["sim/"+name])
		case d.oneIn(8):
			fmt.Fprintf(&models, "    limits: {requests_per_minute: %d}\n", d.between(240, 1200))
		case d.oneIn(20):
			fmt.Fprintf(&models, "    limits: {tokens_per_minute: %d}\n", d.between(12_000, 40_000))
		}
	}
	s.files["models.yaml"] = models.String()
}

func newOrder(d dice, index int, capped bool) order {
	o := order{label: fmt.Sprintf("order-%d", index), pipeline: fmt.Sprintf("p%d", index), maxCost: protocol.DefaultCap}
	count := 1
	if index == 0 || d.oneIn(3) {
		count, o.window = d.between(2, 5), d.between(1, 4)
	}
	for i := range count {
		o.tickets = append(o.tickets, protocol.BatchTicket{
			Ticket: protocol.Ticket{
				Key: fmt.Sprintf("SIM-%d%02d", index+1, i), Title: pick(d, "Export hangs", "Add a filter", "TBD"),
				Description: pick(d, "", "It should be fast."), Project: pick(d, "WEB", "OPS"),
			},
			Skip: o.window > 0 && d.oneIn(12),
		})
	}
	if index > 0 {
		o.delay = d.duration(0, time.Second)
	}
	if capped {
		o.maxCost = callCost * protocol.Money(d.between(1, 6))
	}
	if d.oneIn(5) {
		o.cancel = cancellation{after: d.duration(1, 1500*time.Millisecond), retryAfter: pick(d, 0, d.duration(0, 2*time.Second))}
		if o.window > 0 && d.oneIn(3) {
			o.cancel.position = d.between(1, count)
		}
	}
	return o
}

// undisturbed is the same work with no fault, cap or cancellation, on the simplest fleet.
func (s scenario) undisturbed() scenario {
	s.dispatchers, s.slots, s.daily, s.faults = 1, []int{64}, 0, schedule{}
	s.longestCall = time.Millisecond
	s.orders = slices.Clone(s.orders)
	for i := range s.orders {
		s.orders[i].maxCost, s.orders[i].cancel = protocol.DefaultCap, cancellation{}
	}
	return s
}

func (s scenario) workspace(t *testing.T) *config.Workspace {
	t.Helper()
	dir := t.TempDir()
	for name, text := range s.files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return config.Load(dir)
}

func (s scenario) String() string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(s.files)) {
		if !strings.HasPrefix(name, "agents/") {
			fmt.Fprintf(&text, "# %s\n%s", name, s.files[name])
		}
	}
	for _, o := range s.orders {
		fmt.Fprintf(&text, "%s: %d tickets, window %d, cap %s, cancel %+v\n", o.pipeline, len(o.tickets), o.window, o.maxCost, o.cancel)
	}
	fmt.Fprintf(&text, "%d dispatchers, slots %v, lease %s, daily budget %s\nfaults: %+v\n",
		s.dispatchers, s.slots, s.lease, s.daily, s.faults)
	return text.String()
}
