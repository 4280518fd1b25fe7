// Package batchdata keeps a batch's facts, and the results that its overview is made from. Both grow with the batch,
// so they stay out of the batch's own hash, which every progress update reads.
package batchdata

import (
	"context"

	"agentfleet/internal/store/engine"
	"agentfleet/internal/store/txn"
	"agentfleet/protocol"
)

// key is a hash with the two fields below. The stored names are part of the format, and never change.
func key(batch string) string { return "data:" + batch }

const (
	factsField   = "facts"
	resultsField = "results"
)

// PutFacts stores a batch's facts.
func PutFacts(c *txn.Change, batch string, facts protocol.Facts) {
	txn.SetJSON(c, key(batch), factsField, facts)
}

// PutResults stores the results that a batch's after_batch steps are about to read.
func PutResults(c *txn.Change, batch string, results []protocol.TicketResult) {
	txn.SetJSON(c, key(batch), resultsField, results)
}

// Delete removes all that is kept for a batch.
func Delete(c *txn.Change, batch string) { c.Write(engine.Delete{Key: key(batch)}) }

// Facts reads a batch's facts. A batch of format 1 has none.
func Facts(ctx context.Context, db *txn.DB, batch string) (*protocol.Facts, error) {
	f, _, err := db.Hash(ctx, key(batch), factsField)
	if err != nil {
		return nil, err
	}
	facts := txn.Decode[*protocol.Facts](f, factsField)
	return facts, f.Err
}

// Input reads the facts together with the stored results.
func Input(ctx context.Context, db *txn.DB, batch string) (*protocol.BatchInput, error) {
	f, _, err := db.Hash(ctx, key(batch))
	if err != nil {
		return nil, err
	}
	input := &protocol.BatchInput{Facts: txn.Decode[protocol.Facts](f, factsField), Results: txn.Decode[[]protocol.TicketResult](f, resultsField)}
	return input, f.Err
}
