package counters_test

import (
	"testing"
	"testing/synctest"
	"time"

	"agentfleet/internal/store/counters"
	"agentfleet/internal/store/engine/memory"
	"agentfleet/internal/store/txn"
	"agentfleet/internal/telemetry"
	"agentfleet/protocol"
)

func TestAYearOfNewNamesLeavesTwoMonthsOfSeries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := &txn.DB{Engine: memory.New()}
		for night := range 365 {
			c := txn.NewChange(time.Now())
			if night == 0 {
				counters.Runs(c, telemetry.Runs, protocol.Origin{Pipeline: "nightly"}, protocol.Failed, 1)
				counters.Add(c, telemetry.Repairs, 1, telemetry.RepairLease)
			}
			counters.Runs(c, telemetry.Runs, protocol.Origin{Pipeline: "nightly"}, protocol.Completed, 1)
			counters.Observe(c, telemetry.RunDuration, time.Second, time.Now().Format("trial-2006-01-02"))
			if err := db.Commit(t.Context(), c); err != nil {
				t.Fatal(err)
			}
			if err := counters.Prune(t.Context(), db); err != nil {
				t.Fatal(err)
			}
			time.Sleep(24 * time.Hour)
		}
		reading, err := db.Read(t.Context(), counters.Query)
		if err != nil {
			t.Fatal(err)
		}
		scrape, sums := telemetry.Scrape{}, map[*telemetry.Metric]float64{}
		counters.Decode(reading.Answers[0], scrape)
		for series := range scrape.All() {
			sums[series.Metric] += series.Value()
		}
		if trials := sums[telemetry.RunDuration]; trials < 30 || trials > 60 {
			t.Errorf("%v pipelines that ran once are left, want those of the last 30 to 60 days", trials)
		}
		if sums[telemetry.Runs] != 366 || sums[telemetry.Repairs] != 1 {
			t.Errorf("a pipeline in use has %v runs and the fleet %v repairs, want 366 and 1", sums[telemetry.Runs], sums[telemetry.Repairs])
		}
	})
}
