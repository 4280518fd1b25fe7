package sim

import (
	"context"
	"errors"
	"time"

	"agentfleet/protocol"
	"agentfleet/server/service"
)

// approves is the same in every run of a workload. Of tools only the guarded one is ever rejected, since
// a fallback could make any other write unasked, and a retry would then get its recorded result.
func (w *world) approves(question protocol.Approval) bool {
	switch question.Tool {
	case "":
		return !diceFor(w.workload, w.referee.runs[question.Run].Key, question.Step).oneIn(4)
	case guardedTool:
		return !diceFor(w.workload, string(question.Arguments)).oneIn(4)
	}
	return true
}

func (w *world) callPerson() {
	select {
	case w.questions <- struct{}{}:
	default:
	}
}

// answerQuestions is the person who decides. They are told that something was asked, and find out what
// from the fleet's list. Some come at once, before a dispatcher has seen the question.
func (w *world) answerQuestions(ctx context.Context) {
	person := &user{world: w}
	for {
		select {
		case <-ctx.Done():
			return
		case <-w.questions:
		}
		var away time.Duration
		w.locked(func() { away = w.dice.duration(0, pick(w.dice, time.Millisecond, w.longestCall, 4*w.longestCall)) })
		sleep(ctx, away)
		err := person.ask(ctx, w.decideOne)
		if protocol.IsRefusal(err, protocol.Conflict) {
			// The run was cancelled, or an earlier try has arrived.
			w.callPerson()
			sleep(ctx, lookGap)
		} else if err != nil && ctx.Err() == nil && !errors.Is(err, errStuck) {
			w.locked(func() { w.fail(noErrorLogged, "cannot decide: %v", err) })
		}
	}
}

func (w *world) decideOne(ctx context.Context, api *service.Service) error {
	open, err := api.Approvals(ctx, service.Process, protocol.Page{Limit: 3})
	if err != nil || len(open) == 0 {
		return err
	}
	w.callPerson()
	var question protocol.Approval
	var approved bool
	w.locked(func() {
		question = pick(w.dice, open...)
		approved = w.approves(question)
	})
	_, err = api.Decide(ctx, service.Process, question.Run, protocol.Decision{Approval: question.ID, Approved: approved})
	return err
}
