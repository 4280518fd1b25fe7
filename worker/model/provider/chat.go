package provider

import (
	"cmp"
	"context"
	"encoding/json"
	"strconv"
	"strings"

	"agentfleet/protocol"
	"agentfleet/worker/model"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/packages/param"
	"github.com/openai/openai-go/v3/shared"
)

func init() { adapters[protocol.KindCompatible] = callChat }

func callChat(ctx context.Context, x *exchange, p *prompt) (*generation, error) {
	params, err := chatParams(p)
	if err != nil {
		return nil, err
	}
	service := openai.NewChatCompletionService(openAIOptions(x)...)
	completion, err := service.New(ctx, *params)
	if err != nil {
		return nil, err
	}
	return chatReply(completion)
}

func chatReply(completion *openai.ChatCompletion) (*generation, error) {
	if completion == nil || len(completion.Choices) == 0 {
		return nil, errNoTurn
	}
	choice := &completion.Choices[0]
	turn, err := chatTurn(&choice.Message)
	if err != nil {
		return nil, err
	}
	usage := completion.Usage
	reply := model.Reply{
		Message:    turn,
		Usage:      chatUsage(usage),
		UsageKnown: usage.JSON.PromptTokens.Valid() && usage.JSON.CompletionTokens.Valid(),
	}
	extra := choice.Message.JSON.ExtraFields
	reasoning := cmp.Or(jsonString(extra["reasoning_content"].Raw()), jsonString(extra["reasoning"].Raw()))
	return &generation{Reply: reply, stopReason: choice.FinishReason, reasoning: reasoning}, nil
}

// jsonString is empty for any other JSON than a string.
func jsonString(raw string) (text string) {
	if raw != "" {
		_ = json.Unmarshal([]byte(raw), &text)
	}
	return text
}

func chatParams(p *prompt) (*openai.ChatCompletionNewParams, error) {
	params := &openai.ChatCompletionNewParams{Model: p.model.ID, ReasoningEffort: shared.ReasoningEffort(p.model.Effort)}
	if p.model.Provider.UseMaxCompletionTokens {
		params.MaxCompletionTokens = param.NewOpt(p.maxOutput)
	} else {
		params.MaxTokens = param.NewOpt(p.maxOutput)
	}
	if p.system != "" {
		params.Messages = append(params.Messages, openai.SystemMessage(p.system))
	}
	// Not every server heeds tool_choice, so tools that may not be called are left out.
	if !p.answerOnly {
		for _, tool := range p.tools {
			definition := function{Name: tool.Name, Description: tool.Description, Parameters: tool.Parameters}
			wrapped := fields{"type": encode("function"), "function": encode(definition)}
			params.Tools = append(params.Tools, param.Override[openai.ChatCompletionToolUnionParam](encode(wrapped)))
		}
	}
	for _, turn := range p.turns {
		switch {
		case len(turn.Raw) > 0:
			message, err := chatReplay(turn)
			if err != nil {
				return nil, err
			}
			params.Messages = append(params.Messages, param.Override[openai.ChatCompletionMessageParamUnion](encode(message)))
		case turn.Role == protocol.RoleTool:
			params.Messages = append(params.Messages, openai.ToolMessage(resultText(turn), turn.CallID))
		case turn.Role == protocol.RoleAssistant:
			params.Messages = append(params.Messages, openai.AssistantMessage(turn.Text))
		default:
			params.Messages = append(params.Messages, openai.UserMessage(turn.Text))
		}
	}
	if p.enforced != nil {
		params.ResponseFormat.OfJSONSchema = &shared.ResponseFormatJSONSchemaParam{
			JSONSchema: shared.ResponseFormatJSONSchemaJSONSchemaParam{Name: schemaName, Strict: param.NewOpt(true), Schema: p.enforced},
		}
	}
	return params, nil
}

// chatCall is one of a message's tool_calls, and the function inside it.
type chatCall struct{ outer, function fields }

func readChatTurn(raw json.RawMessage) (message fields, calls []chatCall, err error) {
	if json.Unmarshal(raw, &message) != nil || message == nil {
		return nil, nil, errNoTurn
	}
	parts, err := readParts(message["tool_calls"])
	for _, part := range parts {
		call := chatCall{outer: part}
		if json.Unmarshal(part["function"], &call.function) != nil || call.function == nil {
			return nil, nil, errNoTurn
		}
		calls = append(calls, call)
	}
	return message, calls, err
}

// chatReplay changes only what a server would refuse to take back.
func chatReplay(turn protocol.Message) (fields, error) {
	message, calls, err := readChatTurn(turn.Raw)
	if err != nil {
		return nil, err
	}
	message["role"] = encode(protocol.RoleAssistant)
	delete(message, "tool_calls")
	var mended []fields
	for i, call := range calls[:min(len(calls), len(turn.ToolCalls))] {
		mendFunction(call.function, turn.ToolCalls[i])
		call.outer["id"], call.outer["type"], call.outer["function"] = encode(turn.ToolCalls[i].ID), encode("function"), encode(call.function)
		mended = append(mended, call.outer)
	}
	if mended != nil {
		message["tool_calls"] = encode(mended)
	}
	return message, nil
}

func chatTurn(message *openai.ChatCompletionMessage) (protocol.Message, error) {
	turn := protocol.Message{Text: cmp.Or(chatText(message), message.Refusal), Raw: json.RawMessage(message.RawJSON())}
	if message.Refusal != "" {
		turn.Stop = protocol.StopRefusal
	}
	if message.JSON.ToolCalls.Raw() == "" {
		return turn, nil
	}
	_, calls, err := readChatTurn(turn.Raw)
	for _, call := range calls {
		turn.ToolCalls = append(turn.ToolCalls,
			protocol.ToolCall{ID: call.outer.text("id"), Name: call.function.text("name"), Arguments: call.function.text("arguments")})
	}
	return turn, err
}

// chatText also reads content that is a list of parts, as some reasoning models send it.
func chatText(message *openai.ChatCompletionMessage) (text string) {
	var parts []struct {
		Type string `json:"type"`
		Text string `json:"text"`
	}
	if content := message.JSON.Content.Raw(); !strings.HasPrefix(content, "[") || json.Unmarshal([]byte(content), &parts) != nil {
		return message.Content
	}
	for _, part := range parts {
		if part.Type == "text" {
			text += part.Text
		}
	}
	return text
}

func chatUsage(usage openai.CompletionUsage) protocol.Usage {
	cache := usage.PromptTokensDetails
	// Gateways report Anthropic's cache writes under Anthropic's name.
	passedOn, _ := strconv.ParseInt(usage.JSON.ExtraFields["cache_creation_input_tokens"].Raw(), 10, 64)
	counted := openAIUsage(usage.PromptTokens, cache.CachedTokens, cmp.Or(cache.CacheWriteTokens, passedOn), usage.CompletionTokens)
	// Some servers bill reasoning as output but count it only in the total.
	counted.Output = max(counted.Output, usage.TotalTokens-counted.Prompt())
	counted.Regional = isRegional(jsonString(usage.JSON.ExtraFields["inference_geo"].Raw()))
	return counted
}
