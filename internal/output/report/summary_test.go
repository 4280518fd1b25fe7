package report_test

import (
	"slices"
	"strings"
	"testing"

	"agentfleet/internal/output/report"
	"agentfleet/internal/output/spool"
	"agentfleet/protocol"
)

func TestAReportSaysWhatWasCancelledThoughARetryCompletedTheBatch(t *testing.T) {
	r := report.New(spool.BatchOf(protocol.BatchView{
		Summary: protocol.Summary{Status: protocol.Completed, Cost: 2 * protocol.Dollar, EstimatedCost: protocol.Dollar, MaxCost: 5 * protocol.Dollar},
		Counts:  protocol.Counts{Total: 2, Completed: 1, Cancelled: 1},
		Tickets: []protocol.TicketView{
			{Key: "A-1", Status: protocol.Completed, Cost: protocol.Dollar},
			{Key: "A-2", Status: protocol.Cancelled, Cost: protocol.Dollar, EstimatedCost: protocol.Dollar},
		},
	}), report.Program)
	warnings := []string{"Partly cancelled.", "1 of 2 tickets did not finish", "of it is a worst case"}
	for name, want := range map[string][]string{"r.md": warnings, "r.html": append(warnings, "Of that, a worst case"), "r.csv": {",estimated_cost_usd\r\n", ",1\r\n"}} {
		var out strings.Builder
		write, err := report.ForFile(name)
		if err == nil {
			err = write(r, &out)
		}
		for _, text := range want {
			if err != nil || !strings.Contains(out.String(), text) {
				t.Errorf("%s lacks %q (%v):\n%s", name, text, err, &out)
			}
		}
	}
}

func TestAReportSaysWhatEachMeansSaved(t *testing.T) {
	batch := sprintScan()
	want := func(savings int, texts ...string) {
		t.Helper()
		for _, format := range []report.Format{report.Report.Text, report.Report.Markdown, report.Report.HTML} {
			got := render(t, format, batch)
			if strings.Count(got, "saved $") != savings || slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(got, text) }) {
				t.Errorf("want %d savings and %q in:\n%s", savings, texts, got)
			}
		}
	}
	want(0)
	batch.Economy, batch.Saved = true, protocol.Savings{Cache: protocol.Dollar, Changed: 2 * protocol.Dollar, Economy: 3 * protocol.Dollar}
	want(3, "cap in economy.", "The prompt cache saved $1.00.", "Reusing results saved $2.00", "Economy saved $3.00.")
	batch.Saved.Cache, batch.Saved.CacheLoss = 0, protocol.Dollar
	want(2, "Writing the prompt cache cost $1.00 more")
	batch.DryRun = true
	want(0, "Reusing results would save $2.00")
}
