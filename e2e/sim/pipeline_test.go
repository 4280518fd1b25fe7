package sim

import (
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"strings"

	"agentfleet/protocol"
)

// The types below are a pipeline's file.
type pipelineFile struct {
	Budget     *budgetSpec  `yaml:"budget,omitempty"`
	Steps      []stepSpec   `yaml:"steps"`
	Attach     []attachSpec `yaml:"attach,omitempty"`
	AfterBatch []stepSpec   `yaml:"after_batch,omitempty"`
}

type attachSpec struct {
	Step    stepSpec        `yaml:",inline"`
	Mode    protocol.Mode   `yaml:"mode"`
	Timing  protocol.Timing `yaml:"timing,omitempty"`
	Inject  bool            `yaml:"inject,omitempty"`
	Tickets []string        `yaml:"tickets,omitempty,flow"`
}

type stepSpec struct {
	Name     string        `yaml:"name"`
	Agent    string        `yaml:"agent,omitempty"`
	Tool     string        `yaml:"tool,omitempty"`
	Input    string        `yaml:"input,omitempty"`
	Params   *arguments    `yaml:"params,omitempty,flow"`
	Approval string        `yaml:"approval,omitempty"`
	When     *whenSpec     `yaml:"when,omitempty,flow"`
	Schema   *schemaSpec   `yaml:"output_schema,omitempty,flow"`
	Retry    *retrySpec    `yaml:"retry,omitempty,flow"`
	OnError  string        `yaml:"on_error,omitempty"`
	Fallback *fallbackSpec `yaml:"fallback,omitempty,flow"`
	Budget   *budgetSpec   `yaml:"budget,omitempty,flow"`
	Members  []stepSpec    `yaml:"parallel,omitempty"`
}

type whenSpec struct {
	Value     string `yaml:"value"`
	Equals    string `yaml:"equals,omitempty"`
	NotEquals string `yaml:"not_equals,omitempty"`
}

type schemaSpec struct {
	Type       string                `yaml:"type"`
	Enum       []string              `yaml:"enum,omitempty"`
	Properties map[string]schemaSpec `yaml:"properties,omitempty"`
	Required   []string              `yaml:"required,omitempty"`
}

type retrySpec struct {
	Max     int     `yaml:"max"`
	Backoff float64 `yaml:"backoff_secs"`
}

type fallbackSpec struct {
	Agent string `yaml:"agent"`
	Input string `yaml:"input,omitempty"`
}

type budgetSpec struct {
	MaxCost    float64 `yaml:"max_cost_usd,omitempty"`
	MaxTokens  int     `yaml:"max_tokens,omitempty"`
	MaxSeconds float64 `yaml:"max_seconds,omitempty"`
}

var (
	routes      = []string{"defect", "feature"}
	routeSchema = &schemaSpec{Type: "object", Required: []string{"kind", "note"}, Properties: map[string]schemaSpec{
		"kind": {Type: "string", Enum: routes}, "note": {Type: "string"},
	}}
	// roomyBudget is counted against and never reached, since lost calls would decide when it is.
	roomyBudget = &budgetSpec{MaxCost: 5, MaxTokens: 1_000_000}
)

var timings = []protocol.Timing{protocol.BeforeAll, protocol.BeforeEach, protocol.AfterEach, protocol.AfterAll}

const (
	// mostTurns is every agent's max_iterations.
	mostTurns = 4
	// standsInFor starts the input of a group's fallback, and is followed by the name of a member.
	standsInFor = "for:"
)

// The agents, of which firstAgent and spareAgent have tools. The provider never answers stallingAgent, so that
// max_seconds ends its calls.
const (
	firstAgent    = "first"
	secondAgent   = "second"
	spareAgent    = "spare"
	stallingAgent = "stalling"
)

// pipelineWriter makes up one pipeline.
type pipelineWriter struct {
	dice
	workload uint64
	// firstTicket is the one that a standalone or autonomous agent takes.
	firstTicket   string
	named, leaves int
	usesTicket    bool
	// outputs and routers are the placeholders that later steps may read.
	outputs, routers []string
}

func (w *pipelineWriter) pipeline() pipelineFile {
	var file pipelineFile
	if w.oneIn(4) {
		file.Budget = roomyBudget
	}
	for range pick(w.dice, 1, 2, 2, 3) {
		step := w.step(0)
		file.Steps = append(file.Steps, step)
		w.publish(step)
	}
	for range pick(w.dice, 0, 0, 1, 1, 1, 2) {
		file.Attach = append(file.Attach, w.attachment())
	}
	return file
}

