package cost_test

import (
	"regexp"
	"strings"
	"testing"

	"agentfleet/e2e/cluster"
	"agentfleet/e2e/rig"
	"agentfleet/protocol"
	"agentfleet/worker/model/modeltest"
)

func TestWithNoServerAProviderBatchOutlivesTheCommandAndCanBeCancelled(t *testing.T) {
	t.Parallel()
	f := cluster.Start(t, cluster.Options{Embedded: true, Files: files, Model: modeltest.Options{
		Kind:        protocol.KindAnthropic,
		BatchScript: func(modeltest.Batch) modeltest.BatchAnswer { return modeltest.BatchAnswer{Hold: t.Context().Done()} },
	}})
	f.Write("tickets.csv", "Key,Title\nT-1,a\nT-2,b\nT-3,c\nT-4,d\nT-5,e\n")
	started := f.Command(nil, strings.Fields("batch run ask --tickets tickets.csv --economy")...)
	rig.Eventually(t, "a provider batch", func() bool { return len(f.Model.Batches()) == 1 })
	if started.Interrupt(); started.Wait() != 3 {
		t.Fatalf("want a pause, got:\n%s", started.Output())
	}
	id := regexp.MustCompile(`b-\w{8}`).FindString(started.Output())
	expectWords(t, started.Output(), "msgbatch_1: 4 calls", "agentfleet batch cancel "+id)

	// The provider still answers two of the four calls.
	cancelled := f.Command(nil, "batch", "cancel", id)
	if cancelled.Wait() != 0 || !f.Model.Batches()[0].Cancelled || len(f.Model.Requests()) != 3 {
		t.Fatalf("the provider has %+v after:\n%s", f.Model.Batches(), cancelled.Output())
	}
	expectWords(t, cancelled.Output(), f.Model.Bill().String())
}

func TestFlexWaitsForCapacityAndIsChargedAsBilled(t *testing.T) {
	t.Parallel()
	answers := []modeltest.Answer{{Fault: modeltest.NoCapacity}, {}, {FullPrice: true}}
	f := serve(t, modeltest.Options{Kind: protocol.KindOpenAI, Script: func(request modeltest.Request) modeltest.Answer {
		if request.Tier != protocol.TierFlex {
			t.Errorf("call %d did not ask for flex", request.Number)
		}
		return answers[request.Number-1]
	}})
	batch := f.awaitCompleted(f.SubmitBatch(protocol.BatchRequest{Submission: protocol.Submission{Name: "twice", Economy: true}}, cluster.Tickets(1)))
	f.expectExact(batch.Summary)
	if lines, _ := f.ledger(batch.ID); len(lines) != 3 || lines[0].Cost != 0 || lines[1].Cost != batch.Saved.Economy || lines[2].Tier != "" {
		t.Errorf("economy saved %s on %+v", batch.Saved.Economy, lines)
	}
}
