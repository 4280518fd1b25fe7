package cli_test

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"agentfleet/e2e/rig"
	"agentfleet/protocol"
	"agentfleet/worker/model/modeltest"
)

const verdictAgent = `system_prompt: Judge the ticket.
output_schema:
  type: object
  properties: {kind: {type: string, enum: [defect, feature]}, note: {type: string}}
  required: [kind]
`

func keyOf(r modeltest.Request) string { return strings.Trim(strings.Fields(r.Input())[0], ":") }

func TestValuesAreNeverExpandedAgain(t *testing.T) {
	t.Parallel()
	const fromTicket, fromModel = "${steps.first.output} ${HOME} {{monospace}} $${input}", "${ticket.description} ${HOME} {{.Key}}"
	w := newWorkspace(t, 0)
	w.write("pipelines/two.yaml", "steps:\n- {name: first, agent: helper}\n"+
		"- {name: second, agent: helper, input: '${ticket.description}|${steps.first.output}'}\n")
	w.model.SetScript(func(modeltest.Request) modeltest.Answer { return modeltest.Answer{Text: fromModel} })
	w.stdin = `{"key": "T-1", "title": "Templates", "description": "` + fromTicket + `"}`

	wantEqual(t, "output", w.run(0, "pipeline run two --tickets - --key t-1").stdout, fromModel+"\n")
	wantText(t, w.model.Requests()[0].Input(), fromTicket)
	wantEqual(t, "the second input", w.model.Requests()[1].Input(), fromTicket+"|"+fromModel)
}

func TestWrappedJSONCostsNoExtraCallAndAWrongValueGetsOneRepair(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, 4)
	w.write("agents/verdict.yaml", verdictAgent)
	replies := map[string]string{
		"T-1": "```json\n{\"kind\": \"defect\"}\n```",
		"T-2": `Here it is: {"kind": "feature"} I hope that helps.`,
		"T-3": "```json\n{\"kind\": \"feature\", \"note\": \"use ```go fences```\"}\n```",
		"T-4": `{"kind": "question"}`,
	}
	w.model.SetScript(func(r modeltest.Request) modeltest.Answer { return modeltest.Answer{Text: replies[keyOf(r)]} })

	batch := w.run(1, "batch run verdict --tickets tickets.jsonl --json").batch()
	wantEqual(t, "counts", batch.Counts, protocol.Counts{Total: 4, Completed: 3, Failed: 1})
	wantEqual(t, "the note", string(batch.Tickets[2].Vars["note"]), "\"use ```go fences```\"")
	wantText(t, batch.Tickets[3].Error, "kind")
	w.wantCalls(5)

	w.run(4, "batch wait --fail-on", `vars.kind == "defect"`, batch.ID).says("matched 1 ticket", "T-1")
	w.run(1, "batch wait --fail-on", `cost_usd > 1`, batch.ID)
	w.run(4, "run wait --fail-on", `vars.kind == "defect"`, batch.Tickets[0].Run)
	w.run(0, "run wait --fail-on", `vars.kind == "defect"`, batch.Tickets[1].Run)
}

