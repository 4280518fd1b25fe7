package provider

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"
	"time"
	"unicode"

	"agentfleet/protocol"
	"agentfleet/worker/model"
)

const (
	// maxReplyBytes leaves room for escapes and reasoning beside the longest output.
	maxReplyBytes = 2 * protocol.MaxOutputBytes
	maxQuoteRunes = 300
)

var (
	errHung     = errors.New("the call hung")
	errRefused  = errors.New("the provider refused the call")
	errTooLarge = fmt.Errorf("it is over the limit of %d MiB", maxReplyBytes>>20)
	errNoTurn   = errors.New("it holds no message from the model")
)

// deadAfter is how long the provider's host may acknowledge nothing before its connection counts as cut.
const deadAfter = 30 * time.Second

// A call is silent for minutes, so keep-alive probes keep its connection open and detect a dead connection.
var dialer = net.Dialer{
	Timeout: 15 * time.Second, Control: limitResending,
	KeepAliveConfig: net.KeepAliveConfig{Enable: true, Idle: deadAfter / 2, Interval: deadAfter / 6, Count: 3},
}

// newTransport is used without an http.Client, so no redirect is followed. A redirect would send the prompt,
// and perhaps the key, to an address that nobody configured.
func newTransport() *http.Transport {
	return &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         dialer.DialContext,
		HTTP2:               &http.HTTP2Config{SendPingTimeout: time.Minute},
		ForceAttemptHTTP2:   true,
		TLSHandshakeTimeout: 30 * time.Second,
		// With the default of two, a busy worker would reconnect for most calls and run out of ports.
		MaxIdleConnsPerHost: protocol.MaxConcurrency,
		IdleConnTimeout:     30 * time.Second,
		// Over HTTP/1 each call in flight has both buffers. Small ones are enough, since large bodies bypass them.
		ReadBufferSize: 1 << 10, WriteBufferSize: 1 << 10,
	}
}

// exchange is the HTTP client that an SDK gets for one call. It records what the SDKs do not report: whether the
// request may have been sent, and so billed, and errors in other formats than the vendor's. It also limits a reply's size.
type exchange struct {
	transport  *http.Transport
	model      *protocol.Model
	credential *credential
	workspace  string
	flex       bool
	timeout    time.Duration
	// streams leaves a successful response for the SDK to read.
	streams bool

	started bool
	// connected says that the request may have been written.
	connected atomic.Bool
	answered  bool
	requestID string
	refusal   *refusal
	// tier is the discounted tier that the provider says it billed.
	tier protocol.Tier
}

// Do reads the whole response, unless x.streams is set. A provider's error is kept in x.refusal, and the SDK gets
// only errRefused.
func (x *exchange) Do(request *http.Request) (*http.Response, error) {
	x.started = true
	// The trace hooks for writing can fire after a cancelled Do has returned, but GetConn and GotConn cannot.
	// The transport asks for a second connection only if it sent nothing on the first.
	trace := &httptrace.ClientTrace{
		GetConn: func(string) { x.connected.Store(false) },
		GotConn: func(httptrace.GotConnInfo) { x.connected.Store(true) },
	}
	request = request.WithContext(httptrace.WithClientTrace(request.Context(), trace))
	response, err := x.roundTrip(request)
	if err != nil {
		return nil, err
	}
	x.requestID = x.quote(cmp.Or(response.Header.Get("Request-Id"), response.Header.Get("X-Request-Id")))
	if x.streams && response.StatusCode == http.StatusOK {
		x.answered = true
		return response, nil
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxReplyBytes+1))
	if x.flex {
		x.tier = billedTier(response.Header, body)
	}
	if x.refusal = readRefusal(response, body); x.refusal != nil {
		return nil, errRefused
	}
	if err != nil {
		return nil, err
	}
	x.answered = true
	if len(body) > maxReplyBytes {
		return nil, errTooLarge
	}
	// The SDKs decode only what is labelled as JSON, and not every server labels it.
	response.Header.Set("Content-Type", "application/json")
	response.Body = io.NopCloser(bytes.NewReader(body))
	return response, nil
}

// explain classes an adapter's error by how far the exchange got.
func (x *exchange) explain(ctx context.Context, err error) *failure {
	name := x.model.Name()
	var failed *failure
	switch {
	case x.refusal != nil:
		failed = x.classify(*x.refusal)
	case errors.Is(context.Cause(ctx), errHung):
		failed = newFailure(model.Retry, "%s did not answer within %s; check the provider's status", name, x.timeout.Round(time.Minute))
	case ctx.Err() != nil:
		failed = newFailure(model.Retry, "the call to %s was interrupted", name)
	case !x.started:
		failed = newFailure(model.Fail, "the request to %s could not be built (%s); check the provider in models.yaml", name, x.cause(err))
	case !x.connected.Load():
		failed = newFailure(model.Unreachable, "cannot reach %s at %s (%s); check that it is running and that its base_url is right",
			x.model.Provider.Name, x.host(), x.cause(err))
	case errors.Is(err, errTooLarge):
		failed = newFailure(model.Fail, "the reply from %s cannot be used (%s); lower max_output_tokens", name, x.cause(err))
	case x.answered:
		failed = x.unreadable(err)
	default:
		failed = newFailure(model.Retry, "the connection to %s was cut before its reply was complete (%s); try again", name, x.cause(err))
	}
	if x.refusal == nil {
		failed.MaybeBilled = x.connected.Load()
	}
	failed.RequestID = x.requestID
	return failed
}

func (x *exchange) unreadable(err error) *failure {
	return newFailure(model.Retry, "the reply from %s cannot be read (%s); check the provider's kind and base_url", x.model.Name(), x.cause(err))
}

// cause leaves out the URL, which may hold a password or a token.
func (x *exchange) cause(err error) string {
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		err = wrapper.Err
	}
	return x.quote(strings.ReplaceAll(err.Error(), x.model.Provider.BaseURL, "base_url"))
}

func (x *exchange) host() string {
	if address, err := url.Parse(x.model.Provider.BaseURL); err == nil && address.Host != "" {
		return address.Host
	}
	return "its base_url"
}

// quote turns a server's text into one short line, without the key.
func (x *exchange) quote(text string) string {
	words := strings.FieldsFunc(x.credential.hide(text), func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) })
	line := []rune(strings.TrimSuffix(strings.Join(words, " "), "."))
	if len(line) > maxQuoteRunes {
		return string(line[:maxQuoteRunes]) + "…"
	}
	return string(line)
}
