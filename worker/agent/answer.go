package agent

import (
	"context"
	"fmt"
	"strings"

	"agentfleet/internal/store"
	"agentfleet/protocol"
)

// A tool's message is shortened to a size between these, by the room left in the context window.
const leastResultBytes, mostResultBytes = 1 << 10, 96 << 10

// answer runs the tool call at a position in the latest turn, and saves the message for the model. The turn's
// unanswered calls share the room for results.
func (a *Attempt) answer(ctx, leased context.Context, position, unanswered int) error {
	conv := &a.conv
	name, arguments, err := conv.toolCall(position)
	use := request{place: conv.place(position), tool: name, arguments: arguments}
	var observation store.Observation
	if err != nil {
		observation, err = use.refused(err.Error()), a.roomForToolCall(use.place)
	} else {
		observation, err = a.use(ctx, leased, use)
	}
	if err != nil {
		return err
	}
	text := shorten(observation.Use.Output, a.resultRoom(unanswered))
	observation.Message = &protocol.Message{
		Role: protocol.RoleTool, CallID: conv.turn.Message.ToolCalls[position].ID, Text: text, IsError: !observation.Use.Success,
	}
	// Only a write keeps its whole output, since a later attempt may replay it with more room or inside a tool pipeline.
	if observation.Use.Effect != protocol.EffectWrite {
		observation.Use.Output = ""
	}
	return a.observe(ctx, observation)
}

// resultRoom gives a turn's results half of what the context window has left, so that later turns have some too.
func (a *Attempt) resultRoom(results int) int {
	room := (int(a.inputRoom()-a.conv.turnTokens())*protocol.BytesPerToken/2 - a.conv.answerBytes) / results
	return min(max(room, leastResultBytes), mostResultBytes)
}

// inputRoom is the part of the context window, in tokens, that a reply leaves for the prompt.
func (a *Attempt) inputRoom() int64 {
	window := a.agent.Model.Window()
	return window - min(a.agent.Model.MaxOutputTokens, window/2)
}

// shorten keeps a text's start and end, where summaries and errors usually are, and says what it left out.
func shorten(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	head, tail := strings.ToValidUTF8(text[:limit*3/4], ""), strings.ToValidUTF8(text[len(text)-limit/4:], "")
	return fmt.Sprintf("%s\n[shortened: %d of %d bytes are left out here; ask for a smaller part to see them]\n%s",
		head, len(text)-len(head)-len(tail), len(text), tail)
}
