package plan_test

import (
	"testing"

	"agentfleet/dispatcher/plan"
	"agentfleet/protocol"
)

func TestAfterBatchIsAPlanOfItsOwn(t *testing.T) {
	t.Parallel()
	compiled := compile(t, withPipeline(`budget: {max_cost_usd: 0.1}
steps: [{agent: plain}]
after_batch:
  - {agent: plain}
  - {agent: sorter, input: "${steps.plain-2.output} ${batch.facts.waits}"}
  - {agent: plain, input: "${vars.kind} ${input}"}`).load(t), "p", keyed).Snapshot.Plan
	overview := compiled.Of(protocol.Run{AfterBatch: true})
	equal(t, "needs a ticket", compiled.NeedsTicket, false)
	equal(t, "the overview's budget", overview.Budget, protocol.Budget{})
	equal(t, "a ticket's steps", len(compiled.Of(protocol.Run{}).Steps), 1)
	var read []string
	for _, step := range overview.Steps {
		for _, part := range step.Input {
			if part.Source == protocol.SourceBatch {
				read = append(read, step.Name+":"+part.Path[len(part.Path)-1])
			}
		}
	}
	equal(t, "what is read", read, []string{"plain-2:facts", "plain-2:results", "sorter:waits", "plain-3:facts", "plain-3:results"})
}

func TestMistakesInSkipAndAfterBatchAreNamed(t *testing.T) {
	t.Parallel()
	const steps = "steps: [{name: a, agent: sorter}]\n"
	for text, want := range map[string]string{
		steps + `skip: ticket.dome`:                                           `p.yaml:2: skip: …did you mean "done"`,
		`steps: [{agent: plain, input: "${batch.results}"}]`:                  "only the steps of after_batch can read the batch",
		`steps: [{agent: sorter, ticket_keys: kind}]`:                         "ticket_keys is for a step of after_batch",
		steps + `after_batch: []`:                                             "after_batch needs at least one step",
		steps + `after_batch: [{name: a, agent: plain}]`:                      `duplicate step name "a"`,
		steps + `after_batch: [{agent: plain, input: "${ticket.key}"}]`:       "it has no ticket; read ${batch.results}",
		steps + `after_batch: [{tool: ticket.lint}]`:                          "ticket.lint: after_batch runs once for all tickets",
		steps + `after_batch: [{agent: plain, input: "${steps.a.output}"}]`:   `there is no step "a" before this one`,
		steps + `after_batch: [{agent: plain, input: "${vars.kind}"}]`:        `no earlier step has a field "kind"`,
		steps + `after_batch: [{agent: plain, input: "${batch}"}]`:            "write ${batch.facts} or ${batch.results}",
		steps + `after_batch: [{agent: plain, input: "${batch.result}"}]`:     `did you mean "results"`,
		steps + `after_batch: [{agent: plain, input: "${batch.facts.wait}"}]`: `did you mean "waits"`,
		steps + `after_batch: [{agent: plain, input: "${batch.results.a}"}]`:  "a list has no fields of its own",
		steps + `after_batch: [{agent: sorter, ticket_keys: keys}]`:           `"keys", which is nowhere in the step's output_schema`,
		steps + `after_batch: [{agent: plain, ticket_keys: keys}]`:            `"keys", which is nowhere in the step's output_schema`,
	} {
		expect(t, refusal(t, withPipeline(text).load(t), "p", keyed), want)
	}
}

func TestASkipperSaysWhy(t *testing.T) {
	t.Parallel()
	for skip, want := range map[string]string{"": "", "ticket.done": "it is finished", "ticket.points\n< 1": "it meets ticket.points < 1", "!ticket.done": ""} {
		skipper, err := plan.NewSkipper(skip)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := skipper.Reason(protocol.Ticket{Key: "AB-1", Done: true}); got != want || err != nil || skipper.Notices() != nil {
			t.Errorf("%q gave %q, %v", skip, got, err)
		}
	}
	misspelled, _ := plan.NewSkipper(`ticket.fields.Tem == "a"`)
	if got, err := misspelled.Reason(protocol.Ticket{Key: "AB-1"}); got != "" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
	expect(t, misspelled.Notices(), "the pipeline's skip: …Tem")
}
