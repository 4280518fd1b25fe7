package service_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"agentfleet/e2e/fleettest"
	"agentfleet/e2e/rig"
	"agentfleet/protocol"
	"agentfleet/server/service"
	"agentfleet/worker/model/modeltest"
)

func TestOnlyWholeRealResultsAreReused(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, fleettest.Options{Provider: modeltest.Options{Script: func(request modeltest.Request) modeltest.Answer {
		return map[string]modeltest.Answer{
			"AB-2": {Stop: protocol.StopRefusal}, "AB-3": {Text: "Cut", Stop: protocol.StopLength}, "side AB-4": {Stop: protocol.StopRefusal},
		}[request.Input()]
	}}})
	f.Write("pipelines/test.yaml", `steps:
- {name: side, agent: second, input: "side ${ticket.key}", on_error: continue}
- {name: a, agent: first, input: "${ticket.key}"}`)
	f.Rescan(4, false, true)
	whole := f.Rescan(4, true, true)
	f.WantCauses(whole, "first_scan first_scan first_scan first_scan")

	first := f.Rescan(4, false, false)
	const causes = "reused first_scan first_scan step_failed"
	dry := f.Rescan(4, true, true)
	f.WantCauses(dry, causes)
	if only := f.Rescan(1, true, true); only.Estimate.High != 0 || dry.Estimate.High == 0 || len(only.Tickets[0].Placeholders) > 0 {
		t.Errorf("the estimates are %+v for nothing, and %+v for three tickets", only.Estimate, dry.Estimate)
	}

	f.Provider.SetScript(nil)
	calls := len(f.Provider.Requests())
	second := f.Rescan(4, true, false)
	f.WantCauses(second, causes)
	reused := second.Tickets[0]
	if made := len(f.Provider.Requests()) - calls; made != 6 || reused.Cost != 0 || reused.Output != first.Tickets[0].Output ||
		reused.Changes.Previous.Batch != first.ID || second.Counts != (protocol.Counts{Total: 4, Completed: 4}) {
		t.Errorf("%d calls, %+v, %+v", made, second.Counts, reused)
	}

	if bought := first.Tickets[0].Cost; second.Saved.Changed != bought || dry.Saved != (protocol.Savings{Changed: bought}) {
		t.Errorf("a result of %s saved %+v, and %+v in a dry run", bought, second.Saved, dry.Saved)
	}

	f.Check(f.RetryRun(f.Ctx, service.Process, reused.Run, protocol.RetryRequest{From: "a"}))
	if run := f.AwaitRun(reused.Run, protocol.Completed); run.ReusedFrom.Run != "" || run.Cost == 0 || f.BatchView(second.ID).Reused != 0 {
		t.Errorf("a retried result is still reused: %+v", run)
	}
	if saved := f.BatchView(second.ID).Saved; saved.Changed != 0 {
		t.Errorf("a retried result still saves %+v", saved)
	}
	third := f.Rescan(4, true, false)
	f.WantCauses(third, "reused reused reused reused")
	if from := third.Tickets[0].ReusedFrom.Run; from != reused.Run {
		t.Errorf("reused from %s, want %s", from, reused.Run)
	}
}

func TestATrialOfOtherDefinitionsLeavesTheUsualScanAlone(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, fleettest.Options{Provider: modeltest.Options{Script: func(request modeltest.Request) modeltest.Answer {
		verdict, _, _ := strings.Cut(request.Input(), " ")
		return modeltest.Answer{Text: `{"verdict": "` + verdict + `"}`}
	}}})
	scan := func(verdict, wantCauses, wantChanges string) {
		t.Helper()
		f.Write("pipelines/test.yaml", `steps: [{name: a, agent: first, input: "`+verdict+` ${ticket.key}",
  output_schema: {type: object, required: [verdict], properties: {verdict: {enum: [ready, blocked]}}}}]`)
		batch := f.Rescan(2, true, false)
		f.WantCauses(batch, wantCauses)
		c := batch.Tickets[1].Changes
		if got := fmt.Sprintf("%d new, %d fixed, %d open, %d other", len(c.New), len(c.Fixed), len(c.Open), len(c.Other)); got != wantChanges {
			t.Fatalf("%s: got %s, want %s", verdict, got, wantChanges)
		}
	}
	scan("blocked", "first_scan first_scan", "1 new, 0 fixed, 0 open, 0 other")
	scan("ready", "definitions_changed definitions_changed", "0 new, 0 fixed, 0 open, 1 other")
	scan("blocked", "reused reused", "0 new, 0 fixed, 1 open, 0 other")
	scan("ready", "reused reused", "0 new, 0 fixed, 0 open, 0 other")
	scan("blocked again", "definitions_changed definitions_changed", "0 new, 0 fixed, 0 open, 1 other")
	if calls := len(f.Provider.Requests()); calls != 6 {
		t.Errorf("%d calls for three sets of definitions and two tickets", calls)
	}
}

