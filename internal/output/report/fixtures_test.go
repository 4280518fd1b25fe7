package report_test

import (
	"encoding/json"
	"fmt"
	"time"

	"agentfleet/protocol"
)

const cent = protocol.Dollar / 100

func batchOf(pipeline string, tickets ...protocol.TicketView) protocol.BatchView {
	start := time.Date(2026, 3, 2, 9, 0, 0, 0, time.UTC)
	b := protocol.BatchView{Selection: `sprint.csv, sprint "Sprint 24"`, Concurrency: 16, Tickets: tickets, Summary: protocol.Summary{
		ID: "b7k2", Status: protocol.Completed, Pipeline: pipeline, Trigger: protocol.TriggerCLI, MaxCost: 10 * protocol.Dollar,
		InputTokens: 12_400, OutputTokens: 950, CreatedAt: start, EndedAt: start.Add(42 * time.Second),
	}}
	c := &b.Counts
	counters := map[protocol.Status]*int{
		protocol.Completed: &c.Completed, protocol.Partial: &c.Partial, protocol.Failed: &c.Failed,
		protocol.Skipped: &c.Skipped, protocol.Cancelled: &c.Cancelled, protocol.Pending: &c.Pending,
	}
	for _, t := range tickets {
		b.Cost += t.Cost
		c.Total++
		*counters[t.Status]++
	}
	return b
}

// answered is a completed ticket whose last step gave vars.
func answered(key, title, vars string) protocol.TicketView {
	t := protocol.TicketView{Key: key, Title: title, Run: "run-" + key, Status: protocol.Completed, Output: vars, Cost: cent}
	if err := json.Unmarshal([]byte(vars), &t.Vars); err != nil {
		panic(err)
	}
	return t
}

func ended(key string, status protocol.Status, message string) protocol.TicketView {
	return protocol.TicketView{Key: key, Title: "Ticket " + key, Status: status, Error: message}
}

const (
	noOwner    = `{"rule":"no_owner","message":"Nobody is assigned to it."}`
	noCriteria = `{"rule":"no_acceptance_criteria","message":"It has no acceptance criteria."}`
)

func scanned() []protocol.TicketView {
	linked := answered("APP-3", "Offer wallet payments", `{"lint":[],"verdict":"blocked","reason":"The provider has not verified the domain.",
		"risks":["It may slip a fourth time."],"questions":["Who is chasing the provider?","Can the button ship behind a flag?"]}`)
	linked.URL = "https://tracker.example/browse/APP-3"
	return []protocol.TicketView{
		answered("APP-1", "Remove a saved card", `{"lint":[],"verdict":"ready","reason":"The criteria cover the failure case.","risks":[],"questions":[]}`),
		answered("APP-2", "Show delivery dates", `{"lint":[`+noOwner+`],"verdict":"needs_work","reason":"It needs an owner.","risks":[],"questions":[]}`),
		linked,
		answered("APP-4", "Make checkout faster", `{"lint":[`+noCriteria+`,`+noOwner+`],"verdict":"needs_work","reason":"No target is set.",
			"risks":["Caching may show stale prices.","13 points is most of the sprint."],"questions":["Which page, and how fast?"]}`),
	}
}

func sprintScan() protocol.BatchView {
	checked := ended("APP-8", protocol.Failed, "step assess: the answer does not fit the schema")
	checked.Vars = protocol.Vars{"lint": []byte("[" + noOwner + "]")}
	b := batchOf("sprint-scan", append(scanned(), checked,
		ended("APP-5", protocol.Failed, "step assess: the provider answered 500 (request req_01a)"),
		ended("APP-6", protocol.Failed, "step assess: the provider answered 500 (request req_02b)"),
		ended("APP-7", protocol.Skipped, ""))...)
	b.EstimatedCost, b.Notices = cent/2, []string{"sprint.csv: duplicate tickets count once: APP-1 (line 9)"}
	return b
}

func dryRun() protocol.BatchView {
	tickets := scanned()
	for i := range tickets {
		tickets[i].Placeholders, tickets[i].Cost = []string{"questions", "reason", "risks", "verdict"}, 0
	}
	b := batchOf("sprint-scan", append(tickets, ended("APP-7", protocol.Skipped, ""))...)
	b.DryRun, b.Estimate, b.MaxCost = true, &protocol.Estimate{Low: 2 * cent, High: 11 * cent}, 10*cent
	return b
}

