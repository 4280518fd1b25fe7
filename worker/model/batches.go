package model

import (
	"context"
	"iter"
	"time"

	"agentfleet/protocol"
)

// Batches reaches providers' batches. It is safe for concurrent use, and leaves retries to the code that calls it.
// Every error is a *Error. A model stands for its provider's account.
type Batches interface {
	// Create sends calls to one model as one batch. If it fails with MaybeBilled, the batch may exist all the same.
	Create(ctx context.Context, calls []BatchCall) (Batch, error)
	// List yields the account's batches, newest first, and reads a page only when the page is needed.
	// It fails with the class Pause if the provider has no batches.
	List(ctx context.Context, m protocol.Model) iter.Seq2[Batch, error]
	// Get fails with the status 404 for a batch that the provider does not know.
	Get(ctx context.Context, m protocol.Model, id string) (Batch, error)
	// Cancel asks the provider to end a batch early. Calls that it has begun are still answered and billed.
	Cancel(ctx context.Context, m protocol.Model, id string) error
	// Results yields the results of a batch that has ended, in any order, as they are read. It leaves out those that it cannot
	// read, so the caller checks that each call has one.
	Results(ctx context.Context, m protocol.Model, id string) iter.Seq2[BatchResult, error]
}

// BatchCall is a request, with an id of at most 64 letters, digits, hyphens and underscores.
type BatchCall struct {
	ID      string
	Request Request
}

// Batch is a provider batch as the provider describes it.
type Batch struct {
	ID string
	// CreatedAt is by the provider's clock.
	CreatedAt time.Time
	Calls     int
	Ended     bool
}

// BatchResult is how one call of a batch went.
type BatchResult struct {
	// ID is the BatchCall's.
	ID string
	// Read takes the request that was sent, and returns what Caller.Call would. A call that expired or was cancelled
	// fails with the class Retry, and is not billed.
	Read func(Request) (Reply, error)
}
