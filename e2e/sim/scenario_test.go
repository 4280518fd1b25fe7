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
	// seed is zero in an undisturbed run.
	seed uint64
	// workload decides the workspace, the tickets and every answer of a model, a tool or a person.
	workload uint64
	// steps is about how many the orders have between them.
	steps int
	// files is the workspace.
	files  map[string]string
	orders []order
	// badTicket is the key of the one that the provider always refuses in a long batch, if any.
	badTicket string
	// concurrency is each model's limit on calls in flight; zero is none.
	concurrency map[string]int

	dispatchers int
	// slots has one entry for each worker.
	slots          []int
	lease, ackWait time.Duration
	longestCall    time.Duration
	// startsAt is the time of day.
	startsAt time.Duration
	// skew is how far the clock of the store's host is ahead at the start.
	skew time.Duration
	// daily is zero for no daily budget.
	daily protocol.Money
	// team, unless it is empty, owns all the work, and the daily budget is then its own.
	team   string
	faults schedule
	mood   mood
	// keyless is set if the first worker lacks the provider's key.
	keyless bool
	economy bool
}

// order is a batch or a single run, and what its user does with it.
type order struct {
	label, pipeline string
	tickets         []protocol.BatchTicket
	// concurrency is zero for a single run, which takes its one ticket as plain input if asInput is set.
	concurrency int
	asInput     bool
	hasOverview bool
	maxCost     protocol.Money
	delay       time.Duration
	cancel      cancellation
}

// cancellation is followed by a retry of whatever it ended.
type cancellation struct {
	// after is zero for none.
	after, retryAfter time.Duration
	// position picks one ticket of a batch; zero means the whole order.
	position int
	// atOverview has the user wait for the overview to begin, before cancelling a whole batch or retrying one ticket.
	atOverview bool
	// once, if set, has the user wait until it reports true.
	once func(*world) bool
}

// callCost is about the worst case of one call.
const callCost = 6 * protocol.Dollar / 1000

func (d dice) duration(low, high time.Duration) time.Duration {
	return low + time.Duration(d.Int64N(int64(high-low)+1))
}

// seedsPerWorkload share one undisturbed run, which costs nearly as much as a run under faults.
const seedsPerWorkload = 4

func workloadOf(seed uint64) uint64 { return (seed-1)/seedsPerWorkload + 1 }

// undisturbed is a workload with no fault, cap or cancellation, on the simplest fleet.
func undisturbed(t *testing.T, workload uint64) scenario {
	t.Helper()
	program, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	d := diceFor(workload, "workload")
	s := scenario{
		workload: workload, files: map[string]string{"tools.yaml": fmt.Sprintf(toolsFile, program)}, concurrency: map[string]int{},
		dispatchers: 1, slots: []int{64}, lease: 4 * time.Second, ackWait: 5 * time.Second, longestCall: time.Millisecond,
	}
	s.writeAgents(d)
	if isLongBatch(workload) {
		s.writeLongBatch(t, d)
		return s
	}
	for i := range pick(d, 1, 1, 2) {
		next := newOrder(d, i)
		writer := pipelineWriter{dice: d, workload: workload, firstTicket: next.tickets[0].Key}
		file := writer.pipeline()
		next.asInput = next.concurrency == 0 && !writer.usesTicket && d.oneIn(2)
		s.add(t, next, file, writer.leaves)
	}
	return s
}

func (s *scenario) add(t *testing.T, o order, file pipelineFile, leaves int) {
	t.Helper()
	file.AfterBatch = s.addOverview(&o)
	text, err := yaml.Marshal(file)
	if err != nil {
		t.Fatal(err)
	}
	s.files["pipelines/"+o.pipeline+".yaml"], s.orders = string(text), append(s.orders, o)
	s.steps += leaves * len(o.tickets)
}

// disturbed is the same work on a seed's fleet, with its faults, caps and cancellations.
func (s scenario) disturbed(seed uint64) scenario {
	d := newDice(seed, 0)
	s.seed, s.dispatchers, s.slots = seed, pick(d, 1, 2, 2, 3), nil
	s.lease, s.ackWait = pick(d, 2*time.Second, 2*time.Second, 4*time.Second), pick(d, 2*time.Second, 5*time.Second)
	s.longestCall = pick(d, 20*time.Millisecond, 300*time.Millisecond, time.Second)
	for range d.between(2, 3) {
		s.slots = append(s.slots, d.between(1, 6))
	}
	if seed%2 == 1 {
		s.team = "red"
	}
	switch d.IntN(6) {
	case 0:
		s.daily = callCost * protocol.Money(d.between(2, 8))
	case 1:
		// The day and the month change while calls are in flight.
		s.startsAt = 31*24*time.Hour - d.duration(0, 3*time.Second)
	}
	capped := d.oneIn(3)
	s.orders = slices.Clone(s.orders)
	for i := range s.orders {
		s.orders[i].disturb(d, i, capped)
	}
	s.faults = newSchedule(d, seed, s.steps)
	if isLongBatch(s.workload) {
		// A retry that a crash cuts short leaves a few tickets as the batch's last, which a mood would rightly fail.
		s.orders[0].cancel = cancellation{}
		s.mood, s.keyless = newMood(d, seed), d.oneIn(3)
	}
	s.orders[0].disturbOverview(d, !isLongBatch(s.workload))
	if hasTiers(s.workload) {
		s.disturbEconomy()
	}
	s.disturbClock()
	return s
}

