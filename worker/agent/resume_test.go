package agent_test

import (
	"fmt"
	"strings"
	"testing"

	"agentfleet/e2e/fleettest"
	"agentfleet/protocol"
	"agentfleet/server/service"
	"agentfleet/worker/model/modeltest"
)

// expectTurns checks, for each request in order, how many of the model's turns it came with.
func expectTurns(b *fleettest.Bench, want string) {
	b.T.Helper()
	var turns []string
	for _, request := range b.Provider.Requests() {
		turns = append(turns, fmt.Sprint(request.Turn()))
	}
	b.Expect("the turns sent with each request", strings.Join(turns, " "), want)
}

var (
	refusal = modeltest.Answer{Fault: modeltest.BadRequest}
	fits    = modeltest.Answer{Text: `{"ok":true}`}
)

func TestARetryBuysOnlyTheTurnThatFailed(t *testing.T) {
	t.Parallel()
	const strictStep = `steps: [{name: a, agent: actor, output_schema: {type: object, properties: {ok: {type: boolean}}, required: [ok]}}]`
	for name, test := range map[string]struct {
		kind            protocol.ProviderKind
		agent, pipeline string
		trouble         []modeltest.Answer
		ends            protocol.Status
		turns           string
	}{
		"a refused call":    {protocol.KindAnthropic, "", fleettest.ActorStep, []modeltest.Answer{refusal}, protocol.Failed, "0 1 2 2"},
		"a declined answer": {protocol.KindOpenAI, "", fleettest.ActorStep, []modeltest.Answer{fleettest.Declines}, protocol.Failed, "0 1 2 2"},
		"a cut-off answer":  {protocol.KindCompatible, "", fleettest.ActorStep, []modeltest.Answer{fleettest.CutShort}, protocol.Partial, "0 1 2 2"},
		"a failed repair":   {protocol.KindAnthropic, "", strictStep, []modeltest.Answer{fleettest.LastWord, fleettest.LastWord}, protocol.Failed, "0 1 2 3 2"},
		"max_iterations":    {protocol.KindOpenAI, "max_iterations: 2", fleettest.ActorStep, nil, protocol.Partial, "0 1 2"},
		"max_tool_calls":    {protocol.KindAnthropic, "max_tool_calls: 1", fleettest.ActorStep, nil, protocol.Partial, "0 1 2"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			script := fleettest.Answering(append(append([]modeltest.Answer{fleettest.Posts, fleettest.Looks}, test.trouble...), fits)...)
			script.Kind = test.kind
			b := fleettest.NewBench(fleettest.Start(t, fleettest.Options{Slots: -1, Provider: script}), test.agent)
			b.StartToolWorker()
			id := b.Submit(test.pipeline, "input")
			b.AwaitRun(id, test.ends)
			// The provider checks the signature of every turn that it is sent again.
			b.Expect("the output", b.Retry(id, protocol.RetryRequest{}, protocol.Completed).Output, fits.Text)
			expectTurns(b, test.turns)
			expectUses(b, id, "post look", "post:succeeded look:succeeded")
			b.ExpectResults("post#1", "look#2")
		})
	}
}

func TestAttemptsThatGoOnSaveNoMessageTwice(t *testing.T) {
	t.Parallel()
	b := fleettest.NewBench(fleettest.Start(t, fleettest.Options{Slots: -1, Provider: fleettest.Answering(fleettest.Posts, fleettest.Declines, fleettest.Looks, fleettest.Declines, fleettest.Looks, fleettest.Declines, fleettest.LastWord)}), "")
	b.StartToolWorker()
	run := b.AwaitRun(b.Submit("steps: [{name: a, agent: actor, retry: {max: 3, backoff_secs: 0.01}}]", "input"), protocol.Completed)
	expectTurns(b, "0 1 1 2 2 3 3")
	transcripts, err := b.Transcripts(b.Ctx, service.Process, run.ID)
	b.Check(err)
	var roles []string
	for _, entry := range transcripts[0].Entries {
		if entry.Message != nil {
			roles = append(roles, string(entry.Message.Role[:1]))
		}
	}
	b.Expect("the saved messages", strings.Join(roles, ""), "suataataataa")
}

