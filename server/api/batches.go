package api

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/http"

	"agentfleet/internal/output/spool"
	"agentfleet/protocol"
)

// Retried is the reply to retrying a batch.
type Retried struct {
	protocol.BatchView
	Retried int `json:"retried"`
}

var submitBatch = declareHandler[batchSubmission, protocol.BatchView](route{
	id: "submitBatch", pattern: "POST /v1/batches", summary: "Start a batch; in a body of over 8 MiB, tickets must be the last field",
	creates: true, idempotent: true,
}, func(r request) error {
	opened, err := openBody(r, maxBatchBody)
	if err != nil {
		return err
	}
	body := batchBody{body: opened}
	if err := body.readHead(); err != nil {
		return err
	}
	if body.options.IdempotencyKey, err = readIdempotencyKey(r); err != nil {
		return err
	}
	batch, err := r.Service.SubmitBatch(r.ctx, r.who, body.options, body.tickets)
	if err != nil {
		return err
	}
	r.setLocation(getBatch.at(batch.ID).path, batch.Replayed)
	return reply(r.w, http.StatusCreated, batch)
})

var listBatches = declareList(route{id: "listBatches", pattern: "GET /v1/batches", summary: "List batches without their tickets, the latest first"},
	func(r request, page protocol.Page) ([]protocol.BatchView, error) {
		return r.Service.ListBatches(r.ctx, r.who, page)
	})

var ticketsParameter = parameter{"tickets", `{"type": "boolean", "default": true}`, "false leaves the tickets out."}

// getBatch writes the tickets a page at a time, so that a batch's size does not set the server's memory. Once the status is
// sent, only a broken connection can show the client that the reply is incomplete.
var getBatch = declareHandler[none, protocol.BatchView](route{
	id: "getBatch", pattern: "GET /v1/batches/{id}", summary: "Get a batch with its facts, its overview and all its tickets", query: []parameter{ticketsParameter},
}, func(r request) error {
	batch, err := r.Service.DescribeBatch(r.ctx, r.who, r.id)
	if err != nil {
		return err
	}
	facts, err := r.Service.BatchFacts(r.ctx, r.who, r.id)
	if err != nil {
		return err
	}
	head, err := json.Marshal(batch)
	if err != nil {
		return err
	}
	r.w.Header().Set("Content-Type", "application/json")
	if r.w.Write(head[:len(head)-1]); facts != nil {
		r.w.Write([]byte(`,"facts":`))
		if _, err := io.Copy(r.w, facts); err != nil {
			panic(http.ErrAbortHandler)
		}
	}
	if r.query(ticketsParameter) == "false" {
		r.w.Write([]byte("}\n"))
		return nil
	}
	r.w.Write([]byte(`,"tickets":[`))
	encoder, separator := json.NewEncoder(r.w), ""
	for offset := 0; offset < batch.Counts.Total; offset += maxPage {
		tickets, err := r.Service.BatchTickets(r.ctx, r.who, batch.ID, protocol.Page{Offset: offset, Limit: maxPage})
		for i := 0; err == nil && i < len(tickets); i++ {
			r.w.Write([]byte(separator))
			separator, err = ",", encoder.Encode(tickets[i])
		}
		if err != nil {
			panic(http.ErrAbortHandler)
		}
	}
	r.w.Write([]byte("]}\n"))
	return nil
})

// readBatch reads a batch without its tickets.
func readBatch(r request) (protocol.BatchView, error) {
	return r.Service.GetBatch(r.ctx, r.who, r.id)
}

var listTickets = declareList(route{id: "listTickets", pattern: "GET /v1/batches/{id}/tickets", summary: "List a batch's tickets, in the order submitted"},
	func(r request, page protocol.Page) ([]protocol.TicketView, error) {
		return r.Service.BatchTickets(r.ctx, r.who, r.id, page)
	})

var watchBatch = declareEvents(route{id: "watchBatch", pattern: "GET /v1/batches/{id}/events", summary: "Follow a batch until it ends or pauses"},
	func(r request) (protocol.Progress, error) {
		batch, err := readBatch(r)
		return protocol.Progress{Summary: batch.Summary, Counts: batch.Counts, SlowedBy: batch.SlowedBy}, err
	})

var resumeBatch = declareWithBody(route{id: "resumeBatch", pattern: "POST /v1/batches/{id}/resume", summary: "Go on with a paused batch"},
	func(r request, body protocol.ResumeRequest) (protocol.BatchView, error) {
		return readAfter(r, readBatch, r.Service.ResumeBatch(r.ctx, r.who, r.id, body))
	})

var retryBatch = declareWithBody(route{id: "retryBatch", pattern: "POST /v1/batches/{id}/retry", summary: "Run failed or chosen tickets again"},
	func(r request, body protocol.RetryRequest) (Retried, error) {
		retried, err := r.Service.RetryBatch(r.ctx, r.who, r.id, body)
		batch, err := readAfter(r, readBatch, err)
		return Retried{BatchView: batch, Retried: retried}, err
	})

var cancelBatch = declare(route{id: "cancelBatch", pattern: "POST /v1/batches/{id}/cancel", summary: "Stop a batch"},
	func(r request) (protocol.BatchView, error) {
		return readAfter(r, readBatch, r.Service.CancelBatch(r.ctx, r.who, r.id))
	})

// SubmitBatch starts a batch, encoding its tickets as they are sent.
func (c *Client) SubmitBatch(ctx context.Context, options protocol.BatchRequest, tickets []protocol.BatchTicket) (protocol.BatchView, error) {
	return submit(ctx, c, submitBatch, options.IdempotencyKey, func() io.ReadCloser {
		body, pipe := io.Pipe()
		go func() { pipe.CloseWithError(writeBatchBody(pipe, options, tickets)) }()
		return body
	})
}

// Batch gets a batch with all its tickets, in memory.
func (c *Client) Batch(ctx context.Context, id string) (protocol.BatchView, error) {
	return get(ctx, c, getBatch.at(id))
}

// DescribeBatch gets a batch with its facts and its overview, and without its tickets. The caller closes the batch.
func (c *Client) DescribeBatch(ctx context.Context, id string) (*spool.Batch, error) {
	op := getBatch.at(id).with(ticketsParameter, "false")
	return withRetries(ctx, c, func() (*spool.Batch, error) {
		batch := spool.BatchOf(protocol.BatchView{})
		if err := cmp.Or(c.receive(ctx, op.method, op.path, nil, nil, batch.ReadView), batch.Err()); err != nil {
			batch.Close()
			return nil, err
		}
		return batch, nil
	})
}

// SpoolBatch is DescribeBatch with all the tickets.
func (c *Client) SpoolBatch(ctx context.Context, id string) (*spool.Batch, error) {
	batch, err := c.DescribeBatch(ctx, id)
	if err != nil {
		return nil, err
	}
	err = batch.ReadTickets(maxPage, func(page protocol.Page) ([]protocol.TicketView, error) {
		return get(ctx, c, listTickets.at(id).page(page.Offset, page.Limit))
	})
	if err != nil {
		batch.Close()
		return nil, err
	}
	return batch, nil
}

// Batches lists the latest batches, without their tickets.
func (c *Client) Batches(ctx context.Context, most int) ([]protocol.BatchView, error) {
	return collect(ctx, c, listBatches, most)
}
