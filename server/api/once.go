package api

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"agentfleet/protocol"
)

const (
	keyHeader      = "Idempotency-Key"
	replayedHeader = "Idempotent-Replayed"
	// resendFor is how long a submission whose reply was lost is sent again.
	resendFor = 30 * time.Second
)

// idempotencyKey refuses an empty one, so that a script's unset variable does not turn the guard off.
func idempotencyKey(r *http.Request) (string, error) {
	keys := r.Header.Values(keyHeader)
	if len(keys) > 1 || len(keys) == 1 && strings.Trim(keys[0], `"`) == "" {
		return "", protocol.Refuse(protocol.Invalid, "send one %s that is not empty, or none", keyHeader)
	}
	return r.Header.Get(keyHeader), nil
}

// locate says where submitted work is, and whether an earlier request started it.
func locate(w http.ResponseWriter, kind Kind, work protocol.Summary) {
	w.Header().Set("Location", kind.path(work.ID))
	if work.Replayed {
		w.Header().Set(replayedHeader, "true")
	}
}

// submit posts under an idempotency key, and again if the reply is lost. It keeps to one address, since
// the fleet that Relocate finds may be one that only reads.
func submit[Reply any](ctx context.Context, c *Client, path, key string, body func() io.ReadCloser) (Reply, error) {
	header := http.Header{keyHeader: {cmp.Or(key, rand.Text())}}
	var firstLost time.Time
	for {
		sent := body()
		reply, err := exchange[Reply](ctx, c, http.MethodPost, path, header.Clone(), sent)
		sent.Close()
		lost, isLost := errors.AsType[*lostError](err)
		if firstLost.IsZero() {
			if !isLost || lost.neverSent() {
				return reply, err
			}
			firstLost = time.Now()
		}
		if err == nil || !isLost && refusalOf(err).Kind != protocol.Unauthorized && !c.passing(err) {
			return reply, err
		}
		away := time.Since(firstLost)
		if away > resendFor || refusalOf(err).Kind == protocol.Unauthorized {
			return reply, protocol.Refuse(protocol.Unavailable, "%v; the work may have started, so look in the list before submitting it again", err)
		}
		select {
		case <-ctx.Done():
			return reply, ctx.Err()
		case <-time.After(retryGap(away)):
		}
	}
}

func submitJSON[Reply, Request any](ctx context.Context, c *Client, path, key string, request Request) (reply Reply, _ error) {
	body, err := json.Marshal(request)
	if err != nil {
		return reply, err
	}
	return submit[Reply](ctx, c, path, key, func() io.ReadCloser { return io.NopCloser(bytes.NewReader(body)) })
}

// lostError is a request that got no answer from agentfleet. Callers see its refusal.
type lostError struct{ refusal, cause error }

func (e *lostError) Error() string { return e.refusal.Error() }
func (e *lostError) Unwrap() error { return e.refusal }

func (e *lostError) neverSent() bool {
	failed, ok := errors.AsType[*net.OpError](e.cause)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](e.cause)
	return untrusted || errors.Is(e.cause, http.ErrSchemeMismatch) || ok && (failed.Op == "dial" || failed.Op == "proxyconnect")
}
