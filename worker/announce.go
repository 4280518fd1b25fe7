package worker

import (
	"context"
	"time"

	"agentfleet/internal/store/registry"
	"agentfleet/protocol"
)

const (
	// A worker announces itself three times in a lease, within these bounds, and is listed until it has
	// missed three announcements.
	shortestAnnounceGap, longestAnnounceGap = time.Second, 5 * time.Second
	missedGaps                              = 3
	// withdrawTimeout is short, since the entry expires by itself.
	withdrawTimeout = time.Second
)

// Slots returns how many steps the worker may run at once, and how many it is running.
func (w *Worker) Slots() (all, inUse int) { return w.config.Slots, int(w.inUse.Load()) }

// Announce keeps the worker on the fleet's list until ctx ends, and then takes it off.
func (w *Worker) Announce(ctx context.Context, name, version string) {
	started := time.Now()
	gap := min(max(w.config.Lease/missedGaps, shortestAnnounceGap), longestAnnounceGap)
	for ctx.Err() == nil {
		info := protocol.WorkerInfo{Name: name, Version: version, Draining: w.draining.Load()}
		info.Slots, info.SlotsInUse = w.Slots()
		if err := registry.Announce(ctx, w.config.Store.DB, w.id, info, time.Since(started), missedGaps*gap); err != nil {
			w.config.Log.Debug("this worker may be missing from the fleet's list", "error", err)
		}
		select {
		case <-ctx.Done():
		case <-time.After(gap):
		}
	}
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), withdrawTimeout)
	defer cancel()
	if err := registry.Withdraw(last, w.config.Store.DB, w.id); err != nil {
		w.config.Log.Debug("this worker stays on the fleet's list for a few seconds more", "error", err)
	}
}