func TestAResultThatReadFilesIsNotReused(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, fleettest.Options{})
	f.Write("notes/a.txt", "A note.")
	f.Write("tools.yaml", "resources: {notes: {path: notes}}")
	f.Write("pipelines/test.yaml", `steps:
- {name: read, tool: files.read, resources: [notes], params: {path: a.txt}, when: {value: "${ticket.key}", equals: AB-2}}
- {name: lint, tool: ticket.lint}`)
	f.Rescan(2, false, false)
	f.WantCauses(f.Rescan(2, true, false), "reused read_outside")
}

func TestAReusedResultOutlivesItsSource(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, fleettest.Options{})
	f.Write("pipelines/test.yaml", `steps:
- {name: save, tool: artifact.save, params: {name: note.md, content: Kept}}
- {name: a, agent: first}`)
	first, second := f.Rescan(2, false, false), f.Rescan(2, true, false)
	expireOldest := func(id string) {
		rig.Eventually(t, "the batch to be deleted", func() bool {
			if _, err := f.GetBatch(f.Ctx, service.Process, id); !protocol.IsRefusal(err, protocol.NotFound) {
				_, err = f.Store.Expire(f.Ctx, -time.Hour, 1)
				f.Check(err)
			}
			return f.Redis.Do("KEYS", "*"+id+"*") == "[]"
		})
	}
	expireOldest(first.ID)
	run := f.RunView(second.Tickets[0].Run)
	artifact, err := f.Artifact(f.Ctx, service.Process, run.ID, "note.md")
	if err != nil || artifact.Content != "Kept" || run.Output != modeltest.DefaultText || run.ReusedFrom.Batch != first.ID {
		t.Errorf("got %+v with %+v, %v", run, artifact, err)
	}

	// A refused batch has stored reused results by the time that it fails, and must not hide the real ones.
	request := fleettest.BatchRequest(8)
	request.Changed = true
	if _, err := f.SubmitBatch(f.Ctx, service.Process, request, func(yield func(protocol.BatchTicket, error) bool) {
		fleettest.Tickets(600)(yield)
		fleettest.Tickets(1)(yield)
	}); err == nil {
		t.Fatal("a key was taken twice")
	}
	third := f.Rescan(2, true, false)
	f.WantCauses(third, "reused reused")
	if got := third.Tickets[0]; got.ReusedFrom.Batch != first.ID || got.Changes.Previous.Batch != second.ID || len(f.Provider.Requests()) != 2 {
		t.Errorf("got %+v after %d calls", got, len(f.Provider.Requests()))
	}
	expireOldest(second.ID)
	expireOldest(third.ID)
	rig.Eventually(t, "Redis to hold no work", func() bool { return !f.HoldsWork() })
}

func TestAResultIsNotReusedOnceItsSkillIsDisabled(t *testing.T) {
	t.Parallel()
	held, open := fleettest.Latch(t)
	f := fleettest.Start(t, fleettest.Options{Provider: modeltest.Options{Script: func(modeltest.Request) modeltest.Answer {
		<-held
		return modeltest.Answer{Text: "Ready."}
	}}})
	f.Write("skills/all/SKILL.md", "---\ntriggers: ['.']\n---\nCheck the deadline.")
	disable := func(disabled bool) {
		_, err := f.DisableSkill(f.Ctx, service.Process, "all", disabled)
		f.Check(err)
	}
	disable(true)
	id := f.StartBatch(`steps: [{name: a, agent: first}]`, 2, 1)
	f.AwaitInFlight(1)
	// Only the second ticket gets the skill, and both scans are submitted with it off.
	disable(false)
	open()
	f.AwaitBatch(id, protocol.Counts{Total: 2, Completed: 2})
	disable(true)
	f.WantCauses(f.Rescan(2, true, false), "reused definitions_changed")
	f.WantCauses(f.Rescan(2, true, false), "reused reused")
	disable(false)
	f.WantCauses(f.Rescan(2, true, false), "definitions_changed definitions_changed")
}
