package courier_test

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"agentfleet/e2e/fleettest"
	"agentfleet/e2e/rig"
	"agentfleet/protocol"
	"agentfleet/server/service"
	"agentfleet/worker/model"
	"agentfleet/worker/model/modeltest"
	"agentfleet/worker/model/provider"
)

// These tests cover what needs the real adapter. The simulation covers the paths that take minutes or hours.

func TestMain(m *testing.M) { fleettest.Main(m) }

type fleet struct{ *fleettest.Fleet }

func start(t *testing.T, slots int, script func(modeltest.Request) modeltest.Answer, batches func(modeltest.Batch) modeltest.BatchAnswer) fleet {
	t.Parallel()
	return fleet{fleettest.Start(t, fleettest.Options{
		Slots: slots, Provider: modeltest.Options{Kind: protocol.KindAnthropic, Script: script, BatchScript: batches},
	})}
}

func (f fleet) submit(pipeline string, tickets int, maxCost protocol.Money) string {
	f.Write("pipelines/test.yaml", pipeline)
	request := fleettest.BatchRequest(0)
	request.Economy, request.MaxCost = true, &maxCost
	batch, err := f.SubmitBatch(f.Ctx, service.Process, request, fleettest.Tickets(tickets))
	f.Check(err)
	return batch.ID
}

// awaitSent waits until a provider batch is confirmed.
func (f fleet) awaitSent(id string) (batch protocol.BatchView) {
	rig.Eventually(f.T, "a provider batch to be sent", func() bool {
		batch = f.BatchView(id)
		return batch.Awaited != nil && len(batch.Awaited.ProviderBatches) > 0 && batch.Awaited.ProviderBatches[0].ID != ""
	})
	return batch
}

// wantSettled waits until nothing is awaited, and compares the cost with the bill.
func (f fleet) wantSettled(id string, sizes ...int) (batch protocol.BatchView) {
	f.T.Helper()
	rig.Eventually(f.T, "the calls to be settled", func() bool { batch = f.BatchView(id); return batch.AtRest() && batch.Awaited == nil })
	var got []int
	for _, sent := range f.Provider.Batches() {
		got = append(got, sent.Size())
	}
	if !slices.Equal(got, sizes) || batch.Cost != f.Provider.Bill() || batch.EstimatedCost != 0 {
		f.T.Fatalf("provider batches of %v cost %s, want batches of %v and the bill of %s", got, batch.Cost, sizes, f.Provider.Bill())
	}
	return batch
}

func TestTwoHundredTicketsTravelTogetherAtHalfPrice(t *testing.T) {
	f := start(t, 0, nil, nil)
	id := f.submit(fleettest.OneStep, 200, protocol.DefaultCap)
	f.AwaitBatch(id, protocol.Counts{Total: 200, Completed: 200})
	batch := f.wantSettled(id, 199)
	if usual := batch.Cost + batch.Saved.Economy; batch.Cost > usual*53/100 || f.Provider.Requests()[0].Tier != "" {
		t.Errorf("the batch cost %s of the usual %s, and its first call has the tier %q", batch.Cost, usual, f.Provider.Requests()[0].Tier)
	}
}

func TestAPipelineGoesARoundAtATime(t *testing.T) {
	f := start(t, 4, nil, nil)
	id := f.submit(`steps: [{name: a, agent: first, input: "${ticket.key}"}, {name: b, agent: second}]`, 6, protocol.DefaultCap)
	f.AwaitBatch(id, protocol.Counts{Total: 6, Completed: 6})
	// The pilot's second step goes with the first step of the others.
	f.wantSettled(id, 6, 5)
}

func TestAProviderBatchHoldsNoWorkerAndOutlivesIt(t *testing.T) {
	held, end := fleettest.Latch(t)
	f := start(t, -1, nil, func(modeltest.Batch) modeltest.BatchAnswer {
		return modeltest.BatchAnswer{Hold: held, CutResults: true}
	})
	drain := f.StartWorker(1, provider.New(modeltest.Getenv))
	id := f.submit(fleettest.OneStep, 6, protocol.DefaultCap)
	if batch := f.awaitSent(id); batch.InFlight != 0 || batch.Awaited.Calls != 5 || batch.Awaited.Held == 0 {
		t.Errorf("%d steps are in flight while %+v is awaited", batch.InFlight, batch.Awaited)
	}
	drain(func() {})
	end()
	f.StartWorker(1, provider.New(modeltest.Getenv))
	f.AwaitBatch(id, protocol.Counts{Total: 6, Completed: 6})
	f.wantSettled(id, 5)
}

