package api

import (
	"context"
	"net/http"

	"agentfleet/protocol"
)

func (h handler) listWorkers(w http.ResponseWriter, r *http.Request) error {
	workers, err := h.Service.Workers(r.Context(), caller(r))
	if err != nil {
		return err
	}
	return replyPageOf(w, r, workers)
}

// Workers lists the workers that are alive, by name.
func (c *Client) Workers(ctx context.Context) ([]protocol.WorkerInfo, error) {
	return all[protocol.WorkerInfo](ctx, c, "/v1/workers")
}
