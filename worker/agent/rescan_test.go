package agent_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"agentfleet/e2e/fleettest"
	"agentfleet/worker/model/modeltest"
)

func TestATicketThatRunsAgainUnchangedWritesOnlyWhatIsNew(t *testing.T) {
	t.Parallel()
	b := fleettest.NewBench(fleettest.Start(t, fleettest.Options{Slots: -1}), "")
	nights := make(chan string, 1)
	b.During = func(_ context.Context, use string) (string, error) {
		if strings.HasPrefix(use, "post") {
			return use, nil
		}
		if seen := <-nights; seen != "" {
			return seen, nil
		}
		return "", errors.New("the server is down")
	}
	b.StartToolWorker()
	b.Write("pipelines/test.yaml", `steps: [{name: a, tool: look}, {name: b, tool: post, params: {state: "${steps.a.output}"}}]`)
	var posted []string
	for _, seen := range []string{"green", "green", "", "green", "red", "red", "green"} {
		nights <- seen
		before := strings.Count(b.ToolsRun(), "post")
		if b.Rescan(1, true, false); strings.Count(b.ToolsRun(), "post") > before {
			posted = append(posted, seen)
		}
	}
	b.Expect("the states that were posted", strings.Join(posted, " "), "green red green")
}

func TestAScanThatFailedAfterAWriteDoesNotRepeatItTheNextNight(t *testing.T) {
	t.Parallel()
	b := fleettest.NewBench(fleettest.Start(t, fleettest.Options{Slots: -1, Provider: fleettest.Answering(fleettest.Posts, fleettest.Declines, fleettest.LastWord)}), "")
	b.StartToolWorker()
	b.Write("pipelines/test.yaml", "steps: [{name: a, tool: post}, {name: b, agent: actor}]")
	b.Rescan(1, true, false)
	b.Provider.SetScript(modeltest.Turns(fleettest.Posts, fleettest.LastWord))
	if second := b.Rescan(1, true, false); second.Counts.Completed != 1 || !strings.Contains(b.LastRequest().Input(), "first wording") {
		t.Errorf("the scan ended as %+v, and its agent was asked %q", second.Counts, b.LastRequest().Input())
	}
	b.Expect("the tools that ran", b.ToolsRun(), "post post")
}
