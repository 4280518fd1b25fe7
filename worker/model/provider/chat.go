package provider

import (
	"cmp"
	"context"
	"encoding/json"
	"strconv"

	"agentfleet/protocol"
	"agentfleet/worker/model"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/packages/param"
	"github.com/openai/openai-go/v3/shared"
)

func callChat(ctx context.Context, x *exchange, p prompt) (model.Reply, error) {
	service := openai.NewChatCompletionService(openAIOptions(x)...)
	completion, err := service.New(ctx, chatParams(p))
	if err != nil {
		return model.Reply{}, err
	}
	if completion == nil || len(completion.Choices) == 0 {
		return model.Reply{}, errNoTurn
	}
	usage := completion.Usage
	return model.Reply{
		Message:    chatTurn(completion.Choices[0]),
		Usage:      chatUsage(usage),
		UsageKnown: usage.JSON.PromptTokens.Valid() && usage.JSON.CompletionTokens.Valid(),
	}, nil
}

func chatParams(p prompt) openai.ChatCompletionNewParams {
	params := openai.ChatCompletionNewParams{Model: p.model.ID, ReasoningEffort: shared.ReasoningEffort(p.model.Effort)}
	if p.model.Provider.UseMaxCompletionTokens {
		params.MaxCompletionTokens = param.NewOpt(p.maxOutput)
	} else {
		params.MaxTokens = param.NewOpt(p.maxOutput)
	}
	if p.system != "" {
		params.Messages = append(params.Messages, openai.SystemMessage(p.system))
	}
	for _, turn := range p.turns {
		switch {
		case len(turn.Raw) > 0:
			params.Messages = append(params.Messages, param.Override[openai.ChatCompletionMessageParamUnion](turn.Raw))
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

func chatTurn(choice openai.ChatCompletionChoice) protocol.Message {
	message := choice.Message
	turn := protocol.Message{Text: cmp.Or(chatText(message), message.Refusal), Stop: protocol.StopEnd, Raw: json.RawMessage(message.RawJSON())}
	switch {
	case message.Refusal != "" || choice.FinishReason == "content_filter":
		turn.Stop = protocol.StopRefusal
	case choice.FinishReason == "length" || choice.FinishReason == "model_length":
		turn.Stop = protocol.StopLength
	}
	return turn
}

// chatText also reads content that is a list of parts, as some reasoning models send it.
func chatText(message openai.ChatCompletionMessage) (text string) {
	var parts []struct {
		Type string `json:"type"`
		Text string `json:"text"`
	}
	if json.Unmarshal([]byte(message.JSON.Content.Raw()), &parts) != nil {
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
	return counted
}
