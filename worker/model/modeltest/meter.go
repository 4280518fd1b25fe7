package modeltest

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"agentfleet/internal/language/schema"
	"agentfleet/protocol"
	"agentfleet/worker/model"
)

const (
	bytesPerToken = 4
	tokensPerTurn = 4
	// sampleText is as long as the dry run's mark, so that it fits wherever the mark does.
	sampleText = "words from the model."
)

func countTokens(text string) int64 { return int64(len(text)+bytesPerToken-1) / bytesPerToken }

func inputTokens(request Request) int64 {
	tokens := preambleTokens(&request) + countTokens(request.System)
	for _, message := range request.Messages {
		tokens += tokensPerTurn + turnTokens(message.Text, message.ToolCalls)
	}
	return tokens
}

// preambleTokens counts what comes before the system prompt.
func preambleTokens(request *Request) int64 {
	tokens := countTokens(string(request.Schema))
	for _, tool := range request.Tools {
		tokens += tokensPerTurn + countTokens(tool.Name+tool.Description+string(tool.Parameters))
	}
	return tokens
}

func turnTokens(text string, calls []protocol.ToolCall) int64 {
	tokens := countTokens(text)
	for _, call := range calls {
		tokens += countTokens(call.Name + call.Arguments)
	}
	return tokens
}

// complete fills in what the script left open, and applies the output limit.
func complete(request Request, answer Answer) Answer {
	answer.Stop = cmp.Or(answer.Stop, protocol.StopEnd)
	answer.ToolCalls = madeCalls(request, answer)
	if answer.Text == "" && answer.Stop != protocol.StopRefusal && !answer.Empty && len(answer.ToolCalls) == 0 {
		answer.Text = defaultReply(request)
	}
	if !answer.FullPrice {
		answer.Usage.Tier = request.Tier
	}
	answer.Usage.Input = cmp.Or(answer.Usage.Input, inputTokens(request))
	answer.Usage.Output = cmp.Or(answer.Usage.Output, turnTokens(answer.Text, answer.ToolCalls))
	if limit := request.MaxOutputTokens; limit > 0 && answer.Usage.Output > limit {
		answer.Usage.Output, answer.Stop = limit, protocol.StopLength
		answer.Text = strings.ToValidUTF8(answer.Text[:min(int64(len(answer.Text)), limit*bytesPerToken)], "")
		if last := len(answer.ToolCalls) - 1; last >= 0 {
			arguments := answer.ToolCalls[last].Arguments
			answer.ToolCalls[last].Arguments = strings.ToValidUTF8(arguments[:min(int64(len(arguments)/2), limit*bytesPerToken)], "")
		}
	}
	return answer
}

func defaultReply(request Request) string {
	var wanted json.RawMessage
	if _, inWords, asked := strings.Cut(request.System, model.Request{}.SchemaInstruction()); asked {
		wanted = json.RawMessage(inWords)
	}
	if request.Schema != nil {
		var enforced object
		_ = json.Unmarshal(request.Schema, &enforced) // checkSchema has read it.
		heedDescriptions(enforced)
		wanted = encode(enforced)
	}
	if wanted == nil {
		return DefaultText
	}
	return strings.ReplaceAll(string(schema.Placeholder(wanted)), schema.PlaceholderText, sampleText)
}

// heedDescriptions follows, as a good model would, the rules that a reduced schema only describes.
func heedDescriptions(value any) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			heedDescriptions(item)
		}
	case object:
		for _, field := range value {
			heedDescriptions(field)
		}
		description, _ := value["description"].(string)
		for line := range strings.Lines(description) {
			_ = json.Unmarshal([]byte(line), &value) // A line of prose adds nothing.
		}
	}
}

// cost does its own arithmetic, so that it can catch a mistake in the fleet's.
func cost(usage protocol.Usage, price protocol.Rates) protocol.Money {
	const million = 1_000_000
	sum := usage.Input*int64(price.Input) + usage.CacheRead*int64(price.CacheRead) +
		usage.CacheWrite*int64(price.CacheWrite) + usage.Output*int64(price.Output)
	if usage.Regional {
		sum = (sum*11 + 9) / 10
	}
	if usage.Tier == protocol.TierFlex || usage.Tier == protocol.TierBatch {
		sum = (sum + 1) / 2
	}
	return protocol.Money((sum + million - 1) / million)
}

// window is the admitted requests, oldest first. The limits count those of the last minute.
type window []*admission

// admission counts a request's input tokens at first, and all its tokens once it is answered.
type admission struct {
	at     time.Time
	tokens int64
}

// wait is how long a request has to wait to fit the limits. An empty window takes any request.
func (w window) wait(now time.Time, tokens int64, limits protocol.RateLimits) time.Duration {
	requests := int64(1)
	for _, earlier := range slices.Backward(w) {
		left := earlier.at.Add(time.Minute).Sub(now)
		if left <= 0 {
			break
		}
		requests, tokens = requests+1, tokens+earlier.tokens
		if !within(requests, limits.RequestsPerMinute) || !within(tokens, limits.TokensPerMinute) {
			return left
		}
	}
	return 0
}

func within(count, limit int64) bool { return limit == 0 || count <= limit }
