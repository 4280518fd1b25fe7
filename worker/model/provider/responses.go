package provider

import (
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

func callResponses(ctx context.Context, x *exchange, p prompt) (model.Reply, error) {
	params, err := responsesParams(p)
	if err != nil {
		return model.Reply{}, err
	}
	service := responses.NewResponseService(openAIOptions(x)...)
	response, err := service.New(ctx, params)
	if err != nil {
		return model.Reply{}, err
	}
	if response == nil || !response.JSON.Output.Valid() || response.Status == responses.ResponseStatusFailed {
		return model.Reply{}, errNoTurn
	}
	usage, cache := response.Usage, response.Usage.InputTokensDetails
	return model.Reply{
		Message:    responsesTurn(response),
		Usage:      openAIUsage(usage.InputTokens, cache.CachedTokens, cache.CacheWriteTokens, usage.OutputTokens),
		UsageKnown: usage.JSON.InputTokens.Valid() && usage.JSON.OutputTokens.Valid(),
	}, nil
}

func responsesParams(p prompt) (responses.ResponseNewParams, error) {
	params := responses.ResponseNewParams{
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
	input := &params.Input.OfInputItemList
	for _, turn := range p.turns {
		if len(turn.Raw) == 0 {
			*input = append(*input, responses.ResponseInputItemParamOfMessage(turn.Text, responses.EasyInputMessageRole(turn.Role)))
			continue
		}
		var items []json.RawMessage
		if err := json.Unmarshal(turn.Raw, &items); err != nil {
			return params, fmt.Errorf("read a saved turn: %w", err)
		}
		for _, item := range items {
			*input = append(*input, param.Override[responses.ResponseInputItemUnionParam](item))
		}
	}
	if p.enforced != nil {
		// The SDK's own field is a map, which would lose the order of the properties.
		format := fmt.Sprintf(`{"format":{"type":"json_schema","name":%q,"strict":true,"schema":%s}}`, schemaName, p.enforced)
		param.SetJSON([]byte(format), &params.Text)
	}
	return params, nil
}

func responsesTurn(response *responses.Response) protocol.Message {
	turn := protocol.Message{Stop: protocol.StopEnd, Raw: json.RawMessage(response.JSON.Output.Raw())}
	if response.Status == responses.ResponseStatusIncomplete {
		turn.Stop = protocol.StopLength
	}
	if response.IncompleteDetails.Reason == "content_filter" {
		turn.Stop = protocol.StopRefusal
	}
	for _, item := range response.Output {
		// Commentary is the model saying what it is about to do.
		if item.Type != "message" || item.Phase == "commentary" {
			continue
		}
		for _, part := range item.Content {
			turn.Text += part.Text + part.Refusal
			if part.Type == "refusal" {
				turn.Stop = protocol.StopRefusal
			}
		}
	}
	return turn
}
