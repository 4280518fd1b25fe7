package dispatcher

import (
	"context"
	"time"

	"agentfleet/internal/store/counters"
	"agentfleet/internal/store/txn"
)

// pruneMetrics runs whatever the retention setting is, since every scrape reads all series.
func (d *Dispatcher) pruneMetrics(ctx context.Context) (time.Duration, error) {
	return time.Hour, txn.IgnoreConflict(counters.Prune(ctx, d.store.DB))
}
