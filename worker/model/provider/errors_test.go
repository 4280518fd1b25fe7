package provider_test

import (
	"context"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	e2erig "agentfleet/e2e/rig"
	"agentfleet/protocol"
	"agentfleet/worker/model"
	"agentfleet/worker/model/modeltest"
	"agentfleet/worker/model/provider"
)

func TestEachVendorsFaultsAreClassedAndNotRetried(t *testing.T) {
	everyKind(t, func(r *rig) {
		for fault, want := range map[modeltest.Fault]struct {
			class model.Class
			words string
		}{
			modeltest.ServerError:     {model.Retry, "HTTP 500"},
			modeltest.Overloaded:      {model.Postpone, "fewer calls"},
			modeltest.RateLimited:     {model.Postpone, "fewer calls"},
			modeltest.QuotaSpent:      {model.Pause, "used up"},
			modeltest.BadKey:          {model.Unequipped, modeltest.KeyEnv},
			modeltest.UnknownModel:    {model.Pause, `"test-model"`},
			modeltest.BadRequest:      {model.Fail, "malformed"},
			modeltest.ContextOverflow: {model.Fail, "shorten the input"},
		} {
			before := len(r.server.Requests())
			r.answer(modeltest.Answer{Fault: fault})
			if failed := r.failure(want.class, fault == modeltest.ServerError, want.words); failed.RequestID == "" || len(r.server.Requests()) != before+1 {
				r.Errorf("%s: request id %q after %d requests", fault, failed.RequestID, len(r.server.Requests())-before)
			}
		}
	})
}

