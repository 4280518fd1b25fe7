package outbox

import (
	"context"
	"strings"

	"agentfleet/internal/store/engine"
	"agentfleet/internal/store/txn"
)

// Clear deletes every task and returns how many there were. It also starts the schedules afresh, so that none catches up.
// No dispatcher may be running.
func (o Outbox) Clear(ctx context.Context) (int, error) {
	tasks, err := o.DB.Members(ctx, engine.Range{Key: dueKey, Limit: txn.All})
	if err != nil {
		return 0, err
	}
	triggers, now, err := o.DB.Hash(ctx, triggersKey)
	if err != nil {
		return 0, err
	}
	c := txn.NewChange(now)
	c.Write(engine.Delete{Key: dueKey})
	for _, id := range tasks {
		c.Write(engine.Delete{Key: taskKey(id)})
	}
	for field := range triggers.Values {
		if strings.HasPrefix(field, scheduleField) {
			c.Unset(triggersKey, field)
		}
	}
	return len(tasks), o.DB.Commit(ctx, c)
}
