package agent

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	"agentfleet/protocol"
)

// approval returns a person's answer to a question: empty if they approved, else the rejection in
// words. With no answer yet, it asks and returns store.ErrSetAside.
//
// An answer is valid until a person retries the run. An answer about an agent's tool call covers only
// that call, and an answer about a step covers all of the step's attempts.
func (a *Attempt) approval(ctx context.Context, question protocol.Approval, place string) (rejection string, err error) {
	task := &a.Lease.Task
	if task.Agent != "" && question.Tool != "" {
		place = fmt.Sprint(task.Attempt, ":", place)
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%d %q %q %q %s", task.Retries, task.Step, place, question.Tool, question.Arguments))
	question.ID = fmt.Sprintf("a-%x", sum[:6])
	for _, entry := range slices.Concat(a.Lease.Earlier, a.Lease.Transcript) {
		switch decision := entry.Decision; {
		case decision == nil || decision.Approval != question.ID:
		case decision.Approved:
			return "", nil
		case decision.Reason == "":
			return cmp.Or(decision.By, "a person") + " rejected it", nil
		default:
			return cmp.Or(decision.By, "a person") + " rejected it: " + decision.Reason, nil
		}
	}
	return "", a.Lease.Ask(ctx, question)
}
