package chaos_test

import (
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"agentfleet/e2e/cluster"
	"agentfleet/e2e/rig"
	"agentfleet/protocol"
	"agentfleet/worker/model/modeltest"
)

var triageWorkspace = map[string]string{
	"agents/sorter.yaml": "system_prompt: You sort tickets.\ntools: [ticket.lint]\n",
	"pipelines/triage.yaml": `steps:
  - {name: sort, agent: sorter, input: "${ticket.key}", retry: {max: 1, backoff_secs: 0}}
`,
}

// withSomeFaults makes every ticket call a tool and then answer. Some tickets get a fault.
func withSomeFaults(held <-chan struct{}) func(modeltest.Request) modeltest.Answer {
	var seen sync.Map
	return func(request modeltest.Request) modeltest.Answer {
		key := request.Input()
		_, again := seen.LoadOrStore(key, true)
		switch {
		case key == "T-9" || key == "T-10":
			return modeltest.Answer{Fault: modeltest.BadRequest}
		case key == "T-11" && !again:
			return modeltest.Answer{Fault: modeltest.RateLimited, RetryAfter: time.Second}
		case key == "T-12" && !again:
			return modeltest.Answer{Fault: modeltest.ServerError}
		case request.Turn() > 0:
			return modeltest.Answer{Usage: protocol.Usage{CacheRead: 20}}
		}
		answer := modeltest.Call("ticket_lint", "{}")
		if answer.Hold = held; key == "T-13" {
			return answer.And("made_up_tool", "{}")
		}
		return answer
	}
}

func metricsOn(address string) string { return "AGENTFLEET_METRICS_LISTEN=" + address }

func TestPrometheusAgreesWithTheBatchReport(t *testing.T) {
	t.Parallel()
	targets := []string{rig.Address(t), rig.Address(t), rig.Address(t), rig.Address(t)}
	p, held := startPrometheus(t, targets), make(chan struct{})
	f := cluster.Start(t, cluster.Options{
		Lease: shortLease, Files: triageWorkspace, Model: modeltest.Options{Script: withSomeFaults(held)},
		Env: []string{"AGENTFLEET_WORKER_SLOTS=2", "AGENTFLEET_BUDGET_DAILY_USD=50"},
	})
	for i := range 2 {
		f.AddDispatcher(metricsOn(targets[i]))
		f.AddWorker(metricsOn(targets[2+i]))
	}
	p.await(`count(agentfleet_runs_total{pipeline="triage", status="failed"} == 0)`, 2)
	p.await(`count(agentfleet_cost_usd_total{agent="sorter"} == 0)`, 2)

	tickets := cluster.Tickets(20)
	tickets[19].Skip = true
	request := protocol.BatchRequest{Submission: protocol.Submission{Pipeline: "triage"}, Concurrency: 8}
	id := f.SubmitBatch(request, tickets)
	p.await(`count(agentfleet_steps_demand == 8 and on (instance) agentfleet_queue_depth{lane="batch"} == 4)`, 2)
	p.await(`sum(agentfleet_worker_slots_in_use)`, 4)
	p.await(`max(agentfleet_workers)`, 2)

	// The killed worker and dispatcher lose whatever they had counted in memory.
	f.Workers[1].Kill()
	close(held)
	f.AwaitCalls(12)
	f.Dispatchers[1].Restart()
	batch := f.AwaitBatch(id)
	wantEqual(t, "counts", batch.Counts, protocol.Counts{Total: 20, Completed: 17, Failed: 2, Skipped: 1})

	request.DryRun = true
	f.AwaitBatch(f.SubmitBatch(request, cluster.Tickets(3)))
	request.DryRun, request.MaxCost = false, new(protocol.Money(1))
	f.AwaitBatch(f.SubmitBatch(request, cluster.Tickets(3)))
	p.await(`count(agentfleet_work_paused{cause="cap"} == 1 and on (instance) agentfleet_steps_demand == 0)`, 2)
	p.await(`max(agentfleet_workers)`, 1)

	wantTotals(t, p, f, batch)
	wantPanelsFilled(t, p)
	wantAlertsSound(t, p)
	wantExpositionSound(t, targets[0], id)
}

