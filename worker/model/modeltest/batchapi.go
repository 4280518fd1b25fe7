package modeltest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"time"

	"agentfleet/protocol"
)

const (
	batchesPath = "/v1/messages/batches"

	mostBatchRequests = 100_000
	mostBatchBytes    = 256_000_000
	batchLifetime     = 24 * time.Hour
	usualPageSize     = 20
	largestPageSize   = 1000
)

var customID = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,64}$`)

func (s *Server) serveBatches(mux *http.ServeMux) {
	for pattern, handler := range map[string]http.HandlerFunc{
		"POST " + batchesPath:                  s.createBatch,
		"GET " + batchesPath:                   s.listBatches,
		"GET " + batchesPath + "/{id}":         s.withBatch(s.getBatch),
		"POST " + batchesPath + "/{id}/cancel": s.withBatch(s.cancelBatch),
		"GET " + batchesPath + "/{id}/results": s.withBatch(s.batchResults),
	} {
		mux.Handle(pattern, apis[protocol.KindAnthropic].authorized(func(w http.ResponseWriter, r *http.Request) {
			if err := checkVersion(r.Header); err != nil {
				refuseBatchRequest(w, BadRequest, err)
				return
			}
			handler(w, r)
		}))
	}
}

func refuseBatchRequest(w http.ResponseWriter, fault Fault, cause error) {
	apis[protocol.KindAnthropic].sendFault(w, fault, ": "+cause.Error(), 0)
}

// createBatch makes a new batch each time, since the vendor has no idempotency key.
func (s *Server) createBatch(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, mostBatchBytes))
	if err != nil {
		refuseBatchRequest(w, tooLarge, err)
		return
	}
	ids, requests, err := readBatch(body, r.Header)
	if err != nil {
		refuseBatchRequest(w, BadRequest, err)
		return
	}
	b := s.newBatch(ids, requests)
	if b.answer.Fault != "" {
		apis[protocol.KindAnthropic].sendFault(w, b.answer.Fault, "", b.answer.RetryAfter)
		return
	}
	created := s.open(b)
	await(r.Context(), 0, b.answer.HoldReply)
	if status := b.answer.BilledStatus; status != 0 {
		http.Error(w, http.StatusText(status), status)
		return
	}
	send(w, encode(created), b.answer.Drop)
}

// readBatch checks only what the vendor checks at once. It leaves each request's parameters unread.
func readBatch(body []byte, header http.Header) (ids []string, requests []Request, err error) {
	var batch struct {
		Requests []struct {
			CustomID string          `json:"custom_id"`
			Params   json.RawMessage `json:"params"`
		} `json:"requests"`
	}
	if err := decodeStrictly(body, &batch); err != nil {
		return nil, nil, err
	}
	if len(batch.Requests) == 0 || len(batch.Requests) > mostBatchRequests {
		return nil, nil, fmt.Errorf("a batch takes from 1 to %d requests", mostBatchRequests)
	}
	taken := map[string]bool{}
	for i, entry := range batch.Requests {
		if !customID.MatchString(entry.CustomID) || taken[entry.CustomID] || entry.Params == nil {
			return nil, nil, fmt.Errorf("request %d needs params, and a custom_id that is unique and matches %s", i, customID)
		}
		taken[entry.CustomID], ids = true, append(ids, entry.CustomID)
		requests = append(requests, Request{Kind: protocol.KindAnthropic, Tier: protocol.TierBatch, Header: header, Body: entry.Params})
	}
	return ids, requests, nil
}

func (s *Server) listBatches(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	limit, err := strconv.Atoi(cmp.Or(query.Get("limit"), strconv.Itoa(usualPageSize)))
	if err != nil || limit < 1 || limit > largestPageSize || query.Has("before_id") {
		refuseBatchRequest(w, BadRequest, fmt.Errorf("limit must be from 1 to %d, and this server has no before_id", largestPageSize))
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	left := len(s.batches)
	if query.Has("after_id") {
		if left = s.batchIndex(query.Get("after_id")); left < 0 {
			refuseBatchRequest(w, unknownBatch, errors.New(query.Get("after_id")))
			return
		}
	}
	page, data := object{"has_more": left > limit, "first_id": nil, "last_id": nil}, []object{}
	for _, b := range slices.Backward(s.batches[max(left-limit, 0):left]) {
		data, page["first_id"], page["last_id"] = append(data, b.describe()), s.batches[left-1].ID, b.ID
	}
	page["data"] = data
	w.Write(encode(page))
}

// batchIndex is -1 for an unknown id. The caller holds s.mu.
func (s *Server) batchIndex(id string) int {
	return slices.IndexFunc(s.batches, func(b *batch) bool { return b.ID == id })
}

func (s *Server) withBatch(handler func(http.ResponseWriter, *batch)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		batches, i := s.batches, s.batchIndex(r.PathValue("id"))
		s.mu.Unlock()
		if i < 0 {
			refuseBatchRequest(w, unknownBatch, errors.New(r.PathValue("id")))
			return
		}
		handler(w, batches[i])
	}
}

func (s *Server) getBatch(w http.ResponseWriter, b *batch) {
	s.mu.Lock()
	defer s.mu.Unlock()
	w.Write(encode(b.describe()))
}

func (s *Server) cancelBatch(w http.ResponseWriter, b *batch) {
	if cancelling := s.cancel(b); cancelling != nil {
		w.Write(encode(cancelling))
		return
	}
	refuseBatchRequest(w, BadRequest, errors.New("the batch has already ended"))
}

func (s *Server) batchResults(w http.ResponseWriter, b *batch) {
	s.mu.Lock()
	ended, results, cut := b.Ended, b.results, b.answer.CutResults && !b.resultsRead
	b.resultsRead = ended
	s.mu.Unlock()
	if !ended {
		refuseBatchRequest(w, BadRequest, errors.New("the batch has not ended"))
		return
	}
	w.Header().Set("Content-Type", "application/x-jsonl")
	send(w, results, cut)
}

// describe is called with the server's mutex held.
func (b *batch) describe() object {
	counts := object{"processing": b.Size()}
	for _, outcome := range []string{"succeeded", "errored", "canceled", "expired"} {
		counts[outcome] = b.counts[outcome]
	}
	described := object{
		"id": b.ID, "type": "message_batch", "processing_status": "in_progress", "request_counts": counts,
		"created_at": b.CreatedAt.UTC(), "expires_at": b.CreatedAt.Add(batchLifetime).UTC(),
		"cancel_initiated_at": nil, "ended_at": nil, "archived_at": nil, "results_url": nil,
	}
	if b.Cancelled {
		described["processing_status"], described["cancel_initiated_at"] = "canceling", b.cancelledAt.UTC()
	}
	if b.Ended {
		described["processing_status"], described["ended_at"], counts["processing"] = "ended", b.endedAt.UTC(), 0
		// Behind a gateway this is the vendor's address, which must never get the gateway's key. Here it leads nowhere.
		described["results_url"] = "https://results.invalid" + batchesPath + "/" + b.ID + "/results"
	}
	return described
}
