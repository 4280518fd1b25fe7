package report_test

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"agentfleet/internal/output/report"
	"agentfleet/internal/output/spool"
	"agentfleet/internal/text/humanize"
	"agentfleet/protocol"
)

var update = flag.Bool("update", false, "rewrite the files in testdata")

var formats = map[string]report.Format{
	".md": report.Report.Markdown, ".txt": report.Report.Text, ".json": report.Report.JSON, ".html": report.Report.HTML, ".csv": report.Report.CSV,
}

func render(t *testing.T, format report.Format, batch protocol.BatchView) string {
	t.Helper()
	var out strings.Builder
	if err := format(report.New(spool.BatchOf(batch), report.Program), &out); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func digestOf(t *testing.T, batch protocol.BatchView) report.Digest {
	t.Helper()
	digest, err := report.DigestOf(spool.BatchOf(batch))
	if err != nil {
		t.Fatal(err)
	}
	return digest
}

func TestGolden(t *testing.T) {
	for name, batch := range map[string]protocol.BatchView{
		"scan.md": sprintScan(), "scan.txt": sprintScan(),
		"dry.md": dryRun(), "dry.txt": dryRun(), "dry.json": dryRun(),
		"paused.md": paused(), "paused.txt": paused(),
		"cancelled.md": cancelled(),
		"routed.md":    routed(), "routed.txt": routed(),
		"nightly.md": nightly(), "nightly.txt": nightly(), "nightly.csv": nightly(),
		"planning.md": planning(), "planning.txt": planning(), "planning.csv": planning(), "planning-dry.txt": dry(planning()),
		"large.txt": large(1200),
	} {
		t.Run(name, func(t *testing.T) {
			got, path := render(t, formats[filepath.Ext(name)], batch), filepath.Join("testdata", name)
			if *update {
				if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
					t.Fatal(err)
				}
			}
			want, err := os.ReadFile(path)
			if err != nil || strings.ReplaceAll(got, "\r\n", "\n") != strings.ReplaceAll(string(want), "\r\n", "\n") {
				t.Errorf("differs from %s (%v); if this is right, run go test with -update:\n%s", path, err, got)
			}
		})
	}
}

func TestADryRunSaysSoAndShowsNoPlaceholder(t *testing.T) {
	plain := batchOf("summarise", protocol.TicketView{Key: "APP-1", Status: protocol.Completed, Output: "needs_work"})
	plain.DryRun = true
	for name, format := range formats {
		for _, batch := range []protocol.BatchView{dryRun(), plain, dry(planning())} {
			got := render(t, format, batch)
			if !strings.Contains(got, "Dry run.") && !strings.Contains(got, `"dry_run": true`) && !strings.Contains(got, ",dry run: ") {
				t.Errorf("%s does not say that it is a dry run", name)
			}
			for _, madeUp := range []string{"needs_work", "Needs work", "No target", "stale prices", "Who is chasing", "paying faster", "one chain", "Confirmed", "would cost"} {
				if strings.Contains(got, madeUp) {
					t.Errorf("%s shows %q", name, madeUp)
				}
			}
		}
	}
}

func TestReportingLeavesTheBatchAlone(t *testing.T) {
	for name, format := range formats {
		for _, fixture := range []func() protocol.BatchView{planning, func() protocol.BatchView { return dry(planning()) }} {
			batch := fixture()
			if render(t, format, batch); !reflect.DeepEqual(batch, fixture()) {
				t.Errorf("%s changed the batch", name)
			}
		}
	}
}

func TestJSONHoldsTheWholeBatch(t *testing.T) {
	var got protocol.BatchView
	if err := json.Unmarshal([]byte(render(t, report.Report.JSON, sprintScan())), &got); err != nil {
		t.Fatal(err)
	}
	want := sprintScan()
	if !reflect.DeepEqual(got.Summary, want.Summary) || got.Counts != want.Counts || len(got.Tickets) != 8 ||
		got.Tickets[2].Output != want.Tickets[2].Output || string(got.Tickets[2].Vars["verdict"]) != `"blocked"` {
		t.Errorf("got %+v", got)
	}
}

