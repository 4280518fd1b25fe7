package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"agentfleet/protocol"
)

// retractAnswer withdraws all that follows the last tool's message, or the input if there is none. What follows
// is the model's final answer with its repair turns, so the next move is to ask for that answer again.
func (a *Attempt) retractAnswer(ctx context.Context) error {
	a.catchUp()
	return a.rewind(ctx, a.conv.prefix(a.conv.beforeAnswer))
}

// resume lets a new attempt go on from the turns that an earlier one paid for, as far as they are good.
func (a *Attempt) resume(ctx context.Context) error {
	attempt := a.Lease.Task.Attempt
	_, moved := a.history.movedTo[attempt]
	underWay := moved || a.conv.last != nil
	if !underWay && !a.switchToLatest() {
		a.switchTo(attempt)
		return nil
	}
	keep := len(a.conv.messages)
	switch undone, found := a.conv.beforeUndoneWrite(); {
	case found && a.history.newVerdict:
		keep = undone
	case underWay:
		return nil
	case a.endedBadly():
		keep = a.conv.beforeAnswer
	}
	if keep <= openingMessages {
		a.switchTo(attempt)
		return nil
	}
	return a.rewind(ctx, a.conv.prefix(keep))
}

func (a *Attempt) endedBadly() bool {
	ending := a.next().ending
	return ending != nil && ending.Status != protocol.Completed
}

// switchToLatest switches to the last conversation in which this agent had a turn, and reports whether it can go on.
// It cannot if it is too long, or if the step's input or its list of earlier writes has changed since.
func (a *Attempt) switchToLatest() bool {
	for attempt := a.Lease.Task.Attempt - 1; attempt > 0; attempt-- {
		number := a.history.conversationOf(attempt)
		if slices.ContainsFunc(a.history.entries[number], func(entry protocol.Entry) bool {
			return entry.Message != nil && entry.Call != nil && entry.Call.Agent == a.Lease.Task.Agent
		}) {
			a.switchTo(number)
			// The note on the checkout does not count, since the conversation itself has changed what it describes.
			return !a.history.tooLong[number] && strings.HasPrefix(a.conv.messages[openingMessages-1].Text+checkoutNote, a.input()+checkoutNote)
		}
	}
	return false
}

// runConversation takes the conversation to its end. It starts a new one if the saved turns prove to be what fails.
func (a *Attempt) runConversation(ctx, leased context.Context) (Ending, error) {
	if err := a.resume(ctx); err != nil {
		return Ending{}, err
	}
	for {
		ending, err := a.loop(ctx, leased)
		a.catchUp()
		refusal, refused := a.refusal(err)
		if !refused {
			return ending, err
		}
		if err := a.Lease.Note(context.WithoutCancel(ctx), refusal); err != nil {
			return Ending{}, err
		}
		if !a.history.refused[*refusal.Refused] {
			return ending, err
		}
		// Two refusals only suggest that the turns are the cause, which is not enough to risk a second write.
		if a.conv.wrote() && !refusal.TooLong {
			return ending, a.adviseRestart(&ending, err)
		}
		if err := a.rewind(ctx, protocol.Prefix{Conversation: a.Lease.Task.Attempt}); err != nil {
			return Ending{}, err
		}
	}
}

// refusal gives the entry to save if the provider or the model would not take a conversation that has turns.
func (a *Attempt) refusal(err error) (entry protocol.Entry, refused bool) {
	messages, last := 0, a.conv.last
	switch failed, ok := errors.AsType[*failedError](err); {
	case ok && (failed.refused || failed.overflow):
		messages, entry.TooLong = len(a.conv.messages), failed.overflow || a.fillsWindow()
	case err != nil || last == nil:
	case last.Stop == protocol.StopRefusal:
		messages = a.conv.beforeAnswer
	case last.Stop == protocol.StopLength && last.StopDetail != "":
		// The context window cut the answer off. Part of the answer did fit, so a conversation with writes gets another try.
		messages, entry.TooLong = a.conv.beforeAnswer, !a.conv.wrote()
	}
	entry.Refused = new(a.conv.prefix(messages))
	return entry, messages > openingMessages
}

// fillsWindow reports whether the conversation is known to take nine tenths of the context window. Anthropic
// has no code for a request that is too long, so the request's size decides.
func (a *Attempt) fillsWindow() bool {
	call, window := a.conv.turn.Call, a.agent.Model.ContextTokens
	return call != nil && !call.Estimated && window > 0 && call.Total()+int64(a.conv.answerBytes/protocol.BytesPerToken) >= window*9/10
}

// adviseRestart adds the command for a restart to a failure, which is either an error or an ending.
func (a *Attempt) adviseRestart(ending *Ending, err error) error {
	advice := fmt.Sprintf(". It failed at this turn before, and has made writes, so it starts afresh only with "+
		"`agentfleet run retry %s --from %s --repeat-writes`", a.Lease.Run.ID, a.Lease.Task.Step)
	if failed, ok := errors.AsType[*failedError](err); ok {
		failed.message += advice
	} else {
		ending.Error += advice
	}
	return err
}
