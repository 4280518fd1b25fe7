package api

import (
	"context"
	"net/http"
	"net/url"

	"agentfleet/protocol"
)

// Kind is a run or a batch, where the API treats them alike. Its value is the CLI's noun.
type Kind string

// The kinds of work.
const (
	Run   Kind = "run"
	Batch Kind = "batch"
)

func (k Kind) path(id string) string {
	if k == Batch {
		return "/v1/batches/" + url.PathEscape(id)
	}
	return "/v1/runs/" + url.PathEscape(id)
}

// Resume lifts a pause.
func (c *Client) Resume(ctx context.Context, kind Kind, id string, request protocol.ResumeRequest) error {
	_, err := post[protocol.Progress](ctx, c, kind.path(id)+"/resume", request)
	return err
}

// Retry runs failed work again. For a batch, the reply counts the tickets.
func (c *Client) Retry(ctx context.Context, kind Kind, id string, request protocol.RetryRequest) (Retried, error) {
	return post[Retried](ctx, c, kind.path(id)+"/retry", request)
}

// Cancel stops work, calls in flight included.
func (c *Client) Cancel(ctx context.Context, kind Kind, id string) error {
	_, err := exchange[protocol.Progress](ctx, c, http.MethodPost, kind.path(id)+"/cancel", nil, nil)
	return err
}

// Progress gets how far work is, without a batch's tickets.
func (c *Client) Progress(ctx context.Context, kind Kind, id string) (protocol.Progress, error) {
	path := kind.path(id)
	if kind == Batch {
		path += withoutTickets
	}
	return get[protocol.Progress](ctx, c, path)
}
