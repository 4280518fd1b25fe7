package counters_test

import (
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"agentfleet/internal/store/counters"
	"agentfleet/internal/store/engine/memory"
	"agentfleet/internal/store/txn"
	"agentfleet/internal/telemetry"
	"agentfleet/protocol"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// scraped commits a change twice, as after a lost reply, and returns every series that is not zero.
func scraped(t *testing.T, build func(*txn.Change)) map[string]float64 {
	t.Helper()
	db, c := &txn.DB{Engine: memory.New()}, txn.NewChange(time.Time{})
	build(c)
	must(t, db.Commit(t.Context(), c))
	must(t, db.Commit(t.Context(), c))
	reading, err := db.Read(t.Context(), counters.Query)
	must(t, err)
	scrape, values := telemetry.FleetScrape(), map[string]float64{}
	counters.Decode(reading.Answers[0], scrape)
	for series := range scrape.All() {
		if series.Value() != 0 {
			values[fmt.Sprint(strings.TrimPrefix(series.Metric.Name, "agentfleet_"), series.Labels)] = series.Value()
		}
	}
	return values
}

func TestACallCountsOnceHoweverOftenItsChangeIsSent(t *testing.T) {
	got := scraped(t, func(c *txn.Change) {
		call := protocol.Call{Model: "m", Agent: "a", Cost: protocol.Dollar, DurationMS: 1500}
		answered, lost := call, call
		answered.Usage, lost.Estimated = protocol.Usage{Input: 1, CacheRead: 2, CacheWrite: 3, Output: 4}, true
		counters.Call(c, answered, telemetry.CallAnswered)
		counters.Call(c, lost, telemetry.CallLost)
	})
	want := map[string]float64{
		"model_calls_total[m answered]": 1, "model_calls_total[m lost]": 1, "model_call_duration_seconds[m]": 1.5,
		"tokens_total[m a input]": 1, "tokens_total[m a cache_read]": 2, "tokens_total[m a cache_write]": 3, "tokens_total[m a output]": 4,
		"cost_usd_total[m a]": 2, "estimated_cost_usd_total[m]": 1,
	}
	if !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestOnlyRealUsesOfRealToolsGetALabel(t *testing.T) {
	got := scraped(t, func(c *txn.Change) {
		use := func(run protocol.Run, tool string, outcome protocol.ToolOutcome) {
			counters.ToolUse(c, run, protocol.ToolUse{Tool: tool, Outcome: outcome, DurationMS: 250})
		}
		use(protocol.Run{}, "post", protocol.ToolStarted)
		use(protocol.Run{}, "post", protocol.ToolSucceeded)
		use(protocol.Run{}, "post", protocol.ToolReplayed)
		use(protocol.Run{}, "made-up", protocol.ToolRefused)
		use(protocol.Run{Origin: protocol.Origin{DryRun: true}}, "look", protocol.ToolSucceeded)
	})
	want := map[string]float64{
		"tool_calls_total[post succeeded]": 1, "tool_calls_total[post replayed]": 1, "tool_call_duration_seconds[post]": 0.25, "tool_refusals_total[]": 1,
	}
	if !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