func TestGrouping(t *testing.T) {
	for _, c := range []struct {
		vars []string
		want string
	}{
		{[]string{`{"severity":"low"}`, `{"severity":"Critical"}`, `{"severity":"medium"}`, `{"severity":"LOW"}`}, "severity critical medium low"},
		{[]string{`{"area":"web","verdict":"pass"}`, `{"area":"web","verdict":"fail"}`}, "verdict fail pass"},
		{[]string{`{"team":"web"}`, `{"team":"api"}`, `{"team":"web"}`}, "team web api"},
		{[]string{`{"ready":true}`, `{"ready":false}`, `{"ready":true}`}, "ready no yes"},
		{[]string{`{"is_blocked":false}`, `{"is_blocked":true}`, `{"is_blocked":false}`}, "is_blocked yes no"},
		{[]string{`{"confidence":"high"}`, `{"confidence":"low"}`, `{"confidence":"high"}`}, "confidence low high"},
		{[]string{`{"name":"one"}`, `{"name":"two"}`}, ""},
		{[]string{`{"verdict":"ok"}`, `{"verdict":"Fine, as far as I can tell."}`}, ""},
		{[]string{`{"points":3}`, `{"points":5}`, `{"points":3}`}, ""},
	} {
		var tickets []protocol.TicketView
		for i, vars := range c.vars {
			tickets = append(tickets, answered(fmt.Sprint("APP-", i), "", vars))
		}
		var index struct {
			Findings struct {
				By     string `json:"grouped_by"`
				Groups []struct{ Value string }
			}
		}
		if err := json.Unmarshal([]byte(render(t, report.Report.JSON, batchOf("p", tickets...))), &index); err != nil {
			t.Fatal(err)
		}
		words := []string{index.Findings.By}
		for _, group := range index.Findings.Groups {
			words = append(words, group.Value)
		}
		if got := strings.Join(words, " "); got != c.want {
			t.Errorf("%s: got %q, want %q", c.vars, got, c.want)
		}
	}
}

func TestADigestGroupsAsTheReportDoes(t *testing.T) {
	batch := nightly()
	batch.Tickets = append(batch.Tickets, answered("APP-8", "", `{}`))
	const want = "[[{Blocked bad [APP-3]} {Needs work warn [APP-2 APP-4]} {No verdict plain [APP-8]} {Ready good [APP-1]}] " +
		"[{New bad [APP-3 APP-4]} {Still open warn [APP-2]} {Fixed good [APP-1]}] " +
		"[{No owner warn [APP-2 APP-4]} {No acceptance criteria warn [APP-4]}] [{step assess: the provider answered 500 bad [APP-5]}]]"
	digest := digestOf(t, batch)
	if got := fmt.Sprint([][]report.TicketGroup{digest.Verdicts, digest.Changes, digest.Rules, digest.Failures}); got != want {
		t.Errorf("got %s", got)
	}
	if dry := digestOf(t, dryRun()); len(dry.Verdicts) != 0 || len(dry.Rules) != 2 {
		t.Errorf("of a dry run, got %v", dry)
	}
}

func TestPlainOutputIsTheFinding(t *testing.T) {
	batch := batchOf("summarise", protocol.TicketView{Key: "APP-1", Status: protocol.Completed, Output: "Split it in two."})
	for name, format := range formats {
		if got := render(t, format, batch); !strings.Contains(got, "Split it in two.") {
			t.Errorf("%s:\n%s", name, got)
		}
	}
}

func TestParallelAgentsFollowTheFinding(t *testing.T) {
	plain := protocol.TicketView{Key: "APP-1", Status: protocol.Completed, Output: "Split it in two.", AgentSummary: "scan:\nA token is logged."}
	structured := answered("APP-1", "", `{"advice":"Split it in two."}`)
	structured.AgentSummary = plain.AgentSummary
	for name, format := range formats {
		for _, ticket := range []protocol.TicketView{plain, structured} {
			_, after, _ := strings.Cut(render(t, format, batchOf("p", ticket)), "Split it in two.")
			if !strings.Contains(after, "A token is logged.") {
				t.Errorf("%s has, after the finding:\n%s", name, after)
			}
		}
	}
}

