package provider

import (
	"cmp"
	"context"
	"encoding/json"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/packages/param"
	"github.com/openai/openai-go/v3/shared"
	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"agentfleet/protocol"
)

func init() { adapters[protocol.KindCompatible] = adapter{params: chatParams, send: callChat} }

func callChat(ctx context.Context, x *exchange, body []byte) (*generation, error) {
	service := openai.NewChatCompletionService(openAIOptions(x, body)...)
	completion, err := service.New(ctx, openai.ChatCompletionNewParams{})
	if err != nil {
		return nil, err
	}
	if completion == nil || len(completion.Choices) == 0 {
		return nil, errNoTurn
	}
	message, usage := &completion.Choices[0].Message, &completion.Usage
	if calls := message.JSON.ToolCalls; !calls.Valid() && gjson.Parse(calls.Raw()).Type != gjson.Null {
		return nil, errNoTurn
	}
	extra := message.JSON.ExtraFields
	g := &generation{
		stopReason: completion.Choices[0].FinishReason,
		reasoning:  cmp.Or(gjson.Parse(extra["reasoning_content"].Raw()).Str, gjson.Parse(extra["reasoning"].Raw()).Str),
	}
	g.Usage, g.UsageKnown = chatUsage(usage), usage.JSON.PromptTokens.Valid() && usage.JSON.CompletionTokens.Valid()
	turn := &g.Message
	turn.Text, turn.Raw = cmp.Or(chatText(message), message.Refusal), json.RawMessage(message.RawJSON())
	if message.Refusal != "" {
		turn.Stop = protocol.StopRefusal
	}
	for _, call := range message.ToolCalls {
		if !isObject(call.Function.RawJSON()) {
			return nil, errNoTurn
		}
		turn.ToolCalls = append(turn.ToolCalls, protocol.ToolCall{ID: call.ID, Name: call.Function.Name, Arguments: call.Function.Arguments})
	}
	return g, nil
}

// chatText also reads content that is a list of parts, as some reasoning models send it.
func chatText(message *openai.ChatCompletionMessage) (text string) {
	content := gjson.Parse(message.JSON.Content.Raw())
	if !content.IsArray() {
		return message.Content
	}
	for _, part := range content.Get(`#(type=="text")#.text`).Array() {
		text += part.Str
	}
	return text
}

func chatUsage(usage *openai.CompletionUsage) protocol.Usage {
	cache, extra := &usage.PromptTokensDetails, usage.JSON.ExtraFields
	// Gateways report Anthropic's cache writes under Anthropic's name.
	cacheWrite := cmp.Or(cache.CacheWriteTokens, gjson.Parse(extra["cache_creation_input_tokens"].Raw()).Int())
	counted := openAIUsage(usage.PromptTokens, cache.CachedTokens, cacheWrite, usage.CompletionTokens)
	// Some servers bill reasoning as output but count it only in the total.
	counted.Output = max(counted.Output, usage.TotalTokens-counted.Prompt())
	counted.Regional = isRegional(gjson.Parse(extra["inference_geo"].Raw()).Str)
	return counted
}

func chatParams(p *prompt) json.Marshaler {
	params := &openai.ChatCompletionNewParams{Model: p.model.ID, ReasoningEffort: shared.ReasoningEffort(p.model.Effort)}
	if p.model.Provider.UseMaxCompletionTokens {
		params.MaxCompletionTokens = param.NewOpt(p.maxOutput)
	} else {
		params.MaxTokens = param.NewOpt(p.maxOutput)
	}
	if p.flex {
		params.ServiceTier = openai.ChatCompletionNewParamsServiceTierFlex
	}
	if p.system != "" {
		params.Messages = append(params.Messages, openai.SystemMessage(p.system))
	}
	// Some servers ignore tool_choice, so tools that may not be called are left out.
	if !p.answerOnly {
		for _, tool := range p.tools {
			definition := shared.FunctionDefinitionParam{Name: tool.Name, Description: optional(tool.Description)}
			definition.SetExtraFields(map[string]any{"parameters": tool.Parameters})
			params.Tools = append(params.Tools, openai.ChatCompletionFunctionTool(definition))
		}
	}
	for _, turn := range p.turns {
		switch {
		case len(turn.Raw) > 0:
			params.Messages = append(params.Messages, chatReplay(turn))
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
	return params
}

// chatReplay changes only what a server would refuse in a request.
func chatReplay(turn protocol.Message) openai.ChatCompletionMessageParamUnion {
	var calls []json.RawMessage
	sent := gjson.GetBytes(turn.Raw, "tool_calls").Array()
	for i, call := range turn.ToolCalls[:min(len(turn.ToolCalls), len(sent))] {
		raw := patch(patch(json.RawMessage(sent[i].Raw), "id", call.ID), "type", "function")
		calls = append(calls, patchFunction(raw, "function.", call))
	}
	// OpenAI refuses an empty list of calls.
	raw, _ := sjson.DeleteBytes(patch(turn.Raw, "role", "assistant"), "tool_calls") // Only a malformed path is an error.
	if calls != nil {
		raw = patch(raw, "tool_calls", calls)
	}
	return param.Override[openai.ChatCompletionMessageParamUnion](json.RawMessage(raw))
}
