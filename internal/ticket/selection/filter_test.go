package selection_test

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"agentfleet/internal/ticket/selection"
	"agentfleet/protocol"
)

type list = []string

var tickets = []protocol.Ticket{
	{Key: "A-1", Project: "A", Status: "Done", Type: "Bug", Sprints: list{"[Q1] Sprint 1, late", "Sprint 2"}, Labels: list{"api"}},
	{Key: "A-2", Project: "A", Status: "To Do", Type: "Story", Sprints: list{"Sprint 2", "sprint 2"}, Labels: list{"web", "café"}},
	{Key: "B-1", Project: "B", Status: "to do", Type: "Bug", Sprints: list{"Sprint 20"}, Fields: map[string]json.RawMessage{"Points": []byte(`"8"`)}},
	{Key: "B-2", Project: "B", Status: "To Do", Type: "Story"},
}

func TestApply(t *testing.T) {
	for _, c := range []struct {
		filter selection.Filter
		// want has skipped tickets in brackets.
		want string
	}{
		{selection.Filter{}, "A-1 A-2 B-1 B-2"},
		{selection.Filter{Sprints: list{"SPRINT 2"}}, "A-1 A-2"},
		{selection.Filter{Sprints: list{"[q1] sprint 1, late"}}, "A-1"},
		{selection.Filter{Statuses: list{" to\u00a0do "}, Types: list{"bug"}}, "B-1"},
		{selection.Filter{Labels: list{"API", "CAFE\u0301"}}, "A-1 A-2"},
		{selection.Filter{Projects: list{"b"}}, "B-1 B-2"},
		{selection.Filter{Keys: list{"b-2", "a-1", "A-1"}}, "A-1 B-2"},
		{selection.Filter{Skip: `ticket.type == "Bug"`}, "(A-1) A-2 (B-1) B-2"},
		{selection.Filter{Skip: `ticket.type == "Bug"`, Limit: 1}, "(A-1) A-2"},
		{selection.Filter{Skip: `double(ticket.fields.Points) > 5`}, "A-1 A-2 (B-1) B-2"},
		{selection.Filter{Skip: `double(ticket.fields.Points) > 5`, Projects: list{"A"}}, "A-1 A-2"},
		{selection.Filter{Limit: 9}, "A-1 A-2 B-1 B-2"},
	} {
		chosen, err := c.filter.Apply(tickets)
		var keys []string
		for _, ticket := range chosen {
			if ticket.Skip {
				ticket.Key = "(" + ticket.Key + ")"
			}
			keys = append(keys, ticket.Key)
		}
		if got := strings.Join(keys, " "); got != c.want || err != nil {
			t.Errorf("%s: got %s and %v, want %s", c.filter, got, err, c.want)
		}
	}
}

func TestApplyExplainsMistakes(t *testing.T) {
	for _, c := range []struct {
		filter selection.Filter
		want   string
	}{
		{
			selection.Filter{Sprints: list{"Sprint 2", "Sprnt 20"}},
			`no ticket has the sprint "Sprnt 20"; did you mean "Sprint 20"? The file has: Sprint 2, "[Q1] Sprint 1, late", Sprint 20`,
		},
		{
			selection.Filter{Statuses: list{"Closed"}, Types: list{"Epic"}},
			"no ticket has the status \"Closed\". The file has: To Do, Done\nno ticket has the type \"Epic\". The file has: Bug, Story",
		},
		{selection.Filter{Assignees: list{"qa-1"}}, "--assignee cannot be used: no ticket in the file has any assignee"},
		{
			selection.Filter{Projects: list{"B"}, Types: list{"Bug"}, Statuses: list{"Done"}},
			`no ticket matches all the filters: --project "B" leaves 2, and --status "Done" none of those; they have status to do`,
		},
		{selection.Filter{Limit: -1}, "--limit -1 is below zero"},
		{selection.Filter{Skip: `ticket.staus == "Done"`}, `did you mean "status"?`},
		{selection.Filter{Skip: `ticket.fields.points == "8"`}, `--skip: the condition reads "points", which no ticket has; did you mean "Points"?`},
	} {
		if chosen, err := c.filter.Apply(tickets); err == nil || !strings.Contains(err.Error(), c.want) || chosen != nil {
			t.Errorf("%s:\ngot  %v\nwant %s", c.filter, err, c.want)
		}
	}
}

func TestString(t *testing.T) {
	filter := selection.Filter{Sprints: list{"S 1"}, Types: list{"Bug", "Story"}, Skip: "true", Limit: 3}
	if got, want := filter.String(), `sprint "S 1", type "Bug" or "Story", skipping true, limit 3`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestCountByField(t *testing.T) {
	chosen, err := selection.Filter{}.Apply(tickets)
	if err != nil {
		t.Fatal(err)
	}
	count := func(value string, n int) selection.Count { return selection.Count{Value: value, Tickets: n} }
	want := selection.Counts{
		Status:   []selection.Count{count("To Do", 3), count("Done", 1)},
		Category: []selection.Count{count("", 4)},
		Project:  []selection.Count{count("A", 2), count("B", 2)},
		Type:     []selection.Count{count("Bug", 2), count("Story", 2)},
		Sprint:   []selection.Count{count("Sprint 2", 2), count("[Q1] Sprint 1, late", 1), count("Sprint 20", 1), count("", 1)},
	}
	if got := selection.CountByField(chosen); !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
