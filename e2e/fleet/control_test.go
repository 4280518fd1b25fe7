package fleet

import (
	"slices"
	"strings"
	"testing"

	"agentfleet/e2e/rig"
	"agentfleet/protocol"
	"agentfleet/server/service"
	"agentfleet/worker/model/modeltest"
	"agentfleet/worker/model/provider"
)

func holding(agent string, held <-chan struct{}) modeltest.Options {
	return modeltest.Options{Script: func(request modeltest.Request) modeltest.Answer {
		if request.System == agent {
			return modeltest.Answer{Hold: held}
		}
		return modeltest.Answer{}
	}}
}

func TestCancellingARunDropsItsCallAndARetryKeepsWhatWasPaidFor(t *testing.T) {
	t.Parallel()
	held, open := gate(t)
	f := start(t, options{provider: holding("second", held)})
	id := f.submit(threeSteps, "input")
	rig.Eventually(t, "the second call", func() bool { return len(f.provider.Requests()) == 2 })
	f.check(f.CancelRun(f.ctx, service.Process, id))
	f.awaitInFlight(0)
	if run := f.awaitRun(id, protocol.Cancelled); run.EstimatedCost == 0 || run.Cost < f.provider.Bill() {
		t.Errorf("the dropped call must be charged: %+v against a bill of %s", run.Summary, f.provider.Bill())
	}
	if err := f.ResumeRun(f.ctx, service.Process, id, protocol.ResumeRequest{}); !protocol.IsRefusal(err, protocol.Conflict) || !strings.Contains(err.Error(), "run retry") {
		t.Errorf("resuming a cancelled run: %v", err)
	}

	open()
	f.check(f.RetryRun(f.ctx, service.Process, id, protocol.RetryRequest{}))
	f.awaitRun(id, protocol.Completed)
	f.check(f.RetryRun(f.ctx, service.Process, id, protocol.RetryRequest{From: "c"}))
	f.awaitRun(id, protocol.Completed)
	if got, want := f.callers(), []string{"first", "second", "second", "third", "third"}; !slices.Equal(got, want) {
		t.Errorf("calls went to %v, want %v", got, want)
	}
}

func TestCancellingABatchReachesEveryTicket(t *testing.T) {
	t.Parallel()
	held, open := gate(t)
	f := start(t, options{provider: holding("first", held)})
	const size = 300
	id := f.submitBatch(oneStep, size, 4)
	f.awaitInFlight(4)
	f.check(f.CancelBatch(f.ctx, service.Process, id))
	f.awaitInFlight(0)
	if batch := f.awaitBatch(id, protocol.Counts{Total: size, Cancelled: size}); batch.Status != protocol.Cancelled {
		t.Errorf("the batch is %s", batch.Status)
	}

	open()
	if _, err := f.RetryBatch(f.ctx, service.Process, id, protocol.RetryRequest{Keys: []string{"AB-299", "XY-1"}}); !protocol.IsRefusal(err, protocol.Invalid) {
		t.Errorf("retrying an unknown key: %v", err)
	}
	count, err := f.RetryBatch(f.ctx, service.Process, id, protocol.RetryRequest{Keys: []string{"ab-299"}})
	f.check(err)
	f.awaitBatch(id, protocol.Counts{Total: size, Completed: 1, Cancelled: size - 1})
	if calls := len(f.provider.Requests()); count != 1 || calls != 5 {
		t.Errorf("retrying one ticket reopened %d and brought the calls to %d, want 1 and 5", count, calls)
	}
	_, err = f.RetryBatch(f.ctx, service.Process, id, protocol.RetryRequest{})
	f.check(err)
	f.awaitBatch(id, protocol.Counts{Total: size, Completed: size})
}

func TestATicketCancelledOnPurposeIsNotRetriedWithTheFailures(t *testing.T) {
	t.Parallel()
	held, open := gate(t)
	f := start(t, options{provider: holding("first", held)})
	id := f.submitBatch(oneStep, 4, 1)
	f.awaitInFlight(1)
	f.check(f.CancelRun(f.ctx, service.Process, protocol.TicketRunID(id, 3)))
	f.check(f.CancelRun(f.ctx, service.Process, protocol.TicketRunID(id, 1)))
	open()
	f.awaitBatch(id, protocol.Counts{Total: 4, Completed: 2, Cancelled: 2})
	if count, err := f.RetryBatch(f.ctx, service.Process, id, protocol.RetryRequest{}); count != 0 || err != nil {
		t.Errorf("retried %d, %v", count, err)
	}
}

