package provider

import (
	"cmp"
	"context"
	"encoding/json"

	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/packages/param"
	"github.com/openai/openai-go/v3/responses"
	"github.com/openai/openai-go/v3/shared"
	"github.com/tidwall/gjson"

	"agentfleet/protocol"
)

// schemaName is required by OpenAI and means nothing.
const schemaName = "answer"

func init() {
	adapters[protocol.KindOpenAI] = adapter{params: responsesParams, send: callResponses, optionalBreakpoints: true}
}

func openAIOptions(x *exchange, body []byte) []option.RequestOption {
	return []option.RequestOption{
		option.WithBaseURL(x.model.Provider.BaseURL), option.WithHTTPClient(x), option.WithMaxRetries(0),
		option.WithRequestBody("application/json", body),
	}
}

// openAIUsage takes the cached tokens out of the input count, which includes them.
func openAIUsage(input, cacheRead, cacheWrite, output int64) protocol.Usage {
	// A gateway in front of Anthropic may pass on an input count that never included the cached tokens.
	if cached := cacheRead + cacheWrite; cached <= input {
		input -= cached
	}
	return protocol.Usage{Input: input, CacheRead: cacheRead, CacheWrite: cacheWrite, Output: output}
}

// optional leaves an empty text out of a request.
func optional(text string) param.Opt[string] {
	if text == "" {
		return param.Opt[string]{}
	}
	return param.NewOpt(text)
}

func callResponses(ctx context.Context, x *exchange, body []byte) (*generation, error) {
	service := responses.NewResponseService(openAIOptions(x, body)...)
	response, err := service.New(ctx, responses.ResponseNewParams{})
	if err != nil {
		return nil, err
	}
	if response == nil || !response.JSON.Output.Valid() || response.Status == responses.ResponseStatusFailed {
		return nil, errNoTurn
	}
	g := &generation{stopReason: cmp.Or(response.IncompleteDetails.Reason, string(response.Status))}
	usage, cache := &response.Usage, &response.Usage.InputTokensDetails
	g.UsageKnown = usage.JSON.InputTokens.Valid() && usage.JSON.OutputTokens.Valid()
	g.Usage = openAIUsage(usage.InputTokens, cache.CachedTokens, cache.CacheWriteTokens, usage.OutputTokens)
	turn := &g.Message
	turn.Raw = json.RawMessage(response.JSON.Output.Raw())
	for _, item := range response.Output {
		if !isObject(item.RawJSON()) {
			return nil, errNoTurn
		}
		if item.Type == "function_call" {
			turn.ToolCalls = append(turn.ToolCalls, protocol.ToolCall{ID: item.CallID, Name: item.Name, Arguments: arguments(item.JSON.Arguments.Raw())})
		}
	}
	for _, item := range response.Output {
		for _, part := range item.Content {
			switch {
			case item.Type == "reasoning":
				// OpenAI encrypts its reasoning, but servers of open models send it as text.
				g.reasoning += part.Text
			case item.Type == "message" && (item.Phase != "commentary" || len(turn.ToolCalls) > 0):
				// Commentary says what the model is about to do, so it is kept beside tool calls and left out of an answer.
				turn.Text += part.Text + part.Refusal
				if part.Type == "refusal" {
					turn.Stop = protocol.StopRefusal
				}
			}
		}
	}
	return g, nil
}

