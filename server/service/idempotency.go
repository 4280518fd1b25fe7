package service

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"hash"
	"iter"

	"agentfleet/internal/store/idempotency"
	"agentfleet/internal/store/txn"
	"agentfleet/protocol"
)

// digest shows whether two requests with one idempotency key are the same. The hash covers the decoded
// values, so spacing and the order of JSON keys do not count.
type digest struct {
	team, key string
	hash      hash.Hash
}

func newDigest[Request any](who Principal, key, kind string, request Request) (digest, error) {
	if len(key) > protocol.MaxIdempotencyKeyBytes {
		return digest{}, protocol.Refuse(protocol.Invalid, "the idempotency key is over the limit of %d bytes", protocol.MaxIdempotencyKeyBytes)
	}
	d := digest{team: who.Team, key: key, hash: sha256.New()}
	d.hash.Write([]byte(kind))
	return d, addTo(d, request)
}

func addTo[Part any](d digest, part Part) error {
	if d.key == "" {
		return nil
	}
	return json.NewEncoder(d.hash).Encode(part)
}

// including returns the same tickets, and adds each to the digest as it is read.
func (d digest) including(tickets iter.Seq2[protocol.BatchTicket, error]) iter.Seq2[protocol.BatchTicket, error] {
	return func(yield func(protocol.BatchTicket, error) bool) {
		for next, err := range tickets {
			if err == nil {
				err = addTo(d, next)
			}
			if !yield(next, err) {
				return
			}
		}
	}
}

func (d digest) record() idempotency.Record {
	return idempotency.Record{Team: d.team, Key: d.key, Request: hex.EncodeToString(d.hash.Sum(nil))}
}

var thisKey = protocol.Phrase{Full: "this idempotency key", Page: "this form has already"}

// replay answers a request whose key already has a record, with the current state of the work that the key started.
func replay[View any](
	ctx context.Context, request digest, first idempotency.Record, get func(context.Context, string) (View, error),
) (view View, err error) {
	if first.Request != request.record().Request {
		return view, protocol.Refuse(protocol.Conflict,
			"%s started %s, from a different request; %s", thisKey, first.Work,
			protocol.Phrase{Full: "give each request a key of its own", Page: "reload the page to start another"})
	}
	if view, err = get(ctx, first.Work); protocol.IsRefusal(err, protocol.NotFound) {
		err = protocol.Refuse(protocol.Conflict, "%s started %s, which has since been deleted", thisKey, first.Work)
	}
	return view, err
}

// once starts work unless its key has started some. It calls start again after a conflict.
func once[View any](
	ctx context.Context, db *txn.DB, request digest, get func(context.Context, string) (View, error), start func() (View, error),
) (view View, replayed bool, err error) {
	err = txn.Retrying(func() error {
		first, err := idempotency.Get(ctx, db, request.team, request.key)
		if err != nil {
			return err
		}
		if first.Work == "" {
			if view, err = start(); err == nil {
				return nil
			}
			// The error may come from a race with another request that has just used the same key.
			if first, _ = idempotency.Get(ctx, db, request.team, request.key); first.Work == "" {
				return err
			}
		}
		view, err = replay(ctx, request, first, get)
		replayed = true
		return err
	})
	return view, replayed, err
}

func (s *Service) runOnce(ctx context.Context, request digest, start func() (protocol.RunView, error)) (protocol.RunView, error) {
	view, replayed, err := once(ctx, s.store.DB, request, s.readRun, start)
	view.Replayed = replayed
	return view, err
}

// useKey lets a request that takes many transactions happen at most once, and returns protocol.ErrRepeated for a repeat.
// The context that it returns outlives the caller, since nobody could finish the request under the same key.
func (s *Service) useKey(ctx context.Context, who Principal, key, work string) (context.Context, error) {
	if key == "" {
		return ctx, nil
	}
	ctx = context.WithoutCancel(ctx)
	err := s.putKey(ctx, idempotency.Record{Team: who.Team, Key: key}, work)
	if errors.Is(err, txn.ErrConflict) {
		err = protocol.ErrRepeated
	}
	return ctx, err
}

// putKey stores a record in a transaction of its own. It returns txn.ErrConflict if the key has one already.
func (s *Service) putKey(ctx context.Context, record idempotency.Record, work string) error {
	c, err := s.store.DB.Begin(ctx)
	if err != nil {
		return err
	}
	idempotency.Put(c, record, work)
	return s.store.DB.Commit(ctx, c)
}

func (s *Service) replayBatch(ctx context.Context, request digest, first idempotency.Record) (protocol.BatchView, error) {
	view, err := replay(ctx, request, first, s.describeBatch)
	view.Replayed = true
	return view, err
}
