package agent

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	"agentfleet/protocol"
)

// permission returns a person's answer to a question: empty if they approved, else the rejection in
// words. With no answer yet, it asks and returns store.ErrSetAside.
//
// An answer holds until the run is next retried by a person. One about an agent's tool call holds for
// that call alone; one about a step holds for all its attempts.
func (a *Attempt) permission(ctx context.Context, question protocol.Approval, place string) (rejection string, err error) {
	task := &a.Lease.Task
	if task.Agent != "" && question.Tool != "" {
		place = fmt.Sprint(task.Attempt, ":", place)
	}
	idWith := func(arguments []byte) string {
		sum := sha256.Sum256(fmt.Appendf(nil, "%d %q %q %q %s", task.Retries, task.Step, place, question.Tool, arguments))
		return fmt.Sprintf("a-%x", sum[:6])
	}
	question.ID = idWith(question.Arguments)
	ids := []string{question.ID}
	if question.Tool == task.Tool {
		// Earlier releases made the ID of a step that runs a tool pipeline from the params as written, not in canonical form.
		ids = append(ids, idWith(task.Params))
	}
	for _, entry := range slices.Concat(a.Lease.Earlier, a.Lease.Transcript) {
		switch decision := entry.Decision; {
		case decision == nil || !slices.Contains(ids, decision.Approval):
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
