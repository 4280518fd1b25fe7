package posting

import (
	"context"

	"agentfleet/internal/store"
	"agentfleet/internal/store/txn"
)

// Keep gives a restored store what the store that it replaces knows of trackers and repositories: the threads, and what
// became of the writes that were still staged at the backup.
func Keep(ctx context.Context, restored *store.Store, replaced *txn.DB) error {
	if err := restored.DB.CopyNewer(ctx, replaced, threadsKey, threadKey); err != nil {
		return err
	}
	return restored.KeepWriteRecords(ctx, replaced)
}
