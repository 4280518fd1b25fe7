package provider

import (
	"context"
	"regexp"
	"slices"

	"agentfleet/protocol"
	"agentfleet/worker/model"
)

// A cache mark reads the prompt up to that point from the cache, and writes whatever part of it is not there yet.
// A write costs a quarter more than plain input, so a mark goes only where an earlier call wrote or a later call will read.

// cacheMarks are the places in a prompt that get a mark.
type cacheMarks struct {
	// system is the end of the shared part of the system prompt.
	system bool
	// turns are positions in the prompt's turns.
	turns []int
}

func (p *prompt) placeMarks(request *model.Request) (marks cacheMarks) {
	// Only a conversation with tools is likely to be sent again. In a provider batch, its next round comes after
	// the cache has expired.
	if len(p.tools) > 0 && request.Tier != protocol.TierBatch {
		// Anthropic by itself searches only twenty blocks back for the previous call's prompt, and OpenAI not at all.
		if written := p.lastWritten(); written >= 0 {
			marks.turns = append(marks.turns, written)
		}
		if !p.answerOnly && !request.LastTurn {
			marks.turns = append(marks.turns, len(p.turns)-1)
		}
	}
	marks.system = !request.Lone || len(marks.turns) > 0
	return marks
}

// lastWritten is the position of the turn that ended the latest prompt which was written to the cache, or -1.
func (p *prompt) lastWritten() int {
	for i := len(p.turns) - 2; i >= 0; i-- {
		turn := &p.turns[i]
		// Before a repair, a user's message may be an earlier repair, which wrote nothing.
		maybeRepair := p.answerOnly && turn.Role == protocol.RoleUser && i > 0
		if turn.Role != protocol.RoleAssistant && p.turns[i+1].Role == protocol.RoleAssistant && !maybeRepair {
			return i
		}
	}
	return -1
}

func (m cacheMarks) onTurn(position int) bool { return slices.Contains(m.turns, position) }

// systemParts gives the system prompt's shared part, and then the rest if there is any. The schema in words stays
// last although it is shared, since the thinking in stored conversations is bound to this order.
func (p *prompt) systemParts() []string {
	switch {
	case p.system == "":
		return nil
	case p.shared == 0:
		return []string{p.system}
	}
	return []string{p.system[:p.shared], p.system[p.shared:]}
}

var (
	// hasBreakpoints matches GPT-5.6 and later, also with a cloud's prefix. Earlier models refuse breakpoints, and
	// charge nothing for a write.
	hasBreakpoints  = regexp.MustCompile(`(?i)\bgpt-(5\.([6-9]|\d\d)|[6-9]|1\d)\b`)
	saysBreakpoints = regexp.MustCompile(`cache|developer`)
)

// sendCaching sends a prompt with OpenAI's explicit breakpoints if its model has them. A gateway may refuse them
// in any words, so a request that is refused as invalid is sent once more without them.
func (c *Client) sendCaching(ctx context.Context, p *prompt) (*model.Reply, *failure) {
	if !adapters[p.model.Provider.Kind].optionalBreakpoints {
		return c.send(ctx, p)
	}
	served := servedModel{p.model.Provider.BaseURL, p.model.ID}
	takes, known := c.takesBreakpoints.Load(served)
	p.breakpoints = takes == true || !known && hasBreakpoints.MatchString(p.model.ID)
	reply, refused := c.send(ctx, p)
	if refused == nil && !known && reply.Usage.CacheWrite > 0 {
		// An Azure deployment can have any name, but only models with breakpoints report writes.
		c.takesBreakpoints.LoadOrStore(served, true)
	}
	if refused == nil || !p.breakpoints || refused.invalid == nil || refused.Overflow {
		return reply, refused
	}
	p.breakpoints = false
	reply, failed := c.send(ctx, p)
	if failed == nil && refused.invalid.says(saysBreakpoints) {
		c.takesBreakpoints.Store(served, false)
	}
	return reply, failed
}
