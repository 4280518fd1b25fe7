package protocol

// The refusals of the store's commands on Redis.
var (
	ErrRedisBackup = Refuse(Conflict, "the store is Redis, which makes its own backups: run \"redis-cli --rdb FILE\" at any time; "+
		"docs/deployment.md has the steps")
	ErrRedisRestore = Refuse(Conflict, "the store is Redis: stop the dispatchers and workers, and start Redis from its backup; "+
		"docs/deployment.md has the steps")
	ErrRedisCompact = Refuse(Conflict, "the store is Redis, which frees memory as work is deleted; "+
		"to take deleted text out of its append-only file, run \"redis-cli bgrewriteaof\"")
)

// Compacted is the size of the embedded store's file before and after a compaction.
type Compacted struct {
	BytesBefore int64 `json:"bytes_before"`
	BytesAfter  int64 `json:"bytes_after"`
}

// BackedUp is a backup that has been written.
type BackedUp struct {
	File  string `json:"file"`
	Bytes int64  `json:"bytes"`
}

// Restored is what a restore did beyond putting the backup in place.
type Restored struct {
	// Paused has the ids of the batches and single runs that were unfinished.
	Paused []string `json:"paused"`
	// KeptSpend is the cost of the calls that only the replaced store had.
	KeptSpend Money `json:"kept_spend_usd"`
	// DroppedTasks counts the firings, notifications and batch events that the backup's triggers had yet to act on.
	DroppedTasks int      `json:"dropped_trigger_tasks"`
	Notices      []string `json:"notices,omitempty"`
}