func TestARetryKeepsToTheAgentWhoseWritesStand(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		fallback     modeltest.Answer
		agent, turns string
	}{
		"the fallback only read": {fleettest.Looks, "actor", "0 1 2 0 1 2"},
		"the fallback wrote":     {fleettest.Posts, "understudy", "0 1 2 0 1 1"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := fleettest.NewBench(fleettest.Start(t, fleettest.Options{Slots: -1, Provider: fleettest.Answering(fleettest.Looks, fleettest.Looks, fleettest.Declines, test.fallback, fleettest.Declines, fleettest.LastWord)}), "")
			b.StartToolWorker()
			id := b.Submit("steps: [{name: a, agent: actor, on_error: fallback, fallback: {agent: understudy}}]", "input")
			b.AwaitRun(id, protocol.Failed)
			b.Retry(id, protocol.RetryRequest{}, protocol.Completed)
			b.Expect("the agent that answered", b.LastRequest().System, test.agent)
			expectTurns(b, test.turns)
		})
	}
}

func TestTurnsThatAreRefusedAgainAreGivenUpUnlessTheyWrote(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		first, refused modeltest.Answer
		ends           protocol.Status
		turns          string
	}{
		"declined after a read":  {fleettest.Looks, fleettest.Declines, protocol.Completed, "0 1 1 0"},
		"refused after a read":   {fleettest.Looks, refusal, protocol.Completed, "0 1 1 0"},
		"refused after a write":  {fleettest.Posts, refusal, protocol.Failed, "0 1 1"},
		"declined after a write": {fleettest.Posts, fleettest.Declines, protocol.Failed, "0 1 1"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := fleettest.NewBench(fleettest.Start(t, fleettest.Options{Slots: -1, Provider: fleettest.Answering(test.first, test.refused, test.refused, fleettest.LastWord)}), "")
			b.StartToolWorker()
			run := b.AwaitRun(b.Submit("steps: [{name: a, agent: actor, retry: {max: 1, backoff_secs: 0.01}}]", "input"), test.ends)
			expectTurns(b, test.turns)
			if advice := "agentfleet run retry " + run.ID + " --from a --repeat-writes"; test.ends == protocol.Failed && !strings.Contains(run.Error, advice) {
				t.Errorf("the error is %q", run.Error)
			}
		})
	}
}

func TestAConversationThatOutgrewItsContextWindowStartsAfresh(t *testing.T) {
	t.Parallel()
	windowFull := modeltest.Answer{Text: "half a", Stop: protocol.StopLength, Reason: "model_context_window_exceeded"}
	tooLong, postsLate := modeltest.Answer{Fault: modeltest.ContextOverflow}, fleettest.Posts
	postsLate.Usage.Input = 95_000
	for name, test := range map[string]struct {
		kind        protocol.ProviderKind
		first, last modeltest.Answer
		ends        protocol.Status
		turns       string
		told        bool
	}{
		"refused with a code":   {protocol.KindOpenAI, fleettest.Posts, tooLong, protocol.Failed, "0 1 0", true},
		"refused near its end":  {protocol.KindAnthropic, postsLate, refusal, protocol.Failed, "0 1 0", true},
		"cut off after a read":  {protocol.KindAnthropic, fleettest.Looks, windowFull, protocol.Partial, "0 1 0", false},
		"cut off after a write": {protocol.KindAnthropic, fleettest.Posts, windowFull, protocol.Partial, "0 1 1", false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			script := fleettest.Answering(test.first, test.last, fleettest.LastWord)
			script.Kind, script.ContextTokens = test.kind, 100_000
			b := fleettest.NewBench(fleettest.Start(t, fleettest.Options{Slots: -1, Provider: script}), "")
			b.StartToolWorker()
			id := b.Submit(fleettest.ActorStep, "input")
			b.AwaitRun(id, test.ends)
			b.Retry(id, protocol.RetryRequest{}, protocol.Completed)
			expectTurns(b, test.turns)
			if input := b.LastRequest().Input(); strings.Contains(input, "first wording") != test.told {
				t.Errorf("the agent was asked %q", input)
			}
		})
	}
}
