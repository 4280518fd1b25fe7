package dispatcher_test

import (
	"strings"
	"testing"

	"agentfleet/e2e/fleettest"
	"agentfleet/e2e/rig"
	"agentfleet/protocol"
	"agentfleet/server/service"
	"agentfleet/worker/model/modeltest"
)

func TestWorkOnAFullRedisSaysWhyItWaitsAndCanBeCancelledAndDeleted(t *testing.T) {
	t.Parallel()
	held, open := fleettest.Latch(t)
	f := fleettest.Start(t, fleettest.Options{Provider: fleettest.Answering(modeltest.Answer{Hold: held})})
	batch, run := f.StartBatch(fleettest.OneStep, 5, 2), f.Submit(fleettest.PlainStep, "hello")
	f.AwaitInFlight(3)
	f.Redis.Do("CONFIG", "SET", "maxmemory", "1")
	// The worker can stop only once it has room again.
	defer f.Redis.Do("CONFIG", "SET", "maxmemory", "0")
	open()
	rig.Eventually(t, "both to name their wait", func() bool {
		return strings.Contains(f.BatchView(batch).Waiting, "raise maxmemory") && strings.Contains(f.RunView(run).Waiting, "raise maxmemory")
	})
	f.Check(f.CancelBatch(f.Ctx, service.Process, batch))
	f.Check(f.CancelRun(f.Ctx, service.Process, run))
	f.AwaitBatch(batch, protocol.Counts{Total: 5, Cancelled: 5})
	f.AwaitRun(run, protocol.Cancelled)
	_, err := f.DeleteTicket(f.Ctx, service.Process, protocol.TicketDeletion{Key: "AB-1"})
	f.Check(err)
	_, err = f.DeleteBatch(f.Ctx, service.Process, batch)
	f.Check(err)
}
