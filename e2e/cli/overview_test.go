package cli_test

import (
	"strings"
	"testing"

	"agentfleet/protocol"
	"agentfleet/worker/model/modeltest"
)

func TestACapAndACrashDuringTheOverviewBuyNothingTwice(t *testing.T) {
	t.Parallel()
	const size = 150
	w := newWorkspace(t, size)
	w.model = modeltest.New(t, modeltest.Options{ContextTokens: 2000})
	w.write("models.yaml", w.model.ModelsYAML())
	w.write("pipelines/sum.yaml", `steps: [{agent: helper, when: {value: "${ticket.key}", equals: none}}]
after_batch: [{agent: helper}]`)
	paused := w.run(3, "batch run sum --tickets tickets.jsonl --max-cost 0.0095 --json").batch()
	paid := len(w.model.Requests())
	if paused.Overview.Status != protocol.Paused || paused.Counts.Completed != size || paid == 0 || w.model.Bill() > paused.MaxCost {
		t.Fatalf("after %d calls: %+v, %+v", paid, paused.Summary, paused.Overview)
	}

	release := w.holdAfter(paid + 1)
	host := w.start("batch resume --max-cost 1", paused.ID)
	w.awaitCalls(paid + 2)
	host.Kill()
	release()

	wantEqual(t, "the overview's status", w.run(0, "batch resume --json", paused.ID).batch().Overview.Status, protocol.Completed)
	requests, prompts, tickets := w.model.Requests(), map[string]bool{}, 0
	for _, request := range requests {
		if !prompts[request.Input()] {
			tickets += strings.Count(request.Input(), `"title":"A ticket","status":"completed"`)
		}
		prompts[request.Input()] = true
	}
	wantEqual(t, "calls beside the one that the crash cut off", len(requests)-1, len(prompts))
	wantEqual(t, "tickets that reached the model", tickets, size)
}

func TestALimitCountsOnlyTicketsThatThePipelineRuns(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, 0)
	w.write("Jira.csv", "Issue key,Summary,Status\nAB-1,Shipped,Done\nAB-2,Planned,To Do\nAB-3,Later,To Do\n")
	const scan = "batch run sprint-scan --tickets Jira.csv --limit 1 --dry-run --json"
	wantEqual(t, "counts", w.run(0, scan).batch().Counts, protocol.Counts{Total: 2, Completed: 1, Skipped: 1})
	wantEqual(t, "counts", w.run(0, scan+" --no-skip").batch().Counts, protocol.Counts{Total: 1, Completed: 1})
	for limit, cut := range map[string]bool{"1": true, "2": false} {
		wantEqual(t, "limited", w.run(0, strings.Replace(scan, "1", limit, 1)).batch().Facts.Limited, cut)
	}
}

func TestAFailedOverviewFailsTheCommandAndIsRetried(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, 1)
	w.write("pipelines/sum.yaml", "steps: [{agent: helper}]\nafter_batch: [{agent: helper}]")
	w.model.SetScript(func(r modeltest.Request) modeltest.Answer {
		return map[int]modeltest.Answer{2: {Stop: protocol.StopRefusal}}[r.Number]
	})
	id := w.run(1, "batch run sum --tickets tickets.jsonl --json").batch().ID
	w.run(0, "batch report", id).prints("declined to answer", "batch retry "+id)
	w.run(0, "batch retry", id).prints(modeltest.DefaultText)
	w.wantCalls(3)
}

func TestAnOverviewAsksForApprovalAndFollowsATicketsRetry(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, 1)
	w.write("pipelines/sum.yaml", "steps: [{name: a, agent: helper}]\nafter_batch: [{name: sum, agent: helper, approval: required}]")
	w.run(0, "pipeline show sum --mermaid").prints("once, after the batch")
	paused := w.run(3, "batch run sum --tickets tickets.jsonl --json").says("Left to do: the overview", "asks to run step sum").batch()
	w.run(0, "batch approve", paused.ID)
	w.run(0, "batch show", paused.ID).prints("completed, run " + paused.Overview.Run)

	w.write("pipelines/sum.yaml", "steps: [{name: a, agent: helper}]\nafter_batch: [{name: sum, agent: helper}]")
	batch := w.run(0, "batch run sum --tickets tickets.jsonl --json").batch()
	w.run(0, "run retry --from a", batch.Tickets[0].Run)
	wantEqual(t, "the overview's status", w.run(0, "batch show --json", batch.ID).batch().Overview.Status, protocol.Completed)
	w.wantCalls(2 + 2 + 2)
}
