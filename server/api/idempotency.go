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
	// resendFor is how long the client keeps resending a submission whose reply was lost.
	resendFor = 30 * time.Second
)

// readIdempotencyKey refuses an empty key, so that a script's unset variable does not silently allow duplicates.
func readIdempotencyKey(r request) (string, error) {
	keys := r.Header.Values(keyHeader)
	if len(keys) > 1 || len(keys) == 1 && strings.Trim(keys[0], `"`) == "" {
		return "", protocol.Refuse(protocol.Invalid, "send one %s that is not empty, or none", keyHeader)
	}
	return r.Header.Get(keyHeader), nil
}

// setLocation says where submitted work is, and whether an earlier request started it.
func (r request) setLocation(path string, replayed bool) {
	r.w.Header().Set("Location", path)
	if replayed {
		r.w.Header().Set(replayedHeader, "true")
	}
}

// submit posts under an idempotency key, and posts again if the reply is lost. It does not call Relocate,
// because the process that Relocate finds may be one that only reads.
func submit[Body, Reply any](ctx context.Context, c *Client, op operation[Body, Reply], key string, body func() io.ReadCloser) (Reply, error) {
	header := http.Header{keyHeader: {cmp.Or(key, rand.Text())}}
	var firstLost time.Time
	for {
		sent := body()
		reply, err := exchange(ctx, c, op, header.Clone(), sent)
		sent.Close()
		lost, isLost := errors.AsType[*lostError](err)
		if firstLost.IsZero() {
			if !isLost || lost.neverSent() {
				return reply, err
			}
			firstLost = time.Now()
		}
		if err == nil || !isLost && !protocol.IsRefusal(err, protocol.Unauthorized) && !c.temporary(err) {
			return reply, err
		}
		elapsed := time.Since(firstLost)
		if elapsed > resendFor || protocol.IsRefusal(err, protocol.Unauthorized) {
			return reply, protocol.Refuse(protocol.Unavailable, "%v; the work may have started, so look in the list before submitting it again", err)
		}
		select {
		case <-ctx.Done():
			return reply, ctx.Err()
		case <-time.After(retryDelay(elapsed)):
		}
	}
}

func submitJSON[Body, Reply any](ctx context.Context, c *Client, op operation[Body, Reply], key string, body Body) (reply Reply, _ error) {
	data, err := json.Marshal(body)
	if err != nil {
		return reply, err
	}
	return submit(ctx, c, op, key, func() io.ReadCloser { return io.NopCloser(bytes.NewReader(data)) })
}

// lostError is a request that got no answer from agentfleet. Callers see the refusal, not the cause.
type lostError struct{ refusal, cause error }

func (e *lostError) Error() string { return e.refusal.Error() }
func (e *lostError) Unwrap() error { return e.refusal }

func (e *lostError) neverSent() bool {
	failed, ok := errors.AsType[*net.OpError](e.cause)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](e.cause)
	return untrusted || errors.Is(e.cause, http.ErrSchemeMismatch) || ok && (failed.Op == "dial" || failed.Op == "proxyconnect")
}
