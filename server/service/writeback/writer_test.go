package writeback

import (
	"runtime"
	"strings"
	"testing"
	"time"

	"agentfleet/internal/store"
	"agentfleet/internal/store/engine/memory"
	"agentfleet/internal/ticket/tracker/trackertest"
	"agentfleet/protocol"
)

var brief = Timing{Send: time.Minute, Settle: 200 * time.Millisecond}

// fixture is a store and a writer for a loopback tracker with one issue.
type fixture struct {
	*testing.T
	*Writer
	site *trackertest.Server
}

func newFixture(t *testing.T, site *trackertest.Server) fixture {
	t.Helper()
	records, err := store.Open(t.Context(), memory.New())
	if err != nil {
		t.Fatal(err)
	}
	return fixture{t, New(records, nil, site.Getenv(), brief), site}
}

func onEach(t *testing.T, test func(fixture)) {
	t.Parallel()
	for _, kind := range []trackertest.Kind{trackertest.Cloud, trackertest.DataCenter, trackertest.GitHub} {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			test(newFixture(t, trackertest.New(t, kind, 1)))
		})
	}
}

func (o fixture) check(err error) {
	o.Helper()
	if err != nil {
		o.Fatal(err)
	}
}

// scan stages an output as a comment on the issue.
func (o fixture) scan(output string) protocol.Write {
	o.Helper()
	return o.scanOf(protocol.Ticket{Key: o.site.Key(1), Title: "A ticket", URL: o.site.Page(1)}, output)
}

func (o fixture) scanOf(subject protocol.Ticket, output string) protocol.Write {
	o.Helper()
	// Scans are ordered by the millisecond, so each starts in a new one.
	for last := time.Now().UnixMilli(); time.Now().UnixMilli() == last; {
		runtime.Gosched()
	}
	run := protocol.Run{Origin: protocol.Origin{Pipeline: "scan", Comment: true}, ID: protocol.NewRunID(), Key: subject.Key}
	snapshot := &protocol.Snapshot{Plan: protocol.Plan{Name: "scan", Steps: []protocol.Step{{Name: "judge", Agent: "judge"}}}}
	o.check(o.store.CreateRun(o.Context(), run, store.Submission{Snapshot: snapshot}, "", &subject))
	return o.complete(run.ID, output)
}

func (o fixture) run(id string) *store.Run {
	o.Helper()
	run, err := o.store.Run(o.Context(), id)
	o.check(err)
	return run
}

func (o fixture) complete(id, output string) protocol.Write {
	o.Helper()
	_, err := o.store.Advance(o.Context(), o.run(id), store.Transition{
		State: protocol.RunState{Status: protocol.Completed, EndedAt: time.Now()},
		Steps: map[string]protocol.StepState{"judge": {Status: protocol.Completed, Output: output, Structured: strings.HasPrefix(output, "{")}},
	})
	o.check(err)
	writes, err := o.Writes(o.Context(), o.run(id))
	o.check(err)
	return writes[0]
}

func (o fixture) retry(w protocol.Write, output string) protocol.Write {
	o.Helper()
	o.check(o.store.Reopen(o.Context(), o.run(w.Run), store.Retry{State: protocol.RunState{Status: protocol.Pending}}))
	return o.complete(w.Run, output)
}

func (o fixture) try(w protocol.Write) (protocol.Applied, error) {
	return o.Apply(o.Context(), w.Run, protocol.WriteDecision{Digest: w.Digest, By: "the lead"})
}

func (o fixture) apply(w protocol.Write, status protocol.WriteStatus, detail string) protocol.Applied {
	o.Helper()
	applied, err := o.try(w)
	o.check(err)
	if applied.Status != status || !strings.Contains(applied.Detail, detail) {
		o.Fatalf("got %s (%s), want %s (%s)", applied.Status, applied.Detail, status, detail)
	}
	return applied
}

// want checks how many writes the tracker was sent, and what each of the issue's comments has in it.
func (o fixture) want(writes int, comments ...string) {
	o.Helper()
	got := o.site.Issue(1).Comments
	if len(o.site.Writes()) != writes || len(got) != len(comments) {
		o.Fatalf("got %d writes and %d comments, want %d and %d", len(o.site.Writes()), len(got), writes, len(comments))
	}
	for i, text := range comments {
		if !strings.Contains(got[i].Body, text) {
			o.Errorf("comment %d lacks %q:\n%s", i+1, text, got[i].Body)
		}
	}
}

func (o fixture) wantOpen(count int) {
	o.Helper()
	open, err := o.Open(o.Context(), "", protocol.Page{Limit: 10})
	if err != nil || len(open) != count {
		o.Fatalf("got %d open writes, %v; want %d", len(open), err, count)
	}
}
