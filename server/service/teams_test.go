package service_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"agentfleet/e2e/fleettest"
	"agentfleet/e2e/rig"
	"agentfleet/protocol"
	"agentfleet/server/service"
)

func named(user, team string, role protocol.Role) service.Principal {
	return service.Principal{Identity: protocol.Identity{Owner: protocol.Owner{User: user, Team: team}, Role: role}}
}

func TestChangedReusesOnlyTheTeamsOwnResultsAndWrites(t *testing.T) {
	t.Parallel()
	b := fleettest.NewBench(fleettest.Start(t, fleettest.Options{Slots: -1}), "")
	b.StartToolWorker()
	b.Write("pipelines/test.yaml", "steps: [{name: a, agent: first}, {name: b, tool: post}]\nafter_batch: [{name: all, agent: second}]")
	request := fleettest.BatchRequest(1)
	request.Changed = true
	var got []string
	for _, team := range []string{"red", "blue", "", "red", "blue", ""} {
		batch, err := b.SubmitBatch(b.Ctx, named("ana", team, protocol.Admin), request, fleettest.Tickets(1))
		b.Check(err)
		b.AwaitBatch(batch.ID, protocol.Counts{Total: 1, Completed: 1})
		got = append(got, fmt.Sprint(len(b.Provider.Requests()), "/", strings.Count(b.ToolsRun(), "post")))
	}
	b.Expect("calls and writes after each scan", strings.Join(got, " "), "2/1 4/2 6/3 6/3 6/3 6/3")
}

func TestADecisionHasTheTokensNameWhateverTheCallerClaims(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, fleettest.Options{})
	f.Write("pipelines/test.yaml", `steps: [{name: a, agent: first, approval: required}]`)
	ana, ben := named("ana", "red", protocol.Member), named("ben", "red", protocol.Approver)
	request := fleettest.BatchRequest(1)
	request.Comment, request.TriggeredBy = true, "ben"
	batch, err := f.SubmitBatch(f.Ctx, ana, request, fleettest.Tickets(1))
	f.Check(err)
	run := f.AwaitRun(protocol.TicketRunID(batch.ID, 1), protocol.Paused)
	_, err = f.Decide(f.Ctx, ben, run.ID, protocol.Decision{Approved: true, By: "ana"})
	f.Check(err)
	f.AwaitRun(run.ID, protocol.Completed)
	writes, err := f.RunWrites(f.Ctx, ana, run.ID)
	f.Check(err)
	write, err := f.RejectWrite(f.Ctx, ben, run.ID, protocol.WriteDecision{Digest: writes[0].Digest, By: "ana"})
	f.Check(err)
	transcripts, err := f.Transcripts(f.Ctx, ana, run.ID)
	f.Check(err)
	if decision := transcripts[0].Entries[1].Decision; run.Owner != ana.Owner || batch.Owner != ana.Owner || decision.By != "ben" || write.By != "ben" {
		t.Errorf("started by %+v and %+v, approved by %s, rejected by %s", batch.Owner, run.Owner, decision.By, write.By)
	}
}

