package rescan_test

import (
	"log/slog"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"agentfleet/internal/store"
	"agentfleet/internal/store/engine/memory"
	"agentfleet/internal/store/rescan"
	"agentfleet/protocol"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// scan is a run on the test's one ticket. Its step makes a write unless it is silent, and then fails.
type scan struct {
	content, definitions      string
	dryRun, silent, alsoReads bool
	stillRunning              bool
}

func (sc scan) save(t *testing.T, s *store.Store) protocol.Run {
	t.Helper()
	time.Sleep(time.Hour)
	ctx, id := t.Context(), protocol.NewRunID()
	must(t, s.CreateRun(ctx, protocol.Run{
		ID: id, Key: "AB-1", Origin: protocol.Origin{DryRun: sc.dryRun},
		Scan: &protocol.Scan{Subject: "AB-1", Content: sc.content, Definitions: sc.definitions, Cause: protocol.RerunFirst},
	}, store.Submission{Snapshot: &protocol.Snapshot{}}, "", &protocol.Ticket{Key: "AB-1"}))
	advance := func(status protocol.Status, next store.Transition) protocol.Run {
		run, err := s.Run(ctx, id)
		must(t, err)
		next.State.Status, next.Steps = status, map[string]protocol.StepState{"a": {Status: status, Attempts: 1}}
		_, err = s.Advance(ctx, run, next)
		must(t, err)
		return run.Run
	}
	run := advance(protocol.Running, store.Transition{Dispatch: []protocol.Dispatch{{Task: protocol.Task{Step: "a", Attempt: 1}}}})
	if !sc.silent {
		lease, err := s.Claim(ctx, store.JobID{Run: id, Step: "a"}, time.Minute, slog.New(slog.DiscardHandler))
		must(t, err)
		must(t, lease.Observe(ctx, store.Observation{Use: protocol.ToolUse{
			Tool: "post", Write: "w", Effect: protocol.EffectWrite, Outcome: protocol.ToolSucceeded, AlsoReads: sc.alsoReads,
		}}))
	}
	if !sc.stillRunning {
		advance(protocol.Failed, store.Transition{Stop: []string{"a"}})
	}
	return run
}

func TestAScanFindsTheLatestWritesForTheSameContentAndDefinitions(t *testing.T) {
	const none = -1
	for name, test := range map[string]struct {
		earlier []scan
		want    int
	}{
		"the first scan":                   {nil, none},
		"the later of two":                 {[]scan{{}, {}}, 1},
		"behind many scans with no writes": {append([]scan{{}}, slices.Repeat([]scan{{silent: true}}, 9)...), 0},
		"behind other definitions":         {[]scan{{}, {definitions: "other"}}, 0},
		"content that was changed back":    {[]scan{{}, {content: "other"}}, none},
		"a dry run":                        {[]scan{{dryRun: true}}, none},
		"a write that also reads":          {[]scan{{alsoReads: true}}, none},
		"a step that has not ended":        {[]scan{{stillRunning: true}}, none},
	} {
		synctest.Test(t, func(t *testing.T) {
			s, err := store.Open(t.Context(), memory.New())
			must(t, err)
			var want []string
			for i, earlier := range test.earlier {
				if run := earlier.save(t, s); i == test.want {
					want = []string{run.ID}
				}
			}
			run := scan{}.save(t, s)
			writes, err := rescan.Writes(t.Context(), s, run, "a")
			if err != nil || !slices.EqualFunc(writes, want, func(write protocol.ToolWrite, run string) bool { return write.Run == run }) {
				t.Errorf("%s: found %+v, want the write of %v: %v", name, writes, want, err)
			}

			run.Scan.Cause = ""
			if writes, err := rescan.Writes(t.Context(), s, run, "a"); err != nil || len(writes) > 0 {
				t.Errorf("%s: a scan that reuses nothing found %+v: %v", name, writes, err)
			}
		})
	}
}
