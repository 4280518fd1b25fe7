package tracker

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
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

	"agentfleet/internal/text/sanitize"
)

const (
	requestTimeout = 2 * time.Minute
	maxReplyBytes  = 128 << 20
	maxRedirects   = 5
	pageSize       = 100
	// A read is tried up to limitedTries times against rate limits, and up to failedTries times against failures.
	limitedTries = 8
	failedTries  = 3
	failedGap    = 250 * time.Millisecond
)

var httpClient = &http.Client{
	Timeout: requestTimeout,
	// net/http must not follow redirects: it would send credentials to other ports and subdomains, and turn a POST into a GET.
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// connection makes requests to one tracker or forge.
type connection struct {
	Options
	// name is the product's, such as "Jira", and setting names the place where the user gave the address.
	name, setting string
	base          *url.URL
	accept        string
	authorization string
	secrets       []string
	// advice tells the user how to fix the credentials.
	advice string
}

func (c *connection) site() string { return c.name + " at " + c.base.Host }

func (c *connection) at(path string, query url.Values) *url.URL {
	address := *c.base
	address.Path, address.RawQuery = address.Path+path, query.Encode()
	return &address
}

func (c *connection) fail(fault Fault, status int, format string, args ...any) *Error {
	message := fmt.Sprintf(format, args...)
	for _, secret := range c.secrets {
		if secret != "" {
			message = strings.ReplaceAll(message, secret, "[redacted]")
		}
	}
	// The message is shortened after redaction, because a cut could leave half a secret that no longer matches.
	return &Error{Fault: fault, status: status, message: sanitize.Line(message, 600)}
}

// get decodes a reply into a pointer. It retries after rate limits and brief failures.
func (c *connection) get(ctx context.Context, address *url.URL, into any) (http.Header, error) {
	return c.retry(ctx, func() (http.Header, *Error) { return c.follow(ctx, address, into) })
}

// retry repeats a read until it succeeds, or fails in a way that a short wait does not mend.
func (c *connection) retry(ctx context.Context, read func() (http.Header, *Error)) (http.Header, error) {
	for limited, failed := 0, 0; ; {
		header, err := read()
		if err == nil {
			return header, nil
		}
		wait, longest := err.Wait, c.MaxWait
		if deadline, bounded := ctx.Deadline(); bounded {
			longest = min(longest, time.Until(deadline))
		}
		switch {
		case err.Fault == Limited && wait <= longest && limited < limitedTries-1:
			if limited++; c.Waiting != nil {
				c.Waiting(c.site(), wait)
			}
		case (err.Fault == ServerError || err.Fault == Lost) && failed < failedTries-1:
			failed++
			wait = failedGap * time.Duration(failed)
		default:
			return nil, err
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(wait):
		}
	}
}

// follow takes the redirects of a renamed repository or a moved issue.
func (c *connection) follow(ctx context.Context, address *url.URL, into any) (http.Header, *Error) {
	for redirects := 0; ; redirects++ {
		header, body, err := c.exchange(ctx, http.MethodGet, address, nil)
		if err == nil {
			if json.Unmarshal(body, into) != nil {
				return nil, c.fail(Blocked, 0, "%s does not answer as %s's API does; check %s, and that no sign-in page is in the way",
					c.base.Host, c.name, c.setting)
			}
			return header, nil
		}
		next, invalid := address.Parse(header.Get("Location"))
		if err.status/100 != 3 || invalid != nil || redirects == maxRedirects {
			return nil, err
		}
		address = next
	}
}

// send makes a write and never retries it. net/http resends a request only if no byte of it was sent.
func (c *connection) send(ctx context.Context, method, path string, payload any) error {
	body, err := json.Marshal(payload)
	if err != nil {
		return err
	}
	if _, _, failure := c.exchange(ctx, method, c.at(path, nil), body); failure != nil {
		return failure
	}
	return nil
}

// exchange makes one request. No other function sends credentials, so the check of their destination is here.
func (c *connection) exchange(ctx context.Context, method string, address *url.URL, body []byte) (http.Header, []byte, *Error) {
	if address.Scheme != c.base.Scheme || hostOf(address) != hostOf(c.base) {
		return nil, nil, c.fail(Blocked, 0, "%s points to %s://%s, which is not followed; if that is its address, put it in %s",
			c.site(), address.Scheme, address.Host, c.setting)
	}
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	request, err := http.NewRequestWithContext(ctx, method, address.String(), bytes.NewReader(body))
	if err != nil {
		return nil, nil, c.fail(Refused, 0, "%v", err)
	}
	request.Header.Set("Accept", c.accept)
	request.Header.Set("User-Agent", "agentfleet")
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	if c.authorization != "" {
		request.Header.Set("Authorization", c.authorization)
	}
	response, err := httpClient.Do(request)
	if err == nil {
		defer response.Body.Close()
		body, err = io.ReadAll(io.LimitReader(response.Body, maxReplyBytes+1))
	}
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err
	}
	switch {
	case err != nil && !connected.Load():
		failure := c.fail(Blocked, 0, "cannot reach %s: %v; check %s", c.site(), err, c.setting)
		failure.noServer = noServer(err)
		return nil, nil, failure
	case err != nil:
		return nil, nil, c.fail(Lost, 0, "the reply of %s was lost: %v", c.site(), err)
	case len(body) > maxReplyBytes:
		return nil, nil, c.fail(ServerError, 0, "a reply of %s is over the limit of %d MiB", c.site(), maxReplyBytes>>20)
	}
	return response.Header, body, c.replyError(response, body)
}

// noServer reports whether a failure to connect shows that no web server is at the address. A bad certificate, a
// failing proxy and a failing name server leave that open.
func noServer(err error) bool {
	if lookup, ok := errors.AsType[*net.DNSError](err); ok && !lookup.IsNotFound {
		return false
	}
	if operation, ok := errors.AsType[*net.OpError](err); ok {
		return operation.Op == "dial"
	}
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	return notTLS || errors.Is(err, http.ErrSchemeMismatch)
}
