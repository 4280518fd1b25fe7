package restore_test

import (
	"strings"
	"testing"
	"time"

	"agentfleet/internal/store"
	"agentfleet/internal/store/access"
	"agentfleet/internal/store/accounts"
	"agentfleet/internal/store/engine/memory"
	"agentfleet/internal/store/outbox"
	"agentfleet/internal/store/restore"
	"agentfleet/protocol"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newStore(t *testing.T) *store.Store {
	t.Helper()
	s, err := store.Open(t.Context(), memory.New())
	must(t, err)
	return s
}

func TestNoTriggerActsAgainAfterARestore(t *testing.T) {
	ctx, restored, replaced := t.Context(), newStore(t), newStore(t)
	box, receipts := outbox.Outbox{DB: restored.DB}, []outbox.Receipt{{Key: "delivery", Life: time.Hour}}
	state, err := box.Triggers(ctx)
	must(t, err)
	must(t, box.MoveSchedule(ctx, state, "nightly", outbox.Schedule{Spec: "0 6 * * *", Since: state.Now}, &protocol.Firing{Name: "nightly"}, nil))
	_, err = outbox.Outbox{DB: replaced.DB}.Receive(ctx, receipts)
	must(t, err)

	result, err := restore.Carry(ctx, restored, replaced.DB.Engine)
	if err != nil || result.DroppedTasks != 1 || len(result.Notices) > 0 {
		t.Fatalf("got %+v: %v", result, err)
	}
	if tasks, err := box.Claim(ctx, 10, time.Minute); err != nil || len(tasks) > 0 {
		t.Errorf("%d tasks are left: %v", len(tasks), err)
	}
	if state, err := box.Triggers(ctx); err != nil || len(state.Schedules) > 0 {
		t.Errorf("a schedule would catch up: %v", err)
	}
	if known, err := box.Received(ctx, receipts); err != nil || !known {
		t.Errorf("a webhook from after the backup would fire again: %v", err)
	}
}

func TestAStoreThatWasBegunAfreshRevokesNoTokenAndKeepsItsBudget(t *testing.T) {
	ctx, restored, replaced := t.Context(), newStore(t), newStore(t)
	for s, limit := range map[*store.Store]protocol.Money{restored: 9 * protocol.Dollar, replaced: protocol.Dollar} {
		_, err := accounts.NewBudgetSync(s.DB, protocol.BudgetSettings{protocol.DailyBudget: {Limit: &limit}}).Sync(ctx)
		must(t, err)
	}
	var ana protocol.TokenInfo
	ana.Name = "ana"
	_, err := access.CreateToken(ctx, restored.DB, ana)
	must(t, err)

	result, err := restore.Carry(ctx, restored, replaced.DB.Engine)
	if err != nil || len(result.Notices) != 1 || !strings.Contains(result.Notices[0], "revoke again any that was revoked since: ana") {
		t.Errorf("got %+v: %v", result, err)
	}
	if budgets, err := accounts.Budgets(ctx, restored.DB); err != nil || budgets[protocol.DailyBudget].Limit != protocol.Dollar {
		t.Errorf("the budgets are %+v: %v", budgets, err)
	}
}
