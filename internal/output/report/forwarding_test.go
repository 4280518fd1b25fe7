package report_test

import (
	"encoding/csv"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"agentfleet/internal/output/report"
	"agentfleet/internal/output/spool"
	"agentfleet/protocol"
)

// everywhere puts a text in each place that a ticket, a model or a tracker can fill.
func everywhere(text string) protocol.BatchView {
	done := answered(text, text, fmt.Sprintf(`{"verdict":"blocked","reason":%[1]q,"questions":[%[1]q],"gap_cost":%[1]q,"duplicates":[%[1]q],%[1]q:[%[1]q,%[1]q],"lint":[{"rule":%[1]q,"message":%[1]q}]}`, text))
	done.Output, done.AgentSummary, done.URL = text, text+".", text
	done.Write = &protocol.WriteState{Status: protocol.WriteFailed, Detail: text}
	done.Changes = &protocol.Changes{New: []protocol.Finding{{Field: text, Value: text, Was: text}}}
	done.Corrections = protocol.Corrections{{Field: "verdict", Value: []byte(`"blocked"`), Was: []byte(protocol.QuoteJSON(text)), By: text}}
	failed := ended(text+"2", protocol.Failed, text)
	failed.Cost = 2 * cent
	done.Planning = protocol.Planning{TicketStatus: text, Assignee: text, Type: text, Priority: text, Due: text}
	skipped := ended(text+"3", protocol.Skipped, "")
	skipped.SkipReason = text
	b := batchOf(text, done, failed, skipped)
	b.Facts = &protocol.Facts{
		Assignees: []protocol.Load{{Name: text, Tickets: 3}, {Tickets: 1}}, Cycles: [][]string{{text, text + "2"}}, Overdue: []string{text},
		Waits:   []protocol.Wait{{Key: text, On: text + "4", OnStatus: text, OnTitle: text}, {Key: text + "2", On: text, OnStatus: text, Selected: true}},
		Similar: []protocol.Similar{{Key: text, Similar: []protocol.Match{{Key: text, Title: text, Status: text}, {Key: text + "5", Status: text}}}},
	}
	b.Overview = overviewOf(fmt.Sprintf(`{"summary":%[1]q,"risks":[{"risk":%[1]q,"keys":[%[1]q]}],%[1]q:%[1]q}`, text))
	b.Overview.Status, b.Overview.Output, b.Overview.Error = protocol.Partial, text, text
	b.Changed, b.Selection, b.Notices = true, text, []string{text}
	b.Status, b.Pause = protocol.Paused, &protocol.Pause{Reason: text}
	return b
}

func table(t *testing.T, batch protocol.BatchView) [][]string {
	t.Helper()
	text, marked := strings.CutPrefix(render(t, report.Report.CSV, batch), "\uFEFF")
	rows, err := csv.NewReader(strings.NewReader(text)).ReadAll()
	if err != nil || !marked || len(rows) != len(batch.Tickets)+1 {
		t.Fatalf("%d rows, byte-order mark %t, %v", len(rows), marked, err)
	}
	return rows
}

func TestCSVHasNoFormulas(t *testing.T) {
	formula := regexp.MustCompile(`^\s*[-+=@＝]|[;\n][-+=@]`)
	for _, text := range []string{"=1+1", "+1+1", "-1+1", "@SUM(A1)", "\t=1", "\r=1", " =1", "＝1", "a;=1", "a\n=1"} {
		for _, cell := range slices.Concat(table(t, everywhere(text))...) {
			if formula.MatchString(cell) {
				t.Errorf("%q gives the cell %q", text, cell)
			}
		}
	}
}

func TestCSVKeepsTextAndNumbers(t *testing.T) {
	const title = `Été, "Zażółć" 日本語`
	rows := table(t, batchOf("p", answered("APP-1", title, `{"delta":-2.5,"status":"fine"}`)))
	got := fmt.Sprint(rows[0][:5], rows[1][:5])
	if want := "[key title status vars.status delta] [APP-1 " + title + " completed fine -2.5]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestCSVKeepsAVarApartFromThePlanningFieldOfItsName(t *testing.T) {
	rows := table(t, batchOf("p", planned(answered("APP-1", "", `{"priority":"p2"}`), "dev-1", "High", 0.5)))
	for name, want := range map[string]string{"vars.priority": "p2", "priority": "High", "points": "0.5", "ticket_status": "To Do", "status": "completed"} {
		if at := slices.Index(rows[0], name); at < 0 || rows[1][at] != want {
			t.Errorf("%s is not %s in %q", name, want, rows)
		}
	}
}

