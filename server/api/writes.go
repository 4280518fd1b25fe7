package api

import (
	"context"
	"fmt"
	"net/http"

	"agentfleet/protocol"
	"agentfleet/server/service"
)

func (h handler) openWrites(w http.ResponseWriter, r *http.Request) error {
	return replyPage(w, r, func(page protocol.Page) ([]protocol.Write, error) {
		return h.Service.OpenWrites(r.Context(), caller(r), page)
	})
}

func (h handler) runWrites(w http.ResponseWriter, r *http.Request) error {
	writes, err := h.Service.RunWrites(r.Context(), caller(r), r.PathValue("id"))
	if err != nil {
		return err
	}
	return replyPageOf(w, r, writes)
}

// batchWrites pages by ticket, so a short page is not the last one.
func (h handler) batchWrites(w http.ResponseWriter, r *http.Request) error {
	batch, err := h.Service.GetBatch(r.Context(), caller(r), r.PathValue("id"))
	if err != nil {
		return err
	}
	return replyPage(w, r, func(page protocol.Page) ([]protocol.Write, error) {
		if next := page.Offset + page.Limit; next < batch.Counts.Total {
			w.Header().Set("Link", fmt.Sprintf(`<%s?limit=%d&offset=%d>; rel="next"`, r.URL.EscapedPath(), page.Limit, next))
		}
		return h.Service.BatchWrites(r.Context(), caller(r), batch.ID, page)
	})
}

// decideWrite serves applying or rejecting.
func decideWrite[Reply any](decide func(context.Context, service.Principal, string, protocol.WriteDecision) (Reply, error)) endpoint {
	return func(w http.ResponseWriter, r *http.Request) error {
		decision, err := decode[protocol.WriteDecision](w, r, maxValueBytes)
		if err != nil {
			return err
		}
		outcome, err := decide(r.Context(), caller(r), r.PathValue("id"), decision)
		if err != nil {
			return err
		}
		return reply(w, http.StatusOK, outcome)
	}
}

// OpenWrites lists the fleet's writes that are still to be applied or rejected.
func (c *Client) OpenWrites(ctx context.Context) ([]protocol.Write, error) {
	return all[protocol.Write](ctx, c, "/v1/writes")
}

// Writes lists the writes of a run or a batch, whatever their status.
func (c *Client) Writes(ctx context.Context, kind Kind, id string) ([]protocol.Write, error) {
	if kind == Run {
		return get[[]protocol.Write](ctx, c, kind.path(id)+"/writes")
	}
	batch, err := c.Progress(ctx, kind, id)
	writes := []protocol.Write{}
	for offset := 0; err == nil && offset < batch.Counts.Total; offset += maxPage {
		var page []protocol.Write
		page, err = get[[]protocol.Write](ctx, c, fmt.Sprintf("%s/writes?limit=%d&offset=%d", kind.path(id), maxPage, offset))
		writes = append(writes, page...)
	}
	return writes, err
}

// ApplyWrite posts a run's write. The fleet never posts one twice, so unlike other changes this is repeated
// while the fleet is briefly away.
func (c *Client) ApplyWrite(ctx context.Context, run string, decision protocol.WriteDecision) (protocol.Applied, error) {
	return insist(ctx, c, func() (protocol.Applied, error) {
		return post[protocol.Applied](ctx, c, Run.path(run)+"/writes/apply", decision)
	})
}

// RejectWrite turns a run's write down.
func (c *Client) RejectWrite(ctx context.Context, run string, decision protocol.WriteDecision) (protocol.Write, error) {
	return post[protocol.Write](ctx, c, Run.path(run)+"/writes/reject", decision)
}
