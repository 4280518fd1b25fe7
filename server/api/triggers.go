package api

import (
	"context"
	"net/http"

	"agentfleet/protocol"
)

func (h handler) listTriggers(w http.ResponseWriter, r *http.Request) error {
	triggers, err := h.Triggers(r.Context())
	if err != nil {
		return err
	}
	return replyPageOf(w, r, triggers)
}

// Triggers lists the server's triggers with their last and next firing.
func (c *Client) Triggers(ctx context.Context) ([]protocol.TriggerInfo, error) {
	return all[protocol.TriggerInfo](ctx, c, "/v1/triggers")
}
