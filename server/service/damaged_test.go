package service_test

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"agentfleet/e2e/fleettest"
	"agentfleet/e2e/rig"
	"agentfleet/internal/output/report"
	"agentfleet/internal/store"
	"agentfleet/internal/store/engine"
	"agentfleet/protocol"
	"agentfleet/server/service"
	"agentfleet/worker/model/modeltest"
)

func damage(f *fleettest.Fleet, run, field string) {
	f.T.Helper()
	_, err := f.Engine.Commit(f.Ctx, engine.Txn{ID: run + field, Writes: []engine.Write{engine.Set{Key: "work:" + run, Field: field, Value: `{"cut`}}})
	f.Check(err)
}

func TestADamagedRunHidesNoOther(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, fleettest.Options{})
	id, page := f.StartBatch(withOverview, 3, 3), protocol.Page{Limit: 10}
	awaitOverview(f, id, protocol.Completed)
	nameless := protocol.TicketRunID(id, 1)
	damage(f, nameless, "record")
	damage(f, protocol.TicketRunID(id, 2), "ticket")

	batch, err := f.SpoolBatch(f.Ctx, service.Process, id)
	f.Check(err)
	defer batch.Close()
	var text strings.Builder
	r := report.New(batch, report.Program)
	if f.Check(r.Markdown(&text)); !slices.Equal(r.Unreadable(), []string{"AB-1", "AB-2"}) {
		t.Errorf("unreadable: %v", r.Unreadable())
	}
	for _, want := range []string{"2 unreadable tickets: AB-1, AB-2", "the stored record is damaged", "the stored ticket is damaged", "### AB-3"} {
		if !strings.Contains(text.String(), want) {
			t.Errorf("%q is missing from:\n%s", want, &text)
		}
	}
	if comparison, err := f.CompareBatches(f.Ctx, service.Process, id, id); err != nil || comparison.Compared != 1 {
		t.Errorf("compared %d: %v", comparison.Compared, err)
	}
	if runs, err := f.ListRuns(f.Ctx, service.Process, page); err != nil || len(runs) != 4 || !strings.Contains(fmt.Sprint(runs), nameless+" is unreadable") {
		t.Errorf("listed %+v, %v", runs, err)
	}
	_, err = f.BatchWrites(f.Ctx, service.Process, id, page)
	f.Check(err)

	if _, err := f.RetryBatch(f.Ctx, service.Process, id, protocol.RetryRequest{Keys: []string{"AB-2"}}); err == nil || !strings.Contains(err.Error(), "damaged") {
		t.Errorf("retrying a damaged run: %v", err)
	}
	retryBatch(f, id)
	f.Check(f.RetryRun(f.Ctx, service.Process, protocol.TicketRunID(id, 3), protocol.RetryRequest{From: "a"}))
	awaitOverview(f, id, protocol.Completed)
	if prompts := overviewPrompts(f); len(prompts) != 2 || !strings.Contains(prompts[1], "is unreadable") {
		t.Errorf("the overview read %q", prompts)
	}

	damage(f, protocol.OverviewRunID(id), "state")
	if view, err := f.DescribeBatch(f.Ctx, service.Process, id); err != nil || view.Overview.Status != protocol.Failed {
		t.Errorf("with a damaged overview, got %+v, %v", view.Overview, err)
	}
}

type recordingEngine struct {
	engine.Engine
	read string
}

func (e *recordingEngine) Read(ctx context.Context, queries ...engine.Query) (engine.Reading, error) {
	reading, err := e.Engine.Read(ctx, queries...)
	e.read += fmt.Sprint(reading.Answers)
	return reading, err
}

func TestWatchingARunReadsNoOutput(t *testing.T) {
	t.Parallel()
	held, open := fleettest.Latch(t)
	f := fleettest.Start(t, fleettest.Options{Provider: fleettest.Holding("second", held)})
	watched := &recordingEngine{Engine: f.Engine}
	watcher, err := store.Open(f.Ctx, watched)
	f.Check(err)
	id := f.Submit("steps: [{name: one, agent: first}, {name: two, agent: second}]", "Hello")
	check := func() {
		t.Helper()
		progress, err := f.RunProgress(f.Ctx, service.Process, id)
		if want := f.RunView(id).Summary; err != nil || !reflect.DeepEqual(progress, want) || progress.Cost == 0 {
			t.Errorf("got %+v, %v, want %+v", progress, err, want)
		}
		if _, err := watcher.RunProgress(f.Ctx, id); err != nil || strings.Contains(watched.read, modeltest.DefaultText) {
			t.Errorf("got %v after reading %s", err, watched.read)
		}
	}
	rig.Eventually(t, "the second call", func() bool { return len(f.Callers()) == 2 })
	check()
	open()
	f.AwaitRun(id, protocol.Completed)
	check()
}
