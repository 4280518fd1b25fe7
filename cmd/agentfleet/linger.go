package main

import (
	"context"
	"time"

	"agentfleet/internal/output/terminal"
	"agentfleet/protocol"
	"agentfleet/server/api"
	"agentfleet/server/local"
)

// A command lingers for at most longestLinger, and looks at its work after each lingerGap.
const longestLinger, lingerGap = 30 * time.Second, 100 * time.Millisecond

// linger keeps the command's own fleet up for a little while, if work that has stopped still has batched calls. Without a
// worker, nothing would cancel the work's provider batches or settle their results.
func (a *app) linger(ctx context.Context, s *local.Session, kind api.Kind, id string) {
	ctx, cancel := context.WithTimeout(ctx, longestLinger)
	defer cancel()
	for announced := false; s.RunsWork(); announced = true {
		// The caller reads the work next, and reports any error then.
		if progress, err := s.Progress(ctx, kind, id); err != nil || !awaitsOwnCalls(kind, progress.Summary) {
			return
		}
		if !announced {
			a.err.Say("Waiting up to %s to settle the calls that are left.", longestLinger)
		}
		select {
		case <-ctx.Done():
		case <-time.After(lingerGap):
		}
	}
}

// awaitsOwnCalls is false for a ticket's run, which shows what its whole batch awaits.
func awaitsOwnCalls(kind api.Kind, work protocol.Summary) bool {
	return work.Awaited != nil && (kind != api.Run || work.Awaited.Of == work.ID)
}

// explainAwaited says what work that has stopped still has at a provider, and how to end that.
func (a *app) explainAwaited(screen terminal.Screen, kind api.Kind, work protocol.Summary) {
	if !awaitsOwnCalls(kind, work) {
		return
	}
	screen.Awaited(kind.Noun(), work)
	if cancel := a.program.With(string(kind), "cancel", work.ID); work.Status == protocol.Paused {
		screen.Say("To stop them instead: %s\n", cancel)
	} else {
		screen.Say("A running worker settles them. If none runs, run this again later: %s", cancel)
	}
}
