package service_test

import (
	"encoding/json"
	"strconv"
	"strings"
	"testing"

	"agentfleet/e2e/fleettest"
	"agentfleet/internal/store"
	"agentfleet/internal/store/txn"
	"agentfleet/protocol"
	"agentfleet/server/service"
	"agentfleet/worker/model/modeltest"
)

func (b *backlog) spent() protocol.Money {
	spend, err := b.Spend(b.Ctx, service.Process, protocol.SpendQuery{})
	b.Check(err)
	return spend.Total.Cost
}

// storedText gives every field and item that Redis has.
func (b *backlog) storedText() string {
	return b.Redis.Do("EVAL", `local all = {}
for _, key in ipairs(redis.call('KEYS', '*')) do
  local kind = redis.call('TYPE', key).ok
  local texts = kind == 'hash' and redis.call('HGETALL', key) or kind == 'list' and redis.call('LRANGE', key, 0, -1) or {}
  all[#all + 1] = key .. ' ' .. table.concat(texts, ' ')
end
return table.concat(all, '\n')`, "0")
}

// nightOfCopies scans tickets that differ from the last night's by more than a reference holds, and by nothing that a model sees.
func (b *backlog) nightOfCopies(watcher string) protocol.BatchView {
	for i := range b.tickets {
		b.tickets[i].Fields = map[string]json.RawMessage{"Watchers": json.RawMessage(`"` + strings.Repeat(watcher, 300) + `"`)}
	}
	return b.night()
}

func TestACopyKeepsNoEarlierCopy(t *testing.T) {
	t.Parallel()
	b := newBacklog(t, 2)
	b.night()
	b.nightOfCopies("a")
	// Detaching makes the third night's run a copy whose source is a copy too.
	third := b.night()
	run, err := b.Store.Run(b.Ctx, third.Tickets[0].Run)
	b.Check(err)
	b.Check(txn.IgnoreConflict(b.Store.Detach(b.Ctx, run)))
	b.nightOfCopies("b")
	if deleted, err := b.DeleteBatch(b.Ctx, service.Process, third.ID); deleted.Kept != 0 || err != nil {
		t.Errorf("got %+v, %v", deleted, err)
	}
}

func TestACopyThatOutlivedItsBatchIsNotRetriedAndGoesWithItsTicket(t *testing.T) {
	t.Parallel()
	b := newBacklog(t, 2)
	b.night()
	second := b.nightOfCopies("w")
	b.night()
	_, err := b.DeleteBatch(b.Ctx, service.Process, second.ID)
	b.Check(err)
	kept, err := b.Store.Run(b.Ctx, second.Tickets[0].Run)
	b.Check(err)
	if err := b.Store.Reopen(b.Ctx, kept, store.Retry{}); !protocol.IsRefusal(err, protocol.Conflict) {
		t.Errorf("a retry that the deletion overtook gave %v", err)
	}
	if deleted, err := b.DeleteTicket(b.Ctx, service.Process, protocol.TicketDeletion{Key: "AB-1"}); deleted.Runs != 3 || err != nil {
		t.Errorf("got %+v, %v", deleted, err)
	}
}

func TestDeletingBatchesInAnyOrderKeepsLaterResultsAndTheSpend(t *testing.T) {
	t.Parallel()
	b := newBacklog(t, 3)
	first := b.night()
	want := first.Tickets[0].Output
	second, third, spent := b.nightOfCopies("w"), b.night(), b.spent()
	for _, next := range []protocol.DeletedBatch{{ID: first.ID, Tickets: 3, Kept: 3}, {ID: second.ID, Tickets: 3, Kept: 3}} {
		if got, err := b.DeleteBatch(b.Ctx, service.Process, next.ID); got != next || err != nil {
			t.Fatalf("got %+v, %v; want %+v", got, err, next)
		}
		if got := b.read(third.ID); got.Tickets[0].Output != want || got.Reused != 2 || got.Overview.Output != first.Overview.Output {
			t.Fatalf("the last batch is now %+v", got)
		}
	}
	b.wantStaged(third)
	if err := b.RetryRun(b.Ctx, service.Process, first.Tickets[0].Run, protocol.RetryRequest{From: "a"}); !protocol.IsRefusal(err, protocol.Conflict) {
		t.Errorf("retrying a deleted batch's run gave %v", err)
	}
	_, err := b.DeleteBatch(b.Ctx, service.Process, third.ID)
	b.Check(err)
	if _, err := b.DeleteBatch(b.Ctx, service.Process, third.ID); !protocol.IsRefusal(err, protocol.NotFound) || b.HoldsWork() || b.spent() != spent {
		t.Errorf("deleting again gave %v; %s of %s is recorded, and Redis has %s", err, b.spent(), spent, b.Redis.Do("KEYS", "*"))
	}
}

func TestUnfinishedWorkIsNotDeleted(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, fleettest.Options{Slots: -1})
	id := f.StartBatch(fleettest.OneStep, 2, 1)
	_, ofBatch := f.DeleteBatch(f.Ctx, service.Process, id)
	_, ofTicket := f.DeleteTicket(f.Ctx, service.Process, protocol.TicketDeletion{Key: "AB-2"})
	if !protocol.IsRefusal(ofBatch, protocol.Conflict) || !protocol.IsRefusal(ofTicket, protocol.Conflict) || f.BatchView(id).Counts.Pending != 2 {
		t.Fatalf("got %v and %v", ofBatch, ofTicket)
	}
	f.Check(f.CancelBatch(f.Ctx, service.Process, id))
	if _, err := f.DeleteBatch(f.Ctx, service.Process, id); err != nil || f.HoldsWork() {
		t.Errorf("got %v, and Redis has %s", err, f.Redis.Do("KEYS", "*"))
	}
}

