package sim

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"agentfleet/protocol"
	"agentfleet/server/service"
)

// These show that a batch's after_batch steps met their trouble.
const (
	overviewCompared event = "overviews compared"
	overviewResumed  event = "cancelled overview gone on with"
	overviewOutdated event = "running overview stopped by a ticket's retry"
	overviewRemade   event = "overview made again"
	repeatAsked      event = "retry asked to repeat an overview's writes"
	partsCombined    event = "parts combined in rounds"
	partsKept        event = "step taken up after some of its parts"
)

// readerAgent has a model whose window holds only two or three tickets with long titles.
const readerAgent, readerWindow = "reader", 2100

// padding takes a token for each byte, so it fills a window at little cost.
var padding = " " + strings.Repeat("7", 140)

// overviewKey stands in for a ticket's key, which an overview's run lacks.
func overviewKey(label string) string { return "overview of " + label }

// addOverview gives some batches an after_batch. It has dice of its own, so that it changes no other choice.
func (s *scenario) addOverview(o *order) []stepSpec {
	w := pipelineWriter{dice: diceFor(s.workload, o.label, "overview"), workload: s.workload}
	if o.hasOverview = o.concurrency > 0 && w.oneIn(3); !o.hasOverview {
		return nil
	}
	for i, ticket := range o.tickets {
		o.tickets[i].Title = "#" + ticket.Key + " " + ticket.Title
	}
	first := stepSpec{Name: "o1", Agent: firstAgent, Input: pick(w.dice, "", "${batch.results} ${batch.facts}")}
	if !w.oneIn(4) {
		first.Agent = readerAgent
		for i := range o.tickets[:min(len(o.tickets), 6)] {
			o.tickets[i].Title += padding + padding
		}
	}
	if w.oneIn(3) {
		first.Schema = routeSchema
	}
	steps := []stepSpec{first}
	switch w.IntN(4) {
	case 0:
		steps = append(steps, stepSpec{Name: "o2", Agent: secondAgent, Input: "${steps.o1.output} ${batch.facts.assignees}"})
	case 1, 2:
		steps = append(steps, stepSpec{Name: "o2", Tool: writeTool, Params: &arguments{Ticket: overviewKey(o.label), Item: "o2"}})
	}
	for i := range steps {
		w.decorate(&steps[i])
	}
	s.steps += len(o.tickets)
	return steps
}

// disturbOverview aims a cancellation at the overview, which chance would seldom hit.
func (o *order) disturbOverview(d dice, anyTicket bool) {
	if !o.hasOverview || d.oneIn(3) {
		return
	}
	o.cancel = cancellation{after: d.duration(1, 300*time.Millisecond), retryAfter: d.duration(0, 300*time.Millisecond), atOverview: true}
	if anyTicket && !d.oneIn(3) {
		// The longer wait lets the overview end, so that the retry goes back past its writes.
		o.cancel.position, o.cancel.retryAfter = len(o.tickets), pick(d, o.cancel.retryAfter, 5*time.Second)
	}
}

// A title starts with its ticket's tag. The key alone would not show that a result was read, since the facts have keys too.
var tags, titleTags = regexp.MustCompile(`#SIM-\d+`), regexp.MustCompile(`"title":"#SIM-\d+`)

// recount is what the model adds to an answer about a batch. The tags show in the end whether every part was
// combined, and the padding makes that take rounds.
func recount(heard string) string {
	return fmt.Sprint(" ", slices.Compact(slices.Sorted(slices.Values(tags.FindAllString(heard, -1)))), padding)
}

// overviewRecord is the latest making of a batch's overview.
type overviewRecord struct {
	// results is the stored input, and prompts is all that has been saved as said to a model since.
	results, prompts string
	// mayRepeat is set once the user has agreed that the overview's writes are made again.
	mayRepeat bool
}

func (r *referee) overview(batch string) *overviewRecord {
	if r.overviews[batch] == nil {
		r.overviews[batch] = &overviewRecord{}
	}
	return r.overviews[batch]
}

// beginOverview follows the storing of an overview's input.
func (r *referee) beginOverview(batch, results string) {
	made, earlier := r.overview(batch), r.runs[protocol.OverviewRunID(batch)]
	made.results, made.prompts = results, ""
	for act, write := range r.writes {
		if made.mayRepeat && earlier != nil && strings.Contains(act.arguments, earlier.Key) {
			write.repeats++
		}
	}
}

// restart follows a step that starts from nothing, after which its overview can be compared again.
func (r *referee) restart(job *jobRecord, attempts int) {
	r.world.note(overviewRemade)
	run := r.runs[job.id.Run]
	run.cutOff, run.wentOn = false, false
	job.endConversations()
	job.parts, job.endedTurns, job.attemptsBefore = nil, 0, attempts
}

// endPart follows the saving of a part's answer. One with no input abandons a conversation that was paid for.
func (r *referee) endPart(job *jobRecord, attempt int, part protocol.PartAnswer) {
	// A batch that is cut anew gives other hashes, so the tickets in each part are kept too.
	covered := []string{part.Input}
	for _, said := range job.conversation(attempt).messages {
		covered = append(covered, titleTags.FindAllString(said.Text, -1)...)
	}
	if part.Input == "" || slices.ContainsFunc(covered, func(name string) bool { return slices.Contains(job.parts, name) }) {
		r.world.fail(turnSavedOnce, "%v saved a part with %q after %q", job.id, covered, job.parts)
	}
	job.parts = append(job.parts, covered...)
	job.endConversations()
}

// checkCompletion is called when a running batch completes.
func (r *referee) checkCompletion(batch string) {
	view, err := r.world.observer.DescribeBatch(context.Background(), service.Process, batch)
	if err != nil || view.Overview != nil && !view.Overview.Status.Ended() {
		r.world.fail(overviewLast, "%s completed with the overview %+v (%v)", batch, view.Overview, err)
	}
}

// auditOverview holds a batch's overview to the tickets as they ended.
func (w *world) auditOverview(batch string, tickets []protocol.RunView, overview protocol.RunView) {
	made, first := w.referee.overview(batch), overview.Steps[0]
	results := decode[[]protocol.TicketResult](w, made.results)
	if !slices.EqualFunc(results, tickets, func(got protocol.TicketResult, want protocol.RunView) bool {
		return got.Key == want.Key && got.Status == want.Status && got.Error == want.Error &&
			fmt.Sprintf("%s", got.Vars) == fmt.Sprintf("%s", want.Vars) && (got.Output == want.Output || got.Output == "" && len(got.Vars) > 0)
	}) {
		w.fail(overviewWhole, "%s was made from %s, and the tickets ended as %+v", overview.ID, made.results, tickets)
	}
	if strings.Contains(made.prompts, "It will be combined with others") {
		w.events[partsCombined]++
	}
	for _, ticket := range tickets {
		if first.Status.Answered() && !strings.Contains(made.prompts, "#"+ticket.Key) {
			w.fail(overviewWhole, "%s never showed %s to the model", overview.ID, ticket.Key)
		}
		if first.Status == protocol.Completed && !strings.Contains(first.Output, "#"+ticket.Key) {
			w.fail(overviewWhole, "%s lost %s on the way to %q", overview.ID, ticket.Key, first.Output)
		}
	}
}
