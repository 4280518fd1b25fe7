package provider

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	"agentfleet/protocol"
	"agentfleet/worker/model"

	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/packages/param"
	"github.com/openai/openai-go/v3/responses"
	"github.com/openai/openai-go/v3/shared"
)

func init() { adapters[protocol.KindOpenAI] = callResponses }

func openAIOptions(x *exchange) []option.RequestOption {
	return []option.RequestOption{option.WithBaseURL(x.model.Provider.BaseURL), option.WithHTTPClient(x), option.WithMaxRetries(0)}
}

// openAIUsage takes the cached tokens out of the input count, which includes them.
func openAIUsage(input, cacheRead, cacheWrite, output int64) protocol.Usage {
	// A gateway in front of Anthropic may pass on a count that never included them.
	if cached := cacheRead + cacheWrite; cached <= input {
		input -= cached
	}
	return protocol.Usage{Input: input, CacheRead: cacheRead, CacheWrite: cacheWrite, Output: output}
}

func callResponses(ctx context.Context, x *exchange, p *prompt) (*generation, error) {
	params, err := responsesParams(p)
	if err != nil {
		return nil, err
	}
	service := responses.NewResponseService(openAIOptions(x)...)
	response, err := service.New(ctx, *params)
	if err != nil {
		return nil, err
	}
	return responsesReply(response)
}

func responsesReply(response *responses.Response) (*generation, error) {
	if response == nil || !response.JSON.Output.Valid() || response.Status == responses.ResponseStatusFailed {
		return nil, errNoTurn
	}
	turn, err := responsesTurn(response)
	if err != nil {
		return nil, err
	}
	usage, cache := response.Usage, response.Usage.InputTokensDetails
	reply := model.Reply{
		Message:    turn,
		Usage:      openAIUsage(usage.InputTokens, cache.CachedTokens, cache.CacheWriteTokens, usage.OutputTokens),
		UsageKnown: usage.JSON.InputTokens.Valid() && usage.JSON.OutputTokens.Valid(),
	}
	g := &generation{Reply: reply, stopReason: cmp.Or(response.IncompleteDetails.Reason, string(response.Status))}
	for _, item := range response.Output {
		// OpenAI encrypts its reasoning, but servers of open models send it as text.
		if item.Type == "reasoning" {
			for _, part := range item.Content {
				g.reasoning += part.Text
			}
		}
	}
	return g, nil
}

func responsesParams(p *prompt) (*responses.ResponseNewParams, error) {
	params := &responses.ResponseNewParams{
		Model:           p.model.ID,
		MaxOutputTokens: param.NewOpt(p.maxOutput),
		// By default OpenAI keeps the conversation, and may use a tier that costs more than the listed price.
		Store:       param.NewOpt(false),
		ServiceTier: responses.ResponseNewParamsServiceTierDefault,
	}
	params.Reasoning.Effort = shared.ReasoningEffort(p.model.Effort)
	if p.system != "" {
		params.Instructions = param.NewOpt(p.system)
	}
	for _, tool := range p.tools {
		// Left unsaid, strict is on, and makes every optional parameter required.
		definition := function{Type: "function", Name: tool.Name, Description: tool.Description, Parameters: tool.Parameters, Strict: new(false)}
		params.Tools = append(params.Tools, param.Override[responses.ToolUnionParam](encode(definition)))
	}
	if p.answerOnly {
		params.ToolChoice.OfToolChoiceMode = param.NewOpt(responses.ToolChoiceOptionsNone)
	}
	for _, turn := range p.turns {
		items, err := responsesItems(turn)
		if err != nil {
			return nil, err
		}
		for _, item := range items {
			params.Input.OfInputItemList = append(params.Input.OfInputItemList, param.Override[responses.ResponseInputItemUnionParam](encode(item)))
		}
	}
	if p.enforced != nil {
		// The SDK's own field is a map, which would lose the order of the properties.
		format := fmt.Sprintf(`{"format":{"type":"json_schema","name":%q,"strict":true,"schema":%s}}`, schemaName, p.enforced)
		param.SetJSON([]byte(format), &params.Text)
	}
	return params, nil
}

// responsesItems changes a model's turn only where OpenAI would refuse to take it back.
func responsesItems(turn protocol.Message) ([]fields, error) {
	if turn.Role == protocol.RoleTool {
		return []fields{{"type": encode("function_call_output"), "call_id": encode(turn.CallID), "output": encode(resultText(turn))}}, nil
	}
	if len(turn.Raw) == 0 {
		return []fields{{"role": encode(turn.Role), "content": encode(turn.Text)}}, nil
	}
	items, err := readParts(turn.Raw)
	calls := turn.ToolCalls
	for _, item := range items {
		if item.text("type") == "function_call" && len(calls) > 0 {
			item["call_id"] = encode(calls[0].ID)
			mendFunction(item, calls[0])
			calls = calls[1:]
		}
	}
	// Reasoning is refused without the item that it led to, which a cut-off turn lacks.
	for len(items) > 0 && items[len(items)-1].text("type") == "reasoning" {
		items = items[:len(items)-1]
	}
	return items, err
}

func responsesTurn(response *responses.Response) (protocol.Message, error) {
	turn := protocol.Message{Raw: json.RawMessage(response.JSON.Output.Raw())}
	items, err := readParts(turn.Raw)
	for _, item := range items {
		if item.text("type") == "function_call" {
			turn.ToolCalls = append(turn.ToolCalls, protocol.ToolCall{ID: item.text("call_id"), Name: item.text("name"), Arguments: item.text("arguments")})
		}
	}
	for _, item := range response.Output {
		// Commentary is the model saying what it is about to do, and no part of an answer.
		if item.Type != "message" || item.Phase == "commentary" && len(turn.ToolCalls) == 0 {
			continue
		}
		for _, part := range item.Content {
			turn.Text += part.Text + part.Refusal
			if part.Type == "refusal" {
				turn.Stop = protocol.StopRefusal
			}
		}
	}
	return turn, err
}