func TestCSVStaysWithinExcelsLimits(t *testing.T) {
	var names []string
	for i := range 150 {
		names = append(names, fmt.Sprintf(`"v%03d":1`, i))
	}
	wide := answered("APP-1", strings.Repeat("😀", 20_000), "{"+strings.Join(names, ",")+"}")
	wide.Output = strings.Repeat("line\n", 300)
	rows := table(t, batchOf("p", wide))
	for i, cell := range rows[1] {
		long := rows[0][i] == "title" || rows[0][i] == "output"
		if len(utf16.Encode([]rune(cell))) > 32_767 || strings.Count(cell, "\n") > 253 || long != strings.HasSuffix(cell, "(shortened)") {
			t.Errorf("%s has %d bytes", rows[0][i], len(cell))
		}
	}
	if at := slices.Index(rows[0], "other_vars"); at != 103 || !strings.HasSuffix(rows[1][at], "v149: 1") {
		t.Errorf("the rarest vars are in column %d", at)
	}
}

func TestHTMLKeepsTextInertAndFetchesNothing(t *testing.T) {
	active := regexp.MustCompile(`(?i)<(?:script|img|link|iframe|object|embed|form)|" on\w+=|href="[^#]|url\(|@import|\x{202E}`)
	for _, text := range []string{
		`<script>alert(1)</script>`, `" onmouseover="alert(1)`, `</title></style></svg><img src=x>`, "javascript:alert(1)",
		"data:text/html,x", "//tracker.example/x", "https://user:secret@tracker.example/", "a\u202Eb",
	} {
		if found := active.FindString(render(t, report.Report.HTML, everywhere(text))); found != "" {
			t.Errorf("%q gives %q", text, found)
		}
	}
}

func TestMarkdownAndTheTerminalKeepTextInert(t *testing.T) {
	active := regexp.MustCompile(`<img|[^\\]\[x\]|\n\s*# x|[^\\]\| x|\x{202E}`)
	for _, text := range []string{"<img src=x>", "[x](y)", "# x", "a | x", "a\u202Eb"} {
		if found := active.FindString(render(t, report.Report.Markdown, everywhere(text))); found != "" {
			t.Errorf("%q gives %q", text, found)
		}
	}
	if got := render(t, report.Report.Text, everywhere("a\u202Eb\u009b2J")); strings.ContainsAny(got, "\u202E\u009b") {
		t.Errorf("the terminal gets %q", got)
	}
}

func TestHTMLHasEverySection(t *testing.T) {
	page := render(t, report.Report.HTML, nightly())
	for _, want := range []string{
		"The sprint is not ready to start.", "Settle first", "New (4)", "Fixed (2)", "Still open (2)", "Questions for each person",
		`aria-label="Outcomes. Blocked: 1. Needs work: 2. Ready: 1. Failed to run: 1. Skipped: 1."`, "Blocked: $0.01. Needs work: $0.03.",
		"Blocked (1)", `href="https://tracker.example/browse/APP-3"`, "The wallet token is logged.",
		"Reused from batch b3m9", "the provider answered 500", "Failed to post (1)", "the ticket is locked", "batch apply b7k2", "Skipped (1)",
	} {
		_, rest, found := strings.Cut(page, want)
		if !found {
			t.Fatalf("%s is missing, or out of order", want)
		}
		page = rest
	}
}

func TestHTMLFoldsALargeBatchAndLosesNoTicket(t *testing.T) {
	batch := large(300)
	page := render(t, report.Report.HTML, batch)
	for _, ticket := range batch.Tickets {
		if !strings.Contains(page, ">"+ticket.Key+"<") {
			t.Errorf("%s is missing", ticket.Key)
		}
	}
	if !strings.Contains(page, "<summary>70 more</summary>") {
		t.Error("the 120 tickets that need work are not folded after 50")
	}
}

func BenchmarkHTML(b *testing.B) {
	batch := large(10_000)
	for b.Loop() {
		if err := report.New(spool.BatchOf(batch), report.Program).HTML(io.Discard); err != nil {
			b.Fatal(err)
		}
	}
}
