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
