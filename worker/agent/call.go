package agent

import (
	"cmp"
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"agentfleet/internal/policy/budget"
	"agentfleet/internal/store"
	"agentfleet/protocol"
	"agentfleet/worker/model"
)

const (
	// blockJitter keeps fleets that share a key from all calling again at the same moment.
	blockJitter = 250 * time.Millisecond
	// mostTokens is ten times the largest context window. A reply that reports more is not believed.
	mostTokens = 10_000_000
)

// call makes one model call under a hold and saves what came of it. It returns nil if the attempt goes on.
func (a *Attempt) call(ctx, leased context.Context, prompt []protocol.Message, answerOnly bool, tokensLeft int64) error {
	request := a.request(prompt, answerOnly)
	if a.Lease.Run.DryRun {
		return a.dryCall(ctx, leased, request, prompt)
	}
	if err := a.blamed(); err != nil {
		return err
	}
	if err := a.reactToReturn(ctx); err != nil {
		return err
	}
	clock := a.timeRoom()
	if clock.left <= 0 {
		return clock.exceeded()
	}
	if err := a.reserve(ctx, request, prompt, tokensLeft); err != nil {
		return err
	}

	bounded, release := clock.bound(leased)
	start := time.Now()
	reply, err := a.ask(bounded, request)
	took, interruption := time.Since(start), context.Cause(bounded)
	release()
	fault := classOf(err, interruption)
	if err := a.Lease.Settle(context.WithoutCancel(ctx), a.settlement(&reply, fault, took, tokensLeft)); err != nil || fault == nil {
		return err
	}
	if interruption != nil {
		return interruption
	}
	return a.react(ctx, fault)
}

// request has the saved messages, and after them the prompt, which is not saved yet. A recap stands for those before it.
func (a *Attempt) request(prompt []protocol.Message, answerOnly bool) *model.Request {
	messages, first := slices.Concat(a.conv.messages, prompt), 1
	for i, message := range messages {
		if message.Purpose == protocol.PurposeRecap {
			first = i
		}
	}
	messages = slices.Replace(messages, 1, first, a.recalled...)
	return &model.Request{
		Model: a.agent.Model, Messages: messages, Schema: a.Lease.Task.Schema, AnswerOnly: answerOnly, LastTurn: a.conv.turns+1 >= a.agent.MaxIterations,
	}
}

// dryCall makes a dry run's call, which needs no hold.
func (a *Attempt) dryCall(ctx, leased context.Context, request *model.Request, prompt []protocol.Message) error {
	reply, err := a.Models.Call(leased, *request)
	if err != nil {
		return err
	}
	return a.Lease.Save(ctx, append(prompt, reply.Message)...)
}

// classOf gives a call's error with its class, or nil for a call that was answered.
func classOf(err, interruption error) *model.Error {
	fault := model.ErrorOf(err)
	if fault != nil && interruption != nil {
		fault.Message = interruption.Error()
	}
	return fault
}

// settlement adds what only the attempt knows to a call's Settlement.
func (a *Attempt) settlement(reply *model.Reply, fault *model.Error, took time.Duration, tokensLeft int64) store.Settlement {
	hold := a.Lease.Job().Hold
	settlement := Settlement(*hold, a.agent.Model.Price, reply, fault)
	settlement.Took, settlement.NoCapacity = took, fault != nil && fault.NoCapacity
	if fault != nil && a.slowsFleet(fault) {
		block := budget.Block(fault.RetryAfter, hold.Misses)
		settlement.Block = block + rand.N(min(block/10, blockJitter)+1)
	}
	if settlement.Usage == nil {
		// An answer of unknown size can use a budget up, but is not thrown away for passing it.
		settlement.Tokens = min(settlement.Tokens, tokensLeft)
	}
	return settlement
}

// Settlement says what a call is charged for. The reply counts only if fault is nil.
func Settlement(hold store.Hold, price protocol.Price, reply *model.Reply, fault *model.Error) store.Settlement {
	settlement := store.Settlement{Price: price}
	if fault == nil {
		settlement.Reply, settlement.RequestID = &reply.Message, reply.RequestID
		// Only a provider batch needs the store to remember, since another call is repeated at once.
		settlement.SchemaRefused = reply.SchemaRefused && hold.Pilot
		if reply.UsageKnown {
			settlement.Usage = &reply.Usage
		}
	} else {
		settlement.Error, settlement.RequestID, settlement.Usage = fault.Message, fault.RequestID, fault.Usage
		if !fault.MaybeBilled {
			settlement.Usage = &protocol.Usage{}
		}
		settlement.Refused, settlement.SchemaRefused = fault.Class == model.Postpone, fault.SchemaRefused
	}
	if usage := settlement.Usage; usage != nil && max(usage.Input, usage.CacheRead, usage.CacheWrite, usage.Output) > mostTokens {
		settlement.Usage = nil
		settlement.Error = cmp.Or(settlement.Error, "the reply reports more tokens than any model takes, so it is charged its hold")
	}
	// A wrong count must not inflate the holds of the conversation's later turns.
	reply.Message.Tokens = min(reply.Message.Tokens, 2*hold.Call.OutputLimit)
	switch {
	case settlement.Usage != nil:
		settlement.Tokens = settlement.Usage.Total()
	case fault == nil:
		settlement.Tokens = hold.Call.InputBound + hold.Call.OutputLimit
	}
	return settlement
}
