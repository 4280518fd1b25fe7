package model_test

import (
	"encoding/json"
	"strings"
	"testing"

	"agentfleet/internal/language/schema"
	"agentfleet/protocol"
	"agentfleet/worker/model"
)

func TestInputBoundCoversEveryByteAndLittleMore(t *testing.T) {
	const size, slack = 10_000, 300
	for name, message := range map[string]protocol.Message{
		"ASCII":            {Text: strings.Repeat("a", size)},
		"wide characters":  {Text: strings.Repeat("😀", size/4)},
		"a replayed turn":  {Text: "short", Raw: json.RawMessage(`"` + strings.Repeat("s", size) + `"`)},
		"text in its turn": {Text: strings.Repeat("a", size), Raw: json.RawMessage(`"` + strings.Repeat("a", size) + `"`)},
	} {
		if got := (model.Request{Messages: []protocol.Message{message}}).InputBound(); got <= size || got > size+slack {
			t.Errorf("%s: the bound for %d bytes is %d", name, size, got)
		}
	}
}

func TestInputBoundCoversToolsAndEncryptedReasoning(t *testing.T) {
	const size, slack = 10_000, 2000
	long := strings.Repeat("a", size)
	for name, message := range map[string]protocol.Message{
		"a description": {Tools: []protocol.ToolDefinition{{Name: "t", Description: long}}},
		"parameters":    {Tools: []protocol.ToolDefinition{{Name: "t", Parameters: json.RawMessage(`{"title":"` + long + `"}`)}}},
		"arguments":     {ToolCalls: []protocol.ToolCall{{ID: "1", Name: "t", Arguments: long}}},
		"a result":      {Role: protocol.RoleTool, CallID: "1", Text: long},
		"reasoning":     {Raw: json.RawMessage(`"sealed"`), Tokens: size},
	} {
		if got := (model.Request{Messages: []protocol.Message{message}}).InputBound(); got <= size || got > size+slack {
			t.Errorf("%s: the bound for %d bytes is %d", name, size, got)
		}
	}
}

func TestInputBoundCountsASchemaAsItIsSent(t *testing.T) {
	// The definition is written once, and sent three times.
	const use = `{"$ref":"#/$defs/a"}`
	raw := `{"$defs":{"a":{"type":"string","description":"` + strings.Repeat("d", 5000) + `"}},` +
		`"properties":{"x":` + use + `,"y":` + use + `,"z":` + use + `}}`
	for kind, copies := range map[protocol.ProviderKind]int64{protocol.KindAnthropic: 3, protocol.KindOpenAI: 3, protocol.KindCompatible: 4} {
		request := model.Request{Model: protocol.Model{Provider: protocol.Provider{Kind: kind}}, Schema: json.RawMessage(raw)}
		if got := request.InputBound(); got/5000 != copies {
			t.Errorf("%s: the bound is %d, want a little over %d", kind, got, copies*5000)
		}
	}
}

func TestDryRunIsMarkedAndFree(t *testing.T) {
	for _, raw := range []string{"", `{"required":["why"],"properties":{"why":{"type":"string"}}}`} {
		reply, err := model.DryRun{}.Call(t.Context(), model.Request{Schema: json.RawMessage(raw)})
		if err != nil || !reply.UsageKnown || reply.Usage.Total() != 0 || !strings.Contains(reply.Message.Text, "dry run") {
			t.Errorf("got %+v, %v", reply, err)
		}
		if _, err := schema.Read(json.RawMessage(raw), reply.Message.Text); raw != "" && err != nil {
			t.Error(err)
		}
	}
}
