package api

import (
	"context"
	"fmt"
	"iter"
	"math"

	"agentfleet/internal/output/spool"
	"agentfleet/protocol"
)

var listOpenWrites = declareList(route{id: "listOpenWrites", pattern: "GET /v1/writes", summary: "List the writes that are still to be applied"},
	func(r request, page protocol.Page) ([]protocol.Write, error) {
		return r.Service.OpenWrites(r.ctx, r.who, page)
	})

var listRunWrites = declareWholeList(route{id: "listRunWrites", pattern: "GET /v1/runs/{id}/writes", summary: "List a run's writes"},
	func(r request) ([]protocol.Write, error) { return r.Service.RunWrites(r.ctx, r.who, r.id) })

var getDiff = declare(route{id: "getDiff", pattern: "GET /v1/runs/{id}/diff", summary: "Get a run's change to a repository, with its diff and its check"},
	func(r request) (protocol.ChangeView, error) { return r.Service.Diff(r.ctx, r.who, r.id) })

var listBatchWrites = declareHandler[none, []protocol.Write](route{
	id: "listBatchWrites", pattern: "GET /v1/batches/{id}/writes", summary: "List the writes of a page of tickets; a short page may not be the last",
}, func(r request) error {
	batch, err := readBatch(r)
	if err != nil {
		return err
	}
	return replyPage(r, func(page protocol.Page) ([]protocol.Write, error) {
		if next := page.Offset + page.Limit; next < batch.Counts.Total {
			r.w.Header().Set("Link", fmt.Sprintf(`<%s?limit=%d&offset=%d>; rel="next"`, r.URL.EscapedPath(), page.Limit, next))
		}
		return r.Service.BatchWrites(r.ctx, r.who, batch.ID, page)
	})
})

var applyWrite = declareWithBody(route{id: "applyWrite", pattern: "POST /v1/runs/{id}/writes/apply", summary: "Post a run's write", role: protocol.Approver},
	func(r request, decision protocol.WriteDecision) (protocol.Applied, error) {
		return r.Service.ApplyWrite(r.ctx, r.who, r.id, decision)
	})

var rejectWrite = declareWithBody(route{id: "rejectWrite", pattern: "POST /v1/runs/{id}/writes/reject", summary: "Turn a run's write down", role: protocol.Approver},
	func(r request, decision protocol.WriteDecision) (protocol.Write, error) {
		return r.Service.RejectWrite(r.ctx, r.who, r.id, decision)
	})

// OpenWrites lists the fleet's writes that are still to be applied or rejected.
func (c *Client) OpenWrites(ctx context.Context) iter.Seq2[protocol.Write, error] {
	return each(ctx, c, listOpenWrites, math.MaxInt)
}

// Writes lists the writes of a run or a batch, whatever their status. The caller closes the list.
func (c *Client) Writes(ctx context.Context, kind Kind, id string) (*spool.List[protocol.Write], error) {
	if kind == Run {
		return spool.Collect(each(ctx, c, listRunWrites.at(id), math.MaxInt))
	}
	batch, err := c.Progress(ctx, kind, id)
	if err != nil {
		return nil, err
	}
	return spool.Collect(spool.Paged(maxPage, func(page protocol.Page) ([]protocol.Write, bool, error) {
		writes, err := get(ctx, c, listBatchWrites.at(id).page(page.Offset, page.Limit))
		return writes, page.Offset+page.Limit < batch.Counts.Total, err
	}))
}

// Diff reads a run's change to a repository.
func (c *Client) Diff(ctx context.Context, run string) (protocol.ChangeView, error) {
	return get(ctx, c, getDiff.at(run))
}

// ApplyWrite posts a run's write. The fleet never posts a write twice, so the client may repeat this request,
// unlike other changes, during a short outage.
func (c *Client) ApplyWrite(ctx context.Context, run string, decision protocol.WriteDecision) (protocol.Applied, error) {
	return withRetries(ctx, c, func() (protocol.Applied, error) { return post(ctx, c, applyWrite.at(run), decision) })
}

// RejectWrite rejects a run's write.
func (c *Client) RejectWrite(ctx context.Context, run string, decision protocol.WriteDecision) (protocol.Write, error) {
	return post(ctx, c, rejectWrite.at(run), decision)
}
