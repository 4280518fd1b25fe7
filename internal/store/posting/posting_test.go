package posting_test

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"agentfleet/internal/store"
	"agentfleet/internal/store/engine/memory"
	"agentfleet/internal/store/posting"
	"agentfleet/internal/store/txn"
	"agentfleet/protocol"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// ticket is a store in virtual time, whose runs are all on one ticket and share one thread.
type ticket struct {
	*testing.T
	store *store.Store
}

func withTicket(t *testing.T, test func(ticket)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		s, err := store.Open(t.Context(), memory.New())
		must(t, err)
		test(ticket{t, s})
	})
}

func (t ticket) newRun() string {
	t.Helper()
	run := protocol.Run{ID: protocol.NewRunID(), Key: "AB-1"}
	must(t.T, t.store.CreateRun(t.Context(), run, store.Submission{Snapshot: &protocol.Snapshot{}}, "", nil))
	return run.ID
}

func (t ticket) run(id string) *store.Run {
	t.Helper()
	run, err := t.store.Run(t.Context(), id)
	must(t.T, err)
	return run
}

func (t ticket) posting(run string) *posting.Posting {
	t.Helper()
	p, err := posting.Read(t.Context(), t.store.DB, store.Staged{Run: t.run(run), Kind: protocol.WriteTicket}, "thread")
	must(t.T, err)
	return p
}

func TestOfConcurrentIntentsOnAThreadOnlyOneIsRecorded(t *testing.T) {
	withTicket(t, func(t ticket) {
		run := t.newRun()
		first, sameRun, otherRun := t.posting(run), t.posting(run), t.posting(t.newRun())
		first.Record.Content, first.Thread.Intent.Run = "draft", run
		must(t.T, first.Decide(t.Context()))
		for _, late := range []*posting.Posting{sameRun, otherRun} {
			changed, err := late.Changed(t.Context())
			must(t.T, err)
			if err := late.Decide(t.Context()); !changed || !errors.Is(err, txn.ErrConflict) {
				t.Errorf("changed is %t, and a second intent gave %v", changed, err)
			}
		}
		must(t.T, first.Observe(t.Context()))
		if stored := t.posting(run); stored.Record.Content != "draft" || stored.Thread.Intent.Run != run {
			t.Errorf("the record is %+v and the thread %+v", stored.Record, stored.Thread)
		}
	})
}

func TestARunThatHasChangedTakesAnOutcomeButNoNewIntent(t *testing.T) {
	withTicket(t, func(t ticket) {
		run := t.newRun()
		p := t.posting(run)
		_, err := t.store.Advance(t.Context(), t.run(run), store.Transition{State: protocol.RunState{Status: protocol.Running}})
		must(t.T, err)
		if err := p.Decide(t.Context()); !errors.Is(err, txn.ErrConflict) {
			t.Errorf("the intent gave %v", err)
		}
		must(t.T, p.Observe(t.Context()))
	})
}

func TestAnIntentMarksItsLabelsInAnyCase(t *testing.T) {
	withTicket(t, func(t ticket) {
		must(t.T, t.posting(t.newRun()).Decide(t.Context(), "Ready"))
		for label, want := range map[string]time.Time{"ready": time.Now(), "blocked": {}} {
			if at, err := posting.LabelledAt(t.Context(), t.store.DB, "ab-1", label); err != nil || !at.Equal(want) {
				t.Errorf("%s was added at %v: %v", label, at, err)
			}
		}
	})
}

func TestRetentionKeepsAThreadWhileItsIntentCanTakeEffect(t *testing.T) {
	withTicket(t, func(t ticket) {
		run := t.newRun()
		p := t.posting(run)
		p.Thread.Intent = posting.Intent{Run: run, Until: p.Now().Add(90 * time.Minute)}
		must(t.T, p.Decide(t.Context()))
		for _, want := range []int{0, 1, 0} {
			time.Sleep(time.Hour)
			if deleted, err := posting.Expire(t.Context(), t.store.DB, time.Minute, 10); err != nil || deleted != want {
				t.Errorf("deleted %d threads, want %d: %v", deleted, want, err)
			}
		}
		if thread := t.posting(run).Thread; thread.Intent.Run != "" {
			t.Errorf("the thread is still %+v", thread)
		}
	})
}
