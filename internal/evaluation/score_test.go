package evaluation_test

import (
	"fmt"
	"strings"
	"testing"

	"agentfleet/internal/evaluation"
	"agentfleet/internal/output/spool"
	"agentfleet/protocol"
)

// scored takes a variant's cases as words, with a letter for each repeat's answer. Every case expects a, and ! is a failure.
func scored(variants ...string) protocol.EvaluationView {
	view, all := protocol.EvaluationView{Variants: make([]protocol.VariantView, len(variants))}, make([][]evaluation.Case, len(variants))
	for v, words := range variants {
		for i, word := range strings.Fields(words) {
			c := evaluation.Case{Key: fmt.Sprint("K", i+1)}
			for repeat, letter := range word {
				run := evaluation.Run{
					ID: fmt.Sprint("run", repeat+1), Status: protocol.Completed, Cost: protocol.Dollar / 100,
					Expect: protocol.Vars{"v": []byte(`"a"`)}, Vars: protocol.Vars{"v": fmt.Appendf(nil, `"%c"`, letter)},
				}
				if letter == '!' {
					// An earlier step of a run that fails may have left the right value.
					run.Status, run.Error, run.Vars, run.Cost = protocol.Failed, "refused", run.Expect, 0
				}
				c.Repeats = append(c.Repeats, run)
			}
			all[v] = append(all[v], c)
		}
	}
	evaluation.Score(&view, all...)
	return view
}

func TestACasesRepeatsCountAsOneCase(t *testing.T) {
	view := scored("aaa aba bab bbb !aa !!a cbb")
	score := view.Variants[0].Score
	if score.Passed != 3 || score.Share != 3.0/7 || score.Interval != evaluation.Wilson(3, 7) || view.Comparison != nil {
		t.Errorf("got %+v", score)
	}
	if got := fmt.Sprint(score.Unstable, score.Failed, score.CostPerThousand); got != "[K2 K3 K7] [K5 K6] $10.00" {
		t.Errorf("the unstable cases, the failed ones and the cost are %s", got)
	}
	var shown, cells []string
	for _, result := range view.Results {
		shown = append(shown, result.Answers[0].Run+string(result.Answers[0].Vars["v"]))
	}
	if got := strings.Join(shown, " "); got != `run1"a" run1"a" run1"b" run1"b" run2"a" run1 run2"b"` {
		t.Errorf("the runs that stand for the cases are %s", got)
	}
	for _, cell := range score.Confusion {
		cells = append(cells, fmt.Sprintf("%s>%s:%d", cell.Expected, cell.Answer, cell.Cases))
	}
	if got := strings.Join(cells, " "); got != `"a">:1 "a">"a":3 "a">"b":3` {
		t.Errorf("the confusion table is %s", got)
	}
	if tie := scored("ab").Variants[0]; tie.Passed != 0 {
		t.Error("a case that is right half of the time has passed")
	}
}

func TestTheSecondVariantIsComparedWithTheFirst(t *testing.T) {
	for variants, want := range map[[2]string]string{
		{"b b b b b b a", "a a a a a a a"}: "better 0.0312 [K1 K2 K3 K4 K5 K6] []",
		{"a a a a a a b", "b b b b b ! b"}: "worse 0.0312 [] [K1 K2 K3 K4 K5 K6]",
		{"b b b b b a a", "a a a a a a a"}: "cannot_tell 0.0625 [K1 K2 K3 K4 K5] []",
		{"a b", "a c"}:                     "cannot_tell 1.0000 [] []",
		{"bbbbbbbbb", "aaaaaaaaa"}:         "cannot_tell 1.0000 [K1] []",
	} {
		c := scored(variants[:]...).Comparison
		if got := fmt.Sprintf("%s %.4f %v %v", c.Verdict, c.P-1e-9, c.Gained, c.Lost); got != want {
			t.Errorf("%q: got %s, want %s", variants, got, want)
		}
	}
}

