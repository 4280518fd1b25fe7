package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"agentfleet/internal/store/txn"
	"agentfleet/protocol"
)

// move is what a conversation needs next. With no field set, that is a call on the messages that it has.
type move struct {
	ending *Ending
	// toolCalls are positions in the latest turn.
	toolCalls []int
	open      bool
	followUp  string
	// answerOnly says that the follow-up asks for an answer that fits the schema, and for no more tool calls.
	answerOnly bool
}

// loop takes the conversation to an ending that passes the fleet's own checks.
func (a *Attempt) loop(ctx, leased context.Context) (Ending, error) {
	for {
		ending, err := a.takeTurns(ctx, leased)
		if err != nil || !ending.Status.Answered() {
			return ending, err
		}
		stands, err := a.checkCited(ctx, &ending)
		if stands && err == nil {
			stands, err = a.check(ctx, leased, &ending)
		}
		if err != nil {
			return Ending{}, err
		}
		if stands {
			return ending, nil
		}
	}
}

// takeTurns goes on until the model ends the conversation, or a limit does.
func (a *Attempt) takeTurns(ctx, leased context.Context) (Ending, error) {
	for {
		used, err := a.Lease.BudgetsUsed(context.WithoutCancel(ctx))
		if err != nil {
			return Ending{}, err
		}
		a.catchUp()
		if err := cmp.Or(a.overspent(used), a.outOfRounds()); err != nil {
			return Ending{}, err
		}
		tokens, next := a.tokenRoom(used), a.next()
		switch {
		case tokens.left < 0, next.ending == nil && tokens.left == 0:
			return Ending{}, tokens.exceeded()
		case next.ending != nil:
			return *next.ending, nil
		}
		if err := halted(ctx, leased); err != nil {
			return Ending{}, err
		}
		err = a.perform(ctx, leased, next, tokens.left)
		if errors.Is(err, errOutOfToolCalls) {
			return a.atLimit(fmt.Sprintf("it reached max_tool_calls (%d)", a.agent.MaxToolCalls)), nil
		}
		if err != nil {
			return Ending{}, err
		}
	}
}

func (a *Attempt) perform(ctx, leased context.Context, next move, tokensLeft int64) (err error) {
	var prompt []protocol.Message
	switch {
	case len(next.toolCalls) > 0:
		// Tool calls run one at a time, since a parallel step may use up a budget between them.
		// A call whose edit conflicts with a parallel step's has changed nothing, and runs again on that step's files.
		return txn.Retrying(func() error { return a.answer(ctx, leased, next.toolCalls[0], len(next.toolCalls)) })
	case next.open:
		if prompt, err = a.opening(ctx); err != nil {
			return err
		}
	case next.followUp != "":
		prompt = []protocol.Message{{Role: protocol.RoleUser, Text: next.followUp}}
	case a.needsRecap():
		prompt = make([]protocol.Message, 1)
		if prompt[0], err = a.recap(ctx); err != nil {
			return err
		}
	}
	repairing := !a.Lease.Task.Autonomous && (a.conv.followUps > 0 || next.answerOnly)
	return a.call(ctx, leased, prompt, repairing, tokensLeft)
}

func (a *Attempt) next() move {
	conv := &a.conv
	if conv.last == nil {
		return move{open: true}
	}
	// The finish tool takes effect after the other calls of its turn, whatever its position.
	calls, finished := a.splitFinish()
	outOfTurns := conv.turns >= a.agent.MaxIterations
	goesOn := conv.last.Role != protocol.RoleAssistant || a.Lease.Task.Autonomous && !a.Lease.Run.DryRun && canCarryOn(conv.last)
	switch {
	case len(calls) > 0:
		return move{toolCalls: calls}
	case finished != nil:
		return move{ending: finished}
	case goesOn && outOfTurns:
		return move{ending: new(a.atLimit(fmt.Sprintf("it reached max_iterations (%d)", a.agent.MaxIterations)))}
	case conv.last.Role != protocol.RoleAssistant:
		return move{}
	case goesOn:
		return move{followUp: carryOn}
	}
	result, repair := a.judge(conv.turn)
	badCall := conv.last.Stop == protocol.StopBadCall
	if repair == "" || outOfTurns || badCall && conv.callRepairs > 0 || !badCall && conv.followUps >= a.repairs() {
		return move{ending: &Ending{Result: result}}
	}
	return move{followUp: repair, answerOnly: !badCall}
}

// canCarryOn is false for a turn that went wrong, after which even an autonomous agent is not just told to go on.
func canCarryOn(turn *protocol.Message) bool {
	if turn.Stop == protocol.StopLength {
		return !turn.IsBlank()
	}
	return turn.Stop == protocol.StopEnd && turn.StopDetail == ""
}

// repairs is how many follow-ups an answer that misses its schema gets. Some providers are sent no
// schema together with tools. They get one more, since their first follow-up is the first call with the schema.
func (a *Attempt) repairs() int {
	if len(a.conv.tools) > 0 && a.agent.Model.Provider.Kind.Spec().SchemaBlocksTools {
		return 2
	}
	return 1
}
