package tracing

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"
)

const (
	defaultTimeout = 10 * time.Second
	longestReply   = 64 << 10
)

// collector is an HTTP transport for the official exporter. The official HTTP transport would work too, but it links
// all of gRPC for one message type.
type collector struct {
	url    string
	header http.Header
	client http.Client
}

// collectorFrom reads the standard variables. It returns nil if they name no endpoint or turn traces off. Its errors
// quote no value, because endpoints and headers may contain keys.
func collectorFrom(getenv func(string) string) (*collector, error) {
	setting := func(name string) string {
		return cmp.Or(getenv("OTEL_EXPORTER_OTLP_TRACES_"+name), getenv("OTEL_EXPORTER_OTLP_"+name))
	}
	if setting("ENDPOINT") == "" || strings.EqualFold(getenv("OTEL_SDK_DISABLED"), "true") || getenv("OTEL_TRACES_EXPORTER") == "none" {
		return nil, nil
	}
	endpoint, err := url.Parse(setting("ENDPOINT"))
	if err != nil || endpoint.Scheme != "http" && endpoint.Scheme != "https" || endpoint.Host == "" {
		return nil, errors.New("OTEL_EXPORTER_OTLP_ENDPOINT must be a URL such as http://collector:4318")
	}
	if getenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") == "" {
		endpoint = endpoint.JoinPath("v1/traces")
	}
	if protocol := setting("PROTOCOL"); protocol != "" && protocol != "http/protobuf" {
		return nil, errors.New("OTEL_EXPORTER_OTLP_PROTOCOL must be http/protobuf; collectors take that on port 4318")
	}
	c := &collector{url: endpoint.String(), header: http.Header{}, client: http.Client{
		Timeout: defaultTimeout,
		// Redirects are not followed, because the headers are only for this endpoint.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	if text := setting("TIMEOUT"); text != "" {
		milliseconds, err := strconv.ParseUint(text, 10, 32)
		if err != nil {
			return nil, errors.New("OTEL_EXPORTER_OTLP_TIMEOUT must be a number of milliseconds")
		}
		c.client.Timeout = time.Duration(milliseconds) * time.Millisecond
	}
	for pair := range strings.FieldsFuncSeq(setting("HEADERS"), func(r rune) bool { return r == ',' }) {
		name, escaped, found := strings.Cut(pair, "=")
		value, err := url.PathUnescape(escaped)
		if !found || err != nil {
			return nil, errors.New("OTEL_EXPORTER_OTLP_HEADERS must be NAME=VALUE pairs with commas between, and the values percent-encoded")
		}
		c.header.Set(strings.TrimSpace(name), strings.TrimSpace(value))
	}
	c.header.Set("Content-Type", "application/x-protobuf")
	return c, nil
}

func (c *collector) Start(context.Context) error { return nil }

func (c *collector) Stop(context.Context) error {
	c.client.CloseIdleConnections()
	return nil
}

func (c *collector) UploadTraces(ctx context.Context, spans []*tracepb.ResourceSpans) error {
	// OTLP keeps TracesData the same on the wire as its export request.
	body, err := proto.Marshal(&tracepb.TracesData{ResourceSpans: spans})
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header = c.header.Clone()
	response, err := c.client.Do(request)
	if err != nil {
		return errors.Unwrap(err) // The outer error contains the URL.
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, longestReply) // A connection is reused only after its body is read.
	if response.StatusCode >= http.StatusMultipleChoices {
		return fmt.Errorf("the collector answered with status %d", response.StatusCode)
	}
	return nil
}