func TestBatchesDifferInWhatIsStable(t *testing.T) {
	answer := func(key, text string) evaluation.Result {
		return evaluation.Result{Key: key, Status: protocol.Completed, Vars: vars(t, text)}
	}
	prose := func(key, text string) evaluation.Result {
		return evaluation.Result{Key: key, Status: protocol.Completed, Output: text}
	}
	a := []evaluation.Result{
		answer("SAME", `{"size": "extra large", "keys": ["A-1", "A-2"]}`), answer("ENUM", `{"size": "extra large"}`), answer("NUMBER", `{"hours": 2}`),
		answer("WORDS", `{"hours": 1, "reason": "Vague", "risks": ["It may slip"]}`), answer("LINT", `{"lint": [{"rule": "no_owner", "message": "Who?"}]}`),
		answer("KEYS", `{"duplicates": []}`), answer("FAILS", `{"size": "small"}`), prose("PROSE", "Split it."), answer("GONE", `{}`),
		answer("NAME", `{"hours": 1, "team": "Payments"}`), answer("TEXT", `{"summary": "Split it in two."}`), answer("SAME", `{}`),
	}
	b := []evaluation.Result{
		answer("NEW", `{}`), answer("same", `{"size": "extra large", "keys": ["A-2", "A-1"]}`), answer("ENUM", `{"size": "very small"}`),
		answer("NUMBER", `{"hours": 3}`), answer("WORDS", `{"hours": 1, "reason": "Unclear", "risks": []}`), answer("LINT", `{"lint": []}`),
		answer("KEYS", `{"duplicates": ["A-9"]}`),
		{Key: "FAILS", Status: protocol.Failed},
		prose("PROSE", "Keep it."), answer("NAME", `{"hours": 1, "team": "Data Platform"}`), answer("TEXT", `{"summary": "Keep it whole."}`),
	}
	var c protocol.BatchComparison
	if err := evaluation.Compare(&c, spool.Of(a...), spool.Of(b...), map[string]bool{"size": true}); err != nil {
		t.Fatal(err)
	}
	var lines []string
	for _, d := range c.Differ {
		lines = append(lines, fmt.Sprintf("%s %s", d.Key, d.Fields))
	}
	want := `ENUM [{size "extra large" "very small"}]
NUMBER [{hours 2 3}]
LINT [{lint ["no_owner"] }]
KEYS [{duplicates [] ["A-9"]}]
FAILS [{status "completed" "failed"}]
PROSE [{output "Split it." "Keep it."}]
NAME [{team "Payments" "Data Platform"}]
TEXT [{summary "Split it in two." "Keep it whole."}]`
	if got := strings.Join(lines, "\n"); got != want || fmt.Sprint(c.Compared, c.Reworded, c.OnlyA, c.OnlyB) != "10 1 [GONE] [NEW]" {
		t.Errorf("got\n%s\nwith %d compared, %d reworded, and %v and %v in one batch only", got, c.Compared, c.Reworded, c.OnlyA, c.OnlyB)
	}
}

func TestAWorstCaseSetsTheCostOfAThousandOnlyIfNothingElseDoes(t *testing.T) {
	billed := evaluation.Run{Status: protocol.Completed, Cost: protocol.Dollar / 1000}
	cutOff := evaluation.Run{Status: protocol.Completed, Cost: protocol.Dollar / 10, WorstCase: true}
	view := protocol.EvaluationView{Variants: make([]protocol.VariantView, 2)}
	evaluation.Score(&view, []evaluation.Case{{Repeats: []evaluation.Run{billed, cutOff}}}, []evaluation.Case{{Repeats: []evaluation.Run{cutOff, cutOff}}})
	one, all := view.Variants[0], view.Variants[1]
	if got := fmt.Sprint(one.CostPerThousand, one.CostIsWorstCase, all.CostPerThousand, all.CostIsWorstCase); got != "$1.00 false $100.00 true" {
		t.Errorf("got %s", got)
	}
}
