package agent

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"

	"agentfleet/internal/store/batchdata"
	"agentfleet/protocol"
	"agentfleet/worker/agent/parts"
	"agentfleet/worker/model"
)

// runOnBatch runs a step that reads ${batch}. If the batch is too large for one prompt, the agent first answers about
// each part in a conversation of its own. Those answers are saved, so that no later attempt or worker pays for one again.
func (a *Attempt) runOnBatch(ctx, leased context.Context) (Ending, error) {
	batch, err := batchdata.Input(ctx, a.Store.DB, a.Lease.Run.Batch)
	if err != nil {
		return Ending{}, err
	}
	opening, err := a.opening(ctx)
	if err != nil {
		return Ending{}, err
	}
	// The list of earlier writes grows between attempts. Counting it would move the cuts, and no saved answer would match.
	opening[openingMessages-1].Text = ""
	limit := a.agent.Model.PartTokens() - model.Request{Model: a.agent.Model, Messages: opening, Schema: a.Lease.Task.Schema}.InputEstimate()
	saved, cutOff := a.savedParts(), 0
	prompt, cut, err := parts.Reduce(a.Lease.Task.BatchInput, batch, limit, func(prompt string, fits func(string) bool) (_ string, err error) {
		hash := fmt.Sprintf("%x", sha256.Sum256([]byte(a.Lease.Task.Agent+"\n"+prompt)))
		entry, found := saved[hash]
		part := entry.PartAnswer
		// The retry of a partial step asks again for the answers that made it partial.
		if !found || entry.attempt <= a.Lease.Task.LastPartial && (part.CutOff || !fits(part.Output)) {
			part, err = a.answerPart(ctx, leased, prompt, hash)
		}
		if part.CutOff {
			cutOff++
		}
		return part.Output, err
	})
	if failure, ok := errors.AsType[*failedError](err); ok {
		// The whole error also says which part failed.
		failure.message = err.Error()
		return Ending{}, failure
	}
	if errors.Is(err, parts.ErrNoRoom) {
		return Ending{}, &failedError{message: err.Error(), final: true}
	}
	if err != nil {
		return Ending{}, err
	}
	ending, err := a.converse(ctx, leased, prompt)
	if cut += cutOff; cut > 0 && ending.Status == protocol.Completed {
		ending.Status = protocol.Partial
		ending.Error = fmt.Sprintf("the batch was read in parts, and %d of the answers about them were too long to use whole; "+
			"ask for shorter answers, or use a model with a larger context_tokens", cut)
	}
	return ending, err
}

type savedPart struct {
	protocol.PartAnswer
	attempt int
}

func (a *Attempt) savedParts() map[string]savedPart {
	saved := map[string]savedPart{}
	for _, entry := range a.transcript().SinceRestart() {
		if entry.Part != nil {
			saved[entry.Part.Input] = savedPart{*entry.Part, entry.Attempt}
		}
	}
	return saved
}

// answerPart gives the agent no tools, since it would otherwise make its writes once for each part.
func (a *Attempt) answerPart(ctx, leased context.Context, prompt, hash string) (protocol.PartAnswer, error) {
	defer func(grant protocol.Grant) { a.agent.Grant, a.inPart = grant, false }(a.agent.Grant)
	a.agent.Grant, a.inPart = protocol.Grant{}, true
	ending, err := a.converse(ctx, leased, prompt)
	if err == nil && !ending.Status.Answered() {
		err = &failedError{message: ending.Error, final: ending.Final}
	}
	if err != nil {
		return protocol.PartAnswer{}, err
	}
	part := protocol.PartAnswer{Input: hash, Output: ending.Output, CutOff: ending.Status == protocol.Partial}
	return part, a.endPart(ctx, part)
}

// converse takes the conversation about one prompt to its end.
func (a *Attempt) converse(ctx, leased context.Context, prompt string) (Ending, error) {
	// A conversation that was begun under other cuts, as after a change of skills, answers another question.
	if a.prompt = prompt; len(a.conv.messages) >= openingMessages && a.conv.messages[openingMessages-1].Text != a.input() {
		if err := a.endPart(ctx, protocol.PartAnswer{}); err != nil {
			return Ending{}, err
		}
	}
	return a.runWithBreaker(ctx, leased)
}

func (a *Attempt) endPart(ctx context.Context, part protocol.PartAnswer) error {
	err := a.Lease.Note(context.WithoutCancel(ctx), protocol.Entry{Part: &part})
	a.load()
	return err
}
