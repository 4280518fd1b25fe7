package fleet

import (
	"bytes"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"agentfleet/bench/export"
	"agentfleet/bench/measure"
	"agentfleet/bench/report"
	"agentfleet/e2e/cluster"
	"agentfleet/e2e/rig"
	"agentfleet/protocol"
	"agentfleet/worker/model/modeltest"
)

const (
	scanLimit = 20 * time.Minute
	overview  = "Most of the risk is in the checkout."
)

var (
	ticketKey = regexp.MustCompile(`[A-Z]+-\d+`)
	batchID   = regexp.MustCompile(`\bb-[a-z0-9]{8}\b`)
)

// Scans are the real job, embedded and on Redis and NATS. Each part measures the baseline, if there is one, and then b.
func (b Binary) Scans(baseline Binary, tickets int) []measure.Part {
	part := func(name string, embedded bool) measure.Part {
		return measure.Part{Name: name, Run: func(tb rig.TB, figures *report.Figures) {
			if baseline != "" {
				// A trial of its own stops the baseline's servers before the next scan starts.
				rig.Must(tb, measure.Trial(tb.Context(), func(tb rig.TB) {
					baseline.scan(tb, embedded, tickets).cost.RecordScan(figures, report.Baseline(name), tickets)
				}))
			}
			scan := b.scan(tb, embedded, tickets)
			scan.checkAdditions(tb)
			scan.cost.RecordScan(figures, name, tickets)
		}}
	}
	return []measure.Part{part(report.ScanEmbedded, true), part(report.ScanOnRedis, false)}
}

type finishedScan struct {
	cost     measure.Cost
	report   string
	requests []modeltest.Request
}

// scan times one command with the default settings, from its start to its exit, and checks each ticket's result.
func (b Binary) scan(tb rig.TB, embedded bool, tickets int) finishedScan {
	options := provider(judge)
	// The overview reads a large batch in parts that fit this window.
	options.ContextTokens = 200_000
	e := b.start(tb, cluster.Options{Embedded: embedded, Model: options})
	e.Write("Jira.csv", export.CSV(tickets))
	var server []string
	if !embedded {
		server = []string{"--server", "http://" + e.AddServe().Address}
	}
	command := func(args ...string) *rig.Process {
		process := e.Command(nil, append(args, server...)...)
		rig.Within(tb, scanLimit, "the command to end", func() bool { return process.Exited() || tb.Context().Err() != nil })
		if !process.Exited() || process.Wait() != 0 {
			tb.Fatalf("agentfleet %s failed", strings.Join(args, " "))
		}
		return process
	}

	var output string
	cost := measure.Time(tb, func() {
		output = command("batch", "run", "sprint-scan", "--tickets", "Jira.csv", "--comment", "--report", "report.md", "--max-cost", "10000").Output()
	})
	checkVerdicts(tb, command("batch", "show", batchID.FindString(output), "--json").Stdout(), tickets)
	written, err := os.ReadFile(filepath.Join(e.Dir, "report.md"))
	rig.Must(tb, err)
	reported := map[string]bool{}
	for _, key := range ticketKey.FindAllString(string(written), -1) {
		reported[key] = true
	}
	for position := range tickets {
		if !reported[export.Key(position)] {
			tb.Fatalf("the report leaves out %s", export.Key(position))
		}
	}
	return finishedScan{cost, string(written), e.Model.Requests()}
}

// verdict has the fields that the judge's schema has in both builds.
type verdict struct {
	Reason    string   `json:"reason"`
	Risks     []string `json:"risks"`
	Questions []string `json:"questions"`
	Verdict   string   `json:"verdict"`
}

// verdictOn differs from ticket to ticket, so that a result under the wrong key is noticed.
func verdictOn(key string) verdict {
	v := verdict{key + " says what must change and how to tell that it works, so the team can start on it.", []string{}, []string{}, "ready"}
	if draw := crc32.ChecksumIEEE([]byte(key)) % 10; draw < 4 {
		v.Reason, v.Verdict = key+" names the change, but leaves open what happens to the records that exist already.", "needs_work"
		v.Risks = []string{"A migration of live orders may need a maintenance window that nobody has planned."}
		v.Questions = []string{"Must existing records be converted, or only new ones?", "Who signs off the wording that customers see?"}
		if draw == 0 {
			v.Verdict = "blocked"
		}
	}
	return v
}

// judge answers the agents of sprint-scan, each by the schema that its build sends.
func judge(request modeltest.Request) modeltest.Answer {
	key := ticketKey.FindString(request.Input())
	if bytes.Contains(request.Schema, []byte(`"summary"`)) {
		return modeltest.Answer{Text: fmt.Sprintf(`{"risks": [{"risk": "Several tickets wait for one decision.", "keys": [%q]}], "summary": %q}`, key, overview)}
	}
	answer, _ := json.Marshal(verdictOn(key)) // A verdict holds only strings.
	if bytes.Contains(request.Schema, []byte(`"gap_cost"`)) {
		answer = append([]byte(`{"dropped_rules":[],"duplicates":[],"gap_cost":"minutes",`), answer[1:]...)
	}
	return modeltest.Answer{Text: string(answer)}
}

func checkVerdicts(tb rig.TB, batchJSON string, tickets int) {
	var batch struct {
		Tickets []struct {
			Key    string              `json:"key"`
			Status protocol.Status     `json:"status"`
			Write  protocol.WriteState `json:"write"`
			Vars   struct {
				verdict
				Lint json.RawMessage `json:"lint"`
			} `json:"vars"`
		} `json:"tickets"`
	}
	rig.Must(tb, json.Unmarshal([]byte(batchJSON), &batch))
	if len(batch.Tickets) != tickets {
		tb.Fatalf("%d tickets gave %d results", tickets, len(batch.Tickets))
	}
	for position, got := range batch.Tickets {
		key := export.Key(position)
		if got.Key != key || got.Status != protocol.Completed || got.Write.Status != "staged" || got.Vars.Lint == nil ||
			fmt.Sprint(got.Vars.verdict) != fmt.Sprint(verdictOn(key)) {
			tb.Fatalf("%s must be completed, with its findings, its verdict and a staged comment, and is %+v", key, got)
		}
	}
}

// checkAdditions checks the work that the baseline does not do.
func (s finishedScan) checkAdditions(tb rig.TB) {
	if !strings.Contains(s.report, overview) {
		tb.Fatal("the report has no overview")
	}
	for _, request := range s.requests {
		if strings.Contains(request.Input(), export.Secret) {
			tb.Fatalf("request %d shows the provider a card number", request.Number)
		}
	}
}
