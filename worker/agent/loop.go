package agent

import (
	"context"
	"errors"
	"fmt"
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

func readConversation(transcript []protocol.Entry) conversation {
	var c conversation
	for _, entry := range transcript {
		message := entry.Message
		if message == nil {
			continue
		}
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
	return c
}

// unanswered returns the positions of the latest turn's tool calls that have no message yet.
func (c conversation) unanswered() (positions []int) {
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

// move is what a conversation needs next. With no field set, that is a call on the messages that it has.
type move struct {
	ending *Ending
	// toolCalls are positions in the latest turn.
	toolCalls []int
	open      bool
	followUp  string
}

func (a Attempt) converse(ctx, owned context.Context) (Ending, error) {
	for {
		used, err := a.Lease.BudgetsUsed(context.WithoutCancel(ctx))
		if err != nil {
			return Ending{}, err
		}
		if err := a.overspent(used); err != nil {
			return Ending{}, err
		}
		tokens, talk := a.tokenRoom(used), readConversation(a.Lease.Transcript)
		next := a.next(talk)
		switch {
		case tokens.left < 0, next.ending == nil && tokens.left == 0:
			return Ending{}, tokens.exceeded()
		case next.ending != nil:
			return *next.ending, nil
		}
		if err := halted(ctx, owned); err != nil {
			return Ending{}, err
		}
		err = a.play(ctx, owned, talk, next, tokens.left)
		if errors.Is(err, errOutOfToolCalls) {
			return a.atLimit(talk, fmt.Sprintf("it reached max_tool_calls (%d)", a.agent.MaxToolCalls)), nil
		}
		if err != nil {
			return Ending{}, err
		}
	}
}

func (a Attempt) play(ctx, owned context.Context, talk conversation, next move, tokensLeft int64) (err error) {
	var prompt []protocol.Message
	switch {
	case len(next.toolCalls) > 0:
		return a.answer(ctx, owned, talk, next.toolCalls)
	case next.open:
		if prompt, err = a.opening(ctx); err != nil {
			return err
		}
	case next.followUp != "":
		prompt = []protocol.Message{{Role: protocol.RoleUser, Text: next.followUp}}
	}
	repairing := !a.Lease.Task.Autonomous && (talk.followUps > 0 || next.followUp != "")
	return a.call(ctx, owned, prompt, repairing, tokensLeft)
}

func (a Attempt) next(talk conversation) move {
	if talk.last == nil {
		return move{open: true}
	}
	// The finish tool takes effect after the other calls of its turn, wherever it stands among them.
	calls, finished := a.splitFinish(talk)
	outOfTurns := talk.turns >= a.agent.MaxIterations
	goesOn := talk.last.Role != protocol.RoleAssistant ||
		a.Lease.Task.Autonomous && !a.Lease.Run.DryRun && talk.last.Stop != protocol.StopRefusal
	switch {
	case len(calls) > 0:
		return move{toolCalls: calls}
	case finished != nil:
		return move{ending: finished}
	case goesOn && outOfTurns:
		return move{ending: new(a.atLimit(talk, fmt.Sprintf("it reached max_iterations (%d)", a.agent.MaxIterations)))}
	case talk.last.Role != protocol.RoleAssistant:
		return move{}
	case goesOn:
		return move{followUp: carryOn}
	}
	result, mismatch := a.judge(talk.turn)
	if mismatch == nil || outOfTurns || talk.followUps >= a.repairs(talk) {
		return move{ending: &Ending{Result: result}}
	}
	return move{followUp: fmt.Sprintf("That reply does not fit the schema: %v\nReply again with only the corrected JSON.", mismatch)}
}

// repairs is how many follow-ups an answer that misses its schema gets. A compatible server is sent no
// schema beside tools, so its first follow-up is the first call that is held to it.
func (a Attempt) repairs(talk conversation) int {
	if len(talk.tools) > 0 && a.agent.Model.Provider.Kind == protocol.KindCompatible {
		return 2
	}
	return 1
}
