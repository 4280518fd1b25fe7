package api

import (
	"context"

	"agentfleet/protocol"
)

// Kind is a run or a batch, where the client treats them alike. Its value is the CLI's noun.
type Kind string

// The kinds of work.
const (
	Run   Kind = "run"
	Batch Kind = "batch"
)

// forKind chooses between an operation on runs and its counterpart on batches. The client decodes either reply
// as a Reply, which keeps the fields that the caller needs from both.
func forKind[Reply, Body, R, B any](kind Kind, run operation[Body, R], batch operation[Body, B]) operation[Body, Reply] {
	if kind == Batch {
		return operation[Body, Reply](batch)
	}
	return operation[Body, Reply](run)
}

// Resume continues paused work.
func (c *Client) Resume(ctx context.Context, kind Kind, id string, body protocol.ResumeRequest) error {
	_, err := post(ctx, c, forKind[protocol.Progress](kind, resumeRun, resumeBatch).at(id), body)
	return err
}

// Retry runs failed work again. For a batch, the reply counts the tickets.
func (c *Client) Retry(ctx context.Context, kind Kind, id string, body protocol.RetryRequest) (Retried, error) {
	return post(ctx, c, forKind[Retried](kind, retryRun, retryBatch).at(id), body)
}

// Cancel stops work, calls in flight included.
func (c *Client) Cancel(ctx context.Context, kind Kind, id string) error {
	_, err := exchange(ctx, c, forKind[protocol.Progress](kind, cancelRun, cancelBatch).at(id), nil, nil)
	return err
}

// Progress gets how far work is, without a batch's tickets.
func (c *Client) Progress(ctx context.Context, kind Kind, id string) (protocol.Progress, error) {
	return get(ctx, c, forKind[protocol.Progress](kind, getRun, getBatch.with(ticketsParameter, "false")).at(id))
}