func responsesParams(p *prompt) json.Marshaler {
	params := &responses.ResponseNewParams{
		Model:           p.model.ID,
		MaxOutputTokens: param.NewOpt(p.maxOutput),
		Reasoning:       shared.ReasoningParam{Effort: shared.ReasoningEffort(p.model.Effort)},
		// By default OpenAI keeps the conversation, and may use a tier that costs more than the listed price.
		Store:       param.NewOpt(false),
		ServiceTier: responses.ResponseNewParamsServiceTierDefault,
	}
	if p.flex {
		params.ServiceTier = responses.ResponseNewParamsServiceTierFlex
	}
	for _, tool := range p.tools {
		// Strict mode is on by default, and would make every optional parameter required.
		definition := responses.FunctionToolParam{Name: tool.Name, Description: optional(tool.Description), Strict: param.NewOpt(false)}
		definition.SetExtraFields(map[string]any{"parameters": tool.Parameters})
		params.Tools = append(params.Tools, responses.ToolUnionParam{OfFunction: &definition})
	}
	if p.answerOnly {
		params.ToolChoice.OfToolChoiceMode = param.NewOpt(responses.ToolChoiceOptionsNone)
	}
	if p.breakpoints {
		// In the default mode, OpenAI writes the whole prompt, which no other ticket can read.
		params.PromptCacheOptions.Mode = "explicit"
	} else {
		params.Instructions = optional(p.system)
	}
	params.Input.OfInputItemList = responsesInput(p)
	if p.enforced != nil {
		params.Text.Format.OfJSONSchema = &responses.ResponseFormatTextJSONSchemaConfigParam{Name: schemaName, Strict: param.NewOpt(true)}
		params.Text.Format.OfJSONSchema.SetExtraFields(map[string]any{"schema": p.enforced})
	}
	return params
}

// responsesInput sends text as plain strings, which every server takes, unless the model has breakpoints.
func responsesInput(p *prompt) (items []responses.ResponseInputItemUnionParam) {
	if p.breakpoints && p.system != "" {
		// The request's instructions cannot hold a breakpoint.
		items = append(items, responsesMessage(responses.EasyInputMessageRoleDeveloper, p.marks.system, p.systemParts()...))
	}
	for i, turn := range p.turns {
		switch {
		case len(turn.Raw) > 0:
			items = append(items, responsesReplay(turn)...)
		case turn.Role == protocol.RoleTool:
			items = append(items, responsesResult(turn, p.breakpoints, p.marks.onTurn(i)))
		case turn.Role == protocol.RoleUser && p.breakpoints:
			items = append(items, responsesMessage(responses.EasyInputMessageRoleUser, p.marks.onTurn(i), turn.Text))
		default:
			items = append(items, responses.ResponseInputItemParamOfMessage(turn.Text, responses.EasyInputMessageRole(turn.Role)))
		}
	}
	return items
}

// responsesMessage puts a breakpoint after the first text if marked is set.
func responsesMessage(role responses.EasyInputMessageRole, marked bool, texts ...string) responses.ResponseInputItemUnionParam {
	parts := make(responses.ResponseInputMessageContentListParam, len(texts))
	for i, text := range texts {
		parts[i].OfInputText = &responses.ResponseInputTextParam{Text: text}
	}
	if marked {
		parts[0].OfInputText.PromptCacheBreakpoint = responses.NewResponseInputTextPromptCacheBreakpointParam()
	}
	return responses.ResponseInputItemParamOfMessage(parts, role)
}

func responsesResult(turn protocol.Message, breakpoints, marked bool) responses.ResponseInputItemUnionParam {
	result := responses.ResponseInputItemParamOfFunctionCallOutput(resultText(turn))
	if breakpoints {
		part := &responses.ResponseInputTextContentParam{Text: resultText(turn)}
		if marked {
			part.PromptCacheBreakpoint = responses.NewResponseInputTextContentPromptCacheBreakpointParam()
		}
		result = responses.ResponseInputItemParamOfFunctionCallOutput(responses.ResponseFunctionCallOutputItemListParam{{OfInputText: part}})
	}
	result.OfFunctionCallOutput.CallID = param.NewOpt(turn.CallID)
	return result
}

// responsesReplay changes only what OpenAI would refuse in a request.
func responsesReplay(turn protocol.Message) (items []responses.ResponseInputItemUnionParam) {
	output, calls := gjson.ParseBytes(turn.Raw).Array(), turn.ToolCalls
	// OpenAI refuses a reasoning item without the item that follows it, which a cut-off turn lacks.
	for len(output) > 0 && output[len(output)-1].Get("type").Str == "reasoning" {
		output = output[:len(output)-1]
	}
	for _, item := range output {
		raw := json.RawMessage(item.Raw)
		if item.Get("type").Str == "function_call" && len(calls) > 0 {
			raw, calls = patchFunction(patch(raw, "call_id", calls[0].ID), "", calls[0]), calls[1:]
		}
		items = append(items, param.Override[responses.ResponseInputItemUnionParam](raw))
	}
	return items
}
