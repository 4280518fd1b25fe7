package mcp

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptrace"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"agentfleet/internal/tool/program"
	"agentfleet/protocol"
)

const (
	mostRedirects = 3
	// largeReplyBytes is where a reply must wait for its turn, since the SDK makes several copies of each.
	largeReplyBytes = 2 << 20
)

type httpLink struct {
	sdk.Transport
	network *http.Transport
	headers map[string]string
	// turn is full while a large reply is being read.
	turn chan struct{}
}

func newHTTPLink(endpoint protocol.MCPEndpoint, variables program.Variables) *httpLink {
	l := &httpLink{network: http.DefaultTransport.(*http.Transport).Clone(), headers: map[string]string{}, turn: make(chan struct{}, 1)}
	l.network.MaxIdleConnsPerHost = l.network.MaxIdleConns
	for name, value := range endpoint.Headers {
		l.headers[name] = variables.Fill(value)
	}
	l.Transport = &sdk.StreamableClientTransport{
		Endpoint: endpoint.URL, HTTPClient: &http.Client{Transport: l, CheckRedirect: stayWithServer},
		DisableStandaloneSSE: true, MaxEventSize: mostMessageBytes,
	}
	return l
}

// stayWithServer allows a redirect such as /mcp to /mcp/, and none that takes the headers or the arguments elsewhere.
func stayWithServer(next *http.Request, via []*http.Request) error {
	first := via[0]
	if next.URL.Scheme != first.URL.Scheme || next.URL.Host != first.URL.Host || next.Method != first.Method || len(via) > mostRedirects {
		return errors.New("the server redirects there, which is not followed; if that address is right, write it as the url in tools.yaml")
	}
	return nil
}

func (l *httpLink) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx, d := request.Context(), &delivery{}
	// A GET only resumes a broken stream, so it says nothing of a call's delivery.
	if request.Method == http.MethodPost {
		d = deliveryOf(ctx)
	}
	d.status.Store(-1)
	// The call counts as sent once the request has a connection, since from then on the server may have it.
	request = request.Clone(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { d.sent.Store(true) }}))
	for name, value := range l.headers {
		request.Header.Set(name, value)
	}
	response, err := l.network.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	d.status.Store(int64(response.StatusCode))
	if rejectedUnread(request, response.StatusCode) {
		d.sent.Store(false)
	}
	response.Body = http.MaxBytesReader(nil, response.Body, mostMessageBytes)
	if request.Method == http.MethodPost && ctx.Value(deliveryKey{}) != nil {
		response.Body = &queuedBody{ReadCloser: response.Body, call: ctx, turn: l.turn}
	}
	return response, nil
}

// queuedBody has a server's large replies read one at a time, as they are over stdio. A reply keeps its turn until its call ends.
type queuedBody struct {
	io.ReadCloser
	call    context.Context
	turn    chan struct{}
	read    int
	hasTurn bool
}

func (b *queuedBody) Read(p []byte) (int, error) {
	if b.read > largeReplyBytes && !b.hasTurn {
		select {
		case b.turn <- struct{}{}:
			b.hasTurn = true
			context.AfterFunc(b.call, func() { <-b.turn })
		case <-b.call.Done():
			return 0, b.call.Err()
		}
	}
	n, err := b.ReadCloser.Read(p)
	b.read += n
	return n, err
}

// rejectedUnread recognises the answers that a server gives before it looks at the call.
func rejectedUnread(request *http.Request, status int) bool {
	switch status {
	case http.StatusUnauthorized, http.StatusTemporaryRedirect, http.StatusPermanentRedirect:
		return true
	case http.StatusNotFound, http.StatusBadRequest:
		// A server that was restarted has forgotten the session. The protocol says 404, and many say 400.
		return request.Header.Get("Mcp-Session-Id") != ""
	}
	return false
}

func (l *httpLink) disconnect(session *sdk.ClientSession) {
	if session != nil {
		_ = session.Close() // The server forgets a session in time, even if closing it fails.
	}
	l.network.CloseIdleConnections()
}

func (l *httpLink) logTail() string { return "" }
