package api

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"io"
	"math"
	"net/http"
	"net/url"
	"strconv"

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

func post[Reply, Request any](ctx context.Context, c *Client, path string, request Request) (reply Reply, _ error) {
	body, err := json.Marshal(request)
	if err != nil {
		return reply, err
	}
	return exchange[Reply](ctx, c, http.MethodPost, path, nil, bytes.NewReader(body))
}

// collect reads pages until there are no more, or it has most items.
func collect[T any](ctx context.Context, c *Client, path string, query url.Values, most int) ([]T, error) {
	items := []T{}
	for {
		limit := min(maxPage, most-len(items))
		query.Set("offset", strconv.Itoa(len(items)))
		query.Set("limit", strconv.Itoa(limit))
		page, err := get[[]T](ctx, c, path+"?"+query.Encode())
		if err != nil {
			return nil, err
		}
		if items = append(items, page...); len(page) < limit || len(items) == most {
			return items, nil
		}
	}
}

// all reads every page of a list.
func all[T any](ctx context.Context, c *Client, path string) ([]T, error) {
	return collect[T](ctx, c, path, url.Values{}, math.MaxInt)
}

// About asks the server what it is.
func (c *Client) About(ctx context.Context) (About, error) { return get[About](ctx, c, "/v1") }

// SubmitRun starts a run.
func (c *Client) SubmitRun(ctx context.Context, request protocol.RunRequest) (protocol.RunView, error) {
	return submitJSON[protocol.RunView](ctx, c, "/v1/runs", request.IdempotencyKey, request)
}

// SubmitBatch starts a batch, encoding its tickets as they are sent.
func (c *Client) SubmitBatch(ctx context.Context, request protocol.BatchRequest, tickets []protocol.BatchTicket) (protocol.BatchView, error) {
	return submit[protocol.BatchView](ctx, c, "/v1/batches", request.IdempotencyKey, func() io.ReadCloser {
		body, pipe := io.Pipe()
		go func() { pipe.CloseWithError(writeBatch(pipe, request, tickets)) }()
		return body
	})
}

func writeBatch(w io.Writer, request protocol.BatchRequest, tickets []protocol.BatchTicket) error {
	head, err := json.Marshal(struct {
		protocol.BatchRequest
		Tickets [0]protocol.BatchTicket `json:"tickets"`
	}{BatchRequest: request})
	if err != nil {
		return err
	}
	// A buffered writer keeps its first error for Encode or Flush to return.
	out := bufio.NewWriterSize(w, 64<<10)
	_, _ = out.Write(bytes.TrimSuffix(head, []byte("]}")))
	encoder := json.NewEncoder(out)
	for i, ticket := range tickets {
		if i > 0 {
			_ = out.WriteByte(',')
		}
		if err := encoder.Encode(ticket); err != nil {
			return err
		}
	}
	_, _ = out.WriteString("]}")
	return out.Flush()
}

// Run gets a run.
func (c *Client) Run(ctx context.Context, id string) (protocol.RunView, error) {
	return get[protocol.RunView](ctx, c, Run.path(id))
}

// Batch gets a batch with all its tickets.
func (c *Client) Batch(ctx context.Context, id string) (protocol.BatchView, error) {
	return get[protocol.BatchView](ctx, c, Batch.path(id))
}

// Runs lists the latest runs.
func (c *Client) Runs(ctx context.Context, most int) ([]protocol.RunView, error) {
	return collect[protocol.RunView](ctx, c, "/v1/runs", url.Values{}, most)
}

// Batches lists the latest batches, without their tickets.
func (c *Client) Batches(ctx context.Context, most int) ([]protocol.BatchView, error) {
	return collect[protocol.BatchView](ctx, c, "/v1/batches", url.Values{}, most)
}

// Transcripts gets what each step of a run said and paid for.
func (c *Client) Transcripts(ctx context.Context, id string) ([]protocol.Transcript, error) {
	return all[protocol.Transcript](ctx, c, Run.path(id)+"/transcripts")
}

// Resume lifts a pause.
func (c *Client) Resume(ctx context.Context, kind Kind, id string, request protocol.ResumeRequest) (protocol.Progress, error) {
	return post[protocol.Progress](ctx, c, kind.path(id)+"/resume", request)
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

// Pipelines lists the server's pipelines.
func (c *Client) Pipelines(ctx context.Context) ([]protocol.PipelineInfo, error) {
	return all[protocol.PipelineInfo](ctx, c, "/v1/pipelines")
}

// Pipeline lays out one pipeline.
func (c *Client) Pipeline(ctx context.Context, name string) (protocol.PipelineDetail, error) {
	return get[protocol.PipelineDetail](ctx, c, "/v1/pipelines/"+url.PathEscape(name))
}

// Agents lists the server's agents.
func (c *Client) Agents(ctx context.Context) ([]protocol.AgentInfo, error) {
	return all[protocol.AgentInfo](ctx, c, "/v1/agents")
}

func spendValues(query protocol.SpendQuery) url.Values {
	return url.Values{"from": {query.From}, "to": {query.To}, "by": {string(query.By)}}
}

// Spend totals the ledger.
func (c *Client) Spend(ctx context.Context, query protocol.SpendQuery) (protocol.SpendReport, error) {
	return get[protocol.SpendReport](ctx, c, "/v1/spend?"+spendValues(query).Encode())
}

// Calls lists the ledger's lines.
func (c *Client) Calls(ctx context.Context, query protocol.SpendQuery) ([]protocol.Call, error) {
	return collect[protocol.Call](ctx, c, "/v1/calls", spendValues(query), math.MaxInt)
}