func TestTheSharedTokenCannotSignAsAPerson(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, fleettest.Options{})
	_, err := f.CreateToken(f.Ctx, service.Process, protocol.TokenRequest{Name: "Ben", Role: protocol.Admin})
	f.Check(err)
	for claimed, want := range map[string]string{"ben": "ben (shared token)", "release bot": "release bot"} {
		run := f.AwaitRun(f.Submit(`steps: [{name: a, agent: first, approval: required}]`, ""), protocol.Paused)
		_, err = f.Decide(f.Ctx, service.Process, run.ID, protocol.Decision{By: claimed})
		f.Check(err)
		transcripts, err := f.Transcripts(f.Ctx, service.Process, run.ID)
		f.Check(err)
		if got := transcripts[0].Entries[1].Decision.By; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAStoppedTurnSaysHowMuchOfTheChatsCostIsAWorstCase(t *testing.T) {
	t.Parallel()
	held, _ := fleettest.Latch(t)
	f := fleettest.Start(t, fleettest.Options{Provider: fleettest.Holding("first", held)})
	chat, err := f.StartChat(f.Ctx, service.Process, protocol.ChatRequest{Agent: "first"})
	f.Check(err)
	reply, err := f.Say(f.Ctx, service.Process, chat.ID, protocol.ChatMessage{Text: "Hello"})
	f.Check(err)
	f.AwaitInFlight(1)
	f.Check(f.CancelChatTurn(f.Ctx, service.Process, chat.ID))
	charged := f.AwaitRun(reply.Run.ID, protocol.Cancelled).Cost
	chat, err = f.GetChat(f.Ctx, service.Process, chat.ID)
	turns, turnsErr := f.ChatTurns(f.Ctx, service.Process, chat.ID, protocol.Page{Limit: 1})
	if err != nil || turnsErr != nil || charged == 0 || chat.EstimatedCost != charged || turns[0].EstimatedCost != charged {
		t.Errorf("%s was charged, and the chat is %+v with %+v: %v, %v", charged, chat, turns, err, turnsErr)
	}
}

func TestAChatKeepsWhoSpokeAndWhoChangedItsCap(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, fleettest.Options{})
	ana, admin := named("ana", "red", protocol.Member), named("zoe", "ops", protocol.Admin)
	chat, err := f.StartChat(f.Ctx, ana, protocol.ChatRequest{Agent: "first", MaxCost: new(protocol.Money(1))})
	f.Check(err)
	f.Check(f.ResumeChat(f.Ctx, ana, chat.ID, protocol.ResumeRequest{MaxCost: new(protocol.Money(2))}))
	reply, err := f.Say(f.Ctx, admin, chat.ID, protocol.ChatMessage{Text: "Hello"})
	f.Check(err)
	f.AwaitRun(reply.Run.ID, protocol.Paused)
	f.Check(f.ResumeChat(f.Ctx, admin, chat.ID, protocol.ResumeRequest{MaxCost: new(protocol.Dollar)}))
	turn := f.AwaitRun(reply.Run.ID, protocol.Completed)
	chat, err = f.GetChat(f.Ctx, ana, chat.ID)
	f.Check(err)
	var changes []string
	for _, change := range chat.CapChanges {
		changes = append(changes, fmt.Sprintf("%s %d %d", change.By, int64(change.From), int64(change.To)))
	}
	if got := strings.Join(changes, ", "); got != "ana 1 2, zoe 2 1000000000" || turn.Owner != (protocol.Owner{User: "zoe", Team: "red"}) {
		t.Errorf("the cap's changes are %q, and the turn is %+v's", got, turn.Owner)
	}
}

func TestRetentionLeavesNothingInATeamsLists(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, fleettest.Options{Retention: time.Millisecond})
	f.Write("pipelines/test.yaml", fleettest.PlainStep)
	ana, request := named("ana", "red", protocol.Member), fleettest.BatchRequest(2)
	request.Comment = true
	_, err := f.SubmitBatch(f.Ctx, ana, request, fleettest.Tickets(2))
	f.Check(err)
	_, err = f.SubmitRun(f.Ctx, ana, protocol.RunRequest{Submission: request.Submission, Ticket: &protocol.Ticket{Key: "AB-1"}})
	f.Check(err)
	_, err = f.StartChat(f.Ctx, ana, protocol.ChatRequest{Agent: "first"})
	f.Check(err)
	// The ledger and the budgets' counters outlast the work.
	rig.Eventually(t, "only the team's money to be left", func() bool {
		writes, err := f.OpenWrites(f.Ctx, service.Process, wholeList)
		f.Check(err)
		for _, write := range writes {
			_, err := f.RejectWrite(f.Ctx, service.Process, write.Run, protocol.WriteDecision{Digest: write.Digest})
			f.Check(err)
		}
		keys := f.Redis.Do("KEYS", "*team:red:*")
		return strings.Count(keys, "team:red:") == 3 && strings.Count(keys, "period:") == 2 && strings.Contains(keys, "ledger:")
	})
}

func TestOneTeamsWideBatchDoesNotHoldUpAnothers(t *testing.T) {
	t.Parallel()
	held, release := fleettest.Latch(t)
	f := fleettest.Start(t, fleettest.Options{Slots: 20, Provider: fleettest.Holding("first", held)})
	f.Write("pipelines/test.yaml", fleettest.PlainStep)
	wide, err := f.SubmitBatch(f.Ctx, named("ana", "red", protocol.Approver), fleettest.BatchRequest(40), fleettest.Tickets(40))
	f.Check(err)
	f.AwaitInFlight(16)
	other, err := f.SubmitBatch(f.Ctx, named("ben", "blue", protocol.Admin), protocol.BatchRequest{
		Submission: protocol.Submission{Agent: "second"}, Concurrency: 40,
	}, fleettest.Tickets(2))
	f.Check(err)
	f.AwaitBatch(other.ID, protocol.Counts{Total: 2, Completed: 2})
	release()
	if other.Concurrency != 40 || !strings.Contains(strings.Join(wide.Notices, ""), "runs 16 tickets at once") {
		t.Errorf("the admin's batch runs %d at once, and the other's notices are %q", other.Concurrency, wide.Notices)
	}
}
