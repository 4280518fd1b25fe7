package service

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sync/errgroup"

	"agentfleet/config"
	"agentfleet/dispatcher"
	"agentfleet/dispatcher/flow"
	"agentfleet/internal/store"
	"agentfleet/internal/store/engine/bolt"
	"agentfleet/protocol"
)

func TestAnAgentThatWasShownAServersToolsRunsAgain(t *testing.T) {
	snapshot := &protocol.Snapshot{
		Plan:    protocol.Plan{Steps: []protocol.Step{{Name: "a", Agent: "plain", Fallback: &protocol.Fallback{Agent: "wired"}}}},
		Agents:  map[string]protocol.Agent{"wired": {Grant: protocol.Grant{Tools: []string{"wiki.*"}}}},
		Toolbox: protocol.Toolbox{Servers: map[string]protocol.MCPServer{"wiki": {}}},
	}
	for fellBack, want := range map[bool]protocol.RerunCause{false: "", true: protocol.RerunOutside} {
		earlier := &store.Run{
			Run:   protocol.Run{Scan: &protocol.Scan{}},
			Steps: map[string]protocol.StepState{"a": {Status: protocol.Completed, Attempts: 1, InFallback: fellBack}},
		}
		if got := rerunCause(earlier.Scan, earlier, snapshot); got != want {
			t.Errorf("fallback %t: got %q, want %q", fellBack, got, want)
		}
	}
}

func TestAnAgentThatWroteThroughAServerIsReused(t *testing.T) {
	snapshot := &protocol.Snapshot{
		Plan:    protocol.Plan{Steps: []protocol.Step{{Name: "a", Agent: "wired"}}},
		Agents:  map[string]protocol.Agent{"wired": {Grant: protocol.Grant{Tools: []string{"wiki.*"}}}},
		Toolbox: protocol.Toolbox{Servers: map[string]protocol.MCPServer{"wiki": {}}},
	}
	for read, want := range map[bool]protocol.RerunCause{false: "", true: protocol.RerunOutside} {
		earlier := &store.Run{
			Run:   protocol.Run{Scan: &protocol.Scan{}},
			Steps: map[string]protocol.StepState{"a": {Status: protocol.Completed, Attempts: 1, Wrote: true, Outside: read}},
		}
		if got := rerunCause(earlier.Scan, earlier, snapshot); got != want {
			t.Errorf("read %t: got %q, want %q", read, got, want)
		}
	}
}

// BenchmarkReuse loads a batch whose every ticket is unchanged, on the embedded store.
func BenchmarkReuse(b *testing.B) {
	for _, size := range []int{1_000, 10_000, 100_000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			submit := scannedOnce(b, size)
			for b.Loop() {
				if batch := submit(); batch.Reused != size {
					b.Fatalf("%d tickets were reused", batch.Reused)
				}
			}
		})
	}
}

// scannedOnce gives every ticket a result, and returns what submits them again.
func scannedOnce(b *testing.B, size int) (submit func() protocol.BatchView) {
	check := func(err error) {
		if err != nil {
			b.Fatal(err)
		}
	}
	ctx, dir := b.Context(), b.TempDir()
	check(os.Mkdir(filepath.Join(dir, "pipelines"), 0o755))
	check(os.WriteFile(filepath.Join(dir, "pipelines", "lint.yaml"), []byte("steps: [{name: lint, tool: ticket.lint}]"), 0o644))
	records, err := bolt.Open(filepath.Join(dir, "store.db"))
	check(err)
	b.Cleanup(func() { records.Close() })
	kept, err := store.Open(ctx, records)
	check(err)
	s := New(Config{
		Store: kept, Dispatcher: dispatcher.New(dispatcher.Config{Store: kept}), Workspace: func() *config.Workspace { return config.Load(dir) },
		BatchConcurrency: 1, Log: slog.New(slog.DiscardHandler),
	})
	request := protocol.BatchRequest{Submission: protocol.Submission{Pipeline: "lint"}, Changed: true}
	submit = func() protocol.BatchView {
		batch, err := s.SubmitBatch(ctx, Process, request, func(yield func(protocol.BatchTicket, error) bool) {
			for i := range size {
				if !yield(protocol.BatchTicket{Ticket: protocol.Ticket{Key: fmt.Sprint("AB-", i), Title: "A ticket"}}, nil) {
					return
				}
			}
		})
		check(err)
		return batch
	}
	ids := make([]string, size)
	for i, batch := 0, submit(); i < size; i++ {
		ids[i] = protocol.TicketRunID(batch.ID, i+1)
	}
	done := flow.State{Run: protocol.RunState{Status: protocol.Completed}, Steps: map[string]protocol.StepState{
		"lint": {Status: protocol.Completed, Attempts: 1, Structured: true, Output: `{"lint":[{"rule":"no_owner","message":"Nobody is assigned."}]}`},
	}}
	var group errgroup.Group
	group.SetLimit(64)
	for _, id := range ids {
		group.Go(func() error {
			run, err := kept.Run(ctx, id)
			if err == nil {
				_, err = kept.Advance(ctx, run, store.Transition{State: done.Run, Steps: done.Steps})
			}
			return err
		})
	}
	check(group.Wait())
	return submit
}
