package api

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/url"

	"agentfleet/protocol"
)

func (h handler) submitBatch(w http.ResponseWriter, r *http.Request) error {
	opened, err := openBody(w, r, maxBatchBody)
	if err != nil {
		return err
	}
	submission := batchBody{body: opened}
	if err := submission.readHead(); err != nil {
		return err
	}
	if submission.request.IdempotencyKey, err = idempotencyKey(r); err != nil {
		return err
	}
	batch, err := h.Service.SubmitBatch(r.Context(), caller(r), submission.request, submission.tickets)
	if err != nil {
		return err
	}
	locate(w, Batch, batch.Summary)
	return reply(w, http.StatusCreated, batch)
}

func (h handler) listBatches(w http.ResponseWriter, r *http.Request) error {
	return replyPage(w, r, func(page protocol.Page) ([]protocol.BatchView, error) {
		return h.Service.ListBatches(r.Context(), caller(r), page)
	})
}

func (h handler) listTickets(w http.ResponseWriter, r *http.Request) error {
	return replyPage(w, r, func(page protocol.Page) ([]protocol.TicketView, error) {
		return h.Service.BatchTickets(r.Context(), caller(r), r.PathValue("id"), page)
	})
}

// showBatch writes the tickets a page at a time, so a batch's size does not set the server's memory.
func (h handler) showBatch(w http.ResponseWriter, r *http.Request) error {
	if r.URL.Query().Get("tickets") == "false" {
		return h.showTotals(w, r)
	}
	batch, err := h.Service.GetBatch(r.Context(), caller(r), r.PathValue("id"))
	if err != nil {
		return err
	}
	head, err := json.Marshal(batch)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	w.Write(append(head[:len(head)-1], `,"tickets":[`...))
	encoder := json.NewEncoder(w)
	for offset := 0; offset < batch.Counts.Total; offset += maxPage {
		tickets, err := h.Service.BatchTickets(r.Context(), caller(r), batch.ID, protocol.Page{Offset: offset, Limit: maxPage})
		for i := 0; err == nil && i < len(tickets); i++ {
			if offset+i > 0 {
				w.Write([]byte{','})
			}
			err = encoder.Encode(tickets[i])
		}
		if err != nil {
			// The status has gone out. Breaking the connection keeps a short list from passing for a whole one.
			panic(http.ErrAbortHandler)
		}
	}
	w.Write([]byte("]}\n"))
	return nil
}

func (h handler) showTotals(w http.ResponseWriter, r *http.Request) error {
	batch, err := h.Service.GetBatch(r.Context(), caller(r), r.PathValue("id"))
	if err != nil {
		return err
	}
	return reply(w, http.StatusOK, batch)
}

func (h handler) resumeBatch(w http.ResponseWriter, r *http.Request) error {
	request, err := decode[protocol.ResumeRequest](w, r, maxValueBytes)
	if err != nil {
		return err
	}
	if err := h.Service.ResumeBatch(r.Context(), caller(r), r.PathValue("id"), request); err != nil {
		return err
	}
	return h.showTotals(w, r)
}

func (h handler) retryBatch(w http.ResponseWriter, r *http.Request) error {
	request, err := decode[protocol.RetryRequest](w, r, maxValueBytes)
	if err != nil {
		return err
	}
	retried, err := h.Service.RetryBatch(r.Context(), caller(r), r.PathValue("id"), request)
	if err != nil {
		return err
	}
	batch, err := h.Service.GetBatch(r.Context(), caller(r), r.PathValue("id"))
	if err != nil {
		return err
	}
	return reply(w, http.StatusOK, Retried{BatchView: batch, Retried: retried})
}

func (h handler) cancelBatch(w http.ResponseWriter, r *http.Request) error {
	if err := h.Service.CancelBatch(r.Context(), caller(r), r.PathValue("id")); err != nil {
		return err
	}
	return h.showTotals(w, r)
}

// SubmitBatch starts a batch, encoding its tickets as they are sent.
func (c *Client) SubmitBatch(ctx context.Context, request protocol.BatchRequest, tickets []protocol.BatchTicket) (protocol.BatchView, error) {
	return submit[protocol.BatchView](ctx, c, "/v1/batches", request.IdempotencyKey, func() io.ReadCloser {
		body, pipe := io.Pipe()
		go func() { pipe.CloseWithError(writeBatch(pipe, request, tickets)) }()
		return body
	})
}

func writeBatch(w io.Writer, request protocol.BatchRequest, tickets []protocol.BatchTicket) error {
	head, err := json.Marshal(struct {
		protocol.BatchRequest
		Tickets [0]protocol.BatchTicket `json:"tickets"`
	}{BatchRequest: request})
	if err != nil {
		return err
	}
	// A buffered writer keeps its first error for Encode or Flush to return.
	out := bufio.NewWriterSize(w, 64<<10)
	_, _ = out.Write(bytes.TrimSuffix(head, []byte("]}")))
	encoder := json.NewEncoder(out)
	for i, ticket := range tickets {
		if i > 0 {
			_ = out.WriteByte(',')
		}
		if err := encoder.Encode(ticket); err != nil {
			return err
		}
	}
	_, _ = out.WriteString("]}")
	return out.Flush()
}

const withoutTickets = "?tickets=false"

// Batch gets a batch with all its tickets, a page at a time, so that its JSON is never held whole.
func (c *Client) Batch(ctx context.Context, id string) (protocol.BatchView, error) {
	batch, err := get[protocol.BatchView](ctx, c, Batch.path(id)+withoutTickets)
	if err == nil {
		batch.Tickets, err = all[protocol.TicketView](ctx, c, Batch.path(id)+"/tickets")
	}
	return batch, err
}

// Batches lists the latest batches, without their tickets.
func (c *Client) Batches(ctx context.Context, most int) ([]protocol.BatchView, error) {
	return collect[protocol.BatchView](ctx, c, "/v1/batches", url.Values{}, most)
}
