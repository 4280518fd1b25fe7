package service_test

import (
	"errors"
	"strings"
	"testing"

	"agentfleet/e2e/fleettest"
	"agentfleet/protocol"
	"agentfleet/server/service"
	"agentfleet/worker/model/modeltest"
)

// expectWrites checks the writes that a retry was refused for, as STEP:TOOL.
func expectWrites(b *fleettest.Bench, err error, want string) {
	b.T.Helper()
	refusal, refused := errors.AsType[*protocol.Refusal](err)
	if !refused || refusal.Kind != protocol.Conflict || !strings.Contains(refusal.Message, "--repeat-writes") {
		b.T.Fatalf("got %v, want a conflict that names the flag", err)
	}
	var writes []string
	for _, write := range refusal.Writes {
		writes = append(writes, write.Step+":"+write.Tool)
	}
	b.Expect("the writes", strings.Join(writes, " "), want)
}

func TestGoingBackPastAWriteNeedsConsent(t *testing.T) {
	t.Parallel()
	b := fleettest.NewBench(fleettest.Start(t, fleettest.Options{Slots: -1, Provider: modeltest.Options{Script: func(request modeltest.Request) modeltest.Answer {
		switch {
		case request.Number == 1:
			return fleettest.CutShort
		case request.System == "actor":
			return modeltest.Turns(fleettest.Posts, fleettest.LastWord)(request)
		}
		return fleettest.LastWord
	}}}), "")
	b.StartToolWorker()
	b.Write("pipelines/test.yaml", `steps:
- {name: draft, agent: first}
- {name: send, tool: post}
- {name: group, parallel: [{name: piped, tool: chain}]}
- {name: act, agent: actor}
- {name: last, tool: look}`)
	batch := b.Rescan(1, false, false)
	id, all := batch.Tickets[0].Run, "send:post piped:post act:post"
	const once = "post look post look post look"
	expectWrites(b, b.RetryRun(b.Ctx, service.Process, id, protocol.RetryRequest{}), all)
	expectWrites(b, b.RetryRun(b.Ctx, service.Process, id, protocol.RetryRequest{From: "piped"}), "piped:post act:post")
	_, err := b.RetryBatch(b.Ctx, service.Process, batch.ID, protocol.RetryRequest{Keys: []string{"AB-1"}})
	expectWrites(b, err, all)
	b.Expect("the tools that ran", b.ToolsRun(), once)

	b.Retry(id, protocol.RetryRequest{From: "last"}, protocol.Partial)
	b.Retry(id, protocol.RetryRequest{RepeatWrites: true}, protocol.Completed)
	b.Expect("the tools that ran", b.ToolsRun(), once+" look "+once)
	// Consent covers the writes that were listed, and not those made since.
	expectWrites(b, b.RetryRun(b.Ctx, service.Process, id, protocol.RetryRequest{From: "draft"}), all)
}

func TestAResultThatOnlyWroteIsReused(t *testing.T) {
	t.Parallel()
	b := fleettest.NewBench(fleettest.Start(t, fleettest.Scripted(protocol.KindAnthropic, fleettest.Posts, fleettest.LastWord)), "")
	b.StartToolWorker()
	b.Write("pipelines/test.yaml", "steps: [{name: a, agent: actor}, {name: b, tool: post}]")
	b.Rescan(1, true, false)
	b.WantCauses(b.Rescan(1, true, false), "reused")
	third := b.Rescan(1, true, false)
	b.WantCauses(third, "reused")
	b.Expect("the tools that ran", b.ToolsRun(), "post post")
	expectWrites(b, b.RetryRun(b.Ctx, service.Process, third.Tickets[0].Run, protocol.RetryRequest{From: "a"}), "a:post b:post")
	b.Retry(third.Tickets[0].Run, protocol.RetryRequest{From: "b", RepeatWrites: true}, protocol.Completed)
	b.Expect("the tools that ran", b.ToolsRun(), "post post post")
}
