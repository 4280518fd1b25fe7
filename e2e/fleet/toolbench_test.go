package fleet

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"agentfleet/e2e/rig"
	"agentfleet/internal/store"
	"agentfleet/internal/store/engine"
	"agentfleet/internal/tool"
	"agentfleet/protocol"
	"agentfleet/server/service"
	"agentfleet/worker"
	"agentfleet/worker/model/modeltest"
	"agentfleet/worker/model/provider"
)

// The programs are never run: the bench stands in for them.
const benchTools = `
commands:
  look: {run: [go], description: Reads, effect: read}
  post: {run: [go], description: Writes, effect: write}
  deploy: {run: [go], description: Needs approval, effect: write, approval: required}
  hidden: {run: [go], description: Is granted to no agent, effect: write}
pipelines:
  chain: {steps: [{name: one, tool: look}, {name: two, tool: post}, {name: three, tool: look}]}
  release: {steps: [{name: one, tool: post}, {name: two, tool: deploy}]}
`

// bench is a fleet whose tools only note that they ran. Its agents actor and understudy may use all but hidden.
type bench struct {
	*fleet
	mu  sync.Mutex
	ran []string
	// during, if set, runs inside each tool, which is named with its turn in ran: "post#2".
	during func(ctx context.Context, use string) (string, error)
	// lookupError, if it holds one, is what finding a tool gives.
	lookupError atomic.Pointer[error]
}

// newBench has no worker yet.
func newBench(f *fleet, agentSettings string) *bench {
	b := &bench{fleet: f}
	f.tools = b
	f.write("tools.yaml", benchTools)
	for _, name := range []string{"actor", "understudy"} {
		f.write("agents/"+name+".yaml", "system_prompt: "+name+"\ntools: [look, post, deploy, chain, release]\n"+agentSettings)
	}
	return b
}

func (b *bench) work() (drain func(meanwhile func())) {
	return b.startWorker(4, provider.New(modeltest.Getenv))
}

func (b *bench) List(ctx context.Context, scope tool.Scope) (tools []tool.Tool, err error) {
	for _, name := range scope.Grant.Tools {
		found, err := b.Find(ctx, scope, name)
		if err != nil {
			return nil, err
		}
		tools = append(tools, found)
	}
	return tools, nil
}

func (b *bench) Find(_ context.Context, scope tool.Scope, name string) (tool.Tool, error) {
	if err := b.lookupError.Load(); err != nil {
		return tool.Tool{}, *err
	}
	command := scope.Toolbox.Commands[name]
	found := tool.Tool{
		Name: name, Description: command.Description, Parameters: json.RawMessage(`{"type":"object"}`),
		Effect: command.Effect, Approval: command.Approval, Resource: "command", Outside: true, Check: checkBenchArguments,
		Run: func(ctx context.Context, _ tool.Call) (tool.Output, error) { return b.runTool(ctx, name) },
	}
	if pipeline, isPipeline := scope.Toolbox.Pipelines[name]; isPipeline {
		found.Composite = true
		found.Run = func(ctx context.Context, call tool.Call) (tool.Output, error) {
			var outputs []string
			for _, step := range pipeline.Steps {
				output, err := call.Inner(ctx, step.Name, step.Tool, call.Arguments)
				if err != nil {
					return tool.Output{}, fmt.Errorf("step %s: %w", step.Name, err)
				}
				outputs = append(outputs, output.Text)
			}
			return tool.Output{Text: strings.Join(outputs, " ")}, nil
		}
	}
	return found, nil
}

func checkBenchArguments(arguments json.RawMessage) error {
	if strings.Contains(string(arguments), "wrong") {
		return errors.New("there is no parameter wrong")
	}
	return nil
}

func (b *bench) runTool(ctx context.Context, name string) (output tool.Output, err error) {
	b.mu.Lock()
	b.ran = append(b.ran, name)
	output.Text = fmt.Sprintf("%s#%d", name, len(b.ran))
	b.mu.Unlock()
	if b.during != nil {
		output.Text, err = b.during(ctx, output.Text)
	}
	return output, err
}

func (b *bench) runs() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return strings.Join(b.ran, " ")
}

