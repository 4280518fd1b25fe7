package agent_test

import (
	"context"
	"fmt"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"

	"agentfleet/e2e/fleettest"
	"agentfleet/protocol"
	"agentfleet/worker/model/modeltest"
)

func TestALongConversationStaysInTheWindowAndNoMessageIsEdited(t *testing.T) {
	t.Parallel()
	for _, kind := range fleettest.ProviderKinds {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			const reads = 40
			var made atomic.Int64
			f := fleettest.Start(t, fleettest.Options{Provider: modeltest.Options{Kind: kind, ContextTokens: 16_000, Script: func(modeltest.Request) modeltest.Answer {
				if n := made.Add(1); n <= reads {
					return modeltest.Call("files_read", fmt.Sprintf(`{"path":"page%d.txt"}`, n))
				}
				return fleettest.LastWord
			}}})
			for n := 1; n <= reads; n++ {
				f.Write(fmt.Sprintf("page%d.txt", n), strings.Repeat(fmt.Sprintf("This is a line of page %d.\n", n), 200))
			}
			f.Write("agents/reader.yaml", "system_prompt: reader\ntools: [files.read]\nmax_iterations: 50\nmax_tool_calls: 50")
			f.AwaitRun(f.Submit(`steps: [{name: a, agent: reader}]`, "Read every page."), protocol.Completed)

			requests, recaps := f.Provider.Requests(), 0
			for i, next := range requests[1:] {
				before := requests[i]
				if len(next.Messages) > 1 {
					if next.System != before.System || !reflect.DeepEqual(next.Messages[:len(before.Messages)], before.Messages) {
						t.Fatalf("request %d changes what was sent before", next.Number)
					}
					continue
				}
				recaps++
				for _, want := range []string{"Read every page.", fmt.Sprintf(`files_read {"path":"page%d.txt"}`, i), fmt.Sprintf("a line of page %d.", i+1)} {
					if !strings.Contains(next.Input(), want) {
						t.Errorf("the recap in request %d lacks %q", next.Number, want)
					}
				}
			}
			if recaps < 2 || recaps > reads/4 || len(requests) != reads+1 || f.Provider.Overflows() > 0 {
				t.Errorf("got %d recaps in %d requests, of which %d were too long", recaps, len(requests), f.Provider.Overflows())
			}
		})
	}
}

func TestAWriteIsNotRepeatedAfterARecap(t *testing.T) {
	t.Parallel()
	// The script goes by the turns that it is sent, so after the recap it posts again.
	script := modeltest.Turns(fleettest.Posts, fleettest.Looks)
	b := fleettest.NewBench(fleettest.Start(t, fleettest.Options{Slots: -1, Provider: modeltest.Options{ContextTokens: 16_000, Script: func(r modeltest.Request) modeltest.Answer {
		if strings.Contains(r.Input(), `- post {"text":"first wording"}: done`) && r.Turn() > 0 {
			return fleettest.LastWord
		}
		return script(r)
	}}}), "max_iterations: 50\nmax_tool_calls: 50")
	b.During = func(context.Context, string) (string, error) { return strings.Repeat("some text ", 500), nil }
	b.StartToolWorker()
	b.AwaitRun(b.Submit(fleettest.ActorStep, "input"), protocol.Completed)
	if ran := b.ToolsRun(); strings.Count(ran, "post") != 1 {
		t.Errorf("got the tools %s", ran)
	}
}