func paused() protocol.BatchView {
	b := batchOf("sprint-scan", scanned()[0], ended("APP-2", protocol.Pending, ""), ended("APP-3", protocol.Pending, ""))
	b.Status, b.MaxCost, b.EndedAt = protocol.Paused, 2*cent, time.Time{}
	b.Pause = &protocol.Pause{Cause: protocol.PauseCap, Reason: "The next call could pass the cap."}
	return b
}

func cancelled() protocol.BatchView {
	b := batchOf("sprint-scan", ended("APP-1", protocol.Cancelled, ""), ended("APP-2", protocol.Cancelled, ""))
	b.Status = protocol.Cancelled
	return b
}

// routed has a plain last step after a structured one, and text that tries to be markup.
func routed() protocol.BatchView {
	feature := answered("APP-1", "Dark mode | <script>alert(1)</script>", `{"kind":"feature","urgent":false,"score":0.5}`)
	feature.Output = "Worth doing, see ![x](https://tracker.example/x.png) \x1b[2J"
	defect := answered("APP-2", "Crash\n# on save", `{"kind":"defect","urgent":true,"patch":"if m == nil {\n\treturn\n}",
		"defects":[{"title":"Nil map","file":"save.go","line":12},{"file":"load.go","tags":["io","rare"]}]}`)
	defect.Output, defect.Status, defect.Error = "## Cause\n```go\nm[k] = v\n```", protocol.Partial, "The reply was cut off by the token limit."
	return batchOf("triage", feature, defect, answered("APP-3", "Unsorted", `{}`))
}

func large(size int) protocol.BatchView {
	tickets, models := make([]protocol.TicketView, size), scanned()
	for i := range tickets {
		if tickets[i] = models[i%len(models)]; i%10 == 9 {
			tickets[i] = ended("", protocol.Failed, fmt.Sprintf("step assess: no answer for APP-%d in time", i+1))
		}
		tickets[i].Key = fmt.Sprint("APP-", i+1)
	}
	b := batchOf("sprint-scan", tickets...)
	b.MaxCost *= 2
	return b
}

// nightly has a reused ticket, an edited one, one that got better, one with no earlier result, and one that failed.
func nightly() protocol.BatchView {
	tickets := append(scanned(), ended("APP-5", protocol.Failed, "step assess: the provider answered 500"), ended("APP-7", protocol.Skipped, ""))
	earlier := protocol.ResultRef{Batch: "b3m9", Run: "run-1", At: time.Date(2026, 3, 1, 2, 0, 0, 0, time.UTC)}
	owner, needsWork := protocol.Finding{Field: "lint", Value: "no_owner"}, protocol.Finding{Field: "verdict", Value: "needs_work"}
	tickets[0].Changes = &protocol.Changes{
		Cause: protocol.RerunTicket, Previous: earlier, Fixed: []protocol.Finding{owner, {Field: "verdict", Value: "ready", Was: "needs_work"}},
	}
	tickets[1].Changes = &protocol.Changes{Previous: earlier, Open: []protocol.Finding{owner, needsWork}}
	tickets[1].ReusedFrom, tickets[1].Cost = earlier, 0
	tickets[2].Changes = &protocol.Changes{
		Cause: protocol.RerunTicket, Previous: earlier, New: []protocol.Finding{{Field: "verdict", Value: "blocked", Was: "ready"}},
	}
	tickets[3].Changes = &protocol.Changes{
		Cause: protocol.RerunFirst, New: []protocol.Finding{{Field: "lint", Value: "no_acceptance_criteria"}, owner, needsWork},
	}
	tickets[3].Cost, tickets[4].Changes = 3*cent, &protocol.Changes{Cause: protocol.RerunTicket, Previous: earlier}
	tickets[0].Write, tickets[3].Write = &protocol.WriteState{Status: protocol.WritePosted}, &protocol.WriteState{Status: protocol.WriteStaged}
	tickets[2].Write = &protocol.WriteState{Status: protocol.WriteFailed, Detail: "the tracker answered 403: the ticket is locked"}
	tickets[2].AgentSummary = "security-scan: The wallet token is logged."
	b := batchOf("sprint-scan", tickets...)
	b.Changed, b.Reused = true, 1
	return b
}

func planned(t protocol.TicketView, assignee, priority string, points float64) protocol.TicketView {
	t.Planning = protocol.Planning{TicketStatus: "To Do", Type: "Story", Assignee: assignee, Priority: priority, Points: &points}
	return t
}

func finished(key string) protocol.TicketView {
	t := ended(key, protocol.Skipped, "")
	t.Done, t.TicketStatus, t.SkipReason = true, "Deployed", "it is finished"
	return t
}

