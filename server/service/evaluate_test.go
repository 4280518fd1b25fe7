package service_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"agentfleet/e2e/fleettest"
	"agentfleet/e2e/rig"
	"agentfleet/protocol"
	"agentfleet/server/service"
	"agentfleet/worker/model/modeltest"
)

const verdictSchema = "\noutput_schema: {type: object, properties: {verdict: {enum: [ready, blocked, parked]}}, required: [verdict]}"

// judging starts a fleet whose agent first says blocked, and whose agent second says ready at many times the cost.
func judging(t *testing.T) *fleettest.Fleet {
	t.Helper()
	f := fleettest.Start(t, fleettest.Options{Provider: modeltest.Options{Script: func(request modeltest.Request) modeltest.Answer {
		if strings.HasPrefix(request.System, "second") {
			return modeltest.Answer{Text: `{"verdict": "ready"}`, Usage: protocol.Usage{Output: 1000}}
		}
		return modeltest.Answer{Text: `{"verdict": "blocked"}`}
	}}})
	f.Write("agents/first.yaml", "system_prompt: first"+verdictSchema)
	f.Write("agents/second.yaml", "system_prompt: second"+verdictSchema)
	return f
}

func evaluationOf(cases int, verdict string, names ...string) (request protocol.EvaluationRequest) {
	for _, name := range names {
		request.Variants = append(request.Variants, protocol.VariantRequest{Name: name})
	}
	for next := range fleettest.Tickets(cases) {
		request.Cases = append(request.Cases, protocol.Case{Ticket: next.Ticket, Expect: verdictOf(verdict)})
	}
	return request
}

func verdictOf(value string) protocol.Vars {
	return protocol.Vars{"verdict": []byte(protocol.QuoteJSON(value))}
}

func evaluate(f *fleettest.Fleet, request protocol.EvaluationRequest) protocol.EvaluationView {
	f.T.Helper()
	started, err := f.SubmitEvaluation(f.Ctx, service.Process, request)
	f.Check(err)
	view := awaitEvaluation(f, started.ID)
	view.PickedUp = started.PickedUp
	return view
}

func awaitEvaluation(f *fleettest.Fleet, id string) (view protocol.EvaluationView) {
	f.T.Helper()
	rig.Eventually(f.T, "the evaluation to come to rest", func() bool {
		var err error
		view, err = f.GetEvaluation(f.Ctx, service.Process, id)
		f.Check(err)
		return view.AtRest()
	})
	return view
}

func TestTheVariantsShareOneCapAndBuyNothingTwice(t *testing.T) {
	t.Parallel()
	f := judging(t)
	request := evaluationOf(6, "Ready", "first", "second")
	request.Repeat, request.MaxCost = 2, new(protocol.Dollar/100)
	low := evaluate(f, request)
	if low.Status != protocol.Paused || low.Scored() || low.Variants[0].Score != nil || low.MaxCost != *request.MaxCost {
		t.Fatalf("under a cap that no call fits: %+v", low)
	}
	// The two are estimated alike, so the costly one reaches its half of this cap.
	request.MaxCost = new(protocol.Dollar / 10)
	request.IdempotencyKey = "second"
	half := evaluate(f, request)
	if !half.PickedUp || half.ID != low.ID || !half.HasSpareCap() || f.Provider.Bill() > *request.MaxCost {
		t.Fatalf("the same request with a higher cap: %+v", half)
	}
	f.Check(f.ResumeEvaluation(f.Ctx, service.Process, half.Variants[1].Batch, protocol.ResumeRequest{}))
	done := awaitEvaluation(f, low.ID)
	if !done.Scored() || done.MaxCost != *request.MaxCost || done.Cost != f.Provider.Bill() || len(f.Provider.Requests()) != 24 {
		t.Fatalf("after %d calls: %+v", len(f.Provider.Requests()), done)
	}
	first, second := done.Variants[0], done.Variants[1]
	if got := fmt.Sprint(first.Passed, second.Passed, second.Cases, len(done.Comparison.Gained), done.Comparison.Verdict); got != "0 6 6 6better" {
		t.Errorf("got %s", got)
	}
	if resent := evaluate(f, request); resent.ID != done.ID {
		t.Error("the request that picked the evaluation up started another when it was sent again")
	}
	request.IdempotencyKey = ""
	if again := evaluate(f, request); again.PickedUp || again.ID == done.ID {
		t.Error("an evaluation that had completed was picked up")
	}
}

