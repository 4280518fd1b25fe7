package fingerprint_test

import (
	"encoding/json"
	"reflect"
	"testing"
	"time"

	"agentfleet/protocol"
	"agentfleet/server/service/fingerprint"
)

// scanInputs is everything that a scan is made from.
type scanInputs struct {
	protocol.Snapshot
	release string
	agent   protocol.Agent
	skills  map[string]protocol.SkillRecord
	ticket  protocol.Ticket
}

func scan(t *testing.T, edits ...func(*scanInputs)) protocol.Scan {
	t.Helper()
	quoted := protocol.Template{{Source: protocol.SourceTicket, Path: []string{"fields", "votes"}}}
	n := scanInputs{
		Snapshot: protocol.Snapshot{
			Plan:    protocol.Plan{Name: "scan", Steps: []protocol.Step{{Name: "all", Members: []protocol.Step{{Name: "a", Agent: "judge", Input: quoted}}}}},
			Library: &protocol.Library{Skills: []protocol.Skill{{Name: "api"}}, Passages: []protocol.Passage{{Text: "A fact."}}},
		},
		skills: map[string]protocol.SkillRecord{},
		ticket: protocol.Ticket{Key: "APP-1", Title: "Export", Project: "APP", Fields: map[string]json.RawMessage{}},
	}
	for _, edit := range edits {
		edit(&n)
	}
	n.Agents = map[string]protocol.Agent{"judge": n.agent}
	before, _ := json.Marshal(n.Snapshot)
	hasher, err := fingerprint.New(n.release, &n.Snapshot, n.skills)
	if after, _ := json.Marshal(n.Snapshot); err != nil || !reflect.DeepEqual(before, after) {
		t.Fatalf("%v, or the snapshot was changed to %s", err, after)
	}
	return *hasher.Scan(n.ticket)
}

func TestWhatReachesTheModelCounts(t *testing.T) {
	base := scan(t)
	for name, edit := range map[string]func(*scanInputs){
		"release":      func(n *scanInputs) { n.release = "0.2.0" },
		"prompt":       func(n *scanInputs) { n.agent.SystemPrompt = "Judge." },
		"schema":       func(n *scanInputs) { n.Plan.Steps[0].Members[0].Schema = []byte(`{}`) },
		"model":        func(n *scanInputs) { n.agent.Model.ID = "other" },
		"server":       func(n *scanInputs) { n.agent.Model.Provider.BaseURL = "https://llm.example.com" },
		"plain header": func(n *scanInputs) { n.agent.Model.Provider.Headers = map[string]string{"X-Route": "b"} },
		"output limit": func(n *scanInputs) { n.agent.Model.MaxOutputTokens = 9 },
		"token budget": func(n *scanInputs) { n.Plan.Budget.MaxTokens = 9 },
		"tools":        func(n *scanInputs) { n.agent.Grant.Tools = []string{"files.read"} },
		"command":      func(n *scanInputs) { n.Toolbox.Commands = map[string]protocol.Command{"prs": {}} },
		"skill":        func(n *scanInputs) { n.Library.Skills[0].Text = "Check paging." },
		"skill off":    func(n *scanInputs) { n.skills["api"] = protocol.SkillRecord{Disabled: true} },
		"knowledge":    func(n *scanInputs) { n.Library.Passages[0].Text = "Another." },
		"description":  func(n *scanInputs) { n.ticket.Description = "As CSV." },
		"quoted field": func(n *scanInputs) { n.ticket.Fields["Votes"] = []byte("3") },
	} {
		if got := scan(t, edit); got.Subject != base.Subject || got.Content+got.Definitions == base.Content+base.Definitions {
			t.Errorf("%s: got %+v from %+v", name, got, base)
		}
	}
}