// planning has every kind of fact, an overview, and a judge that drops a rule's finding and a twin.
func planning() protocol.BatchView {
	const ready = `{"lint":[],"verdict":"ready","gap_cost":"none","reason":"The criteria cover it.","duplicates":[]}`
	tickets := []protocol.TicketView{
		planned(answered("APP-1", "Rename the basket tab", `{"lint":[`+noOwner+`],"verdict":"needs_work","gap_cost":"minutes",
			"reason":"The new name is not given.","questions":["What is the new name?","Who takes it?"]}`), "", "Highest", 1),
		planned(answered("APP-2", "Store cards with the provider", `{"lint":[`+noCriteria+`],"dropped_rules":["no_acceptance_criteria"],
			"verdict":"needs_work","gap_cost":"days","reason":"It does not say what happens to the cards that are stored today.","duplicates":["APP-404"],
			"questions":["Are today's cards moved, or entered again?","Which countries come first?"]}`), "dev-1", "Medium", 5),
		planned(answered("APP-3", "Pay with a stored card", ready), "dev-1", "High", 8),
		planned(answered("APP-4", "Reorder in one tap", ready), "dev-1", "Low", 5),
		planned(answered("APP-5", "Offer wallet payments", `{"verdict":"blocked","gap_cost":"days","reason":"OPS-9 has not verified the domain.",
			"risks":["It may slip a fourth time."],"questions":["Can the button ship behind a flag?"]}`), "dev-2", "High", 3),
		planned(answered("APP-6", "Email the receipt", `{"verdict":"ready","gap_cost":"none","reason":"It is clear.","duplicates":["app-90"]}`), "dev-3", "Medium", 2),
		planned(answered("APP-7", "Split the address form", ready), "dev-2", "Medium", 2),
		planned(answered("APP-8", "Validate postcodes", ready), "dev-3", "Medium", 1),
		finished("APP-9"), finished("APP-10"),
	}
	tickets[4].URL, tickets[6].Due = "https://tracker.example/browse/APP-5", "2026-02-27"
	b := batchOf("sprint-scan", tickets...)
	within := func(key, on string) protocol.Wait {
		return protocol.Wait{Key: key, On: on, OnStatus: "To Do", Selected: true}
	}
	b.Facts = &protocol.Facts{
		Assignees: []protocol.Load{
			{Name: "dev-1", Tickets: 3, Points: 18}, {Name: "dev-2", Tickets: 2, Points: 5}, {Name: "dev-3", Tickets: 2, Points: 3}, {Tickets: 1, Points: 1},
		},
		Waits: []protocol.Wait{
			within("APP-3", "APP-2"), within("APP-4", "APP-3"), within("APP-7", "APP-8"), within("APP-8", "APP-7"),
			{Key: "APP-4", On: "WEB-1"},
			{Key: "APP-5", On: "OPS-9", OnStatus: "In Progress", OnTitle: "Verify the shop's domain"},
		},
		Cycles: [][]string{{"APP-7", "APP-8"}}, Overdue: []string{"APP-7"},
		Similar: []protocol.Similar{
			{Key: "APP-2", Similar: []protocol.Match{{Key: "APP-3", Score: 0.5, Title: "Pay with a stored card", Status: "To Do"}}},
			{Key: "APP-3", Similar: []protocol.Match{{Key: "APP-2", Score: 0.5, Title: "Store cards with the provider", Status: "To Do"}}},
			{Key: "APP-6", Similar: []protocol.Match{{Key: "APP-90", Score: 0.8, Title: "Send receipts by email", Status: "Deployed", Done: true}}},
		},
	}
	b.Overview = overviewOf(`{"summary":"The sprint is about paying faster, and most of it rests on stored cards.",
		"risks":[{"risk":"All the work on stored cards is in one chain, with one person.","keys":["APP-2","APP-3","APP-4"]}]}`)
	return b
}

func overviewOf(vars string) *protocol.Overview {
	return &protocol.Overview{Status: protocol.Completed, Run: "run-0", Output: vars, Vars: answered("", "", vars).Vars}
}

// dry makes a placeholder of everything that a model gave.
func dry(b protocol.BatchView) protocol.BatchView {
	for i := range b.Tickets {
		b.Tickets[i].Placeholders = []string{"dropped_rules", "duplicates", "gap_cost", "questions", "reason", "risks", "verdict"}
	}
	b.DryRun, b.Overview.Placeholders = true, []string{"risks", "summary"}
	return b
}