func TestAnEconomyEvaluationPicksUpOnlyAnotherInEconomy(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, fleettest.Options{Slots: -1, Provider: modeltest.Options{Kind: protocol.KindOpenAI}})
	submit := func(economy bool) protocol.EvaluationView {
		request := evaluationOf(1, "ready", "sprint-scan")
		request.DryRun, request.Economy = true, economy
		view, err := f.SubmitEvaluation(f.Ctx, service.Process, request)
		f.Check(err)
		return view
	}
	if usual, economy, again := submit(false), submit(true), submit(true); usual.Economy || !economy.Economy || again.ID != economy.ID {
		t.Errorf("got %+v, %+v and %+v", usual, economy, again)
	}
}

func TestAnEvaluationLeavesNoMark(t *testing.T) {
	t.Parallel()
	f := judging(t)
	f.Write("tools.yaml", `commands: {post: {run: [sh, -c, "exit 9"]}}`)
	f.Write("pipelines/test.yaml", `skip: ticket.key == "AB-3"
steps:
  - {name: a, agent: first, input: "${input} ${ticket.related}"}
  - {name: b, tool: ticket.comment, params: {body: Judged}}
  - {name: c, tool: post, on_error: continue, when: {value: "${ticket.key}", equals: AB-3}}
  - {name: d, agent: third, approval: required, when: {value: "${ticket.key}", equals: AB-3}}
after_batch: [{name: overview, agent: backup}]`)
	night := f.Rescan(2, true, false)
	calls := len(f.Provider.Requests())

	request := evaluationOf(3, "parked", "test")
	request.CasesPath = filepath.Join(f.Dir, "cases.jsonl")
	request.Cases[0].Ticket.Title = "Edited since"
	request.Cases[1].Ticket.Related = &protocol.Related{Twins: []protocol.Neighbour{{Key: "TWIN-1"}}}
	request.Cases[2].Ticket.Links = []protocol.Link{{Type: protocol.BlockedBy, Key: "AB-1"}}
	view := evaluate(f, request)
	if v := view.Variants[0]; v.Score == nil || v.Cases != 3 || v.Simulated != 1 || len(v.Failed) > 0 {
		t.Fatalf("got %+v", view)
	}
	var sent []string
	for _, call := range f.Provider.Requests()[calls:] {
		sent = append(sent, call.System, call.Input())
	}
	prompts := strings.Join(sent, "\n")
	if strings.Contains(prompts, "backup") || strings.Count(prompts, `"twins"`) != 1 || !strings.Contains(prompts, `"blockers":[{"key":"AB-1","title":"Edited since"`) {
		t.Errorf("the prompts are %s", prompts)
	}
	// The schema in a prompt names every verdict once.
	if strings.Count(prompts, "parked") != strings.Count(prompts, `"enum"`) {
		t.Errorf("an expected value reached the model: %s", prompts)
	}
	writes, err := f.OpenWrites(f.Ctx, service.Process, protocol.Page{Limit: 10})
	f.Check(err)
	listed, err := f.TicketRuns(f.Ctx, service.Process, "AB-1", 10)
	f.Check(err)
	if len(writes) != 2 || writes[0].Batch != night.ID || writes[1].Batch != night.ID || len(listed) != 1 {
		t.Errorf("the open writes are %+v, and the ticket has %d runs", writes, len(listed))
	}
	f.WantCauses(f.Rescan(2, true, false), "reused reused")
}

