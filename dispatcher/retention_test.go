package dispatcher_test

import (
	"testing"
	"time"

	"agentfleet/e2e/fleettest"
	"agentfleet/e2e/rig"
	"agentfleet/protocol"
	"agentfleet/server/service"
	"agentfleet/worker/model/modeltest"
)

func TestRetentionDeletesFinishedWorkAndKeepsItsTotals(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, fleettest.Options{Retention: time.Second, Provider: modeltest.Options{Script: func(request modeltest.Request) modeltest.Answer {
		if request.Input() == "pause" {
			return modeltest.Answer{Fault: modeltest.BadKey}
		}
		return modeltest.Answer{}
	}}})
	paused := f.Submit(fleettest.PlainStep, "pause")
	f.AwaitRun(paused, protocol.Paused)
	finished := f.Submit(fleettest.PlainStep, "input")
	// The batch is too large to be loaded or deleted in one transaction.
	large := f.StartBatch(`steps: [{name: a, agent: first, when: {value: "${ticket.key}", equals: AB-7}}]
after_batch: [{name: b, agent: second}]`, 510, 50)
	rig.Eventually(t, "finished work to be deleted", func() bool {
		_, runErr := f.GetRun(f.Ctx, service.Process, finished)
		_, batchErr := f.GetBatch(f.Ctx, service.Process, large)
		return protocol.IsRefusal(runErr, protocol.NotFound) && protocol.IsRefusal(batchErr, protocol.NotFound)
	})
	if f.RunView(paused).Status != protocol.Paused || !f.HoldsWork() {
		t.Fatal("a paused run was deleted")
	}
	f.Check(f.CancelRun(f.Ctx, service.Process, paused))
	rig.Eventually(t, "Redis to hold no work", func() bool { return !f.HoldsWork() })
	if spend, err := f.Spend(f.Ctx, service.Process, protocol.SpendQuery{}); err != nil || spend.Total.Cost != f.Provider.Bill() || spend.Total.Calls != 4 {
		t.Errorf("the totals are %+v, %v; the bill is %s for 4 calls", spend.Total, err, f.Provider.Bill())
	}
}