func TestErrorsInEveryShape(t *testing.T) {
	cases := []struct {
		status int
		body   string
		class  model.Class
		billed bool
		words  string
	}{
		{200, `{"error":{"code":429,"message":"Slow down"}}`, model.Postpone, false, "Slow down"},
		{200, `{"error":{"code":402,"message":"Top up"}}`, model.Pause, false, "add credit"},
		{200, `{"error":{"code":"rate_limit_exceeded","message":"x"},"status":"failed"}`, model.Postpone, false, ""},
		{200, `{"error":{"code":"server_error","message":"x"},"usage":{"total_tokens":9}}`, model.Retry, true, ""},
		{200, `{"choices":[{"finish_reason":"error","message":{"content":"Half"},"error":{"code":502,"message":"Upstream left"}}]}`, model.Retry, true, "Upstream left"},
		{200, `<!doctype html><p>Sign in`, model.Fail, true, "base_url"},
		{200, `{}`, model.Retry, true, "no message"},
		{200, `{"content":[null],"output":[null],"choices":[{"message":{"tool_calls":[null]}}]}`, model.Retry, true, "no message"},
		{200, `null`, model.Retry, true, "no message"},
		{200, `{"choi`, model.Retry, true, "cannot be read"},
		{200, ``, model.Retry, true, "cannot be read"},
		{400, `[{"error":{"code":400,"message":"API key not valid.","details":[{"reason":"API_KEY_INVALID"}]}}]`, model.Unequipped, false, "rejected the key"},
		{400, `{"error":{"message":"Kein Guthaben","type":"billing_error"}}`, model.Pause, false, "used up"},
		{400, `{"error":{"message":"A workspace header is required"}}`, model.Fail, false, "ANTHROPIC_WORKSPACE_ID"},
		{400, `{"error":{"message":"The reply was filtered","code":"content_filter"}}`, model.Fail, true, "filtered"},
		{400, `{"error":{"message":"Your credit balance is too low."}}`, model.Fail, false, "add credit"},
		{400, `{"error":{"message":"You have reached your specified API usage limits."}}`, model.Fail, false, "add credit"},
		{400, `{"error":{"message":"x/y is not a valid model ID","code":400}}`, model.Fail, false, "check the model's id"},
		{400, `{"error":{"message":"Not supported with this model.","param":"max_tokens"}}`, model.Fail, false, "use_max_completion_tokens"},
		{400, `{"object":"error","message":"max_tokens is too large for the maximum context length","code":400}`, model.Fail, false, "shorten the input"},
		{400, `{"error":{"code":400,"message":"x","type":"exceed_context_size_error"}}`, model.Fail, false, "too long"},
		{400, `{"error":{"message":"Bad\n\u001b[1m ` + modeltest.Key + strings.Repeat(" more", 500) + `"}}`, model.Fail, false, "[key]"},
		{400, strings.Repeat("x", 280) + modeltest.Key, model.Fail, false, "[key]"},
		{403, `{"error":{"message":"Not in your region"}}`, model.Fail, false, "Not in your region"},
		{403, `{"error":{"message":"The input was flagged"}}`, model.Fail, false, "flagged"},
		{403, `{"Message":"Not authorized"}`, model.Fail, false, "(HTTP 403: Not authorized)"},
		{404, `{"error":"no such model, pull it first"}`, model.Pause, false, "pull it first"},
		{413, `<html>Too big</html>`, model.Fail, false, "too long"},
		{422, `{"detail":"A field is wrong"}`, model.Fail, false, "A field is wrong"},
		{429, ``, model.Postpone, false, "HTTP 429"},
		{429, `{"type":"rate_limit_error","details":{"error_code":"enforced_spend_limit_reached"}}`, model.Pause, false, "used up"},
		{429, `{"type":"error","error":{"type":"rate_limit_error","details":{"error_code":"contract_spend_limit_reached"}}}`, model.Pause, false, "used up"},
		{429, `{"error":{"message":"Your quota is spent."}}`, model.Postpone, false, "Your quota is spent"},
		{429, `[{"error":{"code":429,"message":"Quota exceeded.","status":"RESOURCE_EXHAUSTED"}}]`, model.Postpone, false, ""},
		{429, `{"error":{"message":"Request too large: limit 30000, requested 50000","code":"rate_limit_exceeded"}}`, model.Fail, false, "too long"},
		{502, `<html>Bad gateway</html>`, model.Retry, true, "HTTP 502"},
		{503, `upstream connect error`, model.Retry, true, "upstream connect error"},
		{503, `{"error":{"code":"server_is_overloaded","message":"Busy"}}`, model.Retry, false, "Busy"},
		{520, ``, model.Retry, true, "HTTP 520"},
		{408, ``, model.Retry, true, "time limit"},
		{529, ``, model.Postpone, false, "HTTP 529"},
		{504, ``, model.Retry, true, "HTTP 504"},
	}
	everyKind(t, func(r *rig) {
		for _, c := range cases {
			r.answer(respond(c.status, c.body))
			r.failure(c.class, c.billed, c.words)
		}
	})
}

func TestAnErrorInsideAReplyKeepsItsUsage(t *testing.T) {
	r := newRig(t, protocol.KindCompatible)
	r.answer(respond(200, `{"choices":[{"finish_reason":"error","message":{"content":"Half"}}],
		"usage":{"prompt_tokens":50,"completion_tokens":7,"total_tokens":57,"prompt_tokens_details":{"cached_tokens":20}}}`))
	failed := r.failure(model.Retry, true, "its reply ended in an error")
	if want := (protocol.Usage{Input: 30, CacheRead: 20, Output: 7}); failed.Usage == nil || *failed.Usage != want || strings.Contains(failed.Message, "500") {
		t.Errorf("%q has the usage %+v, want %+v", failed.Message, failed.Usage, want)
	}
}

