package cli_test

import (
	"strings"
	"testing"
)

const partOfAnExport = `{"total": 117, "issues": [{"key": "OPS-1", "fields": {"summary": "One"}}]}`

func TestAnExportsNoticesArePrintedOnceAndKeptWithTheBatch(t *testing.T) {
	t.Parallel()
	const notice, run = "part.json: this is only part of an export: it holds 1 of the 117 results", " --tickets exports/part.json"
	w := newWorkspace(t, 0).with("AGENTFLEET_TOKEN=shared-token")
	w.write("exports/part.json", partOfAnExport)
	w = w.with("AGENTFLEET_SERVER=" + urlInLog.FindStringSubmatch(w.serve("serve").Output())[1])

	started := w.run(0, "batch run helper"+run)
	for _, o := range []output{started, w.run(2, "batch run nothing"+run), w.run(2, "batch run helper --key OPS-2"+run)} {
		wantEqual(t, "times printed in\n"+o.stdout+o.stderr, strings.Count(o.stdout+o.stderr, notice), 1)
	}
	for _, line := range []string{"batch show", "batch show --json", "batch report"} {
		shown := w.run(0, line, idPattern.FindString(started.stderr)).prints(notice)
		wantEqual(t, line+" names the folder", strings.Contains(shown.stdout, "exports/"), false)
	}
}
