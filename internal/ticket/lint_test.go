package ticket_test

import (
	"encoding/json"
	"fmt"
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
		{"flag in a field of any name", func(t *T) { t.Fields = field("customfield_10021", "Hindernis") }, "marked_blocked"},
		{"flag that is not set", func(t *T) { t.Fields = field("Blocked", "No") }, ""},
		{"progress figure", func(t *T) { t.Description, t.Fields = background, field("Checklist", "0/3") }, "no_acceptance_criteria"},
		{"scenario in an unnamed field", func(t *T) {
			t.Description, t.Fields = background, field("customfield_10040", "Given an order\nThen there is a row")
		}, ""},
		{"failing test", func(t *T) { t.Type, t.Title, t.Description = "Bug", "OrderExportTest is flaky", background }, ""},
		{"terse bug in German", func(t *T) {
			t.Type, t.Title, t.Description = "Fehler", "Export leer", "Der Export ist seit Montag leer."
		}, "no_acceptance_criteria no_repro_steps"},
		{"unknown language", func(t *T) { t.Type, t.Description = "Bug", "Het bestand is leeg, zie TBC voor de stappen." }, ""},
		{"rules that hold in every language", func(t *T) {
			t.Title, t.Description, t.Assignee = "Выгрузка заказов", "", ""
		}, "no_description no_owner"},
		{"type in an unknown language", func(t *T) { t.Type, t.Description = "하위 작업", background }, ""},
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

// BenchmarkLint repeats texts that could make a rule read a line many times. The speed should not fall as they grow.
func BenchmarkLint(b *testing.B) {
	for name, text := range map[string]string{
		"prose": background, "headings": "AC: ", "lines": "AC:\n", "tags": "<!-- <p {code:", "scenario": "Given when ", "fillers": "to be added or ",
		"expectations": "should x ", "brackets": "steps (", "questions": "??? shows ",
	} {
		for _, size := range []int{1 << 10, 1 << 20} {
			subject := sound()
			subject.Type, subject.Description = "Bug", strings.Repeat(text, size/len(text))
			b.Run(fmt.Sprint(name, "/", size), func(b *testing.B) {
				b.SetBytes(int64(size))
				for b.Loop() {
					ticket.Lint(subject, nil)
				}
			})
		}
	}
}
