package ledger_test

import (
	"maps"
	"slices"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"agentfleet/internal/policy/budget"
	"agentfleet/internal/store/engine"
	"agentfleet/internal/store/engine/memory"
	"agentfleet/internal/store/ledger"
	"agentfleet/internal/store/txn"
	"agentfleet/protocol"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// onDay is a time on a day of January 2000, the month in which a synctest bubble starts.
func onDay(day int) time.Time { return time.Date(2000, time.January, day, 12, 0, 0, 0, time.UTC) }

func commit(t *testing.T, db *txn.DB, add func(*txn.Change, protocol.Call), calls ...protocol.Call) {
	t.Helper()
	for _, call := range calls {
		c := txn.NewChange(time.Now())
		add(c, call)
		must(t, db.Commit(t.Context(), c))
	}
}

func TestTheLedgerPagesAcrossDays(t *testing.T) {
	db, days := &txn.DB{Engine: memory.New()}, []int{1, 1, 1, 3, 5, 5, 5, 5}
	for i, day := range days {
		commit(t, db, ledger.Enter, protocol.Call{At: onDay(day), Run: strconv.Itoa(i), Owner: protocol.Owner{Team: []string{"red", "blue"}[i%2]}})
	}
	read := func(team, from, to string, size int) (days []int) {
		seen := map[string]bool{}
		for {
			page, err := ledger.Calls(t.Context(), db, team, from, to, protocol.Page{Offset: len(days), Limit: size})
			must(t, err)
			for _, call := range page {
				if seen[call.Run] {
					t.Fatalf("pages of %d hold a call twice", size)
				}
				days, seen[call.Run] = append(days, call.At.Day()), true
			}
			if len(page) != size {
				return days
			}
		}
	}
	for size := 1; size <= 9; size++ {
		if got := read("", "", "", size); !slices.Equal(got, days) {
			t.Errorf("pages of %d gave the days %v", size, got)
		}
		if got := read("blue", "", "", size); !slices.Equal(got, []int{1, 3, 5, 5}) {
			t.Errorf("a team's pages of %d gave the days %v", size, got)
		}
		if got := read("", "2000-01-02", "2000-01-03", size); !slices.Equal(got, []int{3}) {
			t.Errorf("pages of %d in a range gave the days %v", size, got)
		}
	}
}

func TestRetentionDeletesTheCallsOfWholeDaysAndKeepsTheirTotals(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := &txn.DB{Engine: memory.New()}
		answered := protocol.Call{At: onDay(1), Batch: "b", Project: `Ops, "calls"`, Agent: "a", Model: "m", Cost: 5, Usage: protocol.Usage{Input: 7}}
		answered.Pipeline, answered.Owner = "scan", protocol.Owner{User: "ana", Team: "red"}
		lost := answered
		lost.Estimated = true
		commit(t, db, ledger.Enter, answered, lost, protocol.Call{At: onDay(2)})
		time.Sleep(time.Until(onDay(3)))
		for _, want := range []int{1, 0} {
			if found, err := ledger.Expire(t.Context(), db, 24*time.Hour, 10); err != nil || found != want {
				t.Errorf("found %d days, want %d: %v", found, want, err)
			}
		}
		if calls, err := ledger.Calls(t.Context(), db, "", "", "", protocol.Page{Limit: 10}); err != nil || len(calls) != 1 || calls[0].At.Day() != 2 {
			t.Errorf("the calls left are %+v: %v", calls, err)
		}
		if kept, err := db.Read(t.Context(), engine.List{Key: "team:red:ledger:2000-01-01", Stop: -1}); err != nil || len(kept.Answers[0].Items) > 0 {
			t.Errorf("the team's calls are kept: %v", err)
		}
		want := []ledger.Total{{
			Day: "2000-01-01", Batch: "b", Project: answered.Project, Agent: "a", Model: "m", Pipeline: "scan", Owner: answered.Owner,
			Spend: protocol.Spend{Calls: 2, Usage: protocol.Usage{Input: 14}, Cost: 10, EstimatedCost: 5},
		}}
		if totals, err := ledger.Totals(t.Context(), db, "", "2000-01-01"); err != nil || !slices.Equal(totals, want) {
			t.Errorf("the totals are %+v: %v", totals, err)
		}
	})
}

func TestAnAgentsHistoryLeavesOutEstimatesAndCountsNoMoreThanTheWorstCase(t *testing.T) {
	db, model := &txn.DB{Engine: memory.New()}, protocol.Model{ID: "m"}
	call := func(input, output int64, estimated bool) protocol.Call {
		return protocol.Call{
			Model: model.Name(), Agent: "a", InputBound: 100, OutputLimit: 50, Usage: protocol.Usage{Input: input, Output: output}, Estimated: estimated,
		}
	}
	commit(t, db, ledger.Learn, call(9000, 9000, false), call(10, 5, false), call(1, 1, true))
	histories, err := ledger.History(t.Context(), db, &protocol.Snapshot{Agents: map[string]protocol.Agent{"a": {Model: model}, "new": {Model: model}}})
	want := map[string]budget.History{"a": {Calls: 2, Prompt: 110, InputBound: 200, Output: 55, PeakOutput: 50}, "new": {}}
	if err != nil || !maps.Equal(histories, want) {
		t.Errorf("got %+v: %v", histories, err)
	}
}
