package provider

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"agentfleet/protocol"
	"agentfleet/worker/model"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/anthropics/anthropic-sdk-go/v2/packages/param"
)

func init() { adapters[protocol.KindAnthropic] = callAnthropic }

func callAnthropic(ctx context.Context, x *exchange, p *prompt) (*generation, error) {
	params, err := anthropicParams(p)
	if err != nil {
		return nil, err
	}
	service := anthropic.NewMessageService(
		option.WithBaseURL(p.model.Provider.BaseURL), option.WithHTTPClient(x), option.WithMaxRetries(0), option.WithoutOpenTelemetry(),
		// Without a timeout of the caller's, the SDK refuses high output limits.
		option.WithRequestTimeout(x.timeout),
	)
	if p.workspace != "" {
		service.Options = append(service.Options, option.WithHeader(workspaceHeader, p.workspace))
	}
	message, err := service.New(ctx, *params)
	if err != nil {
		return nil, err
	}
	return anthropicReply(message)
}

func anthropicReply(message *anthropic.Message) (*generation, error) {
	if message == nil || !message.JSON.Content.Valid() {
		return nil, errNoTurn
	}
	turn, err := anthropicTurn(message)
	if err != nil {
		return nil, err
	}
	usage := message.Usage
	reply := model.Reply{
		Message: turn,
		Usage: protocol.Usage{
			Input: usage.InputTokens, CacheRead: usage.CacheReadInputTokens, CacheWrite: usage.CacheCreationInputTokens, Output: usage.OutputTokens,
			Regional: isRegional(usage.InferenceGeo),
		},
		UsageKnown: usage.JSON.InputTokens.Valid() && usage.JSON.OutputTokens.Valid(),
	}
	return &generation{Reply: reply, stopReason: string(message.StopReason)}, nil
}

// isRegional reads Anthropic's inference_geo. A model that has no regions reports "not_available".
func isRegional(geo string) bool {
	return !slices.Contains([]string{"", "global", "not_available"}, strings.ToLower(geo))
}

func anthropicTurn(message *anthropic.Message) (protocol.Message, error) {
	turn := protocol.Message{Raw: json.RawMessage(message.JSON.Content.Raw())}
	if details := &message.StopDetails; message.StopReason == anthropic.StopReasonRefusal {
		turn.StopDetail = strings.Trim(string(details.Category)+": "+details.Explanation, ": ")
	}
	blocks, err := readParts(turn.Raw)
	var text strings.Builder
	for _, block := range blocks {
		switch block.text("type") {
		case "text":
			text.WriteString(block.text("text"))
		case "tool_use":
			turn.ToolCalls = append(turn.ToolCalls, protocol.ToolCall{ID: block.text("id"), Name: block.text("name"), Arguments: block.text("input")})
		}
	}
	turn.Text = text.String()
	return turn, err
}

func anthropicParams(p *prompt) (*anthropic.MessageNewParams, error) {
	params := &anthropic.MessageNewParams{Model: p.model.ID, MaxTokens: p.maxOutput}
	params.OutputConfig.Effort = anthropic.OutputConfigEffort(p.model.Effort)
	if p.system != "" {
		// Every ticket shares the tools and the system prompt, up to its skills and knowledge.
		params.System = []anthropic.TextBlockParam{{Text: p.system, CacheControl: anthropic.NewCacheControlEphemeralParam()}}
		if p.shared > 0 {
			params.System[0].Text = p.system[:p.shared]
			params.System = append(params.System, anthropic.TextBlockParam{Text: p.system[p.shared:]})
		}
	}
	for _, tool := range p.tools {
		definition := fields{"name": encode(tool.Name), "input_schema": tool.Parameters}
		if tool.Description != "" {
			definition["description"] = encode(tool.Description)
		}
		params.Tools = append(params.Tools, param.Override[anthropic.ToolUnionParam](encode(definition)))
	}
	if p.answerOnly {
		// The tools stay, since earlier thinking is bound to them.
		params.ToolChoice.OfNone = new(anthropic.NewToolChoiceNoneParam())
	}
	messages, err := anthropicMessages(p.turns)
	// Only a conversation that may call tools is likely to be sent again, and so to repay a cache write.
	if len(p.tools) > 0 && !p.answerOnly {
		markForCaching(messages)
	}
	for _, message := range messages {
		params.Messages = append(params.Messages, param.Override[anthropic.MessageParam](encode(message)))
	}
	if p.enforced != nil {
		// The SDK's own field is a map, which would lose the order of the properties.
		param.SetJSON([]byte(`{"type":"json_schema","schema":`+string(p.enforced)+`}`), &params.OutputConfig.Format)
	}
	return params, err
}

type anthropicMessage struct {
	Role    protocol.Role `json:"role"`
	Content []fields      `json:"content"`
}

func anthropicMessages(turns []protocol.Message) (messages []anthropicMessage, err error) {
	for i, turn := range turns {
		message := anthropicMessage{Role: turn.Role}
		switch {
		case len(turn.Raw) > 0:
			if message.Content, err = anthropicReplay(turn); err != nil {
				return nil, err
			}
		case turn.Role == protocol.RoleTool:
			// A turn's results go in one message.
			if message.Role = protocol.RoleUser; i > 0 && turns[i-1].Role == protocol.RoleTool {
				message, messages = messages[len(messages)-1], messages[:len(messages)-1]
			}
			message.Content = append(message.Content, fields{
				"type": encode("tool_result"), "tool_use_id": encode(turn.CallID), "content": encode(turn.Text), "is_error": encode(turn.IsError),
			})
		default:
			message.Content = []fields{{"type": encode("text"), "text": encode(turn.Text)}}
		}
		messages = append(messages, message)
	}
	return messages, nil
}

// anthropicReplay changes only what Anthropic would refuse to take back.
func anthropicReplay(turn protocol.Message) ([]fields, error) {
	blocks, err := readParts(turn.Raw)
	calls := turn.ToolCalls
	for _, block := range blocks {
		if block.text("type") == "tool_use" && len(calls) > 0 {
			block["id"], block["input"] = encode(calls[0].ID), json.RawMessage(replayedArguments(calls[0]))
			calls = calls[1:]
		}
	}
	return slices.DeleteFunc(blocks, func(block fields) bool {
		return block.text("type") == "text" && strings.TrimSpace(block.text("text")) == ""
	}), err
}

// markForCaching marks the end of this call's prompt, for the next call to read, and the end of the
// previous one, which Anthropic would not find by itself more than twenty blocks back.
func markForCaching(messages []anthropicMessage) {
	marks := 2
	for _, message := range slices.Backward(messages) {
		if message.Role == protocol.RoleUser && marks > 0 {
			message.Content[len(message.Content)-1]["cache_control"] = encode(anthropic.NewCacheControlEphemeralParam())
			marks--
		}
	}
}