func TestDeletingATicketLeavesNoneOfItsText(t *testing.T) {
	t.Parallel()
	b := newBacklog(t, 4)
	b.tickets[0].Title, b.tickets[0].Description = `Refund "Zebulon" <now>`, "Zebulon's card\nwas charged twice."
	b.tickets[1].Parent = "AB-1"
	b.tickets[1].Fields = map[string]json.RawMessage{"Parent summary": json.RawMessage(`"Refund \"Zebulon\" <now>"`)}
	b.tickets[2].Links = []protocol.Link{{Type: protocol.BlockedBy, Key: "AB-1"}}
	b.Provider.SetScript(func(request modeltest.Request) modeltest.Answer {
		// The blocked ticket's answer quotes its prompt, as JSON.
		if request.System == "first" && strings.Contains(request.Input(), "Title 3") {
			return modeltest.Answer{Text: strconv.Quote(request.Input())}
		}
		return modeltest.Answer{}
	})
	first, second := b.night(), b.night()
	b.Retry(first.Tickets[0].Run, protocol.RetryRequest{From: "a"}, protocol.Completed)
	b.AwaitBatch(first.ID, first.Counts)
	last := b.night()
	_, err := b.DeleteBatch(b.Ctx, service.Process, first.ID)
	b.Check(err)
	single, err := b.SubmitRun(b.Ctx, service.Process, protocol.RunRequest{Submission: protocol.Submission{Pipeline: "test"}, Ticket: &b.tickets[0].Ticket})
	b.Check(err)
	b.AwaitRun(single.ID, protocol.Completed)
	spent := b.spent()

	deleted, err := b.DeleteTicket(b.Ctx, service.Process, protocol.TicketDeletion{Key: "ab-1"})
	if want := (protocol.DeletedTicket{Key: "ab-1", Runs: 4, Related: 2, Batches: 2}); deleted != want || err != nil {
		t.Fatalf("got %+v, %v; want %+v", deleted, err, want)
	}
	for _, id := range []string{second.ID, last.ID} {
		batch := b.read(id)
		text, err := json.Marshal(batch)
		if b.Check(err); strings.Contains(string(text), "Zebulon") || batch.Counts != (protocol.Counts{Total: 4, Completed: 2, Skipped: 2}) ||
			batch.Tickets[1].Output != last.Tickets[1].Output {
			t.Errorf("the batch is now %s", text)
		}
	}
	if stored := b.storedText(); strings.Contains(stored, "Zebulon") || b.spent() != spent ||
		strings.Contains(b.Redis.Do("ZRANGE", "{agentfleet}:finished", "0", "-1"), single.ID) {
		t.Errorf("%s of %s is recorded, and Redis has:\n%s", b.spent(), spent, stored)
	}
	b.wantStaged(b.read(last.ID))
	if _, err := b.DeleteTicket(b.Ctx, service.Process, protocol.TicketDeletion{Key: "AB-1"}); !protocol.IsRefusal(err, protocol.NotFound) {
		t.Errorf("deleting again gave %v", err)
	}
	b.Retry(last.Tickets[1].Run, protocol.RetryRequest{From: "a"}, protocol.Completed)
}

func TestAKeyOfSeveralProjectsIsDeletedInOne(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, fleettest.Options{Provider: fleettest.Answering(modeltest.Answer{Text: `{"ok": true}`})})
	f.Write("pipelines/test.yaml", `steps: [{name: a, agent: first, output_schema: {type: object, properties: {ok: {type: boolean}}}}]`)
	runs := map[string]string{}
	for _, project := range []string{"shop", "billing"} {
		run, err := f.SubmitRun(f.Ctx, service.Process, protocol.RunRequest{
			Submission: protocol.Submission{Pipeline: "test"}, Ticket: &protocol.Ticket{Key: "#7", Title: "A ticket", Project: project},
		})
		f.Check(err)
		runs[project] = f.AwaitRun(run.ID, protocol.Completed).ID
		f.Check(f.CorrectRun(f.Ctx, service.Process, run.ID, protocol.CorrectionRequest{Values: protocol.Vars{"ok": json.RawMessage("false")}}))
	}
	if _, err := f.DeleteTicket(f.Ctx, service.Process, protocol.TicketDeletion{Key: "#7"}); !protocol.IsRefusal(err, protocol.Invalid) {
		t.Fatalf("a key of two projects gave %v", err)
	}
	deleted, err := f.DeleteTicket(f.Ctx, service.Process, protocol.TicketDeletion{Key: "#7", Project: new("Shop")})
	f.Check(err)
	cases, err := f.Cases(f.Ctx, service.Process, "test", wholeList)
	if f.RunView(runs["billing"]); deleted.Runs != 1 || deleted.Corrections != 1 || err != nil || len(cases) != 1 || cases[0].Ticket.Project != "billing" {
		t.Errorf("got %+v, and the cases %+v, %v", deleted, cases, err)
	}
}
