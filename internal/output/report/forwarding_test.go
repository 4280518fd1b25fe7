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
	"agentfleet/protocol"
)

// everywhere puts a text in each place that a ticket, a model or a tracker can fill.
func everywhere(text string) protocol.BatchView {
	done := answered(text, text, fmt.Sprintf(`{"verdict":"blocked","reason":%[1]q,%[1]q:[%[1]q,%[1]q],"lint":[{"rule":%[1]q,"message":%[1]q}]}`, text))
	done.Output, done.AgentSummary, done.URL = text, text+".", text
	done.Write = &protocol.WriteState{Status: protocol.WriteFailed, Detail: text}
	done.Changes = &protocol.Changes{New: []protocol.Finding{{Field: text, Value: text, Was: text}}}
	failed := ended(text+"2", protocol.Failed, text)
	failed.Cost = 2 * cent
	b := batchOf(text, done, failed)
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

func TestHTMLHasEverySection(t *testing.T) {
	page := render(t, report.Report.HTML, nightly())
	for _, want := range []string{
		`aria-label="Outcomes. Blocked: 1. Needs work: 2. Ready: 1. Failed to run: 1. Skipped: 1."`, "Blocked: $0.01. Needs work: $0.03.",
		"New (4)", "Fixed (2)", "Still open (2)", "Blocked (1)", `href="https://tracker.example/browse/APP-3"`, "The wallet token is logged.",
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
		if err := report.New(batch, report.Program).HTML(io.Discard); err != nil {
			b.Fatal(err)
		}
	}
}
