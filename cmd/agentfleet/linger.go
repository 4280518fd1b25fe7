package main

import (
	"context"
	"time"

	"agentfleet/server/api"
	"agentfleet/server/local"
)

// A command lingers for at most longestLinger, and looks at its work after each lingerGap.
const longestLinger, lingerGap = 30 * time.Second, 100 * time.Millisecond

// linger keeps the command's own fleet up for a little while, if work that has stopped still has batched calls. Without a
// worker, nothing would cancel the work's provider batches or settle their results.
func (a *app) linger(ctx context.Context, s *local.Session, kind api.Kind, id string) {
	if kind == api.Run {
		// A ticket's run shows what its whole batch awaits.
		if run, err := s.Run(ctx, id); err != nil || run.Batch != "" {
			return
		}
	}
	ctx, cancel := context.WithTimeout(ctx, longestLinger)
	defer cancel()
	for announced := false; s.RunsWork(); announced = true {
		// The caller reads the work next, and reports any error then.
		if progress, err := s.Progress(ctx, kind, id); err != nil || progress.Awaited == nil {
			return
		}
		if !announced {
			a.err.Say("Waiting up to %s for the provider to end what it has begun.", longestLinger)
		}
		select {
		case <-ctx.Done():
		case <-time.After(lingerGap):
		}
	}
}
