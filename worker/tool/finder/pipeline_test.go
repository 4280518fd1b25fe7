package finder_test

import (
	"context"
	"encoding/json"
	"errors"
	"testing"

	"agentfleet/internal/tool"
	"agentfleet/protocol"
	"agentfleet/worker/tool/pipeline"
)

const digest = `commands:
  open_prs: {run: [SELF, cat, prs], effect: read}
  notify: {run: [SELF, echo]}
  greet: {run: [SELF, say, hello]}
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

func TestAToolPipelineKeepsTypesAndExpandsNothingTwice(t *testing.T) {
	t.Parallel()
	b := newBench(t, digest, "digest, nested, text")
	b.write("prs", `{"total": 2, "items": [{"id": 9007199254740993}, {"id": "$input.channel"}]}`)
	b.gives("digest", `{"channel":7}`, `{"first":9007199254740993,"ids":[9007199254740993,"$input.channel"],`+
		`"text":"[9007199254740993,\"$input.channel\"] in 7, for $5 and $prev.","to":[{"room":7}]}`, true)
	b.gives("nested", `{"room":"ops","urgent":false}`, `{"room":"ops","urgent":false} for ops`, false)
	b.gives("nested", `{"room":"ops"}`, `{"room":"ops"} for ops`, false)

	b.fails("digest", `{}`, failed, "missing property 'channel'")
	b.fails("text", `{}`, failed, `step wrong: there is no $prev.siad; did you mean "said"?`)
	b.write("prs", `[{"id": 1}, {"number": 2}]`)
	b.fails("digest", `{"channel":7}`, failed, "step ids", "item 2 of the list has no id")
}

func TestAFirstStepThatOnlyTransformsTakesTheArguments(t *testing.T) {
	t.Parallel()
	found := pipeline.Tool("sum", protocol.ToolPipeline{Steps: []protocol.ToolStep{{Transform: protocol.Transform{JQ: ".a + $input.b"}}}})
	output, err := found.Run(t.Context(), toolCall(`{"a":1,"b":2}`))
	equal(t, "error", err, nil)
	equal(t, "output", output.Text, "3")
}

func TestAToolPipelineActsOnlyThroughItsCallerAndStopsAtAnError(t *testing.T) {
	t.Parallel()
	b := newBench(t, digest, "text")
	found, err := b.finder.Find(t.Context(), b.scope, "text")
	b.check(err)
	parked, calls, call := errors.New("parked"), "", toolCall(`{}`)
	call.Inner = func(_ context.Context, step, name string, arguments json.RawMessage) (tool.Output, error) {
		if calls += step + " " + name + " " + string(arguments) + "; "; name == "notify" {
			return tool.Output{}, parked
		}
		return tool.Output{Text: "42"}, nil
	}
	_, err = found.Run(t.Context(), call)
	equal(t, "composite, with its caller's error", found.Composite && errors.Is(err, parked), true)
	equal(t, "calls", calls, `greet greet {}; post notify {"said":"42"}; `)
}

func TestAStoredPipelineThatFillsInAShellCommandIsRefused(t *testing.T) {
	t.Parallel()
	b := newBench(t, digest, "digest")
	command := protocol.Value{Text: protocol.Template{{Text: "echo "}, {Source: protocol.SourceInput, Path: []string{"word"}}}}
	b.scope.Toolbox.Pipelines["old"] = protocol.ToolPipeline{Parameters: json.RawMessage(tool.AnyObject), Steps: []protocol.ToolStep{
		{Name: "say", Tool: "shell.run", Params: &protocol.Value{Object: map[string]protocol.Value{"command": command}}},
	}}
	b.fails("old", `{"word":"hello"}`, failed, "start the work again")
}