func TestEveryCommandStartsAsTheUsersDid(t *testing.T) {
	const program = "agentfleet -C a`b"
	batch := nightly()
	batch.Status = protocol.Paused
	for name, around := range map[string]string{".md": "`` %s ``", ".txt": ": %s\n", ".html": "<code>%s</code>"} {
		var out strings.Builder
		if err := formats[name](report.New(spool.BatchOf(batch), program), &out); err != nil || strings.Contains(out.String(), "agentfleet batch") {
			t.Errorf("%s, %v:\n%s", name, err, &out)
		}
		for _, verb := range []string{"resume", "retry", "apply"} {
			if want := fmt.Sprintf(around, program+" batch "+verb+" b7k2"); !strings.Contains(out.String(), want) {
				t.Errorf("%s lacks %q", name, want)
			}
		}
	}
}

func TestMarkdownNamesEveryTicketOfALargeBatch(t *testing.T) {
	batch := large(300)
	named := map[string]bool{}
	for word := range strings.FieldsSeq(render(t, report.Report.Markdown, batch)) {
		key, _, _ := strings.Cut(strings.Trim(word, "[:,"), "]")
		named[key] = true
	}
	for _, ticket := range batch.Tickets {
		if !named[ticket.Key] {
			t.Errorf("%s is missing", ticket.Key)
		}
	}
}

func TestForFile(t *testing.T) {
	for path, start := range map[string]string{"out/report.md": "# ", "REPORT.JSON": "{", "a.html": "<!doctype html>", "a.Csv": "\uFEFFkey,"} {
		format, err := report.ForFile(path)
		if err != nil || !strings.HasPrefix(render(t, format, paused()), start) {
			t.Errorf("%s: %v", path, err)
		}
	}
	for _, path := range []string{"report.pdf", "report", "a.md/b"} {
		if _, err := report.ForFile(path); err == nil || !strings.Contains(err.Error(), ".md, .html, .csv or .json") {
			t.Errorf("%s: got %v", path, err)
		}
	}
}

func TestAFailedWriteIsReported(t *testing.T) {
	reader, writer := io.Pipe()
	reader.Close()
	for name, format := range formats {
		if err := format(report.New(spool.BatchOf(sprintScan()), report.Program), writer); !errors.Is(err, io.ErrClosedPipe) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func BenchmarkMarkdown(b *testing.B) {
	batch := large(10_000)
	for b.Loop() {
		if err := report.New(spool.BatchOf(batch), report.Program).Markdown(io.Discard); err != nil {
			b.Fatal(err)
		}
	}
}

func TestEveryFormatSaysThatToolCallsFailed(t *testing.T) {
	doubtful := answered("OPS-2", "Check the limits", `{}`)
	doubtful.ToolFailures = protocol.ToolFailures{Failed: 2, Last: "files.read: no such file"}
	for name, format := range formats {
		if got := render(t, format, batchOf("audit", answered("OPS-1", "Fine", `{}`), doubtful)); !strings.Contains(got, "no such file") {
			t.Errorf("%s has no word of it:\n%s", name, got)
		}
	}
}

func TestEachUnknownWriteKeepsItsOwnCommand(t *testing.T) {
	var tickets []protocol.TicketView
	for _, run := range []string{"r-7k2-1", "r-7k2-2"} {
		tickets = append(tickets, protocol.TicketView{
			Key: "OPS" + run[5:], Run: run, Status: protocol.Failed, Error: "post was cut off; " + humanize.SettleAdvice(run, "post.1"),
		})
	}
	for name, format := range formats {
		if got := render(t, format, batchOf("audit", tickets...)); !strings.Contains(got, "settle r-7k2-1") || !strings.Contains(got, "settle r-7k2-2") {
			t.Errorf("%s lacks a command:\n%s", name, got)
		}
	}
}