func TestADrainingWorkerSavesItsCallAndHandsBackTheRest(t *testing.T) {
	t.Parallel()
	held, open := gate(t)
	f := start(t, options{slots: -1, provider: answering(modeltest.Answer{Text: "not JSON", Hold: held}, modeltest.Answer{})})
	drain := f.startWorker(4, provider.New(modeltest.Getenv))
	id := f.submit(`steps: [{name: a, agent: first, output_schema: {type: object, properties: {ok: {type: boolean}}}}]`, "input")
	f.awaitInFlight(1)
	drain(open)
	if run := f.run(id); run.Steps[0].Status != protocol.Pending || run.Cost != f.provider.Bill() || len(f.provider.Requests()) != 1 {
		t.Fatalf("after draining: %+v", run)
	}

	f.startWorker(1, provider.New(modeltest.Getenv))
	run := f.awaitRun(id, protocol.Completed)
	requests := f.provider.Requests()
	if len(requests) != 2 || requests[1].Messages[1].Text != "not JSON" || run.Steps[0].Attempts != 1 {
		t.Errorf("the next worker should make only the repair turn: %d calls, %+v", len(requests), run)
	}
}

func TestResumingRefusesACapBelowWhatIsSpent(t *testing.T) {
	t.Parallel()
	f := start(t, options{provider: answering(modeltest.Answer{}, modeltest.Answer{Fault: modeltest.BadKey}, modeltest.Answer{})})
	id := f.submit(threeSteps, "input")
	run := f.awaitRun(id, protocol.Paused)
	if statuses := []protocol.Status{run.Steps[0].Status, run.Steps[1].Status, run.Steps[2].Status}; !slices.Equal(statuses,
		[]protocol.Status{protocol.Completed, protocol.Paused, protocol.Pending}) {
		t.Errorf("the steps are %v", statuses)
	}
	if err := f.ResumeRun(f.ctx, service.Process, id, protocol.ResumeRequest{MaxCost: new(run.Cost - 1)}); !protocol.IsRefusal(err, protocol.Invalid) {
		t.Errorf("resuming below the spend: %v", err)
	}
	f.check(f.ResumeRun(f.ctx, service.Process, id, protocol.ResumeRequest{}))
	if run := f.awaitRun(id, protocol.Completed); run.Steps[1].Attempts != 1 || run.Pause != nil {
		t.Errorf("a pause must use no attempt and leave no trace: %+v", run)
	}
}

func TestEventsAreReadByCursor(t *testing.T) {
	t.Parallel()
	f := start(t, options{})
	const size = 260
	id := f.submitBatch(oneStep, size, 16)
	f.awaitBatch(id, protocol.Counts{Total: size, Completed: size})
	var events []protocol.Event
	rig.Eventually(t, "the batch's last event", func() bool {
		var err error
		events, err = f.Events(f.ctx, service.Process, id, 0)
		f.check(err)
		return events[len(events)-1].Run == ""
	})
	last := events[len(events)-1]
	if len(events) != 1000 || last.Cursor != 4*size+2 || last.Status != protocol.Completed {
		t.Errorf("%d events, the last being %+v", len(events), last)
	}
	tail, err := f.Events(f.ctx, service.Process, id, last.Cursor-40)
	if err != nil || !slices.Equal(tail, events[len(events)-40:]) {
		t.Errorf("read %d events after a cursor, want the last 40: %v", len(tail), err)
	}
	own, err := f.Events(f.ctx, service.Process, protocol.TicketRunID(id, size), 0)
	f.check(err)
	var story []string
	for _, event := range own {
		story = append(story, event.Step+":"+string(event.Status))
	}
	if got := strings.Join(story, " "); got != ":running a:running a:completed :completed" {
		t.Errorf("a ticket's events are %s", got)
	}
}