func (s *scenario) writeAgents(d dice) {
	for _, agent := range []string{firstAgent, secondAgent, spareAgent, stallingAgent} {
		file := fmt.Sprintf("system_prompt: %s\nmax_iterations: %d\n", agent, mostTurns)
		if agent == firstAgent || agent == spareAgent {
			file += fmt.Sprintf("tools: [%s, %s, %s, %s, %s]\nmax_tool_calls: %d\n",
				readTool, idempotentTool, writeTool, guardedTool, pipelineTool, d.between(2, 6))
		}
		s.files["agents/"+agent+".yaml"] = file
	}
	s.files["agents/"+readerAgent+".yaml"] = s.files["agents/"+firstAgent+".yaml"]
	var models strings.Builder
	// With tiers, the large and the narrow model have provider batches, and the small one has flex.
	kind, small, more := protocol.KindCompatible, "sim", ""
	if hasTiers(s.workload) {
		// A time limit does not count the wait for a provider batch, so the stalling agent needs flex too.
		kind, more = protocol.KindAnthropic, ", "+stallingAgent+": small"
		if !isLongBatch(s.workload) {
			small = "flex"
		}
	}
	fmt.Fprintf(&models, "providers:\n  sim: {kind: %s, base_url: 'https://llm.invalid/v1'}\n  flex: {kind: openai, base_url: 'https://llm.invalid/v1'}\n"+
		"default: large\nbindings: {%s: small, %s: narrow%s}\nmodels:\n", kind, secondAgent, readerAgent, more)
	fmt.Fprintf(&models, "  narrow: {provider: sim, id: narrow, context_tokens: %d, max_output_tokens: 1000, price: {input: %d, output: %d}}\n",
		readerWindow, inputDollars, outputDollars)
	providers := map[string]string{"large": "sim", "small": small}
	for _, name := range []string{"large", "small"} {
		fmt.Fprintf(&models, "  %s:\n    provider: %s\n    id: %[1]s\n    max_output_tokens: 1000\n"+
			"    price: {input: %[3]d, output: %d}\n", name, providers[name], inputDollars, outputDollars)
		switch {
		case d.oneIn(6):
			limit := d.between(1, 3)
			s.concurrency[providers[name]+"/"+name] = limit
			fmt.Fprintf(&models, "    limits: {concurrency: %d}\n", limit)
		case d.oneIn(8):
			fmt.Fprintf(&models, "    limits: {requests_per_minute: %d}\n", d.between(240, 1200))
		case d.oneIn(20):
			fmt.Fprintf(&models, "    limits: {tokens_per_minute: %d}\n", d.between(12_000, 40_000))
		}
	}
	s.files["models.yaml"] = models.String()
}

func newOrder(d dice, index int) order {
	o := order{label: fmt.Sprintf("order-%d", index), pipeline: fmt.Sprintf("p%d", index), maxCost: protocol.DefaultCap}
	count := 1
	if index == 0 || d.oneIn(3) {
		count, o.concurrency = pick(d, 2, 2, 3, 3, 4), pick(d, 1, 1, 2, 2, 3)
	}
	for i := range count {
		o.tickets = append(o.tickets, protocol.BatchTicket{
			Ticket: protocol.Ticket{
				Key: fmt.Sprintf("SIM-%d%02d", index+1, i), Title: pick(d, "Export hangs", "Add a filter", "TBD"),
				Description: pick(d, "", "It should be fast."), Project: pick(d, "WEB", "OPS"),
			},
			Skip: o.concurrency > 0 && d.oneIn(12),
		})
	}
	return o
}

func (o *order) disturb(d dice, index int, capped bool) {
	if index > 0 {
		o.delay = d.duration(0, time.Second)
	}
	if capped {
		o.maxCost = callCost * protocol.Money(d.between(1, 6))
	}
	if d.oneIn(5) {
		o.cancel = cancellation{after: d.duration(1, 1500*time.Millisecond), retryAfter: pick(d, 0, d.duration(0, 2*time.Second))}
		if o.concurrency > 0 && d.oneIn(3) {
			o.cancel.position = d.between(1, len(o.tickets))
		}
	}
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
		fmt.Fprintf(&text, "%s: %d tickets, concurrency %d, cap %s, cancel %+v\n", o.pipeline, len(o.tickets), o.concurrency, o.maxCost, o.cancel)
	}
	fmt.Fprintf(&text, "%d dispatchers, slots %v, lease %s, daily budget %s, skew %s\nfaults: %+v\nmood: %+v, bad ticket %q, keyless %t, economy %t\n",
		s.dispatchers, s.slots, s.lease, s.daily, s.skew, s.faults, s.mood, s.badTicket, s.keyless, s.economy)
	return text.String()
}
