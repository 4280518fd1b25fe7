package agent

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"agentfleet/protocol"
)

// conversation is where an attempt's transcript stands.
type conversation struct {
	tools []protocol.ToolDefinition
	last  *protocol.Message
	// turn is the model's latest, and turns their number.
	turn  protocol.Entry
	turns int
	// answered holds the ids of the latest turn's tool calls that have their message.
	answered map[string]bool
	// answerBytes is the size of those messages.
	answerBytes int
	// followUps counts the user messages after the first.
	followUps int
	// said is the last text of the model's that was not blank.
	said string
}

// add takes in an entry that has a message.
func (c *conversation) add(entry protocol.Entry) {
	message := entry.Message
	switch c.last = message; message.Role {
	case protocol.RoleSystem:
		c.tools = message.Tools
	case protocol.RoleUser:
		c.followUps += min(c.turns, 1)
	case protocol.RoleTool:
		c.answered[message.CallID] = true
		c.answerBytes += len(message.Text)
	case protocol.RoleAssistant:
		c.turn, c.turns, c.answered, c.answerBytes = entry, c.turns+1, map[string]bool{}, 0
		if strings.TrimSpace(message.Text) != "" {
			c.said = message.Text
		}
	}
}

// unanswered returns the positions of the latest turn's tool calls that have no message yet.
func (c *conversation) unanswered() (positions []int) {
	if c.turns == 0 || c.turn.Message.Stop == protocol.StopRefusal {
		return nil
	}
	for i, call := range c.turn.Message.ToolCalls {
		if !c.answered[call.ID] {
			positions = append(positions, i)
		}
	}
	return positions
}

func (c *conversation) place(position int) string { return fmt.Sprintf("%d.%d", c.turns, position+1) }

// toolCall reads a call of the latest turn. Only tools that the model was shown can be named.
func (c *conversation) toolCall(position int) (name string, arguments json.RawMessage, err error) {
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
