package condition_test

import (
	"strings"
	"testing"

	"agentfleet/internal/language/condition"
	"agentfleet/protocol"
)

func TestVars(t *testing.T) {
	for expr, want := range map[string]string{
		`vars.b == 1 || vars["a"].c == 2 || vars.b == 3`:       "a b",
		`vars.lint.exists(p, p.rule == vars.rule)`:             "lint rule",
		`has(vars.a) && vars.a && "b" in vars && vars.b`:       "",
		`vars[key] == 1 || output.contains("vars.quoted == ")`: "",
	} {
		c, err := condition.OnResult(expr)
		if err != nil {
			t.Fatal(err)
		}
		if got := strings.Join(c.Vars(), " "); got != want {
			t.Errorf("%s: got %q, want %q", expr, got, want)
		}
	}
}

func TestChanges(t *testing.T) {
	batch := scan()
	if got := matching(t, `size(changes.new) > 0`, batch); !strings.Contains(got, "--changed") {
		t.Errorf("a batch that was not compared: got %s", got)
	}
	batch.Changed, batch.Tickets[1].ReusedFrom.Run = true, "r-1"
	batch.Tickets[0].Changes = &protocol.Changes{New: []protocol.Finding{{Field: "verdict", Value: "blocked", Was: "ready"}}}
	for expr, want := range map[string]string{
		`size(changes.new) > 0`: "[A-1]",
		`changes.new.exists(f, f.value == "blocked" && f.was == "ready")`: "[A-1]",
		`size(changes.open) > 0`:             "[]",
		`reused`:                             "[A-2]",
		`size(changes.fixd) > 0`:             `did you mean "fixed"?`,
		`changes.new.all(f, f.feild == "a")`: `did you mean "field"?`,
	} {
		if got := matching(t, expr, batch); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", expr, got, want)
		}
	}
}
