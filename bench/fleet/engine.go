// Package fleet measures agentfleet: the binary as it ships, driven through its HTTP API.
package fleet

import (
	"fmt"
	"strings"
	"time"

	"agentfleet/bench/work"
	"agentfleet/e2e/cluster"
	"agentfleet/e2e/rig"
	"agentfleet/internal/ticket"
	"agentfleet/protocol"
	"agentfleet/server/api"
)

// Binary is the path of the agentfleet to measure.
type Binary string

// A tool pipeline has to begin with a tool, and ticket.lint with every rule off does next to nothing.
var workspace = map[string]string{
	"tools.yaml": `pipelines:
  stamp:
    description: Adds the time to a text
    params: {type: object, properties: {text: {type: string}}, required: [text]}
    steps:
      - tool: ticket.lint
        params: {ignore: [` + strings.Join(ticket.LintRules(), ", ") + `]}
        transform: {jq: '` + work.StepInJQ + `'}
`,
	"pipelines/stamps.yaml": `steps:
  - {name: one, tool: stamp, params: {text: "${ticket.description}"}}
  - {name: two, tool: stamp, params: {text: "${steps.one.output}"}}
  - {name: three, tool: stamp, params: {text: "${steps.two.output}"}}
`,
}

// Systems are agentfleet serve on Redis and NATS, and with no servers.
func (b Binary) Systems() []work.System {
	serve := func(embedded bool) func(rig.TB) work.Engine {
		return func(tb rig.TB) work.Engine {
			f := b.start(tb, cluster.Options{Embedded: embedded})
			f.AddServe(slots(work.InFlight))
			return f
		}
	}
	return []work.System{
		{Name: "agentfleet", Runs: 5000, Start: serve(false)},
		{Name: "agentfleet_embedded", Runs: 5000, Start: serve(true)},
	}
}

func slots(count int) string { return fmt.Sprint("AGENTFLEET_WORKER_SLOTS=", count) }

// engine is a fleet with the benchmark's workspace.
type engine struct {
	*cluster.Fleet
	tb rig.TB
}

func (b Binary) start(tb rig.TB, options cluster.Options) engine {
	options.Binary, options.Files = string(b), workspace
	return engine{cluster.Start(tb, options), tb}
}

func (e engine) Batch(inputs []string) func() []string {
	id := e.submit("stamps", inputs, work.InFlight)
	e.await(id)
	return func() []string { return e.outputs(id) }
}

func (e engine) Single(input string) string {
	id := e.SubmitRun(protocol.RunRequest{
		Submission: protocol.Submission{Name: "stamps"},
		Ticket:     &protocol.Ticket{Key: "T-1", Title: "A ticket", Description: input},
	})
	rig.Must(e.tb, e.Client().Watch(e.tb.Context(), api.Run, id, unheeded{}))
	return e.AwaitRun(id).Output
}

type unheeded struct{}

func (unheeded) Transition(protocol.Event)  {}
func (unheeded) Progress(protocol.Progress) {}

func (e engine) submit(name string, inputs []string, concurrency int) string {
	tickets := cluster.Tickets(len(inputs))
	for i, input := range inputs {
		tickets[i].Description = input
	}
	submission := protocol.Submission{Name: name, MaxCost: new(10_000 * protocol.Dollar)}
	return e.SubmitBatch(protocol.BatchRequest{Submission: submission, Concurrency: concurrency}, tickets)
}

// await returns once every ticket of the latest batch has completed. It asks for itself, since the
// event stream of a long batch can be a quarter of a second late.
func (e engine) await(id string) {
	for client := e.Client(); ; time.Sleep(20 * time.Millisecond) {
		latest, err := client.Batches(e.tb.Context(), 1)
		rig.Must(e.tb, err)
		switch batch := latest[0]; {
		case !batch.AtRest():
		case batch.Counts.Completed == batch.Counts.Total:
			return
		default:
			e.tb.Fatalf("batch %s is %s with the counts %+v and the pause %+v", id, batch.Status, batch.Counts, batch.Pause)
		}
	}
}

func (e engine) outputs(id string) []string {
	batch, err := e.Client().Batch(e.tb.Context(), id)
	rig.Must(e.tb, err)
	outputs := make([]string, len(batch.Tickets))
	for i, ticket := range batch.Tickets {
		outputs[i] = ticket.Output
	}
	return outputs
}
