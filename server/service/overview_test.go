package service_test

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"agentfleet/e2e/fleettest"
	"agentfleet/e2e/rig"
	"agentfleet/protocol"
	"agentfleet/server/service"
	"agentfleet/worker/model/modeltest"
)

const withOverview = fleettest.OneStep + "\nafter_batch: [{name: sum, agent: second}]"

// awaitOverview waits until a batch is at rest, and checks the status of its overview.
func awaitOverview(f *fleettest.Fleet, id string, want protocol.Status) (batch protocol.BatchView) {
	f.T.Helper()
	rig.Eventually(f.T, "the batch to come to rest", func() bool {
		var err error
		batch, err = f.DescribeBatch(f.Ctx, service.Process, id)
		return err == nil && batch.AtRest()
	})
	if batch.Overview.Status != want {
		f.T.Fatalf("the overview is %+v, want %s", batch.Overview, want)
	}
	return batch
}

func retryBatch(f *fleettest.Fleet, id string) {
	f.T.Helper()
	_, err := f.RetryBatch(f.Ctx, service.Process, id, protocol.RetryRequest{})
	f.Check(err)
}

func overviewPrompts(f *fleettest.Fleet) (prompts []string) {
	for _, request := range f.Provider.Requests() {
		if request.System == "second" {
			prompts = append(prompts, request.Input())
		}
	}
	return prompts
}

func TestTheOverviewIsMadeLastAndAgainAfterARetry(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, fleettest.Options{Provider: modeltest.Options{Script: func(request modeltest.Request) modeltest.Answer {
		if request.Input() == "AB-2" {
			return modeltest.Answer{Stop: protocol.StopRefusal}
		}
		return modeltest.Answer{Text: fmt.Sprint(strings.Count(request.Input(), `"status":"completed"`), " completed")}
	}}})
	id := f.StartBatch(withOverview, 3, 1)
	first := awaitOverview(f, id, protocol.Completed)
	if first.Overview.Output != "2 completed" || first.Counts != (protocol.Counts{Total: 3, Completed: 2, Failed: 1}) || first.Cost != f.Provider.Bill() {
		t.Errorf("got %+v with %+v", first, first.Overview)
	}

	held, open := fleettest.Latch(t)
	f.Provider.SetScript(func(modeltest.Request) modeltest.Answer { return modeltest.Answer{Text: "New.", Hold: held} })
	retryBatch(f, id)
	if during, err := f.DescribeBatch(f.Ctx, service.Process, id); err != nil || during.Overview.Status != protocol.Pending || during.Overview.Output != "" {
		t.Errorf("during the retry the overview is %+v, %v", during.Overview, err)
	}
	open()
	second, prompts := awaitOverview(f, id, protocol.Completed), overviewPrompts(f)
	if len(prompts) != 2 || strings.Contains(prompts[1], "failed") || second.Overview.Output != "New." || f.RunView(second.Overview.Run).Output != "New." {
		t.Errorf("got %+v from %q", second.Overview, prompts)
	}
}

func TestARetryStopsAnOverviewOfTheOldResults(t *testing.T) {
	t.Parallel()
	held, _ := fleettest.Latch(t)
	f := fleettest.Start(t, fleettest.Options{Provider: fleettest.Holding("second", held)})
	id := f.StartBatch(withOverview, 1, 1)
	rig.Eventually(t, "the overview's call", func() bool { return len(overviewPrompts(f)) == 1 })
	if batch := f.BatchView(id); batch.Status != protocol.Running || batch.Counts != (protocol.Counts{Total: 1, Completed: 1}) {
		t.Errorf("during the overview the batch is %+v", batch)
	}
	f.Provider.SetScript(func(modeltest.Request) modeltest.Answer { return modeltest.Answer{Text: "New."} })
	f.Check(f.RetryRun(f.Ctx, service.Process, protocol.TicketRunID(id, 1), protocol.RetryRequest{From: "a"}))
	awaitOverview(f, id, protocol.Completed)
	if prompts := overviewPrompts(f); len(prompts) != 2 || !strings.Contains(prompts[1], `"output":"New."`) {
		t.Errorf("got %q", prompts)
	}
}

