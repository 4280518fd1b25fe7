package modeltest

import (
	"cmp"
	"context"
	"io"
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"

	"agentfleet/protocol"
)

// authorized lets only requests with the key through.
func (a api) authorized(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if sent := r.Header.Get("Authorization"); sent != "Bearer "+Key {
			// Real providers quote the key that they were given.
			a.sendFault(w, BadKey, ": "+strings.TrimPrefix(sent, "Bearer "), 0)
			return
		}
		next(w, r)
	}
}

func (a api) sendFault(w http.ResponseWriter, fault Fault, detail string, retryAfter time.Duration) {
	if retryAfter > 0 {
		w.Header().Set("Retry-After", strconv.Itoa(int(math.Ceil(retryAfter.Seconds()))))
	}
	status, body := a.refuse(fault, detail)
	w.WriteHeader(status)
	w.Write(encode(body))
}

func (a api) reply(request Request, answer Answer) object {
	answer.Usage = *cmp.Or(answer.Claims, &answer.Usage)
	reply := a.write(request, answer)
	if answer.HideUsage {
		delete(reply, "usage")
	}
	return reply
}

func (s *Server) endpoint(kind protocol.ProviderKind, api api) http.HandlerFunc {
	return api.authorized(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return
		}
		request := Request{Kind: kind, Header: r.Header, Body: body}
		if fault, detail := s.check(api, &request); fault != "" {
			api.sendFault(w, fault, detail, 0)
			return
		}
		answer := s.answer(r.Context(), &request)
		if r.Context().Err() != nil {
			return
		}
		w.Header().Set(api.requestIDHeader, "req_"+strconv.Itoa(request.Number))
		switch {
		case answer.Handler != nil:
			answer.Handler(w, r)
		case answer.Fault != "":
			api.sendFault(w, answer.Fault, "", answer.RetryAfter)
		case answer.BilledStatus != 0:
			http.Error(w, http.StatusText(answer.BilledStatus), answer.BilledStatus)
		default:
			send(w, encode(api.reply(request, answer)), answer.Drop)
		}
	})
}

// check fills a request in from its body, and gives a fault if the vendor would refuse the request.
func (s *Server) check(api api, request *Request) (fault Fault, detail string) {
	if err := cmp.Or(api.read(request), checkConversation(request)); err != nil {
		return BadRequest, ": " + err.Error()
	}
	if request.Tier == protocol.TierFlex && s.options.NoEconomy {
		return BadRequest, ": this model does not take that service_tier"
	}
	if request.Kind == protocol.KindOpenAI && s.options.NoBreakpoints {
		if !request.cacheRules.marksLast || len(request.SystemMarks)+len(request.CacheMarks) > 0 {
			return BadRequest, ": this model takes neither prompt_cache_options nor prompt_cache_breakpoint"
		}
		request.cacheRules = cacheRules{}
	}
	if window := s.options.ContextTokens; window > 0 && inputTokens(*request)+request.reservedTokens > window {
		s.overflows.Add(1)
		return ContextOverflow, ""
	}
	return "", ""
}

func send(w http.ResponseWriter, body []byte, cut bool) {
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	if cut {
		// The server closes a connection whose reply is shorter than it said.
		body = body[:len(body)/2]
	}
	w.Write(body)
}

// answer ends the request's time in flight before the reply is written, so that a client which keeps
// to the concurrency limit is never refused.
func (s *Server) answer(ctx context.Context, request *Request) Answer {
	admitted, wait := s.admit(request)
	if wait > 0 {
		return Answer{Fault: RateLimited, RetryAfter: wait}
	}
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.inFlight--
	}()
	answer, written := s.generate(request)
	if answer.billed() {
		s.mu.Lock()
		admitted.tokens = answer.Usage.Total()
		s.mu.Unlock()
	}
	await(ctx, answer.Delay, answer.Hold)
	s.publish(written)
	return answer
}

// generate asks the script about a request that has been recorded, and bills the answer. The caller publishes
// what the request wrote to the cache, once the request is answered.
func (s *Server) generate(request *Request) (answer Answer, written []*cacheEntry) {
	if script := locked(s, &s.options.Script); script != nil {
		answer = script(*request)
	}
	if !answer.billed() {
		return answer, nil
	}
	var prefixes []prefix
	if answer.Usage.Prompt() == 0 {
		prefixes = request.prefixes()
	}
	answer = complete(*request, answer)
	s.mu.Lock()
	defer s.mu.Unlock()
	written = s.cache.use(prefixes, request.cacheRules, &answer.Usage)
	s.bill += cost(answer.Usage, s.options.Price)
	s.tokens += answer.Usage.Total()
	return answer, written
}

// await waits for the delay, and then until hold, if there is one, is closed.
func await(ctx context.Context, delay time.Duration, hold <-chan struct{}) {
	select {
	case <-time.After(delay):
	case <-ctx.Done():
	}
	if hold != nil {
		select {
		case <-hold:
		case <-ctx.Done():
		}
	}
}

// record numbers a request. The caller holds s.mu.
func (s *Server) record(request *Request) {
	request.Number = len(s.requests) + 1
	s.requests = append(s.requests, *request)
}

func (s *Server) admit(request *Request) (admitted *admission, wait time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	request.At = time.Now()
	limits, tokens := s.options.Limits, inputTokens(*request)
	wait = s.window.wait(request.At, tokens, limits)
	if limits.Concurrency > 0 && int64(s.inFlight) >= limits.Concurrency {
		wait = max(wait, time.Second)
	}
	if wait > 0 {
		s.refused++
		return nil, wait
	}
	s.inFlight++
	s.peak = max(s.peak, s.inFlight)
	s.record(request)
	admitted = &admission{request.At, tokens}
	if limits.RequestsPerMinute > 0 || limits.TokensPerMinute > 0 {
		s.window = append(s.window, admitted)
	}
	return admitted, 0
}
