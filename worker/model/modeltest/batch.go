package modeltest

import (
	"bytes"
	"context"
	"encoding/json"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"time"

	"agentfleet/protocol"
)

// Batch is a provider batch.
type Batch struct {
	// Number counts from 1 the valid requests to create a batch, including those that the script refuses.
	Number int
	ID     string
	// CallIDs has the custom_id of each request, in the order in which they were sent.
	CallIDs   []string
	CreatedAt time.Time
	// Cancelled says that the client asked to cancel the batch before it ended.
	Cancelled, Ended bool
}

// Size is the number of requests in the batch.
func (b Batch) Size() int { return len(b.CallIDs) }

// BatchAnswer is what a script wants done with a batch. With the zero value, the batch ends as soon as it is created.
// A batch's requests are checked, go through the server's Script and are billed only when the batch ends. Options.Limits
// do not apply to them.
type BatchAnswer struct {
	// Fault refuses to create the batch. RetryAfter goes with it.
	Fault      Fault
	RetryAfter time.Duration

	// HoldReply creates the batch, and keeps the reply back until the channel is closed.
	HoldReply <-chan struct{}
	// Drop creates the batch and then cuts the connection in the middle of the reply.
	Drop bool
	// BilledStatus creates the batch and then answers with this status, like a gateway that gave up.
	BilledStatus int

	// Delay, and then Hold until it is closed, keep the batch open, unless it is cancelled.
	Delay time.Duration
	Hold  <-chan struct{}
	// HoldCancel keeps a cancelled batch open until the channel is closed.
	HoldCancel <-chan struct{}
	// Begun picks the requests that are answered and billed although the batch is cancelled. By default they are
	// the second, the fourth and so on.
	Begun func(Request) bool
	// Expire picks the requests that expire unanswered.
	Expire func(Request) bool
	// Together runs the requests at once, so that none reads what another writes to the cache. By default they run
	// in turn. The vendor promises neither.
	Together bool

	// CutResults cuts the connection in the middle of the results, the first time that they are read.
	CutResults bool
}

// batch has its changing fields guarded by the server's mutex.
type batch struct {
	Batch
	answer   BatchAnswer
	requests []Request

	// interrupt ends the wait for the answer's Delay and Hold.
	interrupt context.CancelFunc
	ending    sync.Once
	done      chan struct{}
	// written is what the requests have written to the cache, and cannot be read until the batch ends.
	written []*cacheEntry

	cancelledAt, endedAt time.Time
	counts               map[string]int
	results              []byte
	resultsRead          bool
}

// SetBatchScript replaces the script for later batches; with nil, each ends at once.
func (s *Server) SetBatchScript(script func(Batch) BatchAnswer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.options.BatchScript = script
}

// Batches lists the batches that were created, oldest first.
func (s *Server) Batches() (batches []Batch) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, b := range s.batches {
		batches = append(batches, b.Batch)
	}
	return batches
}

// AwaitBatches waits until every batch that exists now has ended, or the server is closed.
func (s *Server) AwaitBatches() {
	for _, b := range locked(s, &s.batches) {
		await(s.running, 0, b.done)
	}
}

// newBatch asks the script about a batch that does not exist yet.
func (s *Server) newBatch(ids []string, requests []Request) *batch {
	number := int(s.creations.Add(1))
	b := &batch{Batch: Batch{Number: number, ID: "msgbatch_" + strconv.Itoa(number), CallIDs: ids}, requests: requests, done: make(chan struct{})}
	if script := locked(s, &s.options.BatchScript); script != nil {
		b.answer = script(b.Batch)
	}
	return b
}

// open creates the batch, and describes it as it was at that moment.
func (s *Server) open(b *batch) object {
	waiting, interrupt := context.WithCancel(s.running)
	s.mu.Lock()
	b.CreatedAt, b.interrupt = time.Now(), interrupt
	s.batches = append(s.batches, b)
	created := b.describe()
	s.mu.Unlock()
	if b.answer.Delay == 0 && b.answer.Hold == nil {
		s.end(b)
		return created
	}
	go func() {
		if await(waiting, b.answer.Delay, b.answer.Hold); locked(s, &b.Cancelled) {
			await(s.running, 0, b.answer.HoldCancel)
		}
		if s.running.Err() == nil {
			s.end(b)
		}
	}()
	return created
}

// cancel describes the batch as it was when the cancellation began. It returns nil for a batch that has ended.
func (s *Server) cancel(b *batch) object {
	s.mu.Lock()
	if b.Ended {
		s.mu.Unlock()
		return nil
	}
	if !b.Cancelled {
		b.Cancelled, b.cancelledAt = true, time.Now()
	}
	cancelling := b.describe()
	s.mu.Unlock()
	if b.interrupt(); b.answer.HoldCancel == nil {
		s.end(b)
	}
	return cancelling
}

// end runs the batch's requests, the first time that it is called.
func (s *Server) end(b *batch) {
	b.ending.Do(func() {
		b.interrupt()
		cancelled, counts, lines := locked(s, &b.Cancelled), map[string]int{}, make([][]byte, b.Size())
		for i, id := range b.CallIDs {
			outcome, result := s.runInBatch(b, i, cancelled)
			result["type"] = outcome
			counts[outcome]++
			lines[i] = append(encode(object{"custom_id": id, "result": result}), '\n')
		}
		s.publish(b.written)
		// The order depends only on the batch's number, so that a test which fails does so again.
		rand.New(rand.NewPCG(uint64(b.Number), 0)).Shuffle(len(lines), func(i, j int) { lines[i], lines[j] = lines[j], lines[i] })
		s.mu.Lock()
		defer s.mu.Unlock()
		b.Ended, b.endedAt, b.counts, b.results = true, time.Now(), counts, bytes.Join(lines, nil)
		close(b.done)
	})
}

func (s *Server) runInBatch(b *batch, position int, cancelled bool) (outcome string, result object) {
	api, request := apis[protocol.KindAnthropic], b.requests[position]
	errored := func(fault Fault, detail string) (string, object) {
		_, body := api.refuse(fault, detail)
		return "errored", object{"error": body}
	}
	switch fault, detail := s.check(api, &request); {
	case fault != "":
		return errored(fault, detail)
	case cancelled && !b.answer.begun(request, position):
		return "canceled", object{}
	case b.answer.Expire != nil && b.answer.Expire(request):
		return "expired", object{}
	}
	s.mu.Lock()
	request.At = time.Now()
	s.record(&request)
	s.mu.Unlock()
	answer, written := s.generate(&request)
	if b.answer.Together {
		b.written = append(b.written, written...)
	} else {
		s.publish(written)
	}
	switch {
	case answer.Handler != nil:
		response := httptest.NewRecorder()
		answer.Handler(response, httptest.NewRequestWithContext(s.running, http.MethodPost, api.path, bytes.NewReader(request.Body)))
		if response.Code != http.StatusOK {
			return "errored", object{"error": json.RawMessage(response.Body.Bytes())}
		}
		return "succeeded", object{"message": json.RawMessage(response.Body.Bytes())}
	case answer.Fault != "":
		return errored(answer.Fault, "")
	default:
		return "succeeded", object{"message": api.reply(request, answer)}
	}
}

func (a BatchAnswer) begun(request Request, position int) bool {
	if a.Begun == nil {
		return position%2 == 1
	}
	return a.Begun(request)
}