func TestRetryAfterInEveryForm(t *testing.T) {
	const hinted = `[{"error":{"message":"Quota exceeded.","details":[{"reason":"x"},{"retryDelay":"7s"}]}}]`
	everyKind(t, func(r *rig) {
		for want, answer := range map[time.Duration]modeltest.Answer{
			2 * time.Second:         {Fault: modeltest.RateLimited, RetryAfter: 2 * time.Second},
			1500 * time.Millisecond: respond(429, "", "Retry-After", "1.5"),
			250 * time.Millisecond:  respond(429, "", "Retry-After-Ms", "250", "Retry-After", "1"),
			30 * time.Second:        respond(429, "", "Date", "Sat, 01 Jan 2000 00:00:00 GMT", "Retry-After", "Sat, 01 Jan 2000 00:00:30 GMT"),
			7 * time.Second:         respond(429, hinted),
			24 * time.Hour:          respond(429, "", "Retry-After", "1e30"),
			0:                       respond(429, "", "Retry-After", "-5"),
		} {
			r.answer(answer)
			if got := r.failure(model.Postpone, false, "").RetryAfter; got != want {
				r.Errorf("got %s, want %s", got, want)
			}
		}
	})
}

func TestKeys(t *testing.T) {
	everyKind(t, func(r *rig) {
		for key, words := range map[string]string{
			"":                        "MODELTEST_KEY is not set",
			modeltest.Key + "-old":    "rejected the key in MODELTEST_KEY",
			modeltest.Key + "\nextra": "copy the key again",
		} {
			r.caller = provider.New(func(string) string { return key })
			r.failure(model.Unequipped, false, words)
		}
		r.caller = provider.New(func(string) string { return modeltest.Key + "\r\n" })
		r.reply()
	})
}

func TestALostReplyMayBeBilled(t *testing.T) {
	everyKind(t, func(r *rig) {
		r.answer(modeltest.Answer{Drop: true})
		r.failure(model.Retry, true, "was cut")
		r.answer(modeltest.Answer{Handler: func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }})
		r.failure(model.Retry, true, "was cut")
		if got := len(r.server.Requests()); got != 2 {
			r.Errorf("two calls made %d requests", got)
		}
	})
}

func TestCancellingIsBilledOnlyOnceSent(t *testing.T) {
	everyKind(t, func(r *rig) {
		ctx, cancel := context.WithCancel(r.Context())
		r.server.SetScript(func(modeltest.Request) modeltest.Answer {
			cancel()
			return modeltest.Answer{Hold: make(chan struct{})}
		})
		_, err := r.caller.Call(ctx, r.request)
		r.check(err, model.Retry, true, "interrupted")
		e2erig.Eventually(r, "the provider to bill the call", func() bool { return r.server.Bill() > 0 })

		_, err = r.caller.Call(ctx, r.request)
		r.check(err, model.Retry, false, "interrupted")
	})
}

func TestUnreachable(t *testing.T) {
	untrusted := httptest.NewUnstartedServer(http.NotFoundHandler())
	untrusted.Config.ErrorLog = log.New(io.Discard, "", 0)
	untrusted.StartTLS()
	defer untrusted.Close()
	everyKind(t, func(r *rig) {
		r.server.Close()
		r.request.Model.Provider.BaseURL = strings.Replace(r.server.URL, "//", "//user:hidden@", 1)
		if failed := r.failure(model.Unreachable, false, "cannot reach mock at 127.0.0.1"); strings.Contains(failed.Message, "hidden") {
			r.Errorf("%q shows the URL's password", failed.Message)
		}
		r.request.Model.Provider.BaseURL = untrusted.URL
		r.failure(model.Unreachable, false, "certificate")
	})
}

func TestRedirectsAreNotFollowed(t *testing.T) {
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") }))
	defer elsewhere.Close()
	everyKind(t, func(r *rig) {
		r.answer(respond(307, "", "Location", elsewhere.URL))
		r.failure(model.Fail, false, "redirect")
	})
}

func TestAnEndlessReplyIsCutOff(t *testing.T) {
	r := newRig(t, protocol.KindCompatible)
	r.answer(modeltest.Answer{Handler: func(w http.ResponseWriter, _ *http.Request) {
		chunk := make([]byte, 1<<20)
		for {
			if _, err := w.Write(chunk); err != nil {
				return
			}
		}
	}})
	r.failure(model.Fail, true, "32 MiB")
}
