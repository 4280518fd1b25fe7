package chaos_test

import (
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"agentfleet/e2e/rig"
)

const rulesFile = "../../deploy/prometheus/rules.yaml"

// prometheus is a real server that has the project's rules.
type prometheus struct {
	t       *testing.T
	address string
	started time.Time
}

func prometheusProgram(t *testing.T, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		path, err = exec.LookPath(filepath.Join("../../.tools/prometheus/usr/bin", name))
	}
	if err != nil {
		t.Fatalf("this test needs %s, which \"make prometheus\" fetches: %v", name, err)
	}
	return path
}

func startPrometheus(t *testing.T, targets []string) *prometheus {
	t.Helper()
	dir, p := rig.Dir(t), &prometheus{t: t, address: rig.Address(t), started: time.Now()}
	rules, err := filepath.Abs(rulesFile)
	check(t, err)
	config := filepath.Join(dir, "prometheus.yaml")
	check(t, os.WriteFile(config, fmt.Appendf(nil, `global: {scrape_interval: 1s, scrape_timeout: 1s, evaluation_interval: 1s}
rule_files: [%q]
scrape_configs: [{job_name: agentfleet, static_configs: [{targets: ["%s"]}]}]
`, rules, strings.Join(targets, `", "`)), 0o600))
	rig.Start(t, exec.Command(prometheusProgram(t, "prometheus"),
		"--config.file", config, "--storage.tsdb.path", dir, "--web.listen-address", p.address,
	)).AwaitOutput("Server is ready")
	return p
}

// askPrometheus fails the test for a query that is not valid.
func askPrometheus[Data any](p *prometheus, path string, query url.Values) Data {
	p.t.Helper()
	response, err := http.Get("http://" + p.address + "/api/v1/" + path + "?" + query.Encode())
	check(p.t, err)
	defer response.Body.Close()
	var reply struct {
		Status, Error string
		Data          Data
	}
	check(p.t, json.NewDecoder(response.Body).Decode(&reply))
	if reply.Status != "success" {
		p.t.Fatalf("%s %s: %s", path, query.Get("query"), reply.Error)
	}
	return reply.Data
}

// point is a time and a value.
type point [2]json.RawMessage

// numbers gives the finite values of a query's or a range query's result.
func (p *prometheus) numbers(path string, query url.Values) (values []float64) {
	p.t.Helper()
	data := askPrometheus[struct {
		Result []struct {
			Value  *point
			Values []point
		}
	}](p, path, query)
	for _, series := range data.Result {
		if series.Value != nil {
			series.Values = []point{*series.Value}
		}
		for _, point := range series.Values {
			value, err := strconv.ParseFloat(strings.Trim(string(point[1]), `"`), 64)
			check(p.t, err)
			if !math.IsNaN(value) && !math.IsInf(value, 0) {
				values = append(values, value)
			}
		}
	}
	return values
}

// history evaluates a query at each second since the server started.
func (p *prometheus) history(query string) []float64 {
	p.t.Helper()
	return p.numbers("query_range", url.Values{
		"query": {query}, "start": {fmt.Sprint(p.started.Unix())}, "end": {fmt.Sprint(time.Now().Unix() + 1)}, "step": {"1"},
	})
}

// await waits for a query to give one value, to within half of money's smallest unit.
func (p *prometheus) await(query string, want float64) {
	p.t.Helper()
	var last []float64
	rig.Eventually(p.t, fmt.Sprint(query, " to be ", want), func() bool {
		got := p.numbers("query", url.Values{"query": {query}})
		done := len(got) == 1 && math.Abs(got[0]-want) < 5e-10
		if !done && !slices.Equal(got, last) {
			p.t.Logf("%.60s is %v", query, got)
		}
		last = got
		return done
	})
}

type dashboard struct {
	Title      string
	Templating struct {
		List []struct{ Name, Type, Query string }
	}
	Panels []struct {
		Type, Title, Description string
		Datasource               struct{ UID string }
		Targets                  []struct{ Expr string }
	}
}

// asGrafana fills in variables as Grafana does with All chosen.
var asGrafana = strings.NewReplacer(
	"$namespace", ".*", "$pipeline", ".*", "$model", ".*", "$agent", ".*", "$__rate_interval", "1m", "$__range", "1h")

func readDashboard(t *testing.T, name string) (board dashboard) {
	t.Helper()
	text, err := os.ReadFile("../../deploy/grafana/" + name + ".json")
	check(t, err)
	check(t, json.Unmarshal([]byte(asGrafana.Replace(string(text))), &board))
	return board
}

func (d dashboard) query(t *testing.T, title string) string {
	t.Helper()
	for _, panel := range d.Panels {
		if panel.Title == title {
			return panel.Targets[0].Expr
		}
	}
	t.Fatalf("%s has no panel %q", d.Title, title)
	return ""
}

type alertRule struct{ Alert, Expr string }

func readAlerts(t *testing.T) []alertRule {
	t.Helper()
	text, err := os.ReadFile(rulesFile)
	check(t, err)
	var file struct{ Groups []struct{ Rules []alertRule } }
	check(t, yaml.Unmarshal(text, &file))
	var alerts []alertRule
	for _, group := range file.Groups {
		alerts = append(alerts, group.Rules...)
	}
	return alerts
}
