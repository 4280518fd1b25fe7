package fleet

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"agentfleet/e2e/rig"
	"agentfleet/protocol"
	"agentfleet/server/service"
	"agentfleet/worker/model/modeltest"
)

// rescan runs the test pipeline on the first tickets to its end, and gives the batch with its tickets.
func (f *fleet) rescan(size int, changed, dryRun bool) protocol.BatchView {
	f.t.Helper()
	request := batchRequest(8)
	request.Changed, request.DryRun = changed, dryRun
	batch, err := f.SubmitBatch(f.ctx, service.Process, request, tickets(size))
	f.check(err)
	rig.Eventually(f.t, "the batch to end", func() bool { batch = f.batch(batch.ID); return batch.AtRest() })
	batch.Tickets, err = f.BatchTickets(f.ctx, service.Process, batch.ID, protocol.Page{Limit: size})
	f.check(err)
	return batch
}

// wantCauses wants each ticket's cause for running again, or "reused".
func (f *fleet) wantCauses(batch protocol.BatchView, want string) {
	f.t.Helper()
	var causes []string
	for _, ticket := range batch.Tickets {
		cause := string(ticket.Changes.Cause)
		if ticket.Reused() {
			cause += "reused"
		}
		causes = append(causes, cause)
	}
	if got := strings.Join(causes, " "); got != want || batch.Reused != strings.Count(want, "reused") {
		f.t.Fatalf("got %q with %d reused, want %q", got, batch.Reused, want)
	}
}

func TestOnlyWholeRealResultsAreReused(t *testing.T) {
	t.Parallel()
	f := start(t, options{provider: modeltest.Options{Script: func(request modeltest.Request) modeltest.Answer {
		return map[string]modeltest.Answer{
			"AB-2": {Stop: protocol.StopRefusal}, "AB-3": {Text: "Cut", Stop: protocol.StopLength}, "side AB-4": {Stop: protocol.StopRefusal},
		}[request.Input()]
	}}})
	f.write("pipelines/test.yaml", `steps:
- {name: side, agent: second, input: "side ${ticket.key}", on_error: continue}
- {name: a, agent: first, input: "${ticket.key}"}`)
	f.rescan(4, false, true)
	whole := f.rescan(4, true, true)
	f.wantCauses(whole, "first_scan first_scan first_scan first_scan")

	first := f.rescan(4, false, false)
	const causes = "reused first_scan first_scan step_failed"
	dry := f.rescan(4, true, true)
	f.wantCauses(dry, causes)
	if only := f.rescan(1, true, true); only.Estimate.High != 0 || dry.Estimate.High == 0 || len(only.Tickets[0].Placeholders) > 0 {
		t.Errorf("the estimates are %+v for nothing, and %+v for three tickets", only.Estimate, dry.Estimate)
	}

	f.provider.SetScript(nil)
	calls := len(f.provider.Requests())
	second := f.rescan(4, true, false)
	f.wantCauses(second, causes)
	reused := second.Tickets[0]
	if made := len(f.provider.Requests()) - calls; made != 6 || reused.Cost != 0 || reused.Output != first.Tickets[0].Output ||
		reused.Changes.Previous.Batch != first.ID || second.Counts != (protocol.Counts{Total: 4, Completed: 4}) {
		t.Errorf("%d calls, %+v, %+v", made, second.Counts, reused)
	}

	f.check(f.RetryRun(f.ctx, service.Process, reused.Run, protocol.RetryRequest{From: "a"}))
	if run := f.awaitRun(reused.Run, protocol.Completed); run.ReusedFrom.Run != "" || run.Cost == 0 || f.batch(second.ID).Reused != 0 {
		t.Errorf("a retried result is still reused: %+v", run)
	}
	third := f.rescan(4, true, false)
	f.wantCauses(third, "reused reused reused reused")
	if from := third.Tickets[0].ReusedFrom.Run; from != reused.Run {
		t.Errorf("reused from %s, want %s", from, reused.Run)
	}
}

