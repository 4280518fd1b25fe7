package config_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"agentfleet/config"
)

func loadTriggers(t *testing.T, text string) (config.Triggers, string) {
	t.Helper()
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "triggers.yaml"), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	file := config.LoadTriggers(dir)
	problems := file.Problems
	for _, trigger := range file.All {
		problems = append(problems, trigger.Problems...)
	}
	for _, notify := range file.Notify {
		problems = append(problems, notify.Problems...)
	}
	return file, problems.Sorted().Error()
}

func TestASavedBatchIsReadAsAnEditorSavesIt(t *testing.T) {
	t.Parallel()
	file, problems := loadTriggers(t, "\ufeff"+strings.ReplaceAll(`triggers:
  nightly:
    schedule: {cron: "30 2 * * Mon-Fri", timezone: Europe/Berlin}
    batch: {pipeline: scan, tickets: exports\Jira.csv, sprint: "Sprint 1, late", key: [7, OPS-8], changed: yes, max_cost_usd: 2.50}
`, "\n", "\r\n"))
	if problems != "" {
		t.Fatal(problems)
	}
	got := file.All[0]
	if b := got.Batch; !slices.Equal(b.Sprints, []string{"Sprint 1, late"}) || !slices.Equal(b.Keys, []string{"7", "OPS-8"}) || !b.Changed ||
		!strings.HasSuffix(b.Path, filepath.Join("exports", "Jira.csv")) || !filepath.IsAbs(b.Path) || got.MaxCost.String() != "$2.50" {
		t.Errorf("got %+v with %+v", got, b)
	}
}

func TestEachMistakeInATriggerMakesOneMessage(t *testing.T) {
	t.Parallel()
	for entry, want := range map[string]string{
		`{pipeline: p}`:                                                           "needs one of schedule, github",
		`{shedule: "@daily", pipeline: p}`:                                        `did you mean "schedule"`,
		`{cron: "@daily", pipeline: p}`:                                           "write it like schedule:",
		`{schedule: "@daily"}`:                                                    "needs pipeline",
		`{schedule: "@daily", nats: {subject: a}, pipeline: p}`:                   "has both schedule and nats",
		`{schedule: "0 0 2 * * *", pipeline: p}`:                                  "five fields",
		`{schedule: "@every 1s", pipeline: p}`:                                    "five fields",
		`{schedule: "61 * * * *", pipeline: p}`:                                   "above maximum",
		`{schedule: "0 0 30 2 *", pipeline: p}`:                                   "no year has such a day",
		`{schedule: "TZ=UTC", pipeline: p}`:                                       "give the zone with timezone",
		`{schedule: {cron: "@daily", timezone: Berlin}, pipeline: p}`:             `no time zone "Berlin"`,
		`{schedule: {cron: "@daily", timezone: Local}, pipeline: p}`:              `no time zone "Local"`,
		`{schedule: "@daily", condition: "true", pipeline: p}`:                    "a schedule has no event",
		`{schedule: "@daily", pipeline: p, batch: {pipeline: p, tickets: a}}`:     "pipeline cannot stand beside batch",
		`{schedule: "@daily", batch: {pipeline: p, tickets: "-"}}`:                "no standard input",
		`{schedule: "@daily", batch: {pipeline: p, tickets: a, status: []}}`:      "status has an empty value",
		`{github: {secret_env: S}, pipeline: p}`:                                  "needs a condition",
		`{jira: {secret: hunter2}, condition: "true", pipeline: p}`:               "put the secret in a variable",
		`{slack: {secret_env: S, command: "/a b"}, pipeline: p}`:                  "one word",
		`{slack: {secret_env: S, command: a, response_origin: b.c}, pipeline: p}`: "a scheme and a host",
		`{nats: {subject: ">"}, pipeline: p}`:                                     "any but the first",
		`{nats: {subject: agentfleet.result}, pipeline: p}`:                       "own messages",
		`{batch_finished: {}, pipeline: p}`:                                       "batch_finished needs pipeline",
	} {
		_, got := loadTriggers(t, "triggers:\n  a: "+entry)
		if !strings.HasPrefix(got, "triggers.yaml:2: ") || !strings.Contains(got, want) || strings.Contains(got, "\n") || strings.Contains(got, "hunter2") {
			t.Errorf("%s\ngot  %s\nwant %s", entry, got, want)
		}
	}
	if _, got := loadTriggers(t, "notify: {url: https://example.com/hunter2}"); !strings.Contains(got, "url_env") || strings.Contains(got, "hunter2") {
		t.Error(got)
	}
}

func TestSchedulesAcrossChangesOfTheClocks(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ cron, zone, times string }{
		"a skipped time fires at the jump":  {"30 2 * * *", "Europe/Berlin", "2027-03-27T00:00 2027-03-27T01:30 2027-03-28T01:00 2027-03-29T00:30"},
		"several skipped times fire once":   {"*/20 2 * * *", "Europe/Berlin", "2027-03-28T00:00 2027-03-28T01:00 2027-03-29T00:00"},
		"a repeated time fires once":        {"30 2 * * *", "Europe/Berlin", "2027-10-30T12:00 2027-10-31T00:30 2027-11-01T01:30"},
		"not even when asked in the repeat": {"30 1 * * *", "America/New_York", "2027-11-07T06:10 2027-11-08T06:30"},
		"hourly goes on in the repeat":      {"30 * * * *", "Europe/Berlin", "2027-10-30T23:45 2027-10-31T00:30 2027-10-31T01:30 2027-10-31T02:30"},
		"hourly goes on over the gap":       {"30 * * * *", "Europe/Berlin", "2027-03-28T00:00 2027-03-28T00:30 2027-03-28T01:30"},
		"a day without a midnight":          {"@daily", "America/Havana", "2027-03-13T12:00 2027-03-14T05:00 2027-03-15T04:00"},
		"half an hour is skipped":           {"15 2 * * *", "Australia/Lord_Howe", "2027-10-02T00:00 2027-10-02T15:30 2027-10-03T15:15"},
		"the end of a leap year":            {"0 12 * * *", "Europe/Berlin", "2040-12-30T12:00 2040-12-31T11:00 2041-01-01T11:00"},
		"Sunday as 7":                       {"0 9 * * 7", "UTC", "2027-01-01T00:00 2027-01-03T09:00 2027-01-10T09:00"},
		"a range up to 7":                   {"0 9 * * 6-7", "UTC", "2027-01-01T00:00 2027-01-02T09:00 2027-01-03T09:00 2027-01-09T09:00"},
	} {
		zone, err := time.LoadLocation(c.zone)
		if err != nil {
			t.Fatal(err)
		}
		schedule, err := config.ParseSchedule(c.cron, zone)
		if err != nil {
			t.Fatal(err)
		}
		const layout = "2006-01-02T15:04"
		times := strings.Fields(c.times)
		at, _ := time.Parse(layout, times[0])
		for _, want := range times[1:] {
			if at = schedule.Next(at); at.Format(layout) != want {
				t.Errorf("%s: got %s, want %s UTC", name, at, want)
			}
		}
	}
}
