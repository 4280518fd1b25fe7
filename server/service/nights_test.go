package service_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"agentfleet/e2e/fleettest"
	"agentfleet/e2e/rig"
	"agentfleet/protocol"
	"agentfleet/server/service"
	"agentfleet/worker/model/modeltest"
)

// backlog is a fleet that scans the same tickets night after night. Each answer is new, and so shows which call it came from.
type backlog struct {
	*fleettest.Fleet
	tickets []protocol.BatchTicket
}

var wholeList = protocol.Page{Limit: 1000}

func newBacklog(t *testing.T, size int) *backlog {
	t.Helper()
	b := &backlog{Fleet: fleettest.Start(t, fleettest.Options{Provider: modeltest.Options{Script: func(request modeltest.Request) modeltest.Answer {
		return modeltest.Answer{Text: fmt.Sprint("Answer ", request.Number)}
	}}})}
	b.Write("pipelines/test.yaml", `skip: ticket.done
steps:
- {name: a, agent: first, input: "${input} ${ticket.related}"}
- {name: save, tool: artifact.save, params: {name: note.md, content: "${steps.a.output}"}}
after_batch: [{name: b, agent: second}]`)
	for i := 1; i <= size; i++ {
		b.tickets = append(b.tickets, protocol.BatchTicket{Ticket: protocol.Ticket{
			Key: fmt.Sprint("AB-", i), Project: "AB", Title: fmt.Sprint("Title ", i), Description: strings.Repeat("Some words. ", 100), Done: i == size,
		}})
	}
	return b
}

func (b *backlog) night() protocol.BatchView {
	b.T.Helper()
	request := fleettest.BatchRequest(8)
	request.Changed, request.Comment = true, true
	batch, err := b.SubmitBatch(b.Ctx, service.Process, request, func(yield func(protocol.BatchTicket, error) bool) {
		for _, next := range b.tickets {
			yield(next, nil)
		}
	})
	b.Check(err)
	b.AwaitBatch(batch.ID, protocol.Counts{Total: len(b.tickets), Completed: len(b.tickets) - 1, Skipped: 1})
	return b.read(batch.ID)
}

func (b *backlog) read(id string) protocol.BatchView {
	b.T.Helper()
	batch, err := b.DescribeBatch(b.Ctx, service.Process, id)
	b.Check(err)
	batch.Tickets, err = b.BatchTickets(b.Ctx, service.Process, id, wholeList)
	b.Check(err)
	return batch
}

// wantStaged checks that each ticket that ran has one write waiting, and that the write is the batch's.
func (b *backlog) wantStaged(batch protocol.BatchView) {
	b.T.Helper()
	writes, err := b.OpenWrites(b.Ctx, service.Process, wholeList)
	b.Check(err)
	listed, err := b.Store.CountStaged(b.Ctx, "")
	b.Check(err)
	if len(writes) != batch.Counts.Completed || int(listed) != len(writes) || slices.ContainsFunc(writes, func(w protocol.Write) bool { return w.Batch != batch.ID }) {
		b.T.Fatalf("%d are listed, and %+v wait; want %d of %s", listed, writes, batch.Counts.Completed, batch.ID)
	}
}

// wantResult checks a run's answer, both as the step's output and as the artifact that quotes it.
func (b *backlog) wantResult(run, want string) {
	b.T.Helper()
	artifact, err := b.Artifact(b.Ctx, service.Process, run, "note.md")
	if got := b.RunView(run).Steps[0].Output; got != want || artifact.Content != want || err != nil {
		b.T.Fatalf("run %s has %q and the artifact %q, %v; want %q", run, got, artifact.Content, err, want)
	}
}

// storedBytes leaves out Redis's records of recent transactions.
func (b *backlog) storedBytes() int {
	size, err := strconv.Atoi(b.Redis.Do("EVAL", `local sum = 0
for _, key in ipairs(redis.call('KEYS', '*')) do
  if not string.find(key, '}/replays') then sum = sum + redis.call('MEMORY', 'USAGE', key, 'SAMPLES', 0) end
end
return sum`, "0"))
	b.Check(err)
	return size
}