func TestNoPartIsBoughtTwice(t *testing.T) {
	t.Parallel()
	const size = 120
	var calls atomic.Int64
	held, _ := fleettest.Latch(t)
	f := fleettest.Start(t, fleettest.Options{Provider: modeltest.Options{ContextTokens: 2000, Script: func(request modeltest.Request) modeltest.Answer {
		if request.System == "second" {
			return map[int64]modeltest.Answer{3: {Stop: protocol.StopRefusal}, 5: {Hold: held}}[calls.Add(1)]
		}
		return modeltest.Answer{}
	}}})
	id := f.StartBatch(withOverview, size, 16)
	if failed := awaitOverview(f, id, protocol.Failed); !strings.Contains(failed.Overview.Error, "step sum: part 3 of ") {
		t.Errorf("the error is %q", failed.Overview.Error)
	}
	retryBatch(f, id)
	rig.Eventually(t, "the fourth part's call", func() bool { return calls.Load() == 5 })
	f.Check(f.CancelBatch(f.Ctx, service.Process, id))
	awaitOverview(f, id, protocol.Cancelled)
	retryBatch(f, id)
	awaitOverview(f, id, protocol.Completed)

	prompts, distinct := overviewPrompts(f), map[string]bool{}
	for _, prompt := range prompts {
		distinct[prompt] = true
	}
	if len(distinct) != len(prompts)-2 {
		t.Errorf("%d calls had %d prompts; only the refused one and the cancelled one may be repeated", len(prompts), len(distinct))
	}
	for i, sent := 1, strings.Join(prompts, ""); i <= size; i++ {
		if !strings.Contains(sent, fmt.Sprintf(`"key":"AB-%d"`, i)) {
			t.Errorf("AB-%d did not reach the model", i)
		}
	}
}

func TestAnAnswerThatWasTooLongIsAskedForAgainOnlyAfterItMadeTheStepPartial(t *testing.T) {
	t.Parallel()
	var calls atomic.Int64
	held, _ := fleettest.Latch(t)
	f := fleettest.Start(t, fleettest.Options{Provider: modeltest.Options{ContextTokens: 2000, Script: func(request modeltest.Request) modeltest.Answer {
		if request.System == "second" {
			return map[int64]modeltest.Answer{2: {Text: strings.Repeat("1,", 400)}, 3: {Hold: held}}[calls.Add(1)]
		}
		return modeltest.Answer{}
	}}})
	id := f.StartBatch(withOverview, 12, 16)
	rig.Eventually(t, "the call after the long answer", func() bool { return calls.Load() == 3 })
	f.Check(f.CancelBatch(f.Ctx, service.Process, id))
	awaitOverview(f, id, protocol.Cancelled)
	retryBatch(f, id)
	if partial := awaitOverview(f, id, protocol.Partial); !strings.Contains(partial.Overview.Error, "1 of the answers") {
		t.Errorf("the error is %q", partial.Overview.Error)
	}
	before := calls.Load()
	retryBatch(f, id)
	if awaitOverview(f, id, protocol.Completed); calls.Load() != before+2 {
		t.Errorf("%d calls followed the first %d, want that part's and the final one", calls.Load()-before, before)
	}
}

func TestAReusedOverviewIsRetriedFromTheNamedStep(t *testing.T) {
	t.Parallel()
	b := fleettest.NewBench(fleettest.Start(t, fleettest.Options{Slots: -1}), "")
	b.StartToolWorker()
	b.Write("pipelines/test.yaml", fleettest.OneStep+"\nafter_batch: [{name: send, tool: post}, {name: sum, agent: second}]")
	b.Rescan(1, true, false)
	reused := protocol.OverviewRunID(b.Rescan(1, true, false).ID)
	expectWrites(b, b.RetryRun(b.Ctx, service.Process, reused, protocol.RetryRequest{From: "send"}), "send:post")
	b.Retry(reused, protocol.RetryRequest{From: "sum"}, protocol.Completed)
	b.Expect("the tools that ran", b.ToolsRun(), "post")
	if prompts := overviewPrompts(b.Fleet); len(prompts) != 2 || prompts[0] != prompts[1] {
		t.Errorf("got %q", prompts)
	}
}

