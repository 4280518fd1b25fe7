package service_test

import (
	"context"
	"strings"
	"sync"
	"testing"

	"agentfleet/e2e/fleettest"
	"agentfleet/internal/tool"
	"agentfleet/protocol"
	"agentfleet/server/service"
)

// cutOff has the named uses of tools end with no word of their outcome.
func cutOff(b *fleettest.Bench, uses string) {
	b.During = func(_ context.Context, use string) (string, error) {
		if strings.Contains(uses, use) {
			return "", tool.ErrCutOff
		}
		return use, nil
	}
}

func settle(b *fleettest.Bench, id string, verdict protocol.Verdict, ends protocol.Status) protocol.RunView {
	b.T.Helper()
	_, err := b.SettleWrite(b.Ctx, service.Process, id, verdict)
	b.Check(err)
	return b.AwaitRun(id, ends)
}

func TestARunGoesOnOnceItsUnknownWriteIsSettled(t *testing.T) {
	t.Parallel()
	const toolSteps = "steps: [{name: a, tool: post, retry: {max: 2}}, {name: b, tool: look}]"
	for name, test := range map[string]struct {
		pipeline, cut string
		happened      bool
		ran           string
		told          []string
	}{
		"a step's happened":          {toolSteps, "post#1", true, "post look", nil},
		"a step's did not":           {toolSteps, "post#1", false, "post post look", nil},
		"a tool pipeline's happened": {"steps: [{name: a, tool: chain}]", "post#2", true, "look post look look", nil},
		"a tool pipeline's did not":  {"steps: [{name: a, tool: chain}]", "post#2", false, "look post look post look", nil},
		"an agent's happened":        {fleettest.ActorStep, "post#2", true, "look post", []string{"look#1", "!unknown"}},
		"an agent's did not":         {fleettest.ActorStep, "post#2", false, "look post post", []string{"look#1", "post#3"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := fleettest.NewBench(fleettest.Start(t, fleettest.Options{Slots: -1, Provider: fleettest.Answering(fleettest.Looks, fleettest.Posts, fleettest.Declines, fleettest.LastWord)}), "")
			cutOff(b, test.cut)
			b.StartToolWorker()
			id := b.Submit(test.pipeline, "input")
			if run := b.AwaitRun(id, protocol.Failed); test.told == nil && !strings.Contains(run.Error, "agentfleet run settle "+id+" --write a.1 --did-not-happen") {
				t.Errorf("the error is %q", run.Error)
			}
			settle(b, id, protocol.Verdict{Happened: test.happened, By: "ana"}, protocol.Completed)
			b.Expect("the tools that ran", b.ToolsRun(), test.ran)
			if test.told != nil {
				b.ExpectResults(test.told...)
			}
			transcripts, err := b.Transcripts(b.Ctx, service.Process, id)
			b.Check(err)
			for _, record := range protocol.Audit(transcripts) {
				if said := record.Verdict; (record.Write == "a.1") != (said != nil && said.By == "ana" && !said.At.IsZero() && record.Success == test.happened) {
					t.Errorf("the audit has %+v", record)
				}
			}
		})
	}
}

func TestAWriteThatEndedItsAttemptNeedsOnlyOneAnswer(t *testing.T) {
	t.Parallel()
	b := fleettest.NewBench(fleettest.Start(t, fleettest.Options{Slots: -1, Provider: fleettest.Answering(fleettest.Posts, fleettest.Declines, fleettest.LastWord)}), "")
	b.During = func(_ context.Context, use string) (string, error) {
		if use == "post#1" {
			panic("the attempt ends with an intent and no outcome")
		}
		return use, nil
	}
	b.StartToolWorker()
	id := b.Submit("steps: [{name: a, agent: actor, retry: {max: 1, backoff_secs: 0.01}}]", "input")
	b.AwaitRun(id, protocol.Failed)
	settle(b, id, protocol.Verdict{Happened: false}, protocol.Completed)
	b.Expect("the tools that ran", b.ToolsRun(), "post post")
	b.ExpectResults("post#2")
}

