package condition_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"agentfleet/internal/language/condition"
	"agentfleet/protocol"
)

var bug = protocol.Ticket{
	Key: "A-1", Title: "Crash on Save", Type: "Bug", Labels: []string{"api"},
	Comments: []protocol.Comment{{Author: "qa-1", Body: "again"}},
	Fields:   map[string]json.RawMessage{"Story Points": []byte(`"5.0"`), "votes": []byte("2")},
}

func matchTicket(expr string, t protocol.Ticket) (bool, error) {
	c, err := condition.OnTicket(expr)
	if err != nil {
		return false, err
	}
	return c.Match(t)
}

func TestOnTicket(t *testing.T) {
	for expr, want := range map[string]bool{
		`ticket.type == "Bug" && "api" in ticket.labels`:        true,
		`ticket.title.lowerAscii().contains("save")`:            true,
		`ticket.key.matches("^B-")`:                             false,
		`size(ticket.sprints) == 0 && ticket.assignee == ""`:    true,
		`has(ticket.assignee) || has(ticket.sprints)`:           false,
		`has(ticket.labels) && has(ticket.fields.votes)`:        true,
		`ticket.comments.exists(c, c.author == "qa-1")`:         true,
		`ticket.comments[0].body == "again"`:                    true,
		`double(ticket.fields["Story Points"]) > 3`:             true,
		`ticket.fields.votes == 2 && ticket.fields.votes > 1.5`: true,
		`ticket.fields.team == "web"`:                           false,
		`ticket.fields.team != "web"`:                           false,
		`ticket.fields.team == "web" || ticket.type == "Bug"`:   true,
	} {
		if got, err := matchTicket(expr, bug); got != want || err != nil {
			t.Errorf("%s: got %t and %v", expr, got, err)
		}
	}
}

func TestPlanningFields(t *testing.T) {
	planned := protocol.Ticket{
		Done: true, Points: new(3.0), Created: "2026-01-05", Due: "2026-03-31", Parent: "A-9", Attachments: []string{"log.txt"},
		Links: []protocol.Link{{Type: protocol.BlockedBy, Key: "A-2", Status: "Open"}},
	}
	for _, expr := range []string{
		`ticket.done`,
		`ticket.points == 3 && ticket.points == 3.0 && ticket.points > 2 && ticket.points < 3.5 && has(ticket.points)`,
		`ticket.created < "2026-02" && ticket.due == "2026-03-31"`,
		`ticket.parent == "A-9" && "log.txt" in ticket.attachments`,
		`ticket.links.exists(l, l.type == "blocked_by" && l.key == "A-2" && l.status == "Open" && !l.done)`,
	} {
		for want, on := range map[bool]protocol.Ticket{true: planned, false: bug} {
			if got, err := matchTicket(expr, on); got != want || err != nil {
				t.Errorf("%s: got %t and %v", expr, got, err)
			}
		}
	}
	if got, err := matchTicket(`ticket.points == 0`, bug); !got || err != nil {
		t.Errorf("absent points are not 0: got %t and %v", got, err)
	}
}

func TestEveryTicketFieldCanBeRead(t *testing.T) {
	for _, field := range protocol.TicketFields() {
		if got, err := matchTicket("!has(ticket."+field+")", protocol.Ticket{}); !got || err != nil {
			t.Errorf("%s: got %t and %v", field, got, err)
		}
	}
}

func TestMistakesAreExplained(t *testing.T) {
	for expr, want := range map[string]string{
		`ticket.staus == "Done"`:                   `column 7: there is no field "staus"; did you mean "status"?`,
		`ticket.comments.exists(c, c.autor == "")`: `did you mean "author"?`,
		`status == "Done"`:                         "did you mean ticket.status?",
		`tiket.status == "Done"`:                   `did you mean "ticket"?`,
		`ticket.status == Done`:                    "put text in quotes",
		`ticket.status ==`:                         "it ends too early",
		`ticket.status = "Done"`:                   "compare with ==",
		`ticket.labels == "api"`:                   "(list(string), string)",
		`ticket.title.includes("a")`:               `there is no function "includes"`,
		`ticket.status`:                            "gives a string, not true or false",
		`ticket.fields.votes`:                      "gives a double for A-1",
		`ticket.fields["Story Points"] > 3`:        "convert with double",
		`ticket.key.matches("(")`:                  "missing closing )",
		``:                                         "is not valid",
		strings.Repeat("true && ", 3000) + "true":  "exceeds limit",
	} {
		if _, err := matchTicket(expr, bug); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60s: got %v, want %s", expr, err, want)
		}
	}
}