func TestAnEvaluationThatCannotTellAnythingIsRefused(t *testing.T) {
	t.Parallel()
	f := judging(t)
	f.Write("agents/copy.yaml", "description: Not edited yet\nsystem_prompt: first"+verdictSchema)
	f.Write("pipelines/one.yaml", "steps: [{name: a, agent: first}, {name: b, agent: third}]\nafter_batch: [{name: c, agent: backup}]")
	f.Write("agents/reader.yaml", "system_prompt: Look it up\ntools: [files.search]"+verdictSchema)
	readable := evaluationOf(1, "ready", "reader")
	readable.CasesPath = filepath.Join(f.Dir, "cases.jsonl")
	f.Write("cases.jsonl", "")
	f.Write("pipelines/other.yaml", "steps: [{name: a, agent: copy}, {name: b, agent: third}]\nskip: ticket.done\nattach: [{agent: backup, mode: parallel, tickets: [NONE-1]}]")
	f.Write("models.yaml", f.Provider.ModelsYAML()+"\nbindings: {second: ollama/bound}")
	bound, twice, restricted := evaluationOf(1, "ready", "second", "second"), evaluationOf(2, "ready", "first"), evaluationOf(1, "ready", "first")
	bound.Variants[0].Model, bound.Variants[1].Model = "ollama/small", "ollama/large"
	twice.Cases[1], restricted.Cases[0].Ticket.Restricted = twice.Cases[0], true
	for want, request := range map[string]protocol.EvaluationRequest{
		"ollama/small and ollama/large come out the same, with the same prompts on ollama/bound": bound,
		"first and copy come out the same":       evaluationOf(1, "ready", "first", "copy"),
		"one and other come out the same":        evaluationOf(1, "ready", "one", "other"),
		`"AB-1": verdict cannot be "done"`:       evaluationOf(1, "done", "first"),
		"third answers in free text":             evaluationOf(1, "ready", "first", "third"),
		"needs at least one case":                evaluationOf(0, "ready", "first"),
		"one variant, or two":                    evaluationOf(1, "ready"),
		"move cases.jsonl out of":                readable,
		"is given twice":                         twice,
		`the case "AB-1" is not sent to a model`: restricted,
	} {
		if _, err := f.SubmitEvaluation(f.Ctx, service.Process, request); !protocol.IsRefusal(err, protocol.Invalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if f.HoldsWork() {
		t.Error("a refused evaluation was stored")
	}
}

func TestACaseWhoseAnsweringStepFailedIsListedApartAndPaidFor(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, fleettest.Options{Provider: fleettest.Answering(modeltest.Answer{Text: "No idea"})})
	f.Write("agents/first.yaml", "system_prompt: first"+verdictSchema)
	f.Write("pipelines/test.yaml", "steps: [{name: a, agent: first, on_error: continue}]")
	view := evaluate(f, evaluationOf(1, "ready", "test"))
	if v := view.Variants[0]; len(v.Failed) != 1 || !strings.HasPrefix(view.Results[0].Answers[0].Error, "step a: ") || v.CostPerThousand != 1000*v.Cost || v.Cost == 0 {
		t.Errorf("got %+v and %+v", v.Score, view.Results)
	}
}

func TestAModelThatNeverFitsTheSchemaScoresNothingAndIsNotAskedAgain(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, fleettest.Options{Provider: fleettest.Answering(modeltest.Answer{Text: "No idea"})})
	f.Write("agents/first.yaml", "system_prompt: first"+verdictSchema)
	// Each case gets one turn to repair its answer.
	if view := evaluate(f, evaluationOf(8, "ready", "first")); !view.Scored() || len(view.Variants[0].Failed) != 8 || len(f.Provider.Requests()) != 2*8 {
		t.Errorf("after %d calls: %+v", len(f.Provider.Requests()), view)
	}
}
