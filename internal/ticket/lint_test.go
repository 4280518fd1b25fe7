package ticket_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"agentfleet/internal/ticket"
	"agentfleet/protocol"
)

const background = "Customers want their orders as a spreadsheet.\n"

func sound() protocol.Ticket {
	return protocol.Ticket{
		Key: "A-1", Title: "Export orders", Type: "Story", Assignee: "backend-1",
		Description: background + "Acceptance criteria:\n- One row for each order",
	}
}

func field(name, value string) map[string]json.RawMessage {
	raw, _ := json.Marshal(value)
	return map[string]json.RawMessage{name: raw}
}

func broken(t protocol.Ticket, ignore ...string) string {
	var rules []string
	for _, problem := range ticket.Lint(t, ignore) {
		rules = append(rules, problem.Rule)
	}
	return strings.Join(rules, " ")
}

func TestLint(t *testing.T) {
	type T = protocol.Ticket
	seen := map[string]bool{}
	for _, c := range []struct {
		name   string
		change func(*T)
		want   string
	}{
		{"sound", func(*T) {}, ""},
		{"blank title", func(t *T) { t.Title = " " }, "no_title"},
		{"vague title", func(t *T) { t.Title = "Fix some bugs" }, "vague_title"},
		{"title in Japanese", func(t *T) { t.Title = "注文のエクスポート" }, ""},
		{"blank description", func(t *T) { t.Description = "\n" }, "no_description no_acceptance_criteria"},
		{"few words", func(t *T) { t.Type, t.Description = "Sub-task", "See the slides." }, "thin_description"},
		{"title again", func(t *T) {
			t.Type, t.Title, t.Description = "Epic", "Export all orders as CSV", "Export all orders as CSV."
		}, "thin_description"},
		{"criteria in a field", func(t *T) {
			t.Description, t.Fields = background, field("Custom field (Acceptance Criteria)", "One row each")
		}, ""},
		{"unfilled field", func(t *T) { t.Description, t.Fields = background, field("Acceptance Criteria", "TBD") }, "no_acceptance_criteria unresolved_marker"},
		{"criteria in a comment", func(t *T) { t.Description, t.Comments = background, []protocol.Comment{{Body: "AC: one row each"}} }, ""},
		{"bug with no steps", func(t *T) { t.Type = "Bug" }, "no_repro_steps"},
		{"bug by label", func(t *T) { t.Type, t.Labels = "", []string{"bug"} }, "no_repro_steps"},
		{"bug with steps", func(t *T) { t.Type, t.Description = "Bug", "1. Open orders\n2. Click Export\nExpected: a file" }, ""},
		{"unassigned", func(t *T) { t.Assignee = "Unassigned" }, "no_owner"},
		{"open point", func(t *T) { t.Description += "\n- Columns: TBD" }, "unresolved_marker"},
		{"a to-do product", func(t *T) { t.Title = "Sort the TODO list" }, ""},
		{"blocked status", func(t *T) { t.Status = "On Hold" }, "marked_blocked"},
		{"flag", func(t *T) { t.Fields = field("Custom field (Flagged)", "Impediment") }, "marked_blocked"},
		{"old blocking link", func(t *T) { t.Fields = field("Inward issue link (Blocks)", "A-9") }, ""},
		{"one carry-over", func(t *T) { t.Sprints = []string{"1", "2"} }, ""},
		{"two carry-overs", func(t *T) { t.Sprints = []string{"1", "2", "3"} }, "carried_over"},
	} {
		subject := sound()
		c.change(&subject)
		if got := broken(subject); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
		for rule := range strings.FieldsSeq(c.want) {
			seen[rule] = true
		}
	}
	if i := slices.IndexFunc(ticket.LintRules(), func(rule string) bool { return !seen[rule] }); i >= 0 {
		t.Errorf("no case breaks %s", ticket.LintRules()[i])
	}
}

func TestWaysOfWritingAcceptanceCriteria(t *testing.T) {
	for text, counts := range map[string]bool{
		"h3. Acceptance criteria\n* One row each":                    true,
		"## Acceptance Criteria\r\n- One row each":                   true,
		"*Acceptance criteria:* one row each":                        true,
		"Definition of Done\nOne row each":                           true,
		"Done when the file opens in Excel.":                         true,
		"- [ ] One row each":                                         true,
		"Given two orders\nWhen I export\nThen there are two rows":   true,
		"Akzeptanzkriterien:\n- Eine Zeile je Bestellung":            true,
		"Critères d'acceptation :\n- Une ligne par commande":         true,
		"Criterios de aceptación:\n- Una fila por pedido":            true,
		"h3. Acceptance criteria\n* ":                                false,
		"Acceptance criteria: n/a":                                   false,
		"h3. Acceptance criteria\n\nh3. Notes\nAsk finance.":         false,
		"## Acceptance criteria\n\n## Notes\nAsk finance.":           false,
		"We still need acceptance criteria for this.":                false,
		"This has no acceptance criteria\nand needs some by Friday.": false,
		"Deploy it to the acceptance environment first.":             false,
	} {
		subject := sound()
		subject.Description = background + text
		if got := broken(subject) == ""; got != counts {
			t.Errorf("%q: counts as criteria is %t", text, got)
		}
	}
}

func TestLintIgnoresAndIsAlwaysAList(t *testing.T) {
	subject := sound()
	subject.Assignee, subject.Status = "", "Blocked"
	if got := broken(subject, "no_owner"); got != "marked_blocked" {
		t.Errorf("got %q", got)
	}
	if got, _ := json.Marshal(ticket.Lint(sound(), nil)); string(got) != "[]" {
		t.Errorf("got %s", got)
	}
}
