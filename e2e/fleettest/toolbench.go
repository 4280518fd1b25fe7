package fleettest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"agentfleet/internal/tool"
	"agentfleet/protocol"
	"agentfleet/worker/model/modeltest"
	"agentfleet/worker/model/provider"
)

// The programs are never run, since a Bench fakes them.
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

// Bench is a fleet whose fake tools only record that they ran. Its agents actor and understudy may use all but hidden.
type Bench struct {
	*Fleet
	mu  sync.Mutex
	ran []string
	// During, if set, runs inside each tool. A use is the tool's name and its position among all uses, such as "post#2".
	During func(ctx context.Context, use string) (string, error)
	// LookupError, if set, is returned by Find.
	LookupError atomic.Pointer[error]
}

// NewBench gives a fleet the fake tools. It starts no worker.
func NewBench(f *Fleet, agentSettings string) *Bench {
	b := &Bench{Fleet: f}
	f.Tools = b
	f.Write("tools.yaml", benchTools)
	for _, name := range []string{"actor", "understudy"} {
		f.Write("agents/"+name+".yaml", "system_prompt: "+name+"\ntools: [look, post, deploy, chain, release]\n"+agentSettings)
	}
	return b
}

// StartToolWorker starts a worker that has the fake tools.
func (b *Bench) StartToolWorker() (drain func(meanwhile func())) {
	return b.StartWorker(4, provider.New(modeltest.Getenv))
}

// List implements tool.Finder.
func (b *Bench) List(ctx context.Context, scope tool.Scope) (tools []tool.Tool, err error) {
	for _, name := range scope.Grant.Tools {
		found, err := b.Find(ctx, scope, name)
		if err != nil {
			return nil, err
		}
		tools = append(tools, found)
	}
	return tools, nil
}

// Find implements tool.Finder.
func (b *Bench) Find(_ context.Context, scope tool.Scope, name string) (tool.Tool, error) {
	if err := b.LookupError.Load(); err != nil {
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

func (b *Bench) runTool(ctx context.Context, name string) (output tool.Output, err error) {
	b.mu.Lock()
	b.ran = append(b.ran, name)
	output.Text = fmt.Sprintf("%s#%d", name, len(b.ran))
	b.mu.Unlock()
	if b.During != nil {
		output.Text, err = b.During(ctx, output.Text)
	}
	return output, err
}

// ToolsRun lists the tools that have run, in order.
func (b *Bench) ToolsRun() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return strings.Join(b.ran, " ")
}

// Expect compares two texts.
func (b *Bench) Expect(what, got, want string) {
	b.T.Helper()
	if got != want {
		b.T.Errorf("%s: got %q, want %q", what, got, want)
	}
}

// ExpectResults checks what the model was told last. A result that is an error starts with "!", and
// each must contain its counterpart.
func (b *Bench) ExpectResults(want ...string) {
	b.T.Helper()
	if got := b.LastRequest().Results(); !slices.EqualFunc(got, want, func(result protocol.Message, want string) bool {
		words, failed := strings.CutPrefix(want, "!")
		return result.IsError == failed && strings.Contains(result.Text, words)
	}) {
		b.T.Errorf("the model was told %+v, want %q", got, want)
	}
}

// LastRequest returns the provider's latest request.
func (b *Bench) LastRequest() modeltest.Request {
	requests := b.Provider.Requests()
	return requests[len(requests)-1]
}

// ExpectPaid checks that no turn was bought twice, or charged otherwise than billed.
func (b *Bench) ExpectPaid(run protocol.RunView, turns int) {
	b.T.Helper()
	if calls, bill := len(b.Provider.Requests()), b.Provider.Bill(); calls != turns || run.Cost != bill {
		b.T.Errorf("%d calls for %s, want %d for %s", calls, run.Cost, turns, bill)
	}
}

// Scripted sets up a fleet with no worker, whose provider plays the turns of one conversation.
func Scripted(kind protocol.ProviderKind, turns ...modeltest.Answer) Options {
	return Options{Slots: -1, Provider: modeltest.Options{Kind: kind, Script: modeltest.Turns(turns...)}}
}

// ActorStep is a pipeline whose one step is the agent that has the tools.
const ActorStep = `steps: [{name: a, agent: actor}]`

// The kinds of provider, and answers for their scripts.
var (
	ProviderKinds = []protocol.ProviderKind{protocol.KindAnthropic, protocol.KindOpenAI, protocol.KindCompatible}
	Looks         = modeltest.Call("look", "{}")
	Posts         = modeltest.Call("post", `{"text":"first wording"}`)
	Declines      = modeltest.Answer{Stop: protocol.StopRefusal}
	CutShort      = modeltest.Answer{Text: "half a", Stop: protocol.StopLength}
	LastWord      = modeltest.Answer{Text: "done"}
)
