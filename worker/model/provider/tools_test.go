package provider_test

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"

	"agentfleet/internal/language/schema"
	"agentfleet/protocol"
	"agentfleet/worker/model/modeltest"
)

const pathParameter = `{"properties":{"path":{"type":"string"}},"required":["path"],"type":"object"}`

func (r *rig) offer(parameters string) {
	r.request.Messages[0].Tools = []protocol.ToolDefinition{
		{Name: "files_read", Tool: "files.read", Description: "Reads a file", Parameters: json.RawMessage(parameters)},
	}
}

// act gets a turn, keeps it as the store would, and answers its calls with the results in order.
func (r *rig) act(answer modeltest.Answer, results ...protocol.Message) (turn protocol.Message) {
	r.Helper()
	r.answer(answer)
	stored, err := json.Marshal(r.reply().Message)
	if err = errors.Join(err, json.Unmarshal(stored, &turn)); err != nil || len(turn.ToolCalls) != len(results) {
		r.Fatalf("got %+v and %v, want %d calls", turn, err, len(results))
	}
	r.request.Messages = append(r.request.Messages, turn)
	for i, result := range results {
		result.Role, result.CallID = protocol.RoleTool, turn.ToolCalls[i].ID
		r.request.Messages = append(r.request.Messages, result)
	}
	return turn
}

func TestToolCallsAreReplayedWithTheirSignatures(t *testing.T) {
	everyKind(t, func(r *rig) {
		r.offer(pathParameter)
		const arguments = `{"path":"é \"b\"","line":12345678901234567890}`
		first := r.act(modeltest.Answer{Text: "Let me look."}.And("files_read", arguments).And("files_read", `{}`),
			protocol.Message{Text: "<its text>"}, protocol.Message{Text: "no such file", IsError: true})
		if call := first.ToolCalls[0]; call.Name != "files_read" || call.Arguments != arguments || first.Text != "Let me look." || first.Stop != protocol.StopEnd {
			r.Errorf("got %+v", first)
		}
		r.act(modeltest.Call("files_read", `{"path":"empty"}`), protocol.Message{})
		r.act(modeltest.Answer{})
		sent := r.last()
		if tool := sent.Tools[0]; tool.Description != "Reads a file" || string(tool.Parameters) != pathParameter {
			r.Errorf("the tool arrived as %+v", tool)
		}
		results := sent.Results()
		if len(results) != 3 || results[0].Text != "<its text>" || results[0].IsError || results[1].Text != "no such file" || !results[1].IsError ||
			!slices.Equal(sent.Messages[1].ToolCalls, first.ToolCalls) {
			r.Errorf("sent %s", sent.Body)
		}
	})
}

func TestTheCacheFollowsAConversationThatMayGrow(t *testing.T) {
	r := newRig(t, protocol.KindAnthropic)
	r.reply()
	r.offer(pathParameter)
	for range 3 {
		r.act(modeltest.Call("files_read", `{}`), protocol.Message{Text: "text"})
	}
	r.request.AnswerOnly = true
	r.reply()
	for i, want := range [][]int{nil, {0}, {0, 2}, {2, 4}, nil} {
		if got := r.server.Requests()[i].CacheMarks; !slices.Equal(got, want) {
			t.Errorf("request %d marks %v, want %v", i+1, got, want)
		}
	}
}

func TestHistoryStaysValidWhateverTheModelWrote(t *testing.T) {
	const half = `{"path":"a/b`
	twice := modeltest.Answer{ToolCalls: []protocol.ToolCall{{ID: "0", Name: "files_read", Arguments: "{}"}, {ID: "0", Name: "files_read", Arguments: "{}"}}}
	for name, answer := range map[string]modeltest.Answer{
		"cut off at the limit": modeltest.Answer{Stop: protocol.StopLength}.And("files_read", half),
		"cut off silently":     modeltest.Call("files_read", half),
		"not an object":        modeltest.Call("files_read", `[1]`).And("files_read", "").And("files_read", "null"),
		"an impossible name":   modeltest.Call("files.read "+strings.Repeat("x", 100), `{}`).And("", `{}`),
		"no ids":               modeltest.Answer{OmitCallIDs: true}.And("files_read", `{}`).And("files_read", `{}`),
		"one id for all":       twice,
		"nothing":              {Empty: true},
		"only reasoning":       {Empty: true, Stop: protocol.StopLength},
	} {
		t.Run(name, func(t *testing.T) {
			everyKind(t, func(r *rig) {
				r.offer(pathParameter)
				for range 2 {
					turn := r.act(answer, make([]protocol.Message, len(answer.ToolCalls))...)
					if answer.Empty {
						r.request.Messages = append(r.request.Messages, protocol.Message{Role: protocol.RoleUser, Text: "Go on."})
					}
					if (turn.Stop == protocol.StopLength) != (answer.Stop == protocol.StopLength) ||
						name == "cut off silently" && turn.ToolCalls[0].Arguments != half {
						r.Errorf("got %+v", turn)
					}
				}
				r.act(modeltest.Answer{})
			})
		})
	}
}