func TestWhatCannotReachTheModelDoesNotCount(t *testing.T) {
	for name, edit := range map[string]func(*scanInputs){
		"price":       func(n *scanInputs) { n.agent.Model.Price.Input = 5 },
		"rate limit":  func(n *scanInputs) { n.agent.Model.Limits.Concurrency = 5 },
		"key":         func(n *scanInputs) { n.agent.Model.Provider.KeyEnv = "OTHER_KEY" },
		"key command": func(n *scanInputs) { n.agent.Model.Provider.KeyCommand = &protocol.Program{Args: []string{"key"}} },
		"key header":  func(n *scanInputs) { n.agent.Model.Provider.KeyHeader = "Api-Key" },
		"secret header": func(n *scanInputs) {
			n.agent.Model.Provider.Headers, n.agent.Model.Provider.HeaderEnv = map[string]string{"X-Proxy": "${PROXY}"}, []string{"PROXY"}
		},
		"retries":      func(n *scanInputs) { n.Plan.Steps[0].Members[0].Retry.Max = 2 },
		"time":         func(n *scanInputs) { n.Plan.Budget.MaxTime = time.Minute },
		"description":  func(n *scanInputs) { n.Plan.Description = "Scans." },
		"skill counts": func(n *scanInputs) { n.skills["api"] = protocol.SkillRecord{Uses: 4} },
		"updated":      func(n *scanInputs) { n.ticket.Fields["Updated"] = []byte(`"today"`) },
		"inferred URL": func(n *scanInputs) { n.ticket.URL, n.ticket.URLInferred = "https://one.example/browse/APP-1", true },
		"own comment": func(n *scanInputs) {
			n.ticket.Comments = []protocol.Comment{{Body: "Ready. agentfleet:0123456789abcdef"}}
		},
	} {
		if got, want := scan(t, edit), scan(t); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, want %+v", name, got, want)
		}
	}
}

func TestIdentity(t *testing.T) {
	type ticket = protocol.Ticket
	for _, c := range []struct {
		one, other ticket
		same       bool
	}{
		{ticket{Key: "app-1", Title: "Old"}, ticket{Key: "APP-1", Title: "New"}, true},
		{ticket{Key: "E-1", URL: "https://t.example/issue/E-1/old"}, ticket{Key: "E-1", URL: "http://T.example/issue/E-1/new"}, true},
		{ticket{Key: "E-1", URL: "https://one.example/browse/E-1"}, ticket{Key: "E-1", URL: "https://two.example/browse/E-1"}, false},
		{ticket{Key: "#1", URL: "https://g.example/a/web/issues/1"}, ticket{Key: "#1", URL: "https://g.example/a/api/issues/1"}, false},
		{ticket{Key: "1", Project: "Web"}, ticket{Key: "1", Project: "API"}, false},
		{ticket{Key: "#1", Title: "Export"}, ticket{Key: "#1", Title: "Crash"}, false},
	} {
		one, other := scan(t, func(n *scanInputs) { n.ticket = c.one }), scan(t, func(n *scanInputs) { n.ticket = c.other })
		if (one.Subject == other.Subject) != c.same {
			t.Errorf("%+v and %+v: want same = %t", c.one, c.other, c.same)
		}
	}
	if scan(t).Subject == scan(t, func(n *scanInputs) { n.Plan.Name = "triage" }).Subject {
		t.Error("two pipelines share a subject")
	}
}

func TestACorrectionIsAboutTheTicketAndItsFinishedBlockers(t *testing.T) {
	corrected := func(title string, related protocol.Related) string {
		return fingerprint.Corrected(protocol.Ticket{Key: "A-1", Title: title, Related: &related})
	}
	blockedBy := func(status string, done bool) []protocol.Neighbour {
		return []protocol.Neighbour{{Key: "A-2", Status: status, Done: done}}
	}
	before := corrected("Export", protocol.Related{Blockers: blockedBy("To Do", false)})
	if before != corrected("Export", protocol.Related{Blockers: blockedBy("In Review", false), Twins: blockedBy("Done", true)}) {
		t.Error("a new twin, or a blocker that is still unfinished, ends a correction")
	}
	if before == corrected("Import", protocol.Related{}) || before == corrected("Export", protocol.Related{Blockers: blockedBy("Done", true)}) {
		t.Error("a correction stands although the ticket was edited, or its blocker is finished")
	}
}
