package agent

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"agentfleet/protocol"
)

// openingMessages are the system message and the input.
const openingMessages = 2

// conversation is the state of an exchange with a model. An earlier attempt may have begun it.
type conversation struct {
	// number is the attempt that opened the conversation, and attempt is the attempt that works on it now.
	number, attempt int
	entries         []protocol.Entry
	messages        []protocol.Message
	// beforeAnswer counts the messages up to the last tool result or message with a Purpose, or else up to the input.
	beforeAnswer int
	tools        []protocol.ToolDefinition
	last         *protocol.Message
	// turn is the model's latest. allTurns counts the model's turns, and turns those of this attempt.
	turn            protocol.Entry
	allTurns, turns int
	// answered holds the ids of the latest turn's tool calls that have their message.
	answered map[string]bool
	// answerBytes is the size of those messages.
	answerBytes int
	// followUps counts the user messages after the first, except those that ask to repeat a malformed tool call.
	followUps int
	// callRepairs counts the messages that ask for such a repeat, since the last valid tool call.
	callRepairs int
	// said is the model's last text that was not blank.
	said string
	// openingTokens is the size of the first turn with its prompt.
	openingTokens   int64
	turnsSinceRecap int
	// failedChecks are those that sent the agent back to work in this attempt. askedForPaths is set once its cited paths have.
	failedChecks  []protocol.CheckResult
	askedForPaths bool
}

func (c *conversation) add(entry protocol.Entry) {
	c.entries = append(c.entries, entry)
	message := entry.Message
	if message == nil {
		return
	}
	c.messages = append(c.messages, *message)
	if len(c.messages) <= openingMessages || message.Role == protocol.RoleTool || message.Purpose != "" {
		c.beforeAnswer = len(c.messages)
	}
	if entry.Check != nil && entry.Attempt == c.attempt {
		c.failedChecks = append(c.failedChecks, *entry.Check)
	}
	c.askedForPaths = c.askedForPaths || message.Purpose == protocol.PurposePaths
	switch c.last = message; message.Role {
	case protocol.RoleSystem:
		c.tools = message.Tools
	case protocol.RoleUser:
		switch {
		case message.Purpose == protocol.PurposeRecap:
			c.turnsSinceRecap = 0
		case message.Purpose != "":
			// The agent is back at work, so it may call tools again, and its next answer gets its own repairs.
			c.followUps, c.answerBytes = 0, c.answerBytes+len(message.Text)
		case c.allTurns > 0 && c.turn.Message.Stop == protocol.StopBadCall:
			c.callRepairs++
		default:
			c.followUps += min(c.allTurns, 1)
		}
	case protocol.RoleTool:
		c.callRepairs = 0
		c.answered[message.CallID] = true
		c.answerBytes += len(message.Text)
	case protocol.RoleAssistant:
		c.turn, c.allTurns, c.answered, c.answerBytes = entry, c.allTurns+1, map[string]bool{}, 0
		if entry.Attempt == c.attempt {
			c.turns++
		}
		if c.turnsSinceRecap++; c.allTurns == 1 {
			c.openingTokens = c.turnTokens()
		}
		if !message.IsBlank() && message.Stop != protocol.StopBadCall {
			c.said = message.Text
		}
	}
}

// turnTokens is how much of the context window the model's latest turn took, with its prompt.
func (c *conversation) turnTokens() int64 {
	switch call := c.turn.Call; {
	case call == nil:
		return 0
	case call.Estimated:
		return call.InputBound / protocol.BytesPerToken
	default:
		return call.Total()
	}
}

func (c *conversation) prefix(messages int) protocol.Prefix {
	return protocol.Prefix{Conversation: c.number, Messages: messages}
}

func (c *conversation) wrote() bool {
	return slices.ContainsFunc(c.entries, func(entry protocol.Entry) bool { return tookEffect(entry.Tool) })
}

// plainWrites lists the conversation's writes that succeeded, except shell commands, which an agent repeats on purpose.
func (c *conversation) plainWrites() (writes []protocol.ToolWrite) {
	for _, entry := range c.entries {
		if use := entry.Tool; tookEffect(use) && use.Outcome == protocol.ToolSucceeded && !use.AlsoReads {
			writes = append(writes, protocol.ToolWrite{Attempt: entry.Attempt, ToolUse: *use})
		}
	}
	return writes
}

// beforeUndoneWrite counts the messages before the latest write, if a person has said that it did not happen.
// An earlier write does not qualify, since going back to it would go back past the later ones.
func (c *conversation) beforeUndoneWrite() (messages int, found bool) {
	messages = len(c.messages)
	for _, entry := range slices.Backward(c.entries) {
		if entry.Message != nil {
			messages--
		}
		if use := entry.Tool; use != nil && use.Write != "" {
			return messages, use.Verdict != nil && !use.Verdict.Happened
		}
	}
	return 0, false
}

// unanswered returns the positions of the latest turn's tool calls that have no message yet.
func (c *conversation) unanswered() (positions []int) {
	if c.allTurns == 0 || c.turn.Message.Stop == protocol.StopRefusal {
		return nil
	}
	for i, call := range c.turn.Message.ToolCalls {
		if !c.answered[call.ID] {
			positions = append(positions, i)
		}
	}
	return positions
}

func (c *conversation) place(position int) string {
	return fmt.Sprintf("%d.%d", c.allTurns, position+1)
}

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
	// Some providers close cut-off arguments into a valid object, so arguments that parse may still be incomplete.
	if turn.Stop == protocol.StopLength && position == len(turn.ToolCalls)-1 {
		return name, nil, errors.New("your reply reached the output limit in the middle of this call; call it again with shorter arguments")
	}
	if text == "" {
		text = "{}"
	}
	arguments, err = canonical(json.RawMessage(text))
	return name, arguments, err
}