func (w *pipelineWriter) attachment() attachSpec {
	w.named++
	attached := attachSpec{
		Step: stepSpec{Name: fmt.Sprintf("a%d", w.named), Agent: pick(w.dice, firstAgent, secondAgent, secondAgent)},
		Mode: pick(w.dice, protocol.ModeHook, protocol.ModeHook, protocol.ModeHook, protocol.ModeHook,
			protocol.ModeParallel, protocol.ModeParallel, protocol.ModeAutonomous, protocol.ModeAutonomous, protocol.ModeStandalone),
	}
	switch {
	case attached.Mode == protocol.ModeHook:
		attached.Timing, attached.Inject, attached.Step.OnError = pick(w.dice, timings...), w.oneIn(2), pick(w.dice, "", "continue")
	case attached.Mode.TakesOver():
		attached.Step.Agent, attached.Tickets = firstAgent, []string{w.firstTicket}
	}
	if w.oneIn(2) {
		attached.Step.Retry = &retrySpec{Max: 1}
	}
	return attached
}

// publish lets later steps read one. When a member fails a group that the run goes on from, timing
// decides which of its siblings had finished, so those are never read.
func (w *pipelineWriter) publish(step stepSpec) {
	w.outputs = append(w.outputs, "${steps."+step.Name+".output}")
	if step.Schema != nil {
		w.routers = append(w.routers, "${steps."+step.Name+".kind}", "${vars.kind}")
	}
	if step.OnError == "" {
		for _, member := range step.Members {
			w.outputs = append(w.outputs, "${steps."+member.Name+".output}")
		}
	}
}

func (w *pipelineWriter) step(depth int) stepSpec {
	const deepest, mostLeaves = 2, 3
	w.named++
	step := stepSpec{Name: fmt.Sprintf("s%d", w.named)}
	switch {
	// Every fifth workload starts with a group, or too few would fall back after a member's write.
	case depth < deepest && w.leaves < mostLeaves && (w.oneIn(5) || w.named == 1 && w.workload%5 == 0):
		for range pick(w.dice, 2, 2, 2, 3) {
			step.Members = append(step.Members, w.step(depth+1))
		}
	case w.oneIn(4):
		w.leaves++
		name, params := callAt(w.workload, "${ticket.key}", step.Name, 1, 1)
		step.Tool, step.Params, w.usesTicket = name, &params, true
	case w.oneIn(25):
		w.leaves++
		step.Agent, step.Input, step.OnError = stallingAgent, w.input(), "continue"
		step.Budget = &budgetSpec{MaxSeconds: 0.5}
		return step
	default:
		w.leaves++
		step.Agent, step.Input = pick(w.dice, firstAgent, firstAgent, secondAgent), w.input()
		if w.oneIn(2) {
			step.Schema = routeSchema
		}
	}
	w.decorate(&step)
	return step
}

func (w *pipelineWriter) decorate(step *stepSpec) {
	if len(w.routers) > 0 && w.oneIn(2) {
		step.When = &whenSpec{Value: pick(w.dice, w.routers...)}
		*pick(w.dice, &step.When.Equals, &step.When.NotEquals) = pick(w.dice, routes...)
	}
	if w.oneIn(2) {
		step.Retry = &retrySpec{Max: w.between(1, 2), Backoff: pick(w.dice, 0, 0.3, 1)}
	}
	if step.OnError = pick(w.dice, "", "", "continue", "fallback"); step.Members != nil && !w.oneIn(3) {
		step.OnError = "fallback"
	}
	if step.OnError == "fallback" {
		step.Fallback = &fallbackSpec{Agent: spareAgent}
		if step.Members != nil {
			step.Fallback.Input = standsInFor + pick(w.dice, step.Members...).Name + " " + w.input()
		} else if step.Input == "" || w.oneIn(2) {
			step.Fallback.Input = w.input()
		}
	}
	if w.oneIn(10) {
		step.Approval = "required"
	}
	if w.oneIn(6) {
		step.Budget = roomyBudget
	}
}

func (w *pipelineWriter) input() string {
	words := []string{"${input}"}
	for range min(len(w.outputs), 2) {
		words = append(words, pick(w.dice, w.outputs...))
	}
	return strings.Join(words, " ")
}

// dice is a seeded source of choices. It is not safe for concurrent use.
type dice struct{ *rand.Rand }

func newDice(seed, stream uint64) dice { return dice{rand.New(rand.NewPCG(seed, stream))} }

// diceFor gives the same choices whenever it is given the same facts.
func diceFor(seed uint64, facts ...any) dice {
	digest := fnv.New64a()
	fmt.Fprintln(digest, facts...)
	return newDice(seed, digest.Sum64())
}

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

// between includes both ends.
func (d dice) between(low, high int) int { return low + d.IntN(high-low+1) }

func pick[Choice any](d dice, choices ...Choice) Choice { return choices[d.IntN(len(choices))] }