func wantTotals(t *testing.T, p *prometheus, f *cluster.Fleet, batch protocol.BatchView) {
	t.Helper()
	spend, err := f.Client().Spend(t.Context(), protocol.SpendQuery{})
	check(t, err)
	dollars := func(amount protocol.Money) float64 { return float64(amount) / float64(protocol.Dollar) }
	for series, want := range map[string]float64{
		`runs_total{dry_run="false", status="completed"}`: float64(batch.Counts.Completed),
		`runs_total{dry_run="false", status="failed"}`:    float64(batch.Counts.Failed),
		`runs_total{dry_run="false"}`:                     float64(batch.Counts.Total),
		`runs_total{dry_run="true"}`:                      3,
		`cost_usd_total`:                                  dollars(batch.Cost),
		`estimated_cost_usd_total`:                        dollars(batch.EstimatedCost),
		`budget_spent_usd{period="month"}`:                dollars(batch.Cost),
		`tokens_total{kind!="output"}`:                    float64(batch.InputTokens),
		`tokens_total{kind="output"}`:                     float64(batch.OutputTokens),
		`model_calls_total`:                               float64(spend.Total.Calls),
		`model_calls_total{outcome="throttled"}`:          1,
		`model_calls_total{outcome="failed"}`:             5,
		`steps_total{status="failed"}`:                    2,
		`step_retries_total{kind="retry"}`:                2,
		`step_duration_seconds_count`:                     21,
		`tool_calls_total{outcome="succeeded"}`:           17,
		`tool_refusals_total`:                             1,
	} {
		p.await("sum(max without (instance) (agentfleet_"+series+"))", want)
	}
	// The dashboards' own sums must survive the dispatcher's restart too.
	batches := readDashboard(t, "batches")
	p.await(readDashboard(t, "cost").query(t, "Spend"), dollars(batch.Cost))
	p.await(batches.query(t, "Runs ended"), float64(batch.Counts.Total))
	p.await(batches.query(t, "Failed runs"), 2.0/19)
	p.await(batches.query(t, "Tickets to go"), 3)
}

var labelValues = regexp.MustCompile(`^label_values\((.+), (\w+)\)$`)

func wantPanelsFilled(t *testing.T, p *prometheus) {
	t.Helper()
	for _, name := range []string{"fleet", "cost", "batches"} {
		board := readDashboard(t, name)
		wantEqual(t, name+"'s first variable", board.Templating.List[0].Type, "datasource")
		for _, variable := range board.Templating.List[1:] {
			// Only Kubernetes adds a namespace, and All matches series without one.
			parts := labelValues.FindStringSubmatch(variable.Query)
			values := askPrometheus[[]string](p, "label/"+parts[2]+"/values", url.Values{"match[]": {parts[1]}})
			if len(p.history(parts[1])) == 0 || len(values) == 0 && variable.Name != "namespace" {
				t.Errorf("%s: the variable %s has nothing to choose from", name, variable.Name)
			}
		}
		for _, panel := range board.Panels {
			var all []float64
			for _, target := range panel.Targets {
				values := p.history(target.Expr)
				if all = append(all, values...); len(values) == 0 {
					t.Errorf("%s: %q has no data for %s", name, panel.Title, target.Expr)
				}
			}
			if panel.Type == "row" {
				continue
			}
			if !slices.ContainsFunc(all, func(value float64) bool { return value > 0 }) {
				t.Errorf("%s: %q never rose above zero", name, panel.Title)
			}
			if panel.Description == "" || panel.Datasource.UID != "${datasource}" {
				t.Errorf("%s: %q needs a description and the chosen data source", name, panel.Title)
			}
		}
	}
}

var selector = regexp.MustCompile(`agentfleet_\w+(\{[^}]*\})?`)

// wantAlertsSound also looks for each series that a rule reads, since a rule with a misspelt series is valid and never fires.
func wantAlertsSound(t *testing.T, p *prometheus) {
	t.Helper()
	for _, rule := range readAlerts(t) {
		p.history(rule.Expr)
		for _, series := range selector.FindAllString(rule.Expr, -1) {
			if len(p.history(series)) == 0 {
				t.Errorf("%s reads %s, which the fleet does not report", rule.Alert, series)
			}
		}
	}
	p.await(`count(ALERTS{alertname="AgentfleetWorkersLost", alertstate="firing"})`, 1)
	p.await(`count(ALERTS{alertname="AgentfleetWorkPaused", cause="cap"})`, 1)
}

func wantExpositionSound(t *testing.T, address, batch string) {
	t.Helper()
	_, page := fetchPage(address, "/metrics")
	for _, unbounded := range []string{batch[2:], "T-1", "made_up"} {
		if strings.Contains(page, unbounded) {
			t.Errorf("%q has become a label", unbounded)
		}
	}
	lint := exec.Command(prometheusProgram(t, "promtool"), "check", "metrics")
	lint.Stdin = strings.NewReader(page)
	if output, err := lint.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
	manual, err := os.ReadFile("../../docs/monitoring.md")
	check(t, err)
	for _, family := range regexp.MustCompile(`# TYPE agentfleet_(\w+)`).FindAllStringSubmatch(page, -1) {
		if !strings.Contains(string(manual), fmt.Sprintf("`%s`", family[1])) {
			t.Errorf("docs/monitoring.md lacks %s", family[1])
		}
	}
}
