// Package fleet measures agentfleet: the binary as it ships, driven through its HTTP API.
package fleet

import (
	"fmt"
	"slices"
	"time"

	"agentfleet/bench/report"
	"agentfleet/bench/work"
	"agentfleet/e2e/cluster"
	"agentfleet/e2e/rig"
	"agentfleet/protocol"
)

// Binary is the path of the agentfleet to measure.
type Binary string

const pollGap = 20 * time.Millisecond

var ampleCap = new(10_000 * protocol.Dollar)

var workspace = map[string]string{
	"tools.yaml": `pipelines:
  stamp:
    description: Adds the time to a text
    steps: [{transform: {jq: '` + work.StepInJQ + `'}}]
`,
	"pipelines/stamps.yaml": `steps:
  - {name: one, tool: stamp, params: {text: "${ticket.description}"}}
  - {name: two, tool: stamp, params: {text: "${steps.one.output}"}}
  - {name: three, tool: stamp, params: {text: "${steps.two.output}"}}
`,
	"pipelines/echoes.yaml": `steps:
  - {name: one, agent: assistant, input: "${ticket.description}"}
  - {name: two, agent: assistant, input: "${steps.one.output}"}
  - {name: three, agent: assistant, input: "${steps.two.output}"}
`,
	"agents/looper.yaml": `{system_prompt: Call the tool., tools: [stamp], max_iterations: 1000, max_tool_calls: 1000}`,
}

// Systems are agentfleet serve on Redis and NATS, and with no servers.
func (b Binary) Systems() []work.System {
	serve := func(embedded bool) func(rig.TB) work.Engine {
		return func(tb rig.TB) work.Engine {
			f := b.start(tb, cluster.Options{Embedded: embedded})
			// The default settings also give a worker more slots than a batch has runs in flight.
			f.AddServe(slots(2 * work.InFlight))
			return f
		}
	}
	return []work.System{
		{Name: report.Agentfleet, Runs: 10_000, Start: serve(false)},
		{Name: report.Embedded, Runs: 5000, Start: serve(true)},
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
	fleet := cluster.Start(tb, options)
	if fleet.Redis != nil {
		// Redis must not rewrite its log during a timed batch, just as PostgreSQL takes no checkpoint during one.
		fleet.Redis.Do("CONFIG", "SET", "auto-aof-rewrite-min-size", "4gb")
	}
	return engine{fleet, tb}
}

// stop frees the machine for the next fleet of the same part.
func (e engine) stop() {
	for _, node := range slices.Concat(e.Dispatchers, e.Workers) {
		node.Kill()
	}
	e.Redis.Kill()
	e.NATS.Kill()
}

func (e engine) Batch(inputs []string) []string {
	return e.outputs(e.complete("stamps", inputs, work.InFlight))
}

func (e engine) Single(input string) string { return e.single("stamps", input) }

func (e engine) single(name, input string) string {
	return e.output(e.SubmitRun(protocol.RunRequest{
		Submission: protocol.Submission{Name: name, MaxCost: ampleCap},
		Ticket:     &protocol.Ticket{Key: "T-1", Title: "A ticket", Description: input},
	}))
}

// output waits for a run to complete. The first poll comes after a pause, since polling would slow a short run.
func (e engine) output(id string) string {
	time.Sleep(pollGap)
	run := e.AwaitRun(id)
	if run.Status != protocol.Completed {
		e.tb.Fatalf("run %s is %s with the error %q and the pause %+v", id, run.Status, run.Error, run.Pause)
	}
	return run.Output
}

// complete runs a batch and returns its id.
func (e engine) complete(name string, inputs []string, concurrency int) string {
	id := e.submit(name, inputs, concurrency)
	e.await()
	return id
}

func (e engine) submit(name string, inputs []string, concurrency int) string {
	tickets := cluster.Tickets(len(inputs))
	for i, input := range inputs {
		tickets[i].Description = input
	}
	submission := protocol.Submission{Name: name, MaxCost: ampleCap}
	return e.SubmitBatch(protocol.BatchRequest{Submission: submission, Concurrency: concurrency}, tickets)
}

// await returns once every ticket of the latest batch has completed. The wait polls, since the
// event stream of a long batch can be a quarter of a second late.
func (e engine) await() {
	for client := e.Client(); ; time.Sleep(pollGap) {
		latest, err := client.Batches(e.tb.Context(), 1)
		rig.Must(e.tb, err)
		switch batch := latest[0]; {
		case !batch.AtRest():
		case batch.Counts.Completed == batch.Counts.Total:
			return
		default:
			e.tb.Fatalf("batch %s is %s with the counts %+v and the pause %+v", batch.ID, batch.Status, batch.Counts, batch.Pause)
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

func (e engine) checkEchoes(id string, inputs []string) {
	if !slices.Equal(e.outputs(id), inputs) {
		e.tb.Fatalf("the outputs of batch %s are not the provider's answers", id)
	}
}
