package cli_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"agentfleet/worker/model/modeltest"
)

func TestNightlyScans(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, 0)
	w.model.SetScript(func(r modeltest.Request) modeltest.Answer {
		verdict := "ready"
		if strings.Contains(r.Input(), "vendor") {
			verdict = "blocked"
		}
		return judged(r, fmt.Sprintf(`"verdict":%q,"reason":"Wording %d.","risks":[]`, verdict, r.Number))
	})
	const waits, plain = `"description":"It waits for the vendor to answer."`, `"description":"Add a button that exports orders."`
	export := func(rests ...string) {
		var lines strings.Builder
		for i, rest := range rests {
			fmt.Fprintf(&lines, `{"key":"T-%d","title":"Exporter les commandes de l'été %[1]d","type":"Epic","assignee":"backend-1",%[2]s}`+"\n", i+1, rest)
		}
		w.write("tickets.jsonl", lines.String())
	}
	const scan, anyNew = "batch run sprint-scan --tickets tickets.jsonl", "size(changes.new) > 0"

	export(waits, waits, plain, waits)
	w.run(2, scan+" --fail-on", `vars.verdit == "blocked"`).says(`did you mean "verdict"?`)
	w.run(2, scan+" --fail-on", anyNew).says("--changed")
	w.run(2, "agent run helper Hello --fail-on", "vars.ready").says("sets no vars")
	w.wantCalls(0)
	first := w.run(0, scan+" --json").batch()

	// A new price and agentfleet's own comment change nothing. T-4 leaves the selection.
	w.write("models.yaml", regexp.MustCompile(`\binput: [\d.]+`).ReplaceAllString(w.read("models.yaml"), "input: 7"))
	export(waits+`,"comments":[{"body":"Blocked. agentfleet:0123456789abcdef"}]`, plain, waits)
	second := w.run(4, scan+" --changed --report report.html --fail-on", anyNew).says("matched 1 ticket: T-3").
		prints("1 new, 1 fixed, 1 still open", "T-2: Verdict: ready (was blocked)", "Reused: 1 unchanged ticket. Not reused: 2 edited.")
	w.wantCalls(4 + 1 + 2 + 1)
	wantText(t, w.read("report.html"), "Reused from batch "+first.ID, "<svg")
	id := idPattern.FindString(second.stderr)
	w.run(0, "batch show", id).prints("reused from " + first.ID)

	third := w.run(0, scan+" --changed --report report.csv --json --fail-on", anyNew).batch()
	wantEqual(t, "reused", third.Reused, 3)
	wantEqual(t, "cost", third.Cost, 0)
	wantText(t, w.read("report.csv"), "T-3,Exporter les commandes de l'été 3,completed,blocked,", ","+id+",")
	w.run(4, "batch wait --fail-on", `vars.verdict == "blocked"`, third.ID).says("matched 2 tickets: T-1, T-3")
	w.wantCalls(4 + 1 + 2 + 1)

	w.write("knowledge/orders.md", "# Orders\n\nOrders are exported nightly.\n")
	w.run(0, scan+" --changed --fail-on", anyNew).prints("0 new, 0 fixed, 2 still open", "3 under changed definitions")
	w.wantCalls(8 + 3 + 1)
}

// judged gives sprint-scan's judge an answer with these fields, and its overview any answer that fits.
func judged(r modeltest.Request, fields string) modeltest.Answer {
	if !strings.Contains(r.System, "You judge whether one ticket") {
		return modeltest.Answer{}
	}
	return modeltest.Answer{Text: `{"dropped_rules":[],"duplicates":[],"questions":[],"gap_cost":"days",` + fields + `}`}
}
