package report_test

import (
	"fmt"
	"strings"
	"testing"

	"agentfleet/internal/output/report"
	"agentfleet/protocol"
)

// forReaders gives a batch in each form that has a briefing.
func forReaders(t *testing.T, batch protocol.BatchView) map[string]string {
	t.Helper()
	first, agenda, err := digestOf(t, batch).Briefing.HTML("/runs/")
	if err != nil {
		t.Fatal(err)
	}
	texts := map[string]string{"page": string(first + agenda)}
	for _, name := range []string{".md", ".txt", ".html"} {
		texts[name] = render(t, formats[name], batch)
	}
	return texts
}

func wantInOrder(t *testing.T, batch protocol.BatchView, texts ...string) {
	t.Helper()
	for name, whole := range forReaders(t, batch) {
		rest := whole
		for _, text := range texts {
			var found bool
			if _, rest, found = strings.Cut(rest, text); !found {
				t.Errorf("in %s, %q is missing or out of order:\n%s", name, text, whole)
				break
			}
		}
	}
}

func wantNone(t *testing.T, batch protocol.BatchView, texts ...string) {
	t.Helper()
	for name, whole := range forReaders(t, batch) {
		for _, text := range texts {
			if strings.Contains(whole, text) {
				t.Errorf("%s has %q:\n%s", name, text, whole)
			}
		}
	}
}

func TestEveryFormatHasTheBriefing(t *testing.T) {
	wantInOrder(t, planning(), "The sprint is not ready to start.", "paying faster", "Settle first", "Store cards", "one chain",
		"moved, or entered again?", "block each other", "was due 2026-02-27", "Confirmed: APP-6", "dev-1 has 67% of the points.")
	wantInOrder(t, planning(), "Skipped 2 tickets because each is finished.", "Settle first")
	wantInOrder(t, dry(planning()), "not known yet", "block each other", "was due", "Possible: APP-6", "dev-1 has 67%")
	wantNone(t, planning(), "APP-404", "resembles")
}

func TestACorrectionOverrulesTheJudge(t *testing.T) {
	batch := planning()
	for i, verdict := range map[int]string{1: `"ready"`, 2: `"blocked"`, 3: `"ready"`} {
		corrected := &batch.Tickets[i]
		corrected.Vars, corrected.Corrections = protocol.Corrections{{Field: "verdict", Value: []byte(verdict), By: "lead", At: batch.CreatedAt}}.Apply(corrected.Vars)
	}
	wantInOrder(t, batch, "Settle first", "Pay with a stored card", "Corrected by lead on 2026-03-02: verdict is blocked, not ready.")
	wantNone(t, batch, "Gaps would cost days; 5 points")
	for _, format := range []string{".md", ".txt", ".html", ".csv"} {
		for _, want := range []string{"verdict is ready, not needs", "Confirmed by lead"} {
			if got := render(t, formats[format], batch); !strings.Contains(got, want) {
				t.Errorf("%s lacks %q:\n%s", format, want, got)
			}
		}
	}
}

func TestADroppedFindingStaysOnlyInTheVars(t *testing.T) {
	batch := planning()
	texts := forReaders(t, batch)
	texts["csv"], texts["outline"] = render(t, report.Report.CSV, batch), fmt.Sprint(report.OutlineOf(batch.Tickets[1]))
	texts["rules"] = fmt.Sprint(digestOf(t, batch).Rules)
	for name, text := range texts {
		if strings.Contains(text, "acceptance") || strings.Contains(text, "ropped") {
			t.Errorf("%s shows it:\n%s", name, text)
		}
	}
	index, tickets, _ := strings.Cut(render(t, report.Report.JSON, batch), `"tickets": [`)
	if strings.Contains(index, "acceptance") || !strings.Contains(tickets, "It has no acceptance criteria.") || !strings.Contains(index, "paying faster") {
		t.Errorf("the JSON is %s and then %s", index, tickets)
	}
}

func TestAnOverviewInTroubleSaysSo(t *testing.T) {
	for status, want := range map[protocol.Status][]string{
		protocol.Failed:    {"The overview failed.", "no room"},
		protocol.Partial:   {"paying faster", "The overview was cut short.", "no room"},
		protocol.Cancelled: {"The overview was not made."},
	} {
		batch := planning()
		batch.Overview.Status, batch.Overview.Error = status, "no room"
		wantInOrder(t, batch, want...)
		// The server's page has a button in place of the command.
		for name, text := range forReaders(t, batch) {
			if _, after, _ := strings.Cut(text, want[len(want)-1]); strings.Contains(after, "batch retry b7k2") == (name == "page") {
				t.Errorf("%s is wrong about the command:\n%s", name, text)
			}
		}
	}
	batch := planning()
	batch.Status, batch.Overview = protocol.Paused, &protocol.Overview{Status: protocol.Pending}
	wantInOrder(t, batch, "The overview is still to come.")
	wantNone(t, batch, "batch retry", "0 of 8")
}

func TestAnotherPipelineHasItsOverviewAndNoWordOnTheSprint(t *testing.T) {
	batch := batchOf("triage", answered("APP-1", "Crash", `{"verdict":"pass","duplicates":["ELSE-1"]}`))
	batch.Selection, batch.Facts = "", &protocol.Facts{Assignees: []protocol.Load{{Name: "dev-1", Tickets: 1}}}
	batch.Overview = &protocol.Overview{Status: protocol.Completed, Output: "Mostly crashes."}
	wantInOrder(t, batch, "Overview", "Mostly crashes.")
	wantNone(t, batch, "sprint", "Settle", "Load", "Waits")
	if got := render(t, report.Report.Markdown, batch); !strings.Contains(got, "ELSE-1") {
		t.Errorf("the pipeline's own var is lost:\n%s", got)
	}
	batch.Overview = overviewOf(`{"summary":"A quiet week.","themes":["saving"],"risks":[{"risk":"Data loss","keys":[],"odds":"low"}]}`)
	wantInOrder(t, batch, "A quiet week.", "odds: low", "Data loss", "Themes", "saving")
	batch.DryRun, batch.Overview.Placeholders, batch.Overview.ReusedFrom.Run = true, nil, "run-9"
	wantInOrder(t, batch, "A quiet week.")
}

func TestSkippedTicketsTakeOneLine(t *testing.T) {
	labelled := ended("APP-3", protocol.Skipped, "")
	labelled.SkipReason = "it meets ticket.parked"
	wantInOrder(t, batchOf("p", finished("APP-1"), finished("APP-2"), labelled, ended("APP-4", protocol.Skipped, "")),
		"Skipped 2 tickets because each is finished, and 1 ticket because it meets ticket.parked, and 1 more.")
}

func TestACommentNamesOnlyTheTwinsThatWereOffered(t *testing.T) {
	judged := answered("APP-1", "", `{"verdict":"ready","gap_cost":"none","duplicates":["APP-2","APP-404"]}`)
	related := &protocol.Related{Twins: []protocol.Neighbour{{Key: "APP-2"}, {Key: "APP-3"}}}
	if got := fmt.Sprint(report.OutlineAmong(judged, related).Sections, report.OutlineAmong(judged, nil).Sections); got != "[{Duplicates [APP-2] true}] []" {
		t.Errorf("got %s", got)
	}
}
