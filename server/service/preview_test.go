package service_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"agentfleet/e2e/fleettest"
	"agentfleet/e2e/rig"
	"agentfleet/protocol"
	"agentfleet/server/service"
	"agentfleet/worker/model/modeltest"
)

func TestThePreviewsLeastCapLetsACallStart(t *testing.T) {
	t.Parallel()
	const cent = protocol.Dollar / 100
	f := fleettest.Start(t, fleettest.Options{Provider: modeltest.Options{
		MaxOutputTokens: 8192, Price: protocol.Rates{Input: 1500 * cent, Output: 7500 * cent},
	}})
	var tickets []protocol.BatchTicket
	for next := range fleettest.Tickets(1) {
		tickets = append(tickets, next)
	}
	capped := func(limit protocol.Money) protocol.BatchRequest {
		return protocol.BatchRequest{Submission: protocol.Submission{Name: "sprint-scan", MaxCost: &limit}}
	}
	obstacle := func(limit protocol.Money) error {
		preview, err := f.PreviewBatch(f.Ctx, service.Process, capped(limit), tickets)
		f.Check(err)
		return preview.Obstacle
	}
	named := regexp.MustCompile(`at least \$([\d.]+)\.$`).FindStringSubmatch(fmt.Sprint(obstacle(0)))
	if named == nil {
		t.Fatalf("a cap of nothing gives %v", obstacle(0))
	}
	least, err := protocol.ParseMoney(named[1])
	f.Check(err)
	if obstacle(least) != nil || obstacle(least-cent) == nil {
		t.Errorf("%s gives %v, and a cent less gives %v", least, obstacle(least), obstacle(least-cent))
	}
	calls := func(limit protocol.Money) int {
		batch, err := f.SubmitBatch(f.Ctx, service.Process, capped(limit), fleettest.Tickets(1))
		f.Check(err)
		rig.Eventually(t, "the batch to come to rest", func() bool { batch = f.BatchView(batch.ID); return batch.AtRest() })
		t.Logf("under a cap of %s, the pause is %+v", limit, batch.Pause)
		return len(f.Provider.Requests())
	}
	if under, at := calls(least*9/10), calls(least); under != 0 || at == 0 {
		t.Errorf("%d calls under nine tenths of %s, and %d under all of it", under, least, at)
	}
}

func TestASourcesNoticesAreScreenedBoundedAndNoPartOfTheKey(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, fleettest.Options{})
	f.Write("pipelines/test.yaml", fleettest.OneStep)
	request := fleettest.BatchRequest(1)
	request.IdempotencyKey = "nightly"
	for range 500 {
		request.Notices = append(request.Notices, "left out:\n4012888888881881 "+strings.Repeat("é", 5000))
	}
	first, err := f.SubmitBatch(f.Ctx, service.Process, request, fleettest.Tickets(1))
	f.Check(err)
	stored := strings.Join(f.BatchView(first.ID).Notices, "\n")
	if !strings.HasPrefix(stored, "left out: [REDACTED:card-number] é") || !strings.HasSuffix(stored, "left out: 480") || len(stored) > 21<<10 {
		t.Errorf("%d bytes are stored: %.100q", len(stored), stored)
	}
	request.Notices = []string{"the tracker was slow"}
	if again, err := f.SubmitBatch(f.Ctx, service.Process, request, fleettest.Tickets(1)); err != nil || again.ID != first.ID {
		t.Errorf("the same request started %s after %s: %v", again.ID, first.ID, err)
	}
}