func TestEveryLaterNightSavesWhatItsResultsAndOverviewFirstCost(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, fleettest.Options{})
	f.Write("pipelines/test.yaml", withOverview)
	first := f.Rescan(2, true, false)
	f.Rescan(2, true, false)
	third := f.Rescan(2, true, false)
	if first.Cost == 0 || first.Saved.Changed != 0 || third.Saved != (protocol.Savings{Changed: first.Cost}) {
		t.Errorf("the first night cost %s and saved %+v, and the third saved %+v", first.Cost, first.Saved, third.Saved)
	}
	f.Retry(third.Tickets[0].Run, protocol.RetryRequest{From: "a"}, protocol.Completed)
	if saved := awaitOverview(f, third.ID, protocol.Completed).Saved; saved.Changed != first.Tickets[1].Cost {
		t.Errorf("with one ticket and the overview made again, got %+v, want %s", saved, first.Tickets[1].Cost)
	}
}

func TestAnEstimateCountsTheReusedResultsThatTheOverviewReads(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, fleettest.Options{Provider: modeltest.Options{MaxOutputTokens: 300, Script: func(modeltest.Request) modeltest.Answer {
		return modeltest.Answer{Text: strings.Repeat("word ", 200)}
	}}})
	f.Write("pipelines/test.yaml", withOverview)
	f.Rescan(60, true, false)
	if unchanged := f.Rescan(60, true, true).Estimate; unchanged.High != 0 {
		t.Errorf("a night with no change is estimated at %+v", unchanged)
	}
	if estimate, cost := f.Rescan(61, true, true).Estimate, f.Rescan(61, true, false).Cost; cost < estimate.Low || cost > estimate.High {
		t.Errorf("%s is outside %+v", cost, estimate)
	}
}

func TestABatchThatIsCancelledBeforeItsOverviewCanStillGetOne(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, fleettest.Options{Slots: -1})
	id := f.StartBatch(withOverview, 2, 1)
	f.Check(f.CancelBatch(f.Ctx, service.Process, id))
	if cancelled := awaitOverview(f, id, protocol.Cancelled); cancelled.Overview.Run != "" {
		t.Errorf("got %+v", cancelled.Overview)
	}
	fleettest.NewBench(f, "").StartToolWorker()
	_, err := f.RetryBatch(f.Ctx, service.Process, id, protocol.RetryRequest{})
	f.Check(err)
	awaitOverview(f, id, protocol.Completed)
}

func TestAnOverviewIsReusedUntilItsInputOrDefinitionsChange(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, fleettest.Options{})
	f.Write("pipelines/test.yaml", withOverview)
	scan := func(size int, wantCalls ...string) *protocol.Overview {
		t.Helper()
		before := len(f.Callers())
		overview := awaitOverview(f, f.Rescan(size, true, false).ID, protocol.Completed).Overview
		if got := f.Callers()[before:]; fmt.Sprint(got) != fmt.Sprint(wantCalls) {
			t.Fatalf("the calls were %q, want %q", got, wantCalls)
		}
		return overview
	}
	first := scan(1, "first", "second")
	scan(2, "first", "second")
	reused := scan(1)
	if reused.ReusedFrom.Run != first.Run || reused.Output != first.Output || reused.Cost != 0 {
		t.Errorf("got %+v after %+v", reused, first)
	}
	f.Write("agents/second.yaml", "system_prompt: second thoughts")
	scan(1, "second")
}

func TestAnOverviewRepeatsNoWriteUnasked(t *testing.T) {
	t.Parallel()
	b := fleettest.NewBench(fleettest.Start(t, fleettest.Options{Slots: -1}), "")
	b.StartToolWorker()
	b.Write("pipelines/test.yaml", fleettest.OneStep+"\nafter_batch: [{name: read, tool: look}, {name: send, tool: post}]")
	b.Rescan(1, true, false)
	second := b.Rescan(1, true, false)
	b.Expect("the tools that ran in two nights", b.ToolsRun(), "look post look")

	run := second.Tickets[0].Run
	expectWrites(b, b.RetryRun(b.Ctx, service.Process, run, protocol.RetryRequest{From: "a"}), "send:post")
	b.Retry(run, protocol.RetryRequest{From: "a", RepeatWrites: true}, protocol.Completed)
	awaitOverview(b.Fleet, second.ID, protocol.Completed)
	b.Expect("the tools that ran", b.ToolsRun(), "look post look look post")
}