func (b *bench) expect(what, got, want string) {
	b.t.Helper()
	if got != want {
		b.t.Errorf("%s: got %q, want %q", what, got, want)
	}
}

// expectUses checks the tools that really ran, and the audit's concluded uses as TOOL:OUTCOME.
func (b *bench) expectUses(id, ran, audit string) {
	b.t.Helper()
	transcripts, err := b.Transcripts(b.ctx, service.Process, id)
	b.check(err)
	var uses []string
	for _, transcript := range transcripts {
		for _, entry := range transcript.Entries {
			if use := entry.Tool; use != nil && use.Outcome != protocol.ToolStarted {
				uses = append(uses, use.Tool+":"+string(use.Outcome))
			}
		}
	}
	b.expect("the tools that ran", b.runs(), ran)
	b.expect("the audit", strings.Join(uses, " "), audit)
}

// expectResults checks what the model was told last. A result that is an error starts with "!", and
// each must contain its counterpart.
func (b *bench) expectResults(want ...string) {
	b.t.Helper()
	if got := b.lastRequest().Results(); !slices.EqualFunc(got, want, func(result protocol.Message, want string) bool {
		words, failed := strings.CutPrefix(want, "!")
		return result.IsError == failed && strings.Contains(result.Text, words)
	}) {
		b.t.Errorf("the model was told %+v, want %q", got, want)
	}
}

func (b *bench) lastRequest() modeltest.Request {
	requests := b.provider.Requests()
	return requests[len(requests)-1]
}

// expectPaid checks that no turn was bought twice, or charged otherwise than billed.
func (b *bench) expectPaid(run protocol.RunView, turns int) {
	b.t.Helper()
	if calls, bill := len(b.provider.Requests()), b.provider.Bill(); calls != turns || run.Cost != bill {
		b.t.Errorf("%d calls for %s, want %d for %s", calls, run.Cost, turns, bill)
	}
}

// suspended is a worker's way to the store, which stands still from when it is frozen until it thaws.
type suspended struct {
	engine.Engine
	frozen atomic.Bool
	thawed <-chan struct{}
}

func (s *suspended) Read(ctx context.Context, queries ...engine.Query) (engine.Reading, error) {
	if s.frozen.Load() {
		<-s.thawed
	}
	return s.Engine.Read(ctx, queries...)
}

func (s *suspended) Commit(ctx context.Context, txn engine.Txn) (engine.Outcome, error) {
	if s.frozen.Load() {
		<-s.thawed
	}
	return s.Engine.Commit(ctx, txn)
}

// loseWorkerIn submits a pipeline to a worker that is suspended inside one use of a tool, and so loses
// its lease. That worker comes back once the function given to takeOver has returned.
func (b *bench) loseWorkerIn(use, pipeline string) (id string, takeOver func(meanwhile func())) {
	thawed, thaw := gate(b.t)
	link := &suspended{Engine: b.engine, thawed: thawed}
	b.during = func(_ context.Context, current string) (string, error) {
		if current == use {
			link.frozen.Store(true)
		}
		return current, nil
	}
	own, err := store.Open(b.ctx, link)
	b.check(err)
	stop := b.background(worker.New(worker.Config{
		Store: own, Queue: b.queue, Models: provider.New(modeltest.Getenv), Tools: b, Slots: 1, Lease: lease, Log: b.log,
	}).Run)
	id = b.submit(pipeline, "input")
	rig.Eventually(b.t, "the worker to be suspended", link.frozen.Load)
	return id, func(meanwhile func()) {
		stop(func() {
			b.work()
			meanwhile()
			thaw()
		})
	}
}

func scripted(kind protocol.ProviderKind, turns ...modeltest.Answer) options {
	return options{slots: -1, provider: modeltest.Options{Kind: kind, Script: modeltest.Turns(turns...)}}
}

const actorStep = `steps: [{name: a, agent: actor}]`

var (
	providerKinds = []protocol.ProviderKind{protocol.KindAnthropic, protocol.KindOpenAI, protocol.KindCompatible}
	lastWord      = modeltest.Answer{Text: "done"}
)
