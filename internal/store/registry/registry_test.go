package registry_test

import (
	"maps"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"agentfleet/internal/store/engine/memory"
	"agentfleet/internal/store/registry"
	"agentfleet/internal/store/txn"
	"agentfleet/protocol"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAWorkerIsListedUntilItsTermEndsOrItWithdraws(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := &txn.DB{Engine: memory.New()}
		announce := func(name string) {
			must(t, registry.Announce(t.Context(), db, "id-"+name, protocol.WorkerInfo{Name: name}, time.Hour, time.Minute))
		}
		expect := func(want ...string) {
			t.Helper()
			workers, err := registry.ReadWorkers(t.Context(), db)
			must(t, err)
			if !slices.EqualFunc(workers.ByName(), want, func(worker protocol.WorkerInfo, name string) bool {
				return worker.Name == name && worker.LastSeen.Sub(worker.StartedAt) == time.Hour
			}) {
				t.Errorf("the workers are %+v, want %v", workers, want)
			}
		}
		announce("b")
		announce("a")
		time.Sleep(30 * time.Second)
		announce("b")
		expect("a", "b")
		time.Sleep(31 * time.Second)
		expect("b")
		announce("c")
		must(t, registry.Withdraw(t.Context(), db, "id-b"))
		expect("c")

		reading, err := db.Read(t.Context(), registry.WorkersQuery)
		must(t, err)
		if stored := reading.Answers[0].Fields; len(stored) != 1 {
			t.Errorf("the new worker did not delete the dead worker's record: %v", stored)
		}
	})
}

func TestASkillCountsOnlyStepsThatRanToTheirEndAndKeepsItsRecordWhileDisabled(t *testing.T) {
	db, c := &txn.DB{Engine: memory.New()}, txn.NewChange(time.Time{})
	for _, status := range []protocol.Status{protocol.Completed, protocol.Partial, protocol.Failed, protocol.Cancelled, protocol.Running} {
		registry.CountSkills(c, []string{"used"}, status)
	}
	must(t, db.Commit(t.Context(), c))
	for _, disabled := range []bool{true, true, false} {
		must(t, registry.DisableSkill(t.Context(), db, "used", disabled))
		want := map[string]protocol.SkillRecord{"used": {Uses: 3, Successes: 1, Disabled: disabled}, "unused": {}}
		if got, err := registry.Skills(t.Context(), db, []string{"used", "unused"}); err != nil || !maps.Equal(got, want) {
			t.Errorf("got %+v, want %+v: %v", got, want, err)
		}
	}
}

func TestAStoreRemembersOnlyItsLastHostsMode(t *testing.T) {
	db := &txn.DB{Engine: memory.New()}
	var want registry.Mode
	for _, next := range []registry.Mode{registry.ModeServe, registry.ModeCommand, registry.ModeServe} {
		if got, err := registry.LastMode(t.Context(), db); err != nil || got != want {
			t.Errorf("the mode is %q, want %q: %v", got, want, err)
		}
		must(t, registry.SetMode(t.Context(), db, next))
		want = next
	}
}