func TestRetryRunsOnlyTheFailuresAndCountsBothAttempts(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, 10)
	w.write("agents/verdict.yaml", verdictAgent)
	broken := []string{"T-2", "T-5", "T-9"}
	w.model.SetScript(func(r modeltest.Request) modeltest.Answer {
		if slices.Contains(broken, keyOf(r)) {
			return modeltest.Answer{Text: "I cannot say."}
		}
		return modeltest.Answer{}
	})
	first := w.run(1, "batch run verdict --tickets tickets.jsonl --json").says("T-5 failed", "batch retry").batch()
	wantEqual(t, "counts", first.Counts, protocol.Counts{Total: 10, Completed: 7, Failed: 3})

	w.model.SetScript(nil)
	before := len(w.model.Requests())
	wantEqual(t, "failed", w.run(1, "batch retry --key T-5 --json", first.ID).batch().Counts.Failed, 2)
	second := w.run(0, "batch retry --report report.md --json", first.ID).batch()
	var again []string
	for _, request := range w.model.Requests()[before:] {
		again = append(again, keyOf(request))
	}
	wantEqual(t, "tickets run again", strings.Join(slices.Sorted(slices.Values(again)), " "), strings.Join(broken, " "))
	wantEqual(t, "counts", second.Counts, protocol.Counts{Total: 10, Completed: 10})
	wantEqual(t, "cost", second.Cost, w.model.Bill())
	wantText(t, w.read("report.md"), w.model.Bill().String())

	wantEqual(t, "spend", parse[protocol.SpendReport](w.run(0, "spend --json")).Total.Cost, w.model.Bill())
	w.run(0, "spend --by project --csv").prints("Shop,16,", ","+w.model.Bill().Decimal()+",")
	wantEqual(t, "ledger lines", len(parse[[]protocol.Call](w.run(0, "spend --calls --json"))), 16)
}

func TestAPauseAtTheCapPrintsTheCommandThatGoesOn(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, 6)
	w.model.SetScript(func(modeltest.Request) modeltest.Answer { return modeltest.Answer{Usage: protocol.Usage{Output: 900}} })
	elsewhere := w
	elsewhere.dir = t.TempDir()
	elsewhere.stdin = w.read("tickets.jsonl")

	paused := elsewhere.run(3, "batch run helper --tickets - --max-cost 0.02 --report report.md -C", w.dir)
	paused.says("Paused", "Spent "+w.model.Bill().String()+" of the $0.02 cap", "of 6 tickets", "-C "+w.dir, "--report report.md", "--max-cost 1")
	wantEqual(t, "pause messages", strings.Count(paused.stderr, "Paused"), 1)
	id, program := idPattern.FindString(paused.stderr), "agentfleet -C "+w.dir
	wantText(t, elsewhere.read("report.md"), "`"+program+" batch resume "+id)
	elsewhere.run(2, "run resume -C", w.dir, "r"+id[1:]+"-6").says(program + " batch resume " + id)
	elsewhere.run(2, "pipeline run helper Hello -C", w.dir).says(program + " agent run helper")
	wantEqual(t, "counts", elsewhere.run(0, paused.advice()+" --json").batch().Counts, protocol.Counts{Total: 6, Completed: 6})
	w.wantCalls(6)
}

func TestASingleRunReadsItsInputAndRetriesFromAStep(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, 0)
	w.write("pipelines/two.yaml", "steps:\n- {name: first, agent: helper}\n- {name: second, agent: helper}\n"+
		"- {name: aside, agent: helper, when: {value: '${input}', equals: never}}\n")
	w.stdin = "From a pipe"
	w.model.SetScript(func(modeltest.Request) modeltest.Answer {
		return modeltest.Answer{Text: "Cut \x1b[2J", Stop: protocol.StopLength}
	})
	ran := w.run(1, "pipeline run two").says("second partial: the reply was cut off", "\naside skipped\nRun ")
	wantEqual(t, "output", ran.stdout, `Cut \x1b[2J`+"\n")
	wantEqual(t, "input", w.model.Requests()[0].Input(), w.stdin)

	w.model.SetScript(nil)
	run := parse[protocol.RunView](w.run(1, "run retry --from second --json", idPattern.FindString(ran.stderr)))
	wantEqual(t, "output", run.Output, modeltest.DefaultText)
	w.wantCalls(3)
}

func TestAReportsCommandsNameTheWorkspace(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, 1)
	w.model.SetScript(modeltest.Turns(modeltest.Answer{Fault: modeltest.BadRequest}))
	home := w.dir
	w.dir = rig.Dir(t)
	w.run(1, "batch run helper -C "+home+" --tickets "+filepath.Join(home, "tickets.jsonl")).
		prints("agentfleet -C "+home+" batch retry b-", "agentfleet -C "+home+" batch report b-")
}