func TestCostIsBounded(t *testing.T) {
	large := protocol.Ticket{Key: "A-1", Description: strings.Repeat("x", 1<<19), Labels: make([]string, 1000)}
	if got, err := matchTicket(`ticket.description.contains("needs review")`, large); got || err != nil {
		t.Errorf("one search: got %t and %v", got, err)
	}
	_, err := matchTicket(`ticket.labels.exists(a, ticket.labels.exists(b, ticket.description.contains("y")))`, large)
	if err == nil || !strings.Contains(err.Error(), "above the limit") {
		t.Errorf("a million searches: got %v", err)
	}
}

func matching(t *testing.T, expr string, batch protocol.BatchView) string {
	t.Helper()
	c, err := condition.OnResult(expr)
	if err != nil {
		return err.Error()
	}
	keys, err := condition.Matching(c, batch, slices.Values(batch.Tickets))
	if err != nil {
		return err.Error()
	}
	return fmt.Sprint(keys)
}

func scan() protocol.BatchView {
	return protocol.BatchView{Tickets: []protocol.TicketView{
		{Key: "A-1", Status: protocol.Completed, Output: "stuck", Cost: protocol.Dollar / 2, Vars: protocol.Vars{
			"verdict": []byte(`"blocked"`), "lint": []byte(`[{"rule":"no_owner"}]`),
		}},
		{Key: "A-2", Status: protocol.Completed, Vars: protocol.Vars{"verdict": []byte(`"ready"`), "lint": []byte(`[]`)}},
		{Key: "A-3", Status: protocol.Failed, Error: "timeout"},
	}}
}

func TestOnResult(t *testing.T) {
	for expr, want := range map[string]string{
		`vars.verdict == "blocked"`:                     "[A-1]",
		`vars.verdict != "ready"`:                       "[A-1]",
		`vars.verdict != "ready" || status == "failed"`: "[A-1 A-3]",
		`vars.lint.exists(p, p.rule == "no_owner")`:     "[A-1]",
		`!has(vars.verdict) && error.contains("time")`:  "[A-3]",
		`has(vars.never) && vars.never`:                 "[]",
		`output == "stuck" && cost_usd > 0.25`:          "[A-1]",
		`cost_usd == 0 && key != "A-3"`:                 "[A-2]",
		`vars.verdit == "blocked"`:                      `reads "verdit", which no ticket has; did you mean "verdict"?`,
		`vars.lint.exists(p, p.rules == "no_owner")`:    `reads "rules", which no ticket has; did you mean "rule"?`,
		`verdict == "blocked"`:                          "write vars.verdict",
		`stauts == "failed"`:                            `did you mean "status"?`,
	} {
		if got := matching(t, expr, scan()); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", expr, got, want)
		}
	}
}

func TestNoAnswersIsNoTypo(t *testing.T) {
	batch := scan()
	batch.Tickets = batch.Tickets[2:]
	if got := matching(t, `vars.verdict == "blocked"`, batch); got != "[]" {
		t.Errorf("got %s", got)
	}
}

func TestPlaceholdersNeverMatch(t *testing.T) {
	batch := scan()
	batch.DryRun = true
	batch.Tickets = append(batch.Tickets[:1], protocol.TicketView{Key: "A-9", Status: protocol.Completed, Output: "made up"})
	batch.Tickets[0].Placeholders = []string{"verdict"}
	for expr, want := range map[string]string{
		`vars.verdict == "blocked"`:                        "[]",
		`vars["verdict"] != "ready"`:                       "[]",
		`key == "A-1" && has(vars.verdict)`:                "[]",
		`key == "A-1" && !has(vars.verdict)`:               "[]",
		`vars.exists(name, vars[name] == "blocked")`:       "[]",
		`output != ""`:                                     "[]",
		`vars.verdict == "ready" || size(vars.lint) > 0`:   "[A-1]",
		`vars.verdict == "blocked" && size(vars.lint) > 0`: "[]",
	} {
		if got := matching(t, expr, batch); got != want {
			t.Errorf("%s: got %s, want %s", expr, got, want)
		}
	}
	if !slices.Equal(batch.Tickets[1].Placeholders, nil) {
		t.Error("the batch was changed")
	}
}
