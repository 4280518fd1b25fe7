package provider

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/anthropics/anthropic-sdk-go/v2/packages/param"
	"github.com/tidwall/gjson"

	"agentfleet/protocol"
)

func init() {
	adapters[protocol.KindAnthropic] = adapter{params: anthropicParams, send: callAnthropic, messageBatches: true}
}

func anthropicOptions(x *exchange) []option.RequestOption {
	options := []option.RequestOption{
		option.WithBaseURL(x.model.Provider.BaseURL), option.WithHTTPClient(x), option.WithMaxRetries(0), option.WithoutOpenTelemetry(),
		// The SDK refuses a high output limit unless the request has an explicit timeout.
		option.WithRequestTimeout(x.timeout),
	}
	if x.workspace != "" {
		options = append(options, option.WithHeader(workspaceHeader, x.workspace))
	}
	return options
}

func callAnthropic(ctx context.Context, x *exchange, body []byte) (*generation, error) {
	service := anthropic.NewMessageService(anthropicOptions(x)...)
	message, err := service.New(ctx, anthropic.MessageNewParams{}, option.WithRequestBody("application/json", body))
	if err != nil {
		return nil, err
	}
	return readMessage(message)
}

func readMessage(message *anthropic.Message) (*generation, error) {
	if message == nil || !message.JSON.Content.Valid() {
		return nil, errNoTurn
	}
	g, usage := &generation{stopReason: string(message.StopReason)}, &message.Usage
	g.UsageKnown = usage.JSON.InputTokens.Valid() && usage.JSON.OutputTokens.Valid()
	g.Usage = protocol.Usage{
		Input: usage.InputTokens, CacheRead: usage.CacheReadInputTokens, CacheWrite: usage.CacheCreationInputTokens, Output: usage.OutputTokens,
		Regional: isRegional(usage.InferenceGeo),
	}
	turn := &g.Message
	turn.Raw = json.RawMessage(message.JSON.Content.Raw())
	if details := &message.StopDetails; message.StopReason == anthropic.StopReasonRefusal {
		turn.StopDetail = strings.Trim(string(details.Category)+": "+details.Explanation, ": ")
	}
	for _, block := range message.Content {
		switch {
		case !isObject(block.RawJSON()):
			return nil, errNoTurn
		case block.Type == "text":
			turn.Text += block.Text
		case block.Type == "tool_use":
			turn.ToolCalls = append(turn.ToolCalls, protocol.ToolCall{ID: block.ID, Name: block.Name, Arguments: arguments(block.JSON.Input.Raw())})
		}
	}
	return g, nil
}

// isRegional reads Anthropic's inference_geo. A model that has no regions reports "not_available".
func isRegional(geo string) bool {
	return !slices.Contains([]string{"", "global", "not_available"}, strings.ToLower(geo))
}

func anthropicParams(p *prompt) json.Marshaler {
	params := &anthropic.MessageNewParams{Model: p.model.ID, MaxTokens: p.maxOutput, Messages: anthropicMessages(p)}
	params.OutputConfig.Effort = anthropic.OutputConfigEffort(p.model.Effort)
	for i, text := range p.systemParts() {
		params.System = append(params.System, anthropic.TextBlockParam{Text: text})
		if i == 0 && p.marks.system {
			params.System[0].CacheControl = anthropic.NewCacheControlEphemeralParam()
		}
	}
	for _, tool := range p.tools {
		definition := anthropic.ToolParam{Name: tool.Name, InputSchema: param.Override[anthropic.ToolInputSchemaParam](tool.Parameters)}
		if tool.Description != "" {
			definition.Description = anthropic.String(tool.Description)
		}
		params.Tools = append(params.Tools, anthropic.ToolUnionParam{OfTool: &definition})
	}
	if p.answerOnly {
		// The tools stay in the request, since earlier thinking is bound to them.
		params.ToolChoice.OfNone = new(anthropic.NewToolChoiceNoneParam())
	}
	if p.enforced != nil {
		params.OutputConfig.Format.SetExtraFields(map[string]any{"schema": p.enforced})
	}
	return params
}

func anthropicMessages(p *prompt) (messages []anthropic.MessageParam) {
	for i, turn := range p.turns {
		switch {
		case len(turn.Raw) > 0:
			messages = append(messages, anthropicReplay(turn))
		case turn.Role == protocol.RoleTool:
			// All results of one turn go in one message.
			if i == 0 || p.turns[i-1].Role != protocol.RoleTool {
				messages = append(messages, anthropic.NewUserMessage())
			}
			// NewToolResultBlock would put an empty result in an empty text block, which Anthropic refuses.
			result := anthropic.ToolResultBlockParam{ToolUseID: turn.CallID, IsError: anthropic.Bool(turn.IsError)}
			result.SetExtraFields(map[string]any{"content": turn.Text})
			user := messages[len(messages)-1].OfUser
			user.Content = append(user.Content, anthropic.ContentBlockParamUnion{OfToolResult: &result})
		case turn.Role == protocol.RoleAssistant:
			messages = append(messages, anthropic.NewAssistantMessage(anthropic.NewTextBlock(turn.Text)))
		default:
			messages = append(messages, anthropic.NewUserMessage(anthropic.NewTextBlock(turn.Text)))
		}
		// With another tool_choice, Anthropic does not find the messages that earlier calls wrote.
		if user := messages[len(messages)-1].OfUser; user != nil && p.marks.onTurn(i) && !p.answerOnly {
			*user.Content[len(user.Content)-1].GetCacheControl() = anthropic.NewCacheControlEphemeralParam()
		}
	}
	return messages
}

// anthropicReplay changes only what Anthropic would refuse in a request.
func anthropicReplay(turn protocol.Message) anthropic.MessageParam {
	var blocks []anthropic.ContentBlockParamUnion
	calls := turn.ToolCalls
	for _, block := range gjson.ParseBytes(turn.Raw).Array() {
		raw := json.RawMessage(block.Raw)
		switch blockType := block.Get("type").Str; {
		case blockType == "text" && strings.TrimSpace(block.Get("text").String()) == "":
			continue
		case blockType == "tool_use" && len(calls) > 0:
			raw = patch(patch(raw, "id", calls[0].ID), "input", json.RawMessage(replayedArguments(calls[0])))
			calls = calls[1:]
		}
		blocks = append(blocks, param.Override[anthropic.ContentBlockParamUnion](raw))
	}
	return anthropic.NewAssistantMessage(blocks...)
}