func TestToolsWithASchema(t *testing.T) {
	everyKind(t, func(r *rig) {
		r.offer(pathParameter)
		r.request.Schema = json.RawMessage(verdict)
		r.act(modeltest.Call("files_read", `{}`), protocol.Message{Text: "text"})
		compatible := r.last().Kind == protocol.KindCompatible
		if sent := r.last(); (sent.Schema == nil) != compatible || compatible && !strings.Contains(sent.System, verdict) {
			r.Errorf("sent %s", sent.Body)
		}
		r.request.AnswerOnly = true
		if _, err := schema.Read(r.request.Schema, r.act(modeltest.Call("files_read", `{}`)).Text); err != nil {
			r.Error(err)
		}
		if sent := r.last(); sent.Schema == nil || (sent.Tools == nil) != compatible || sent.AnswerOnly == compatible {
			r.Errorf("sent %s", sent.Body)
		}
	})
}

func TestASchemaRefusedInMidConversationKeepsSignaturesValid(t *testing.T) {
	r := newRig(t, protocol.KindAnthropic)
	r.offer(pathParameter)
	r.request.Schema = json.RawMessage(verdict)
	r.act(modeltest.Call("files_read", `{}`), protocol.Message{Text: "text"})
	r.server.SetScript(func(request modeltest.Request) modeltest.Answer {
		if request.Schema != nil {
			return respond(400, `{"error":{"message":"The schema is too complex."}}`)
		}
		return modeltest.Answer{}
	})
	if _, err := schema.Read(r.request.Schema, r.reply().Message.Text); err != nil {
		t.Error(err)
	}
}

func TestAwkwardParametersAreAccepted(t *testing.T) {
	// Each value is something that the model must still be told.
	for parameters, kept := range map[string]string{
		``:                  `"properties":{}`,
		`true`:              `"type":"object"`,
		`{"type":"object"}`: `"properties":{}`,
		`{"type":["object","null"],"properties":null,"required":null}`:                                       `"properties":{}`,
		`{"$schema":"http://json-schema.org/draft-07/schema#","properties":{"$schema":{"type":"array"}}}`:    `$schema`,
		`{"properties":{"at":{"type":"array","items":[{"type":"number"},{"type":"array"}]}}}`:                `"prefixItems":[{"type":"number"}`,
		`{"properties":{"n":{"minimum":9007199254740993,"exclusiveMinimum":true,"required":true}}}`:          `9007199254740993`,
		`{"$ref":"#/definitions/a","definitions":{"a":{"properties":{"next":{"$ref":"#/definitions/a"}}}}}`:  `"properties":{"next"`,
		`{"oneOf":[{"properties":{"id":{}}},{"$ref":"#/$defs/a"}],"$defs":{"a":{"properties":{"url":{}}}}}`:  `"properties":{"id":{},"url":{}}`,
		`{"properties":{"filter[name]":{"type":"string"}},"required":["filter[name]"],"not":{"const":null}}`: `filter[name]`,
	} {
		everyKind(t, func(r *rig) {
			r.offer(parameters)
			if r.reply(); !strings.Contains(string(r.last().Tools[0].Parameters), kept) {
				r.Errorf("%s was sent as %s, without %s", parameters, r.last().Tools[0].Parameters, kept)
			}
		})
	}
}

func TestCompatibleServersVaryInTheirCalls(t *testing.T) {
	const signed = `"extra_content":{"signature":"s"}`
	r := newRig(t, protocol.KindCompatible)
	r.offer(pathParameter)
	// The reply has no role, id or type, its arguments are an object, and its finish reason announces no call.
	turn := r.act(respond(200, `{"choices":[{"finish_reason":"stop","message":{`+signed+
		`,"tool_calls":[{`+signed+`,"function":{"name":"files_read","arguments":{"path":"a"}}}]}}]}`), protocol.Message{Text: "text"})
	r.act(modeltest.Answer{})
	if sent := r.last().Messages[1].ToolCalls; !slices.Equal(sent, turn.ToolCalls) || sent[0].Arguments != `{"path":"a"}` {
		t.Errorf("got %+v, and sent %+v", turn, sent)
	}
}
