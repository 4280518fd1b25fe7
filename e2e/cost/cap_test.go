package cost_test

import (
	"testing"

	"agentfleet/protocol"
	"agentfleet/worker/model/modeltest"
)

func TestParallelCallsStopAtTheCapAndResume(t *testing.T) {
	t.Parallel()
	held, open := gate()
	f := spread(t, 2, "4", costly(held))
	id := f.submit("ask", 40, 16, 25*cent)
	f.awaitInFlight(2)
	open()
	if paused := f.awaitPause(id, protocol.PauseCap); f.Model.Bill() != 20*cent || paused.Counts.Pending != 38 {
		t.Fatalf("the bill is %s with %+v, want two calls", f.Model.Bill(), paused.Counts)
	}
	expectWords(t, f.command(3, "batch wait "+id).Output(),
		"$0.05 left of the $0.25 cap", "Spent $0.20", "38 of 40 tickets", "batch resume "+id+" --max-cost 5")

	f.command(0, "batch resume "+id+" --max-cost 4")
	f.expectExact(f.awaitCompleted(id).Summary)
	f.expectAskedOnce(40)
}

// The three parts share their processes, which take longer to start than the parts take to run.
func TestThreeWorkersShareTheCapAndTheLimits(t *testing.T) {
	t.Parallel()
	f := spread(t, 3, "32", modeltest.Options{})
	fillTheCap(f)
	killAWorker(f)
	shareAConcurrencyLimit(f)
}

// uneven calls use from half to all of their output limit, at three quarters of a cent on average.
func uneven(held <-chan struct{}) modeltest.Options {
	return modeltest.Options{
		Price: protocol.Rates{Input: protocol.Dollar, Output: 10 * protocol.Dollar},
		Script: func(request modeltest.Request) modeltest.Answer {
			return modeltest.Answer{Usage: protocol.Usage{Output: 500 + int64(request.Number*37%501)}, Hold: held}
		},
	}
}

func fillTheCap(f fleet) {
	const limit = 105 * cent
	held, open := gate()
	f.switchProvider("filled", uneven(held))
	id := f.submit("twice", 100, 96, limit)
	f.awaitInFlight(96)
	open()
	paused := f.awaitPause(id, protocol.PauseCap)
	if bill := f.Model.Bill(); bill > limit || bill < limit*95/100 {
		f.t.Errorf("the bill is %s, want 95%% to 100%% of %s", bill, limit)
	}
	f.t.Logf("without kills the bill is %s of %s", f.Model.Bill().Decimal(), limit)
	f.expectExact(paused.Summary)

	f.command(0, "batch resume "+id+" --max-cost 3")
	f.expectExact(f.awaitCompleted(id).Summary)
	f.expectAskedOnce(200)
}

func killAWorker(f fleet) {
	const limit = 11 * protocol.Dollar
	held, open := gate()
	f.switchProvider("killed", costly(held))
	id := f.submit("ask", 150, 96, limit)
	f.awaitInFlight(96)
	f.Workers[0].Restart()
	open()
	paused := f.awaitPause(id, protocol.PauseCap)
	// The provider bills the lost calls, so the cap is passed unless the ledger counts them.
	if _, sum := f.ledger(id); f.Model.Bill() != limit || sum != limit || paused.Cost != limit || paused.EstimatedCost < 32*10*cent {
		f.t.Errorf("the bill is %s, the ledger %s and the report %s (%s estimated); want %s with 32 calls estimated",
			f.Model.Bill(), sum, paused.Cost, paused.EstimatedCost, limit)
	}
}

func shareAConcurrencyLimit(f fleet) {
	held, open := gate()
	options := uneven(held)
	options.Limits.Concurrency = 5
	f.switchProvider("limited", options)
	id := f.submit("ask", 40, 40, protocol.Dollar)
	f.awaitInFlight(5)
	open()
	if f.awaitCompleted(id); f.Model.Refused() != 0 {
		f.t.Errorf("%d calls passed the concurrency limit", f.Model.Refused())
	}
}
