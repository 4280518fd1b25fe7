package pipeline_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"agentfleet/config"
	"agentfleet/dispatcher/plan"
	"agentfleet/internal/tool"
	"agentfleet/protocol"
	"agentfleet/worker/tool/pipeline"
)

const digest = `commands:
  open_prs: {run: [unused], effect: read}
  notify: {run: [unused]}
  greet: {run: [unused]}
pipelines:
  digest:
    steps:
      - {name: list, tool: open_prs, params: {status: open}}
      - {name: ids, transform: extract_ids}
      - name: post
        tool: notify
        params: {ids: $prev, to: [{room: $input.channel}], text: "$prev in $input.channel, for $5 and $$prev.", first: $prev.0}
  nested:
    params: {type: object, properties: {room: {}, urgent: {type: boolean}}}
    steps:
      - {name: inner, tool: digest, params: {channel: $input.room}}
      - {name: again, tool: notify, params: {room: $prev.to.0.room, urgent: $input.urgent}}
      - {name: whole, tool: notify, params: $prev, transform: {jq: '"\(.) for \($input.room)"'}}
  text:
    steps:
      - {name: greet, tool: greet}
      - {name: post, tool: notify, params: {said: $prev}}
      - {name: wrong, tool: notify, params: {said: $prev.siad}}
`

// caller runs the tool pipelines of digest, and answers for its commands.
type caller struct {
	*testing.T
	toolbox protocol.Toolbox
	// pullRequests is the answer of open_prs.
	pullRequests string
}

func newCaller(t *testing.T) *caller {
	t.Helper()
	dir := t.TempDir()
	if err := errors.Join(os.Mkdir(filepath.Join(dir, "agents"), 0o755), os.WriteFile(filepath.Join(dir, "tools.yaml"), []byte(digest), 0o644),
		os.WriteFile(filepath.Join(dir, "agents/a.yaml"), []byte("system_prompt: Act.\ntools: [nested, text]"), 0o644)); err != nil {
		t.Fatal(err)
	}
	compiled, err := plan.Compile(config.Load(dir), plan.Target{Agent: "a"}, plan.Options{DryRun: true, KeysElsewhere: true})
	if err != nil {
		t.Fatal(err)
	}
	// A worker has the snapshot only as JSON.
	c := &caller{T: t}
	stored, err := json.Marshal(compiled.Snapshot.Toolbox)
	if err := errors.Join(err, json.Unmarshal(stored, &c.toolbox)); err != nil {
		t.Fatal(err)
	}
	return c
}

func (c *caller) run(ctx context.Context, _, name string, arguments json.RawMessage) (tool.Output, error) {
	switch name {
	case "open_prs":
		return tool.Output{Text: c.pullRequests, Structured: true}, nil
	case "notify":
		return tool.Output{Text: string(arguments), Structured: true}, nil
	case "greet":
		return tool.Output{Text: "hello"}, nil
	}
	return pipeline.Tool(name, c.toolbox.Pipelines[name]).Run(ctx, tool.Call{Arguments: arguments, Inner: c.run})
}

func (c *caller) gives(name, arguments, text string, structured bool) {
	c.Helper()
	if got, err := c.run(c.Context(), "", name, json.RawMessage(arguments)); err != nil || got.Text != text || got.Structured != structured {
		c.Errorf("%s %s gave %+v, %v; want %q (structured: %t)", name, arguments, got, err, text, structured)
	}
}

func (c *caller) fails(name, arguments string, texts ...string) {
	c.Helper()
	_, err := c.run(c.Context(), "", name, json.RawMessage(arguments))
	_, isMissing := errors.AsType[*tool.MissingError](err)
	for _, text := range texts {
		if isMissing || errors.Is(err, tool.ErrCutOff) || !strings.Contains(fmt.Sprint(err), text) {
			c.Errorf("%s %s: got %v, want a plain failure with %q", name, arguments, err, text)
		}
	}
}

func TestAToolPipelineKeepsTypesAndExpandsNothingTwice(t *testing.T) {
	t.Parallel()
	c := newCaller(t)
	c.pullRequests = `{"total":2,"items":[{"id":9007199254740993},{"id":"$input.channel"}]}`
	c.gives("digest", `{"channel":7}`, `{"first":9007199254740993,"ids":[9007199254740993,"$input.channel"],`+
		`"text":"[9007199254740993,\"$input.channel\"] in 7, for $5 and $prev.","to":[{"room":7}]}`, true)
	c.gives("nested", `{"room":"ops","urgent":false}`, `{"room":"ops","urgent":false} for ops`, false)
	c.gives("nested", `{"room":"ops"}`, `{"room":"ops"} for ops`, false)

	c.fails("text", `{}`, `step wrong: there is no $prev.siad; did you mean "said"?`)
	c.pullRequests = `[{"id":1},{"number":2}]`
	c.fails("digest", `{"channel":7}`, "step ids", "item 2 of the list has no id")
}

func TestAFirstStepThatOnlyTransformsTakesTheArguments(t *testing.T) {
	t.Parallel()
	c := newCaller(t)
	c.toolbox.Pipelines["sum"] = protocol.ToolPipeline{Steps: []protocol.ToolStep{{Transform: protocol.Transform{JQ: ".a + $input.b"}}}}
	c.gives("sum", `{"a":1,"b":2}`, "3", true)
}

func TestAToolPipelineActsOnlyThroughItsCallerAndStopsAtAnError(t *testing.T) {
	t.Parallel()
	found := pipeline.Tool("text", newCaller(t).toolbox.Pipelines["text"])
	parked, calls := errors.New("parked"), ""
	inner := func(_ context.Context, step, name string, arguments json.RawMessage) (tool.Output, error) {
		if calls += step + " " + name + " " + string(arguments) + "; "; name == "notify" {
			return tool.Output{}, parked
		}
		return tool.Output{Text: "42"}, nil
	}
	_, err := found.Run(t.Context(), tool.Call{Arguments: json.RawMessage(`{}`), Inner: inner})
	if !found.Composite || !errors.Is(err, parked) || calls != `greet greet {}; post notify {"said":"42"}; ` {
		t.Errorf("composite: %t, error: %v, calls: %s", found.Composite, err, calls)
	}
}

func TestAStoredPipelineThatFillsInAShellCommandIsRefused(t *testing.T) {
	t.Parallel()
	c := newCaller(t)
	command := protocol.Value{Text: protocol.Template{{Text: "echo "}, {Source: protocol.SourceInput, Path: []string{"word"}}}}
	c.toolbox.Pipelines["old"] = protocol.ToolPipeline{Steps: []protocol.ToolStep{
		{Name: "say", Tool: "shell.run", Params: &protocol.Value{Object: map[string]protocol.Value{"command": command}}},
	}}
	c.fails("old", `{"word":"hello"}`, "start the work again")
}