func TestALostReplyDoesNotBuyTheBatchTwice(t *testing.T) {
	f := start(t, 0, nil, func(modeltest.Batch) modeltest.BatchAnswer { return modeltest.BatchAnswer{Drop: true} })
	// The two batches have the same size, so only the calls' ids tell them apart.
	ids := []string{f.submit(fleettest.OneStep, 4, protocol.DefaultCap), f.submit(fleettest.OneStep, 4, protocol.DefaultCap)}
	var cost protocol.Money
	for _, id := range ids {
		cost += f.AwaitBatch(id, protocol.Counts{Total: 4, Completed: 4}).Cost
	}
	if sent := f.Provider.Batches(); len(sent) != 2 || cost != f.Provider.Bill() {
		t.Errorf("%d provider batches cost %s, want 2 and the bill of %s", len(sent), cost, f.Provider.Bill())
	}
}

func TestFailedRequestsAreSentAgainOrFailByName(t *testing.T) {
	var flaky atomic.Bool
	f := start(t, 0, func(r modeltest.Request) modeltest.Answer {
		switch key := r.Input(); {
		case key == "AB-2" && !flaky.Swap(true):
			return modeltest.Answer{Fault: modeltest.ServerError}
		case key == "AB-3":
			return modeltest.Answer{Fault: modeltest.BadRequest}
		case key >= "AB-5":
			return modeltest.Answer{Stop: protocol.StopRefusal}
		}
		return modeltest.Answer{}
	}, func(modeltest.Batch) modeltest.BatchAnswer {
		return modeltest.BatchAnswer{Expire: func(r modeltest.Request) bool { return r.Input() == "AB-4" }}
	})
	id := f.submit(fleettest.OneStep, 10, protocol.DefaultCap)
	f.AwaitBatch(id, protocol.Counts{Total: 10, Completed: 3, Failed: 7})
	f.wantSettled(id, 9, 2, 1)
	for ticket, cause := range map[int]string{3: "malformed", 4: "3 provider batches in a row", 5: "declined"} {
		if run := f.RunView(protocol.TicketRunID(id, ticket)); !strings.Contains(run.Error, cause) {
			t.Errorf("%s failed with %q, want %q in it", run.Key, run.Error, cause)
		}
	}
}

func TestCancellingKeepsWhatWasPaidFor(t *testing.T) {
	never, _ := fleettest.Latch(t)
	cancelling, end := fleettest.Latch(t)
	f := start(t, 0, nil, func(batch modeltest.Batch) modeltest.BatchAnswer {
		if batch.Number > 1 {
			return modeltest.BatchAnswer{}
		}
		return modeltest.BatchAnswer{Hold: never, HoldCancel: cancelling}
	})
	id := f.submit(fleettest.OneStep, 7, protocol.DefaultCap)
	f.awaitSent(id)
	f.Check(f.CancelBatch(f.Ctx, service.Process, id))
	rig.Eventually(t, "the provider to be asked to cancel", func() bool { return f.Provider.Batches()[0].Cancelled })

	// The retry comes before the provider has ended the batch, and must wait for the three calls that it still answers.
	_, err := f.RetryBatch(f.Ctx, service.Process, id, protocol.RetryRequest{})
	f.Check(err)
	rig.Eventually(t, "the retried steps to wait", func() bool {
		return strings.Contains(f.RunView(protocol.TicketRunID(id, 7)).Waiting, "a provider batch of 6 calls")
	})
	end()
	f.AwaitBatch(id, protocol.Counts{Total: 7, Completed: 7})
	f.wantSettled(id, 6, 3)
	if calls := len(f.Provider.Requests()); calls != 7 {
		t.Errorf("7 tickets took %d paid calls", calls)
	}
}

func TestTheCapBoundsEachProviderBatch(t *testing.T) {
	f := start(t, 0, func(modeltest.Request) modeltest.Answer { return modeltest.Answer{Usage: protocol.Usage{Output: 1000}} }, nil)
	// The pilot costs half a cent, and each batched call holds and costs a little over a quarter.
	const maxCost = 15 * protocol.Dollar / 1000
	id := f.submit(fleettest.OneStep, 10, maxCost)
	if batch := f.wantSettled(id, 3); batch.Status != protocol.Paused || batch.Pause.Cause != protocol.PauseCap || batch.Cost > maxCost {
		t.Errorf("the batch is %s at %s, want it paused at its cap", batch.Status, batch.Cost)
	}
}

