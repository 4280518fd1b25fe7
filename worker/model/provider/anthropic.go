package provider

import (
	"context"
	"encoding/json"
	"strings"

	"agentfleet/protocol"
	"agentfleet/worker/model"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/anthropics/anthropic-sdk-go/v2/packages/param"
)

func callAnthropic(ctx context.Context, x *exchange, p prompt) (model.Reply, error) {
	service := anthropic.NewMessageService(
		option.WithBaseURL(p.model.Provider.BaseURL), option.WithHTTPClient(x), option.WithMaxRetries(0), option.WithoutOpenTelemetry(),
		// Without a timeout of the caller's, the SDK refuses high output limits.
		option.WithRequestTimeout(x.timeout),
	)
	message, err := service.New(ctx, anthropicParams(p))
	if err != nil {
		return model.Reply{}, err
	}
	if message == nil || !message.JSON.Content.Valid() {
		return model.Reply{}, errNoTurn
	}
	var text strings.Builder
	for _, block := range message.Content {
		if block.Type == "text" {
			text.WriteString(block.Text)
		}
	}
	usage := message.Usage
	return model.Reply{
		Message: protocol.Message{Text: text.String(), Stop: anthropicStop(message.StopReason), Raw: json.RawMessage(message.JSON.Content.Raw())},
		Usage: protocol.Usage{
			Input: usage.InputTokens, CacheRead: usage.CacheReadInputTokens, CacheWrite: usage.CacheCreationInputTokens, Output: usage.OutputTokens,
		},
		UsageKnown: usage.JSON.InputTokens.Valid() && usage.JSON.OutputTokens.Valid(),
	}, nil
}

func anthropicParams(p prompt) anthropic.MessageNewParams {
	params := anthropic.MessageNewParams{Model: p.model.ID, MaxTokens: p.maxOutput}
	params.OutputConfig.Effort = anthropic.OutputConfigEffort(p.model.Effort)
	if p.system != "" {
		// Every ticket shares the system prompt and nothing after it, so caching more would only add writes.
		params.System = []anthropic.TextBlockParam{{Text: p.system, CacheControl: anthropic.NewCacheControlEphemeralParam()}}
	}
	for _, turn := range p.turns {
		message := anthropic.NewUserMessage(anthropic.NewTextBlock(turn.Text))
		if turn.Role == protocol.RoleAssistant {
			message = anthropic.NewAssistantMessage(anthropic.NewTextBlock(turn.Text))
		}
		if len(turn.Raw) > 0 {
			message = param.Override[anthropic.MessageParam](json.RawMessage(`{"role":"assistant","content":` + string(turn.Raw) + `}`))
		}
		params.Messages = append(params.Messages, message)
	}
	if p.enforced != nil {
		// The SDK's own field is a map, which would lose the order of the properties.
		param.SetJSON([]byte(`{"type":"json_schema","schema":`+string(p.enforced)+`}`), &params.OutputConfig.Format)
	}
	return params
}

func anthropicStop(reason anthropic.StopReason) protocol.Stop {
	switch reason {
	case anthropic.StopReasonMaxTokens, anthropic.StopReasonModelContextWindowExceeded, anthropic.StopReasonPauseTurn:
		return protocol.StopLength
	case anthropic.StopReasonRefusal:
		return protocol.StopRefusal
	default:
		return protocol.StopEnd
	}
}
