package fleet

import (
	"fmt"
	"strings"
	"testing"

	"agentfleet/protocol"
	"agentfleet/server/service"
	"agentfleet/worker/model/modeltest"
)

// expectTurns checks, for each request in order, how many of the model's turns it came with.
func (b *bench) expectTurns(want string) {
	b.t.Helper()
	var turns []string
	for _, request := range b.provider.Requests() {
		turns = append(turns, fmt.Sprint(request.Turn()))
	}
	b.expect("the turns sent with each request", strings.Join(turns, " "), want)
}

func (b *bench) retry(id string, request protocol.RetryRequest, ends protocol.Status) protocol.RunView {
	b.t.Helper()
	b.check(b.RetryRun(b.ctx, service.Process, id, request))
	return b.awaitRun(id, ends)
}

var (
	looks    = modeltest.Call("look", "{}")
	posts    = modeltest.Call("post", `{"text":"first wording"}`)
	refusal  = modeltest.Answer{Fault: modeltest.BadRequest}
	declines = modeltest.Answer{Stop: protocol.StopRefusal}
	cutShort = modeltest.Answer{Text: "half a", Stop: protocol.StopLength}
	fits     = modeltest.Answer{Text: `{"ok":true}`}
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
		"a refused call":    {protocol.KindAnthropic, "", actorStep, []modeltest.Answer{refusal}, protocol.Failed, "0 1 2 2"},
		"a declined answer": {protocol.KindOpenAI, "", actorStep, []modeltest.Answer{declines}, protocol.Failed, "0 1 2 2"},
		"a cut-off answer":  {protocol.KindCompatible, "", actorStep, []modeltest.Answer{cutShort}, protocol.Partial, "0 1 2 2"},
		"a failed repair":   {protocol.KindAnthropic, "", strictStep, []modeltest.Answer{lastWord, lastWord}, protocol.Failed, "0 1 2 3 2"},
		"max_iterations":    {protocol.KindOpenAI, "max_iterations: 2", actorStep, nil, protocol.Partial, "0 1 2"},
		"max_tool_calls":    {protocol.KindAnthropic, "max_tool_calls: 1", actorStep, nil, protocol.Partial, "0 1 2"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			script := answering(append(append([]modeltest.Answer{posts, looks}, test.trouble...), fits)...)
			script.Kind = test.kind
			b := newBench(start(t, options{slots: -1, provider: script}), test.agent)
			b.work()
			id := b.submit(test.pipeline, "input")
			b.awaitRun(id, test.ends)
			// The provider checks the signature of every turn that it is sent again.
			b.expect("the output", b.retry(id, protocol.RetryRequest{}, protocol.Completed).Output, fits.Text)
			b.expectTurns(test.turns)
			b.expectUses(id, "post look", "post:succeeded look:succeeded")
			b.expectResults("post#1", "look#2")
		})
	}
}

func TestAttemptsThatGoOnSaveNoMessageTwice(t *testing.T) {
	t.Parallel()
	b := newBench(start(t, options{slots: -1, provider: answering(posts, declines, looks, declines, looks, declines, lastWord)}), "")
	b.work()
	run := b.awaitRun(b.submit("steps: [{name: a, agent: actor, retry: {max: 3, backoff_secs: 0.01}}]", "input"), protocol.Completed)
	b.expectTurns("0 1 1 2 2 3 3")
	transcripts, err := b.Transcripts(b.ctx, service.Process, run.ID)
	b.check(err)
	var roles []string
	for _, entry := range transcripts[0].Entries {
		if entry.Message != nil {
			roles = append(roles, string(entry.Message.Role[:1]))
		}
	}
	b.expect("the saved messages", strings.Join(roles, ""), "suataataataa")
}

func TestARetryKeepsToTheAgentWhoseWritesStand(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		fallback     modeltest.Answer
		agent, turns string
	}{
		"the fallback only read": {looks, "actor", "0 1 2 0 1 2"},
		"the fallback wrote":     {posts, "understudy", "0 1 2 0 1 1"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := newBench(start(t, options{slots: -1, provider: answering(looks, looks, declines, test.fallback, declines, lastWord)}), "")
			b.work()
			id := b.submit("steps: [{name: a, agent: actor, on_error: fallback, fallback: {agent: understudy}}]", "input")
			b.awaitRun(id, protocol.Failed)
			b.retry(id, protocol.RetryRequest{}, protocol.Completed)
			b.expect("the agent that answered", b.lastRequest().System, test.agent)
			b.expectTurns(test.turns)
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
		"declined after a read":  {looks, declines, protocol.Completed, "0 1 1 0"},
		"refused after a read":   {looks, refusal, protocol.Completed, "0 1 1 0"},
		"refused after a write":  {posts, refusal, protocol.Failed, "0 1 1"},
		"declined after a write": {posts, declines, protocol.Failed, "0 1 1"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := newBench(start(t, options{slots: -1, provider: answering(test.first, test.refused, test.refused, lastWord)}), "")
			b.work()
			run := b.awaitRun(b.submit("steps: [{name: a, agent: actor, retry: {max: 1, backoff_secs: 0.01}}]", "input"), test.ends)
			b.expectTurns(test.turns)
			if advice := "agentfleet run retry " + run.ID + " --from a --repeat-writes"; test.ends == protocol.Failed && !strings.Contains(run.Error, advice) {
				t.Errorf("the error is %q", run.Error)
			}
		})
	}
}

func TestAConversationThatOutgrewItsWindowStartsAfresh(t *testing.T) {
	t.Parallel()
	windowFull := modeltest.Answer{Text: "half a", Stop: protocol.StopLength, Reason: "model_context_window_exceeded"}
	tooLong, postsLate := modeltest.Answer{Fault: modeltest.ContextOverflow}, posts
	postsLate.Usage.Input = 95_000
	for name, test := range map[string]struct {
		kind        protocol.ProviderKind
		first, last modeltest.Answer
		ends        protocol.Status
		turns       string
		told        bool
	}{
		"refused with a code":   {protocol.KindOpenAI, posts, tooLong, protocol.Failed, "0 1 0", true},
		"refused near its end":  {protocol.KindAnthropic, postsLate, refusal, protocol.Failed, "0 1 0", true},
		"cut off after a read":  {protocol.KindAnthropic, looks, windowFull, protocol.Partial, "0 1 0", false},
		"cut off after a write": {protocol.KindAnthropic, posts, windowFull, protocol.Partial, "0 1 1", false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			script := answering(test.first, test.last, lastWord)
			script.Kind, script.ContextTokens = test.kind, 100_000
			b := newBench(start(t, options{slots: -1, provider: script}), "")
			b.work()
			id := b.submit(actorStep, "input")
			b.awaitRun(id, test.ends)
			b.retry(id, protocol.RetryRequest{}, protocol.Completed)
			b.expectTurns(test.turns)
			if input := b.lastRequest().Input(); strings.Contains(input, "first wording") != test.told {
				t.Errorf("the agent was asked %q", input)
			}
		})
	}
}
