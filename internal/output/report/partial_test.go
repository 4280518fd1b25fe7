package report_test

import (
	"strings"
	"testing"

	"agentfleet/internal/output/report"
)

func TestAPartialExportIsSaidBeforeAnyFinding(t *testing.T) {
	t.Parallel()
	batch := sprintScan()
	batch.Notices = append(batch.Notices, "sprint.csv: this is only part of an export: it holds 50 of the 117 results")
	for name, format := range map[string]report.Format{"Markdown": report.Report.Markdown, "HTML": report.Report.HTML} {
		top, _, _ := strings.Cut(render(t, format, batch), "APP-")
		if !strings.Contains(top, "Tickets may be missing.") || !strings.Contains(top, "50 of the 117") || strings.Contains(top, "count once") {
			t.Errorf("%s starts with:\n%s", name, top)
		}
	}
}
