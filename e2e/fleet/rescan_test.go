package fleet

import (
	"context"
	"errors"
	"strings"
	"testing"

	"agentfleet/protocol"
	"agentfleet/server/service"
	"agentfleet/worker/model/modeltest"
)

func TestAResultThatOnlyWroteIsReused(t *testing.T) {
	t.Parallel()
	b := newBench(start(t, scripted(protocol.KindAnthropic, posts, lastWord)), "")
	b.work()
	b.write("pipelines/test.yaml", "steps: [{name: a, agent: actor}, {name: b, tool: post}]")
	b.rescan(1, true, false)
	b.wantCauses(b.rescan(1, true, false), "reused")
	third := b.rescan(1, true, false)
	b.wantCauses(third, "reused")
	b.expect("the tools that ran", b.runs(), "post post")
	b.expectWrites(b.RetryRun(b.ctx, service.Process, third.Tickets[0].Run, protocol.RetryRequest{From: "a"}), "a:post b:post")
	b.retry(third.Tickets[0].Run, protocol.RetryRequest{From: "b", RepeatWrites: true}, protocol.Completed)
	b.expect("the tools that ran", b.runs(), "post post post")
}

func TestATicketThatRunsAgainUnchangedWritesOnlyWhatIsNew(t *testing.T) {
	t.Parallel()
	b := newBench(start(t, options{slots: -1}), "")
	nights := make(chan string, 1)
	b.during = func(_ context.Context, use string) (string, error) {
		if strings.HasPrefix(use, "post") {
			return use, nil
		}
		if seen := <-nights; seen != "" {
			return seen, nil
		}
		return "", errors.New("the server is down")
	}
	b.work()
	b.write("pipelines/test.yaml", `steps: [{name: a, tool: look}, {name: b, tool: post, params: {state: "${steps.a.output}"}}]`)
	var posted []string
	for _, seen := range []string{"green", "green", "", "green", "red", "red", "green"} {
		nights <- seen
		before := strings.Count(b.runs(), "post")
		if b.rescan(1, true, false); strings.Count(b.runs(), "post") > before {
			posted = append(posted, seen)
		}
	}
	b.expect("the states that were posted", strings.Join(posted, " "), "green red green")
}

func TestAScanThatFailedAfterAWriteDoesNotRepeatItTheNextNight(t *testing.T) {
	t.Parallel()
	b := newBench(start(t, options{slots: -1, provider: answering(posts, declines, lastWord)}), "")
	b.work()
	b.write("pipelines/test.yaml", "steps: [{name: a, tool: post}, {name: b, agent: actor}]")
	b.rescan(1, true, false)
	b.provider.SetScript(modeltest.Turns(posts, lastWord))
	if second := b.rescan(1, true, false); second.Counts.Completed != 1 || !strings.Contains(b.lastRequest().Input(), "first wording") {
		t.Errorf("the scan ended as %+v, and its agent was asked %q", second.Counts, b.lastRequest().Input())
	}
	b.expect("the tools that ran", b.runs(), "post post")
}
