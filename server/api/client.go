package api

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"math"
	"net/http"
	"net/url"
	"strings"
	"time"

	"agentfleet/internal/output/spool"
	"agentfleet/protocol"
)

const (
	// maxOutage is how long a client waits for a fleet that has answered before and now does not.
	maxOutage = 5 * time.Minute
	// replyTimeout runs from the end of a request to the start of its reply.
	replyTimeout = 2 * time.Minute
)

// Address is where a server listens, and the token that it takes.
type Address struct {
	URL   string `json:"url"`
	Token string `json:"token"`
}

// Client calls the API. Once the fleet has answered, the client retries reads during a short outage. The client
// resends a submission under its idempotency key, and never repeats a request that could change something twice.
// A Client is not safe for concurrent use.
type Client struct {
	Address Address
	// Relocate, if set, is called before each retry to find the fleet's address. away is the length of the outage so far.
	Relocate func(ctx context.Context, away time.Duration) (Address, error)
	// Away, if set, is called once with the cause of an outage that has lasted over a second.
	Away func(error)

	answered bool
}

var httpClient = func() *http.Client {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.ResponseHeaderTimeout = replyTimeout
	// A spare connection that has sent nothing delays a server's shutdown for seconds.
	transport.DisableKeepAlives = true
	return &http.Client{
		Transport: transport,
		// A redirect would turn a POST into a GET, whose reply would look like a success.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}()

// patientClient is for a request whose reply begins only once the whole store has been copied.
var patientClient = func() *http.Client {
	transport := httpClient.Transport.(*http.Transport).Clone()
	transport.ResponseHeaderTimeout = 0
	return &http.Client{Transport: transport, CheckRedirect: httpClient.CheckRedirect}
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
	client := httpClient
	if strings.HasPrefix(path, storePaths) {
		client = patientClient
	}
	response, err := client.Do(request)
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
	case refusal.Kind == protocol.Unauthorized && protocol.IsPersonal(c.Address.Token):
		return protocol.Refuse(protocol.Unauthorized, "%s refused the token: %s", c.Address.URL, refusal.Message)
	case refusal.Kind == protocol.Unauthorized:
		return protocol.Refuse(protocol.Unauthorized, "%s refused the token; set AGENTFLEET_TOKEN to yours, or to the server's", c.Address.URL)
	case err == nil && refusal.Kind != "":
		return &refusal
	case response.StatusCode >= http.StatusInternalServerError:
		// A 5xx reply that is not a refusal comes from a proxy that cannot reach a dispatcher.
		return c.lost(fmt.Errorf("HTTP %d", response.StatusCode))
	default:
		return protocol.Refuse(protocol.Invalid, "%s answered HTTP %d, and not as agentfleet does; check the server setting",
			c.Address.URL, response.StatusCode)
	}
}

// exchange makes one request and decodes its reply.
func exchange[Body, Reply any](ctx context.Context, c *Client, op operation[Body, Reply], header http.Header, body io.Reader) (value Reply, _ error) {
	err := c.receive(ctx, op.method, op.path, header, body, func(reply io.Reader) error { return json.NewDecoder(reply).Decode(&value) })
	return value, err
}

// receive makes one request, and has a function decode the reply's JSON.
func (c *Client) receive(ctx context.Context, method, path string, header http.Header, body io.Reader, decode func(io.Reader) error) error {
	reply, err := c.send(ctx, method, path, header, body)
	if err != nil {
		return err
	}
	defer reply.Close()
	err = decode(reply)
	if _, garbled := errors.AsType[*json.SyntaxError](err); garbled {
		return protocol.Refuse(protocol.Invalid, "%s does not answer as agentfleet does; check the server setting", c.Address.URL)
	}
	if err != nil {
		return c.lost(err)
	}
	return nil
}

// get calls an operation that changes nothing.
func get[Reply any](ctx context.Context, c *Client, op operation[none, Reply]) (Reply, error) {
	return withRetries(ctx, c, func() (Reply, error) { return exchange(ctx, c, op, nil, nil) })
}

// withRetries repeats a request during a short outage. The request must be safe to send twice.
func withRetries[T any](ctx context.Context, c *Client, attempt func() (T, error)) (T, error) {
	var current outage
	for {
		value, err := attempt()
		if err == nil {
			return value, nil
		}
		if err := c.waitToRetry(ctx, &current, err); err != nil {
			return value, err
		}
	}
}

// outage is a series of failed requests. The zero value means that there is no outage.
type outage struct {
	since    time.Time
	reported bool
}

// waitToRetry returns nil when it is time to try again, and otherwise the error to give up with.
func (c *Client) waitToRetry(ctx context.Context, current *outage, cause error) error {
	if current.since.IsZero() {
		current.since = time.Now()
	}
	away := time.Since(current.since)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	// A client with Relocate retries even its first request, because its fleet answered another client when it was found.
	if !c.answered && c.Relocate == nil || !c.temporary(cause) || away > maxOutage {
		return cause
	}
	if away > time.Second && !current.reported && c.Away != nil {
		current.reported = true
		c.Away(cause)
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(retryDelay(away)):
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

func retryDelay(away time.Duration) time.Duration {
	return min(max(away/2, 2*fastestPoll), time.Second)
}

// temporary reports whether an error may go away by itself. A refused shared token may, because a local fleet
// that restarts has a new token, which Relocate finds.
func (c *Client) temporary(err error) bool {
	return protocol.IsRefusal(err, protocol.Unavailable) ||
		protocol.IsRefusal(err, protocol.Unauthorized) && c.Relocate != nil && !protocol.IsPersonal(c.Address.Token)
}

// post calls an operation that changes something, so it makes only one attempt.
func post[Body, Reply any](ctx context.Context, c *Client, op operation[Body, Reply], body Body) (reply Reply, _ error) {
	data, err := json.Marshal(body)
	if err != nil {
		return reply, err
	}
	return exchange(ctx, c, op, nil, bytes.NewReader(data))
}

// each gives up to a number of a list's items, and holds one page at a time.
func each[Item any](ctx context.Context, c *Client, op operation[none, []Item], most int) iter.Seq2[Item, error] {
	return spool.Paged(maxPage, func(page protocol.Page) ([]Item, bool, error) {
		items, err := get(ctx, c, op.page(page.Offset, min(page.Limit, most-page.Offset)))
		return items, len(items) == page.Limit && page.Offset+page.Limit < most, err
	})
}

// collect reads the pages of a list, up to the given number of items.
func collect[Item any](ctx context.Context, c *Client, op operation[none, []Item], most int) ([]Item, error) {
	items := []Item{}
	for item, err := range each(ctx, c, op, most) {
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return items, nil
}

// all reads every page of a list.
func all[Item any](ctx context.Context, c *Client, op operation[none, []Item]) ([]Item, error) {
	return collect(ctx, c, op, math.MaxInt)
}
