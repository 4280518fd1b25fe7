package agent

import (
	"context"
	"slices"

	"agentfleet/internal/store/rescan"
	"agentfleet/internal/tool"
	"agentfleet/protocol"
)

// scannedWrites returns what the step wrote when its ticket was last scanned unchanged. Without that list, a
// ticket that runs again only because it read outside data, or failed, would make the same write each night.
func (a *Attempt) scannedWrites(ctx context.Context) ([]protocol.ToolWrite, error) {
	scope := a.scope()
	if !a.Lease.Run.Scan.Reuses() || a.Lease.Run.DryRun || len(scope.Grant.Tools) == 0 || a.transcript().Restarted() {
		return nil, nil
	}
	// Tools that cannot be listed now may be available by the time they are called.
	tools, err := a.Tools.List(ctx, scope)
	if err == nil && !slices.ContainsFunc(tools, func(t tool.Tool) bool { return t.Composite || t.Effect == protocol.EffectWrite }) {
		return nil, nil
	}
	return rescan.Writes(ctx, a.Store, a.Lease.Run, a.Lease.Task.Step)
}

// goesStale reports whether a use keeps a later scan from reusing the result: it read outside data, or failed to
// change it. The output of a successful write does not count, since a fresh output would need a second write.
func goesStale(use *protocol.ToolUse) bool {
	// An intent does not say yet whether a shell's command will save a change.
	alsoRead := use.AlsoReads && use.Outcome != protocol.ToolStarted
	return use.Outside && (use.Effect == protocol.EffectRead || alsoRead || use.Outcome == protocol.ToolFailed)
}
