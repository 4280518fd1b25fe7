package service_test

import (
	"testing"

	"agentfleet/e2e/fleettest"
	"agentfleet/protocol"
	"agentfleet/server/service"
	"agentfleet/worker/model/modeltest"
)

func TestAnEstimateContainsTheCostAndNarrowsWithHistory(t *testing.T) {
	t.Parallel()
	const cent, size = protocol.Dollar / 100, 10
	f := fleettest.Start(t, fleettest.Options{Provider: modeltest.Options{
		Kind: protocol.KindAnthropic, MaxOutputTokens: 8192,
		Price: protocol.Rates{Input: 200 * cent, Output: 1000 * cent, CacheRead: 20 * cent, CacheWrite: 250 * cent},
		Script: func(request modeltest.Request) modeltest.Answer {
			return modeltest.Answer{Usage: protocol.Usage{Output: 300 + int64(request.Number*37%401)}}
		},
	}})
	scan := func(dryRun bool) protocol.BatchView {
		request := protocol.BatchRequest{Submission: protocol.Submission{Name: "sprint-scan", DryRun: dryRun}}
		batch, err := f.SubmitBatch(f.Ctx, service.Process, request, fleettest.Tickets(size))
		f.Check(err)
		return f.AwaitBatch(batch.ID, protocol.Counts{Total: size, Completed: size})
	}
	before, cost, after := *scan(true).Estimate, scan(false).Cost, *scan(true).Estimate
	t.Logf("cost %s, estimated at %s to %s, and then at %s to %s", cost, before.Low, before.High, after.Low, after.High)
	if before.Low >= after.Low || after.Low > cost || cost > after.High || after.High > before.High/3 {
		t.Error("want the cost inside the second range, and that well inside the first")
	}
	requests, inputs := f.Provider.Requests(), map[string]bool{}
	for _, request := range requests {
		inputs[request.Input()] = true
	}
	if len(requests) != size+1 || len(inputs) != size+1 {
		t.Errorf("%d calls with %d different inputs, want one for each ticket and one for the overview", len(requests), len(inputs))
	}
}
