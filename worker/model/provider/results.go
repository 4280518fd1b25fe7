package provider

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"time"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/tidwall/gjson"

	"agentfleet/protocol"
	"agentfleet/worker/model"
)

// timeoutPerResult allows for the caller, which saves each result while the stream is open.
const timeoutPerResult = 250 * time.Millisecond

var errNoResult = errors.New("a line of it is not the result of one of the batch's calls")

// Results implements model.Batches. It reads them from the provider's own address, whatever results_url says.
func (c *Client) Results(ctx context.Context, m protocol.Model, id string) iter.Seq2[model.BatchResult, error] {
	return func(yield func(model.BatchResult, error) bool) {
		if err := c.streamResults(ctx, &m, id, yield); err != nil {
			yield(model.BatchResult{}, err)
		}
	}
}

func (c *Client) streamResults(ctx context.Context, m *protocol.Model, id string, yield func(model.BatchResult, error) bool) error {
	// A gateway may end a stream cleanly when its own source is cut. Only the number of calls shows that.
	batch, err := c.Get(ctx, *m, id)
	if err != nil {
		return err
	}
	if !batch.Ended {
		return &newFailure(model.Retry, "a provider batch at %s has no results yet, since it has not ended", m.Provider.Name).Error
	}
	request := batchRequest{model: m, id: id, streams: true, extraTime: time.Duration(batch.Calls) * timeoutPerResult}
	return c.askBatches(ctx, request, func(ctx context.Context, x *exchange, service *anthropic.MessageBatchService) error {
		// The SDK limits a line to 32 MiB, which is also the limit of a plain reply.
		stream := service.ResultsStreaming(ctx, id, anthropic.MessageBatchResultsParams{})
		defer stream.Close()
		seen := map[string]bool{}
		for stream.Next() {
			line := stream.Current()
			if line.CustomID == "" || line.Result.Type == "" || seen[line.CustomID] || len(seen) == batch.Calls {
				return errNoResult
			}
			seen[line.CustomID] = true
			result := batchResult{&line.Result, id, x.credential}
			if !yield(model.BatchResult{ID: line.CustomID, Read: result.read}, nil) {
				return nil
			}
		}
		if stream.Err() == nil && len(seen) < batch.Calls {
			return fmt.Errorf("it ends after %d of %d results", len(seen), batch.Calls)
		}
		return stream.Err()
	})
}

// batchResult is one line of a batch's results.
type batchResult struct {
	*anthropic.MessageBatchResultUnion
	batchID    string
	credential *credential
}

func (b batchResult) read(request model.Request) (model.Reply, error) {
	p := batchPrompt(request)
	x := &exchange{model: p.model, credential: b.credential}
	// A call in a batch has a request id of its own only if it failed.
	x.requestID = x.quote(cmp.Or(b.Error.RequestID, b.batchID))
	var failed *failure
	switch b.Type {
	case "succeeded":
		g, err := readMessage(&b.Message)
		if err == nil {
			if tier := b.Message.Usage.ServiceTier; tier == "" || tier == anthropic.UsageServiceTierBatch {
				x.tier = protocol.TierBatch
			}
			return *x.reply(g, p), nil
		}
		failed = x.unreadable(err)
		failed.MaybeBilled = true
	case "errored":
		// The error has no status, so it gets the one that its type implies.
		r := refusal{status: http.StatusOK}
		r.read(gjson.Parse(b.Error.Error.RawJSON()))
		failed = x.classify(r)
		failed.MaybeBilled, failed.SchemaRefused = false, p.schemaCaused(failed)
	case "expired":
		failed = newFailure(model.Retry, "the call to %s expired in a provider batch, unanswered and unbilled", p.model.Name())
	case "canceled":
		failed = newFailure(model.Retry, "the call to %s was cancelled in a provider batch, unanswered and unbilled", p.model.Name())
	default:
		failed = x.unreadable(fmt.Errorf("its result has the unknown type %q", b.Type))
		failed.MaybeBilled = true
	}
	failed.RequestID = x.requestID
	return model.Reply{}, &failed.Error
}