func TestOnlyOneOfManyAnswersSettlesAWrite(t *testing.T) {
	t.Parallel()
	b := fleettest.NewBench(fleettest.Start(t, fleettest.Options{Slots: -1}), "")
	cutOff(b, "post#1 post#2")
	b.StartToolWorker()
	id := b.Submit("steps: [{name: a, tool: post}]", "input")
	b.AwaitRun(id, protocol.Failed)
	var people sync.WaitGroup
	for range 8 {
		people.Go(func() {
			if _, err := b.SettleWrite(b.Ctx, service.Process, id, protocol.Verdict{Write: "a.1"}); err != nil {
				t.Error(err)
			}
		})
	}
	people.Wait()
	b.AwaitRun(id, protocol.Failed)
	b.Expect("the tools that ran", b.ToolsRun(), "post post")

	// The second try is unknown too, and no repeat of the first answer may be taken for a word on it.
	settle(b, id, protocol.Verdict{Write: "a.1"}, protocol.Failed)
	for verdict, kind := range map[protocol.Verdict]protocol.RefusalKind{
		{}: protocol.Invalid, {Write: "b.1"}: protocol.Invalid, {Write: "a.2", Output: "text"}: protocol.Invalid, {Write: "a.1", Happened: true}: protocol.Conflict,
	} {
		if _, err := b.SettleWrite(b.Ctx, service.Process, id, verdict); !protocol.IsRefusal(err, kind) {
			t.Errorf("%+v: got %v, want a refusal of the kind %s", verdict, err, kind)
		}
	}
	settle(b, id, protocol.Verdict{Write: "a.2", Happened: true}, protocol.Completed)
	b.Expect("the tools that ran", b.ToolsRun(), "post post")
}

func TestAPersonCanGiveTheOutputThatASettledWriteLacks(t *testing.T) {
	t.Parallel()
	b := fleettest.NewBench(fleettest.Start(t, fleettest.Options{Slots: -1}), "")
	cutOff(b, "post#1")
	b.StartToolWorker()
	id := b.Submit("steps: [{name: a, tool: post, output_schema: {type: object, properties: {id: {type: integer}}, required: [id]}}]", "input")
	b.AwaitRun(id, protocol.Failed)
	if run := settle(b, id, protocol.Verdict{Happened: true}, protocol.Failed); !strings.Contains(run.Error, "--write a.1 --happened --output") {
		t.Errorf("the error is %q", run.Error)
	}
	b.Expect("the output", settle(b, id, protocol.Verdict{Happened: true, Output: `{"id":7}`}, protocol.Completed).Output, `{"id":7}`)
	b.Expect("the tools that ran", b.ToolsRun(), "post")
}

func TestAWriteCutOffByCancellingCanBeSettled(t *testing.T) {
	t.Parallel()
	for happened, ran := range map[bool]string{true: "post", false: "post post"} {
		t.Run(ran, func(t *testing.T) {
			t.Parallel()
			b := fleettest.NewBench(fleettest.Start(t, fleettest.Scripted(protocol.KindOpenAI, fleettest.Posts, fleettest.LastWord)), "")
			started := make(chan struct{})
			b.During = func(ctx context.Context, use string) (string, error) {
				if use != "post#1" {
					return use, nil
				}
				close(started)
				<-ctx.Done()
				return "", tool.ErrCutOff
			}
			b.StartToolWorker()
			id := b.Submit(fleettest.ActorStep, "input")
			<-started
			if _, err := b.SettleWrite(b.Ctx, service.Process, id, protocol.Verdict{}); !protocol.IsRefusal(err, protocol.Conflict) {
				t.Errorf("settling a write that is under way gave %v", err)
			}
			b.Check(b.CancelRun(b.Ctx, service.Process, id))
			settle(b, id, protocol.Verdict{Happened: happened}, protocol.Cancelled)
			b.ExpectPaid(b.Retry(id, protocol.RetryRequest{}, protocol.Completed), 2)
			b.Expect("the tools that ran", b.ToolsRun(), ran)
			b.ExpectResults("")
		})
	}
}
