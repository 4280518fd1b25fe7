package config_test

import (
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"

	"agentfleet/config"
	"agentfleet/protocol"
)

// settingsFrom loads settings from the two files' texts, variables given as NAME=VALUE, and flags.
func settingsFrom(t *testing.T, workspace, personal string, words ...string) (config.Settings, error) {
	t.Helper()
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AGENTFLEET_") {
			t.Setenv(name, "")
		}
	}
	t.Chdir(t.TempDir())
	for dir, text := range map[string]string{"team": workspace, "me": personal} {
		if err := os.Mkdir(dir, 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(filepath.Join(dir, "agentfleet.yaml"), []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	flags := pflag.NewFlagSet("test", pflag.ContinueOnError)
	config.AddSettingFlags(flags, "")
	if err := flags.Parse(words); err != nil {
		t.Fatal(err)
	}
	for _, variable := range flags.Args() {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
	return config.LoadSettings(flags, "team", "me")
}

func TestSettingsDefaults(t *testing.T) {
	got, err := settingsFrom(t, "# nothing\n", "")
	want := config.Settings{Listen: "127.0.0.1:7420", WorkerSlots: 64, WorkerLease: 15 * time.Second, BatchConcurrency: 16, EconomyConcurrency: 1000, CacheGB: 5, Budgets: protocol.BudgetSettings{}}
	if err != nil || !reflect.DeepEqual(got, want) || !got.Embedded() {
		t.Fatalf("got %+v, %v", got, err)
	}
}

func TestSettingsPrecedence(t *testing.T) {
	got, err := settingsFrom(t,
		"\ufeffworker:\r\n  slots: 1\r\n  lease: 1s\r\nbatch.concurrency: 1\r\nbudget: {daily_usd: 0.10}\r\n"+
			"redis: {url: 'redis://r', ca_file: certs/ca.pem}\r\n",
		"batch: {concurrency: 9}\nbudget: {monthly_usd: 0}\n",
		"--worker-slots", "3", "AGENTFLEET_WORKER_SLOTS=2", "AGENTFLEET_WORKER_LEASE=2s", "AGENTFLEET_NATS_URL=nats://n")
	want := config.Settings{
		NATS:   config.NATSSettings{URL: "nats://n"},
		Redis:  config.RedisSettings{URL: "redis://r", TLSFiles: config.TLSFiles{CAFile: filepath.Join("team", "certs", "ca.pem")}},
		Listen: "127.0.0.1:7420", WorkerSlots: 3, WorkerLease: 2 * time.Second, BatchConcurrency: 1, EconomyConcurrency: 1000, CacheGB: 5,
		Retention: 90 * 24 * time.Hour,
		Budgets: protocol.BudgetSettings{
			protocol.DailyBudget:   {Limit: new(protocol.Dollar / 10), Source: "budget.daily_usd in agentfleet.yaml"},
			protocol.MonthlyBudget: {Limit: new(protocol.Money(0)), Source: "budget.monthly_usd in @personal/agentfleet.yaml"},
		},
	}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v, %v\nwant %+v", got, err, want)
	}
}

func TestOnlyNoneLiftsABudget(t *testing.T) {
	got, err := settingsFrom(t, "budget: {daily_usd: 5, monthly_usd: ''}", "", "AGENTFLEET_BUDGET_DAILY_USD=None")
	if want := (protocol.BudgetSetting{Lift: true, Source: "AGENTFLEET_BUDGET_DAILY_USD"}); err != nil || got.Budgets[protocol.DailyBudget] != want || len(got.Budgets) != 1 {
		t.Errorf("got %+v, %v", got.Budgets, err)
	}
}

func TestTeamBudgets(t *testing.T) {
	got, err := settingsFrom(t, "budget:\n  teams:\n    Shop: {daily_usd: 2, monthly_usd: none}\n", "budget.teams: {shop: {daily_usd: 9}, größe: {monthly_usd: $3}}")
	want := protocol.BudgetSettings{
		{Team: "shop", Period: protocol.Daily}:    {Limit: new(2 * protocol.Dollar), Source: "budget.teams.shop.daily_usd in agentfleet.yaml"},
		{Team: "shop", Period: protocol.Monthly}:  {Lift: true, Source: "budget.teams.shop.monthly_usd in agentfleet.yaml"},
		{Team: "größe", Period: protocol.Monthly}: {Limit: new(3 * protocol.Dollar), Source: "budget.teams.größe.monthly_usd in @personal/agentfleet.yaml"},
	}
	if err != nil || !reflect.DeepEqual(got.Budgets, want) {
		t.Errorf("got %+v, %v", got.Budgets, err)
	}
	for teams, want := range map[string]string{
		"{shop: {daily: 2}}": `"daily_usd"`, "{shop: {daily_usd: lots}}": "budget.teams.shop.daily_usd is wrong", "{shop: 5}": "mapping", "[shop]": "mapping",
		"{web shop: {daily_usd: 1}}": "like web-shop", "{shop: {daily_usd: 1}, SHOP: {daily_usd: 2}}": "given twice",
	} {
		if _, err := settingsFrom(t, "budget: {teams: "+teams+"}", ""); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q in it", teams, err, want)
		}
	}
}

func TestSettingsRetention(t *testing.T) {
	for text, want := range map[string]time.Duration{"30d": 30 * 24 * time.Hour, "36h": 36 * time.Hour, "keep": 0, "0": 0} {
		got, err := settingsFrom(t, "redis.url: redis://r\nnats.url: nats://n\nretention: "+text, "")
		if err != nil || got.Retention != want {
			t.Errorf("%s: got %v, %v", text, got.Retention, err)
		}
	}
}

func TestSettingsProblemsComeAtOnceWithTheirPlace(t *testing.T) {
	_, err := settingsFrom(t, strings.Join([]string{
		"worker:",
		"  slot: 4",
		"  lease: 15",
		"budgets: {daily_usd: 5}",
		"budget: {daily_usd: lots}",
		"retention: 90",
		"redis: {url: 'redis://:hunter2@r'}",
		"server: http://me:hunter2@fleet",
		"batch: 4",
		"worker.lease: 3s",
	}, "\n"), "listen: 7420", "--nats-replicas", "9", "AGENTFLEET_WORKER_SLOTS=0")
	want := []string{
		`@personal/agentfleet.yaml:1: listen must be HOST:PORT`,
		`agentfleet.yaml:2: unknown key "slot" in worker; did you mean "slots"?`,
		`agentfleet.yaml:3: worker.lease must be a time`,
		`agentfleet.yaml:4: unknown key "budgets" in the settings; did you mean "budget"?`,
		`agentfleet.yaml:5: budget.daily_usd is wrong: "lots"`,
		`agentfleet.yaml:6: retention must be a time such as 90d`,
		`agentfleet.yaml:7: redis.url is set and nats.url is not`,
		`agentfleet.yaml:8: server takes no user, password or query`,
		`agentfleet.yaml:9: batch must be a mapping`,
		`agentfleet.yaml:10: worker.lease is already set at agentfleet.yaml:3`,
		`--nats-replicas must be a whole number from 1 to 5`,
		`AGENTFLEET_WORKER_SLOTS must be a whole number`,
	}
	if err == nil || strings.Contains(err.Error(), "hunter2") {
		t.Fatalf("got %v", err)
	}
	lines := strings.Split(err.Error(), "\n")
	if len(lines) != len(want) {
		t.Fatalf("got:\n%v", err)
	}
	for i, line := range lines {
		if !strings.HasPrefix(line, want[i]) {
			t.Errorf("got  %s\nwant %s", line, want[i])
		}
	}
}

func TestSettingsKeepAPersonalTokenFromAnotherServer(t *testing.T) {
	const personal = "server: https://ours.example.com\ntoken: secret"
	for workspace, want := range map[string]string{
		"":                                   "secret",
		"server: https://ours.example.com":   "secret",
		"server: https://theirs.example.com": "",
	} {
		if got, err := settingsFrom(t, workspace, personal); err != nil || got.Token != want {
			t.Errorf("%q: got token %q, %v", workspace, got.Token, err)
		}
	}
}

func TestMonitoringSettings(t *testing.T) {
	got, err := settingsFrom(t, "log: {level: WARN, format: JSON}\n", "", "AGENTFLEET_METRICS_LISTEN=:9464")
	if err != nil || got.MetricsListen != ":9464" || *got.LogLevel != slog.LevelWarn || !got.LogJSON {
		t.Errorf("got %+v, %v", got, err)
	}
	_, err = settingsFrom(t, "log: {level: loud, format: xml}\nmetrics: {listen: 9464}\n", "")
	for _, want := range []string{"log.level must be debug, info", "log.format must be text or json", "metrics.listen must be HOST:PORT"} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestSettingsOfThePages(t *testing.T) {
	got, err := settingsFrom(t, "public_url: https://Fleet.example.com/\nread_token: viewers", "")
	if err != nil || got.PublicURL != "https://fleet.example.com" || got.ReadToken != "viewers" {
		t.Errorf("got %q and %q, %v", got.PublicURL, got.ReadToken, err)
	}
	for text, want := range map[string]string{
		"public_url: 'https://example.com:'":        "must be a URL",
		"public_url: fleet.example.com":             "must be a URL",
		"public_url: https://example.com/fleet":     "no path",
		"token: the-secret\nread_token: the-secret": "is the same as token",
	} {
		if _, err := settingsFrom(t, text, ""); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "the-secret") {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}