func TestATrialOfOtherDefinitionsLeavesTheUsualScanAlone(t *testing.T) {
	t.Parallel()
	f := start(t, options{provider: modeltest.Options{Script: func(request modeltest.Request) modeltest.Answer {
		verdict, _, _ := strings.Cut(request.Input(), " ")
		return modeltest.Answer{Text: `{"verdict": "` + verdict + `"}`}
	}}})
	scan := func(verdict, wantCauses, wantChanges string) {
		t.Helper()
		f.write("pipelines/test.yaml", `steps: [{name: a, agent: first, input: "`+verdict+` ${ticket.key}",
  output_schema: {type: object, required: [verdict], properties: {verdict: {enum: [ready, blocked]}}}}]`)
		batch := f.rescan(2, true, false)
		f.wantCauses(batch, wantCauses)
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
	if calls := len(f.provider.Requests()); calls != 6 {
		t.Errorf("%d calls for three sets of definitions and two tickets", calls)
	}
}

func TestAResultThatReadFilesIsNotReused(t *testing.T) {
	t.Parallel()
	f := start(t, options{})
	f.write("notes/a.txt", "A note.")
	f.write("tools.yaml", "resources: {notes: {path: notes}}")
	f.write("pipelines/test.yaml", `steps:
- {name: read, tool: files.read, resources: [notes], params: {path: a.txt}, when: {value: "${ticket.key}", equals: AB-2}}
- {name: lint, tool: ticket.lint}`)
	f.rescan(2, false, false)
	f.wantCauses(f.rescan(2, true, false), "reused read_outside")
}

func TestAReusedResultOutlivesItsSource(t *testing.T) {
	t.Parallel()
	f := start(t, options{})
	f.write("pipelines/test.yaml", `steps:
- {name: save, tool: artifact.save, params: {name: note.md, content: Kept}}
- {name: a, agent: first}`)
	first, second := f.rescan(2, false, false), f.rescan(2, true, false)
	expireOldest := func(id string) {
		rig.Eventually(t, "the batch to be deleted", func() bool {
			if _, err := f.GetBatch(f.ctx, service.Process, id); !protocol.IsRefusal(err, protocol.NotFound) {
				_, err = f.store.Expire(f.ctx, -time.Hour, 1)
				f.check(err)
			}
			return f.redis.Do("KEYS", "*"+id[2:]+"*") == "[]"
		})
	}
	expireOldest(first.ID)
	run := f.run(second.Tickets[0].Run)
	artifact, err := f.Artifact(f.ctx, service.Process, run.ID, "note.md")
	if err != nil || artifact.Content != "Kept" || run.Output != modeltest.DefaultText || run.ReusedFrom.Batch != first.ID {
		t.Errorf("got %+v with %+v, %v", run, artifact, err)
	}

	// A refused batch has stored reused results by the time that it fails, and must not hide the real ones.
	request := batchRequest(8)
	request.Changed = true
	if _, err := f.SubmitBatch(f.ctx, service.Process, request, func(yield func(protocol.BatchTicket, error) bool) {
		tickets(600)(yield)
		tickets(1)(yield)
	}); err == nil {
		t.Fatal("a key was taken twice")
	}
	third := f.rescan(2, true, false)
	f.wantCauses(third, "reused reused")
	if got := third.Tickets[0]; got.ReusedFrom.Batch != first.ID || got.Changes.Previous.Batch != second.ID || len(f.provider.Requests()) != 2 {
		t.Errorf("got %+v after %d calls", got, len(f.provider.Requests()))
	}
	expireOldest(second.ID)
	expireOldest(third.ID)
	rig.Eventually(t, "Redis to hold no work", func() bool { return !f.holdsWork() })
}

func TestAResultIsNotReusedOnceItsSkillIsDisabled(t *testing.T) {
	t.Parallel()
	held, open := gate(t)
	f := start(t, options{provider: modeltest.Options{Script: func(modeltest.Request) modeltest.Answer {
		<-held
		return modeltest.Answer{Text: "Ready."}
	}}})
	f.write("skills/all/SKILL.md", "---\ntriggers: ['.']\n---\nCheck the deadline.")
	disable := func(disabled bool) {
		_, err := f.DisableSkill(f.ctx, service.Process, "all", disabled)
		f.check(err)
	}
	disable(true)
	id := f.submitBatch(`steps: [{name: a, agent: first}]`, 2, 1)
	f.awaitInFlight(1)
	// Only the second ticket gets the skill, and both scans are submitted with it off.
	disable(false)
	open()
	f.awaitBatch(id, protocol.Counts{Total: 2, Completed: 2})
	disable(true)
	f.wantCauses(f.rescan(2, true, false), "reused definitions_changed")
	f.wantCauses(f.rescan(2, true, false), "reused reused")
	disable(false)
	f.wantCauses(f.rescan(2, true, false), "definitions_changed definitions_changed")
}
