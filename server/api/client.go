package api

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"agentfleet/protocol"
)

const (
	// patience is how long a client waits for a fleet that has answered before and now does not.
	patience = 5 * time.Minute
	// replyTimeout runs from the end of a request to the start of its reply.
	replyTimeout = 2 * time.Minute
)

// Address is where a server listens, and the token that it takes.
type Address struct {
	URL   string `json:"url"`
	Token string `json:"token"`
}

// Client calls the API. Once the fleet has answered it, it repeats reads for as long as the fleet is
// briefly away. It repeats a submission under its idempotency key, and never a request that could change
// something twice. It is not safe for concurrent use.
type Client struct {
	Address Address
	// Relocate, if set, is asked before each repeat where the fleet is now. It is told for how long
	// the fleet has been away.
	Relocate func(ctx context.Context, away time.Duration) (Address, error)
	// Away, if set, is told the cause once a fleet has been away for long enough to mention.
	Away func(error)

	answered bool
}

var httpClient = func() *http.Client {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.ResponseHeaderTimeout = replyTimeout
	// A spare connection that has sent nothing holds up a server's shutdown for seconds.
	transport.DisableKeepAlives = true
	return &http.Client{
		Transport: transport,
		// A redirect would turn a POST into a GET, which reads like a success.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}()

// send makes one request. The caller closes the body of a reply that comes with no error.
func (c *Client) send(ctx context.Context, method, path string, header http.Header, body io.Reader) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, method, strings.TrimRight(c.Address.URL, "/")+path, body)
	if err != nil {
		return nil, err
	}
	if header != nil {
		request.Header = header
	}
	request.Header.Set("Authorization", "Bearer "+c.Address.Token)
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	response, err := httpClient.Do(request)
	if err != nil {
		return nil, c.lost(err)
	}
	if response.StatusCode < http.StatusMultipleChoices {
		c.answered = true
		return response.Body, nil
	}
	defer response.Body.Close()
	return nil, c.refused(response)
}

func (c *Client) lost(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err
	}
	return &lostError{cause: err, refusal: protocol.Refuse(protocol.Unavailable, "cannot reach agentfleet at %s: %v", c.Address.URL, err)}
}

func (c *Client) refused(response *http.Response) error {
	var refusal protocol.Refusal
	err := json.NewDecoder(io.LimitReader(response.Body, maxValueBytes)).Decode(&refusal)
	switch {
	case refusal.Kind == protocol.Unauthorized:
		return protocol.Refuse(protocol.Unauthorized, "%s refused the token; set AGENTFLEET_TOKEN to the server's", c.Address.URL)
	case err == nil && refusal.Kind != "":
		return &refusal
	case response.StatusCode >= http.StatusInternalServerError:
		// A proxy speaks for a dispatcher that is away.
		return c.lost(fmt.Errorf("HTTP %d", response.StatusCode))
	default:
		return protocol.Refuse(protocol.Invalid, "%s answered HTTP %d, and not as agentfleet does; check the server setting",
			c.Address.URL, response.StatusCode)
	}
}

// exchange makes one request and decodes its reply.
func exchange[T any](ctx context.Context, c *Client, method, path string, header http.Header, body io.Reader) (value T, _ error) {
	reply, err := c.send(ctx, method, path, header, body)
	if err != nil {
		return value, err
	}
	defer reply.Close()
	err = json.NewDecoder(reply).Decode(&value)
	if _, garbled := errors.AsType[*json.SyntaxError](err); garbled {
		return value, protocol.Refuse(protocol.Invalid, "%s does not answer as agentfleet does; check the server setting", c.Address.URL)
	}
	if err != nil {
		return value, c.lost(err)
	}
	return value, nil
}

func get[T any](ctx context.Context, c *Client, path string) (T, error) {
	return insist(ctx, c, func() (T, error) { return exchange[T](ctx, c, http.MethodGet, path, nil, nil) })
}

// insist repeats a request that is safe to send twice, while the fleet is briefly away.
func insist[T any](ctx context.Context, c *Client, request func() (T, error)) (T, error) {
	var gap outage
	for {
		value, err := request()
		if err == nil {
			return value, nil
		}
		if err := c.rideOut(ctx, &gap, err); err != nil {
			return value, err
		}
	}
}

// outage is a run of failed requests. The zero value is none.
type outage struct {
	since     time.Time
	mentioned bool
}

// rideOut returns nil when it is time to try again, and otherwise the error to give up with.
func (c *Client) rideOut(ctx context.Context, gap *outage, cause error) error {
	if gap.since.IsZero() {
		gap.since = time.Now()
	}
	away := time.Since(gap.since)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	// A fleet that can be relocated was found by its answer, though to another client.
	if !c.answered && c.Relocate == nil || !c.passing(cause) || away > patience {
		return cause
	}
	if away > time.Second && !gap.mentioned && c.Away != nil {
		gap.mentioned = true
		c.Away(cause)
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(retryGap(away)):
	}
	if c.Relocate != nil {
		address, err := c.Relocate(ctx, away)
		if err != nil {
			return err
		}
		c.Address = address
	}
	return nil
}

func retryGap(away time.Duration) time.Duration { return min(max(away/2, 2*fastestPoll), time.Second) }

// passing reports whether an error may go away by itself. A local fleet that restarts has a new token.
func (c *Client) passing(err error) bool {
	kind := refusalOf(err).Kind
	return kind == protocol.Unavailable || kind == protocol.Unauthorized && c.Relocate != nil
}

func post[Reply, Request any](ctx context.Context, c *Client, path string, request Request) (reply Reply, _ error) {
	body, err := json.Marshal(request)
	if err != nil {
		return reply, err
	}
	return exchange[Reply](ctx, c, http.MethodPost, path, nil, bytes.NewReader(body))
}

// collect reads pages until there are no more, or it has most items.
func collect[T any](ctx context.Context, c *Client, path string, query url.Values, most int) ([]T, error) {
	items := []T{}
	for {
		limit := min(maxPage, most-len(items))
		query.Set("offset", strconv.Itoa(len(items)))
		query.Set("limit", strconv.Itoa(limit))
		page, err := get[[]T](ctx, c, path+"?"+query.Encode())
		if err != nil {
			return nil, err
		}
		if items = append(items, page...); len(page) < limit || len(items) == most {
			return items, nil
		}
	}
}

// all reads every page of a list.
func all[T any](ctx context.Context, c *Client, path string) ([]T, error) {
	return collect[T](ctx, c, path, url.Values{}, math.MaxInt)
}

// About asks the server what it is.
func (c *Client) About(ctx context.Context) (About, error) { return get[About](ctx, c, "/v1") }