func TestARefusedCreationPausesAndHoldsNothing(t *testing.T) {
	f := start(t, 0, nil, func(batch modeltest.Batch) modeltest.BatchAnswer {
		if batch.Number == 1 {
			return modeltest.BatchAnswer{Fault: modeltest.QuotaSpent}
		}
		return modeltest.BatchAnswer{}
	})
	id := f.submit(fleettest.OneStep, 4, protocol.DefaultCap)
	if batch := f.wantSettled(id); batch.Status != protocol.Paused || !strings.Contains(batch.Pause.Reason, "used up") {
		t.Fatalf("the batch is %s: %+v", batch.Status, batch.Pause)
	}
	f.Check(f.ResumeBatch(f.Ctx, service.Process, id, protocol.ResumeRequest{}))
	f.AwaitBatch(id, protocol.Counts{Total: 4, Completed: 4})
	f.wantSettled(id, 3)
}

func TestAFaultOfEveryTicketPauses(t *testing.T) {
	t.Parallel()
	t.Run("at the pilot, for answers that cannot be used", func(t *testing.T) {
		f := start(t, 0, func(modeltest.Request) modeltest.Answer { return modeltest.Answer{Stop: protocol.StopRefusal} }, nil)
		batch := f.wantSettled(f.submit(fleettest.OneStep, 50, protocol.DefaultCap))
		if calls := len(f.Provider.Requests()); batch.Status != protocol.Paused || calls > 5 {
			t.Errorf("the batch is %s after %d calls", batch.Status, calls)
		}
	})
	t.Run("after three provider batches, for an outage", func(t *testing.T) {
		f := start(t, 0, func(r modeltest.Request) modeltest.Answer {
			if r.Tier == "" {
				return modeltest.Answer{}
			}
			return modeltest.Answer{Fault: modeltest.Overloaded}
		}, nil)
		if batch := f.wantSettled(f.submit(fleettest.OneStep, 4, protocol.DefaultCap), 3, 3, 3); batch.Status != protocol.Paused || batch.Counts.Failed > 0 {
			t.Errorf("the batch is %s with %+v", batch.Status, batch.Counts)
		}
	})
}

func TestAPauseAndOtherWorkersBuyNoFailureAgain(t *testing.T) {
	held, end := fleettest.Latch(t)
	f := start(t, 1, func(r modeltest.Request) modeltest.Answer {
		return map[string]modeltest.Answer{"AB-2": {Stop: protocol.StopRefusal}, "AB-3": {Fault: modeltest.BadRequest}}[r.Input()]
	}, func(modeltest.Batch) modeltest.BatchAnswer { return modeltest.BatchAnswer{Hold: held} })
	f.StartWorker(1, provider.New(modeltest.Getenv))
	f.StartWorker(1, provider.New(modeltest.Getenv))
	id := f.submit(fleettest.OneStep, 6, protocol.DefaultCap)
	f.awaitSent(id)
	f.Check(f.Dispatcher.Interrupt(f.Ctx))
	f.Check(f.ResumeBatch(f.Ctx, service.Process, id, protocol.ResumeRequest{}))
	end()
	f.AwaitBatch(id, protocol.Counts{Total: 6, Completed: 4, Failed: 2})
	f.wantSettled(id, 5)
}

// narrow is a gateway that takes at most two calls in a batch.
type narrow struct{ *provider.Client }

func (n narrow) Create(ctx context.Context, calls []model.BatchCall) (model.Batch, error) {
	if len(calls) > 2 {
		return model.Batch{}, &model.Error{Class: model.Fail, Status: http.StatusRequestEntityTooLarge, Overflow: true, Message: "too large"}
	}
	return n.Client.Create(ctx, calls)
}

func TestABatchThatIsTooLargeIsSentInParts(t *testing.T) {
	f := start(t, -1, nil, nil)
	f.StartWorker(4, narrow{provider.New(modeltest.Getenv)})
	id := f.submit(fleettest.OneStep, 6, protocol.DefaultCap)
	f.AwaitBatch(id, protocol.Counts{Total: 6, Completed: 6})
	f.wantSettled(id, 2, 2, 1)
}
