package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"agentfleet/internal/store"
	"agentfleet/protocol"
)

// A tool's message is shortened to a size between these, by the room left in the context window.
const leastResultBytes, mostResultBytes = 1 << 10, 96 << 10

// answer runs the first of a turn's unanswered tool calls, and saves the message for the model.
func (a Attempt) answer(ctx, owned context.Context, talk conversation, positions []int) error {
	position := positions[0]
	name, arguments, err := talk.toolCall(position)
	use := request{place: talk.place(position), tool: name, arguments: arguments}
	var observation store.Observation
	if err != nil {
		observation, err = use.refused(err.Error()), a.countToolCall(use.place)
	} else {
		observation, err = a.use(ctx, owned, use)
	}
	if err != nil {
		return err
	}
	text := shorten(observation.Use.Output, a.resultRoom(talk, len(positions)))
	observation.Message = &protocol.Message{
		Role: protocol.RoleTool, CallID: talk.turn.Message.ToolCalls[position].ID, Text: text, IsError: !observation.Use.Success,
	}
	// A later attempt may be answered from a write's record, with other room or inside a tool pipeline.
	if observation.Use.Effect != protocol.EffectWrite {
		observation.Use.Output = ""
	}
	return a.Lease.Observe(context.WithoutCancel(ctx), observation)
}

func (c conversation) place(position int) string { return fmt.Sprintf("%d.%d", c.turns, position+1) }

// toolCall reads a call of the latest turn. Only tools that the model was shown can be named.
func (c conversation) toolCall(position int) (name string, arguments json.RawMessage, err error) {
	turn := c.turn.Message
	call := turn.ToolCalls[position]
	i := slices.IndexFunc(c.tools, func(t protocol.ToolDefinition) bool { return t.Name == call.Name })
	if i < 0 {
		i = slices.IndexFunc(c.tools, func(t protocol.ToolDefinition) bool { return t.Tool == call.Name })
	}
	if i < 0 {
		return fmt.Sprintf("%.100s", call.Name), nil, fmt.Errorf("you have no tool %.100q; use only those that you were given", call.Name)
	}
	name, text := c.tools[i].Tool, strings.TrimSpace(call.Arguments)
	// Some providers close cut-off arguments into a valid object, so they are not trusted for parsing.
	if turn.Stop == protocol.StopLength && position == len(turn.ToolCalls)-1 {
		return name, nil, errors.New("your reply reached the output limit in the middle of this call; call it again with shorter arguments")
	}
	if text == "" {
		text = "{}"
	}
	arguments, err = canonical(json.RawMessage(text))
	return name, arguments, err
}

// resultRoom gives a turn's results half of what the context window has left, so that later turns have some too.
func (a Attempt) resultRoom(talk conversation, results int) int {
	window := a.agent.Model.Window()
	used := min(a.agent.Model.MaxOutputTokens, window/2)
	if call := talk.turn.Call; call != nil && call.Estimated {
		used += call.InputBound / protocol.BytesPerToken
	} else if call != nil {
		used += call.Total()
	}
	room := (int(window-used)*protocol.BytesPerToken/2 - talk.answerBytes) / results
	return min(max(room, leastResultBytes), mostResultBytes)
}

// shorten keeps a text's start and end, where summaries and errors stand, and says what it left out.
func shorten(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	head, tail := strings.ToValidUTF8(text[:limit*3/4], ""), strings.ToValidUTF8(text[len(text)-limit/4:], "")
	return fmt.Sprintf("%s\n[shortened: %d of %d bytes are left out here; ask for a smaller part to see them]\n%s",
		head, len(text)-len(head)-len(tail), len(text), tail)
}
