package fleet

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"

	"agentfleet/internal/tool"
	"agentfleet/protocol"
	"agentfleet/server/service"
	"agentfleet/worker/model/modeltest"
)

// cutOff has the named uses of tools end with no word of their outcome.
func (b *bench) cutOff(uses string) {
	b.during = func(_ context.Context, use string) (string, error) {
		if strings.Contains(uses, use) {
			return "", tool.ErrCutOff
		}
		return use, nil
	}
}

func (b *bench) settle(id string, verdict protocol.Verdict, ends protocol.Status) protocol.RunView {
	b.t.Helper()
	_, err := b.SettleWrite(b.ctx, service.Process, id, verdict)
	b.check(err)
	return b.awaitRun(id, ends)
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
		"an agent's happened":        {actorStep, "post#2", true, "look post", []string{"look#1", "!unknown"}},
		"an agent's did not":         {actorStep, "post#2", false, "look post post", []string{"look#1", "post#3"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := newBench(start(t, options{slots: -1, provider: answering(looks, posts, declines, lastWord)}), "")
			b.cutOff(test.cut)
			b.work()
			id := b.submit(test.pipeline, "input")
			if run := b.awaitRun(id, protocol.Failed); test.told == nil && !strings.Contains(run.Error, "agentfleet run settle "+id+" --write a.1 --did-not-happen") {
				t.Errorf("the error is %q", run.Error)
			}
			b.settle(id, protocol.Verdict{Happened: test.happened, By: "ana"}, protocol.Completed)
			b.expect("the tools that ran", b.runs(), test.ran)
			if test.told != nil {
				b.expectResults(test.told...)
			}
			transcripts, err := b.Transcripts(b.ctx, service.Process, id)
			b.check(err)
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
	b := newBench(start(t, options{slots: -1, provider: answering(posts, declines, lastWord)}), "")
	b.during = func(_ context.Context, use string) (string, error) {
		if use == "post#1" {
			panic("the attempt ends with an intent and no outcome")
		}
		return use, nil
	}
	b.work()
	id := b.submit("steps: [{name: a, agent: actor, retry: {max: 1, backoff_secs: 0.01}}]", "input")
	b.awaitRun(id, protocol.Failed)
	b.settle(id, protocol.Verdict{Happened: false}, protocol.Completed)
	b.expect("the tools that ran", b.runs(), "post post")
	b.expectResults("post#2")
}

func TestOnlyOneOfManyAnswersSettlesAWrite(t *testing.T) {
	t.Parallel()
	b := newBench(start(t, options{slots: -1}), "")
	b.cutOff("post#1 post#2")
	b.work()
	id := b.submit("steps: [{name: a, tool: post}]", "input")
	b.awaitRun(id, protocol.Failed)
	var people sync.WaitGroup
	for range 8 {
		people.Go(func() {
			if _, err := b.SettleWrite(b.ctx, service.Process, id, protocol.Verdict{Write: "a.1"}); err != nil {
				t.Error(err)
			}
		})
	}
	people.Wait()
	b.awaitRun(id, protocol.Failed)
	b.expect("the tools that ran", b.runs(), "post post")

	// The second try is unknown too, and no repeat of the first answer may be taken for a word on it.
	b.settle(id, protocol.Verdict{Write: "a.1"}, protocol.Failed)
	for verdict, kind := range map[protocol.Verdict]protocol.RefusalKind{
		{}: protocol.Invalid, {Write: "b.1"}: protocol.Invalid, {Write: "a.2", Output: "text"}: protocol.Invalid, {Write: "a.1", Happened: true}: protocol.Conflict,
	} {
		if _, err := b.SettleWrite(b.ctx, service.Process, id, verdict); !protocol.IsRefusal(err, kind) {
			t.Errorf("%+v: got %v, want a refusal of the kind %s", verdict, err, kind)
		}
	}
	b.settle(id, protocol.Verdict{Write: "a.2", Happened: true}, protocol.Completed)
	b.expect("the tools that ran", b.runs(), "post post")
}

func TestAPersonCanGiveTheOutputThatASettledWriteLacks(t *testing.T) {
	t.Parallel()
	b := newBench(start(t, options{slots: -1}), "")
	b.cutOff("post#1")
	b.work()
	id := b.submit("steps: [{name: a, tool: post, output_schema: {type: object, properties: {id: {type: integer}}, required: [id]}}]", "input")
	b.awaitRun(id, protocol.Failed)
	if run := b.settle(id, protocol.Verdict{Happened: true}, protocol.Failed); !strings.Contains(run.Error, "--write a.1 --happened --output") {
		t.Errorf("the error is %q", run.Error)
	}
	b.expect("the output", b.settle(id, protocol.Verdict{Happened: true, Output: `{"id":7}`}, protocol.Completed).Output, `{"id":7}`)
	b.expect("the tools that ran", b.runs(), "post")
}

func TestAWriteCutOffByCancellingCanBeSettled(t *testing.T) {
	t.Parallel()
	for happened, ran := range map[bool]string{true: "post", false: "post post"} {
		t.Run(ran, func(t *testing.T) {
			t.Parallel()
			b := newBench(start(t, scripted(protocol.KindOpenAI, posts, lastWord)), "")
			started := make(chan struct{})
			b.during = func(ctx context.Context, use string) (string, error) {
				if use != "post#1" {
					return use, nil
				}
				close(started)
				<-ctx.Done()
				return "", tool.ErrCutOff
			}
			b.work()
			id := b.submit(actorStep, "input")
			<-started
			if _, err := b.SettleWrite(b.ctx, service.Process, id, protocol.Verdict{}); !protocol.IsRefusal(err, protocol.Conflict) {
				t.Errorf("settling a write that is under way gave %v", err)
			}
			b.check(b.CancelRun(b.ctx, service.Process, id))
			b.settle(id, protocol.Verdict{Happened: happened}, protocol.Cancelled)
			b.expectPaid(b.retry(id, protocol.RetryRequest{}, protocol.Completed), 2)
			b.expect("the tools that ran", b.runs(), ran)
			b.expectResults("")
		})
	}
}

// expectWrites checks the writes that a retry was refused for, as STEP:TOOL.
func (b *bench) expectWrites(err error, want string) {
	b.t.Helper()
	refusal, refused := errors.AsType[*protocol.Refusal](err)
	if !refused || refusal.Kind != protocol.Conflict || !strings.Contains(refusal.Message, "--repeat-writes") {
		b.t.Fatalf("got %v, want a conflict that names the flag", err)
	}
	var writes []string
	for _, write := range refusal.Writes {
		writes = append(writes, write.Step+":"+write.Tool)
	}
	b.expect("the writes", strings.Join(writes, " "), want)
}

func TestGoingBackPastAWriteNeedsConsent(t *testing.T) {
	t.Parallel()
	b := newBench(start(t, options{slots: -1, provider: modeltest.Options{Script: func(request modeltest.Request) modeltest.Answer {
		switch {
		case request.Number == 1:
			return cutShort
		case request.System == "actor":
			return modeltest.Turns(posts, lastWord)(request)
		}
		return lastWord
	}}}), "")
	b.work()
	b.write("pipelines/test.yaml", `steps:
- {name: draft, agent: first}
- {name: send, tool: post}
- {name: group, parallel: [{name: piped, tool: chain}]}
- {name: act, agent: actor}
- {name: last, tool: look}`)
	batch := b.rescan(1, false, false)
	id, all := batch.Tickets[0].Run, "send:post piped:post act:post"
	const once = "post look post look post look"
	b.expectWrites(b.RetryRun(b.ctx, service.Process, id, protocol.RetryRequest{}), all)
	b.expectWrites(b.RetryRun(b.ctx, service.Process, id, protocol.RetryRequest{From: "piped"}), "piped:post act:post")
	_, err := b.RetryBatch(b.ctx, service.Process, batch.ID, protocol.RetryRequest{Keys: []string{"AB-1"}})
	b.expectWrites(err, all)
	b.expect("the tools that ran", b.runs(), once)

	b.retry(id, protocol.RetryRequest{From: "last"}, protocol.Partial)
	b.retry(id, protocol.RetryRequest{RepeatWrites: true}, protocol.Completed)
	b.expect("the tools that ran", b.runs(), once+" look "+once)
	// Consent covers the writes that were listed, and not those made since.
	b.expectWrites(b.RetryRun(b.ctx, service.Process, id, protocol.RetryRequest{From: "draft"}), all)
}
