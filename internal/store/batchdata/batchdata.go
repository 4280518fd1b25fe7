// Package batchdata keeps a batch's facts, and the results that its overview is made from. Both grow with the batch,
// so they stay out of the batch's own hash, which every progress update reads. They are compressed, since the facts
// would otherwise be most of what a night with no change stores.
package batchdata

import (
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"agentfleet/internal/store/engine"
	"agentfleet/internal/store/txn"
	"agentfleet/protocol"
)

// key is a hash with the two fields below. The stored names are part of the format, and never change.
func key(batch string) string { return "data:" + batch }

const (
	factsField   = "facts" + compressed
	resultsField = "results" + compressed
	compressed   = ".gz"
)

// PutFacts stores a batch's facts.
func PutFacts(c *txn.Change, batch string, facts protocol.Facts) {
	c.Set(key(batch), factsField, compress(txn.Encode(c, facts)))
}

// PutResults stores the results that a batch's after_batch steps are about to read.
func PutResults(c *txn.Change, batch string, results []protocol.TicketResult) {
	c.Set(key(batch), resultsField, compress(txn.Encode(c, results)))
}

// DeleteResults removes the results. They are gathered again if the overview is retried.
func DeleteResults(c *txn.Change, batch string) { c.Unset(key(batch), resultsField) }

// Delete removes all that is kept for a batch.
func Delete(c *txn.Change, batch string) { c.Write(engine.Delete{Key: key(batch)}) }

// Facts reads a batch's facts. A batch of format 1 has none.
func Facts(ctx context.Context, db *txn.DB, batch string) (facts *protocol.Facts, _ error) {
	f, _, err := db.Hash(ctx, key(batch), factsField)
	if err != nil {
		return nil, err
	}
	err = decode(f, factsField, &facts)
	return facts, err
}

// FactsJSON is Facts for a caller that takes them in parts. The reader is nil if the batch has none.
func FactsJSON(ctx context.Context, db *txn.DB, batch string) (io.Reader, error) {
	f, _, err := db.Hash(ctx, key(batch), factsField)
	if err != nil || f.Text(factsField) == "" {
		return nil, err
	}
	plain, err := gzip.NewReader(strings.NewReader(f.Text(factsField)))
	if err != nil {
		return nil, fmt.Errorf("the stored %s is damaged: %w", factsField, err)
	}
	return plain, nil
}

// Input reads the facts together with the stored results.
func Input(ctx context.Context, db *txn.DB, batch string) (*protocol.BatchInput, error) {
	f, _, err := db.Hash(ctx, key(batch))
	if err != nil {
		return nil, err
	}
	input := &protocol.BatchInput{}
	return input, errors.Join(decode(f, factsField, &input.Facts), decode(f, resultsField, &input.Results))
}

// Compress migrates a batch from format 2, which stored plain JSON.
func Compress(ctx context.Context, db *txn.DB, batch string) error {
	f, now, err := db.Hash(ctx, key(batch))
	c := txn.NewChange(now)
	for _, field := range []string{factsField, resultsField} {
		if plain := strings.TrimSuffix(field, compressed); f.Text(plain) != "" {
			c.Expect(key(batch), field, "")
			c.Set(key(batch), field, compress(f.Text(plain)))
			c.Unset(key(batch), plain)
		}
	}
	if err != nil || len(c.Writes) == 0 {
		return err
	}
	return txn.IgnoreConflict(db.Commit(ctx, c))
}

func compress(text string) string {
	// Writing to memory at a valid level cannot fail.
	var out strings.Builder
	zipper, _ := gzip.NewWriterLevel(&out, gzip.BestSpeed)
	_, _ = strings.NewReader(text).WriteTo(zipper)
	_ = zipper.Close()
	return out.String()
}

// decode leaves the record as it is if the field is absent.
func decode[Record any](f *txn.Fields, field string, record *Record) error {
	if f.Text(field) == "" {
		return nil
	}
	plain, err := gzip.NewReader(strings.NewReader(f.Text(field)))
	if err == nil {
		err = json.NewDecoder(plain).Decode(record)
	}
	if err != nil {
		return fmt.Errorf("the stored %s is damaged: %w", field, err)
	}
	return nil
}