func TestANightWithNoChangeStoresLittleAndLeavesOneWriteForEachTicket(t *testing.T) {
	t.Parallel()
	b := newBacklog(t, 40)
	first := b.night()
	b.night()
	before, calls := b.storedBytes(), len(b.Provider.Requests())
	// An export's time of the last update changes when agentfleet comments, and makes no ticket run again.
	for i := range b.tickets {
		b.tickets[i].Fields = map[string]json.RawMessage{"Updated": json.RawMessage(`"2027-01-03 02:00"`)}
	}
	last := b.night()
	if each := (b.storedBytes() - before) / len(b.tickets); each > 500 || len(b.Provider.Requests()) != calls {
		t.Errorf("the night stored %d bytes a ticket, and made %d calls", each, len(b.Provider.Requests())-calls)
	}
	b.wantStaged(last)
	for i, old := range b.read(first.ID).Tickets[:39] {
		if now := last.Tickets[i]; old.Write.Status != protocol.WriteSuperseded || now.Output != old.Output || now.Title != old.Title || now.ReusedFrom.Run != old.Run {
			t.Fatalf("the first night has %+v, and the last %+v", old, now)
		}
	}
	subject, _, err := b.Subject(b.Ctx, service.Process, last.Tickets[39].Run)
	if err != nil || !subject.Done || string(subject.Fields["Updated"]) != `"2027-01-03 02:00"` || last.Overview.Output != first.Overview.Output {
		t.Errorf("the skipped ticket is %+v, %v, and the overview %+v", subject, err, last.Overview)
	}

	b.tickets[0].Description = "Edited"
	b.wantStaged(b.night())
}

func TestARetryChangesNoOtherNightsResult(t *testing.T) {
	t.Parallel()
	b := newBacklog(t, 2)
	nights := []protocol.BatchView{b.night(), b.night(), b.night()}
	run := func(night int) string { return nights[night].Tickets[0].Run }
	source := b.Retry(run(0), protocol.RetryRequest{From: "a"}, protocol.Completed).Steps[0].Output
	reused := b.Retry(run(1), protocol.RetryRequest{From: "a"}, protocol.Completed).Steps[0].Output
	if source == "Answer 1" || reused == "Answer 1" || source == reused {
		t.Fatalf("the retries gave %q and %q", source, reused)
	}
	b.wantResult(run(0), source)
	b.wantResult(run(1), reused)
	b.wantResult(run(2), "Answer 1")
	b.wantStaged(nights[2])
	b.wantResult(b.night().Tickets[0].Run, "Answer 1")
}

func TestRetentionKeepsWhatALaterBatchReusesAndTheWritesThatWait(t *testing.T) {
	t.Parallel()
	b := newBacklog(t, 3)
	first := b.night()
	b.tickets[0].Description = "Edited"
	second, last := b.night(), b.night()
	expire := func(batches ...string) {
		rig.Eventually(t, "the batches to be deleted", func() bool {
			_, err := b.Store.Expire(b.Ctx, -time.Hour, 10)
			b.Check(err)
			return !slices.ContainsFunc(batches, func(id string) bool { return b.Redis.Do("KEYS", "*"+id) != "[]" })
		})
	}
	expire(first.ID, second.ID)
	b.wantStaged(last)
	for i, ticket := range b.read(last.ID).Tickets {
		if ticket.Output != last.Tickets[i].Output || ticket.Title != last.Tickets[i].Title || ticket.Status != last.Tickets[i].Status {
			t.Errorf("the ticket was %+v, and is %+v", last.Tickets[i], ticket)
		}
	}
	transcripts, err := b.Transcripts(b.Ctx, service.Process, last.Tickets[1].ReusedFrom.Run)
	if _, gone := b.GetRun(b.Ctx, service.Process, first.Tickets[0].Run); err != nil || len(transcripts) == 0 || !protocol.IsRefusal(gone, protocol.NotFound) {
		t.Errorf("the reused run has %d transcripts, %v; reading the outdated one gave %v", len(transcripts), err, gone)
	}

	writes, err := b.OpenWrites(b.Ctx, service.Process, wholeList)
	b.Check(err)
	for _, write := range writes {
		_, err := b.RejectWrite(b.Ctx, service.Process, write.Run, protocol.WriteDecision{Digest: write.Digest})
		b.Check(err)
	}
	expire(last.ID)
	if b.HoldsWork() {
		t.Errorf("Redis still has %s", b.Redis.Do("KEYS", "*"))
	}
}

func TestADamagedResultRunsAgainAndItsBatchCanBeDeleted(t *testing.T) {
	t.Parallel()
	b := newBacklog(t, 3)
	first, second := b.night(), b.night()
	b.Redis.Do("HSET", "{agentfleet}:work:"+first.Tickets[0].Run, "step:a", "{")
	b.Redis.Do("HSET", "{agentfleet}:work:"+first.Tickets[2].Run, "ticket", "{")
	third := b.night()
	if third.Tickets[0].Reused() || !third.Tickets[1].Reused() {
		t.Errorf("got %+v", third.Tickets)
	}
	b.wantStaged(third)
	for _, night := range []protocol.BatchView{first, second, third} {
		_, err := b.DeleteBatch(b.Ctx, service.Process, night.ID)
		b.Check(err)
	}
	if b.HoldsWork() {
		t.Errorf("Redis still has %s", b.Redis.Do("KEYS", "*"))
	}
}
