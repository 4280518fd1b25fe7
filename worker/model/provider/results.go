package provider

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"net/http"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/tidwall/gjson"

	"agentfleet/protocol"
	"agentfleet/worker/model"
)

// Results implements model.Batches. It reads them from the provider's own address, whatever results_url says.
func (c *Client) Results(ctx context.Context, m protocol.Model, id string) iter.Seq2[model.BatchResult, error] {
	return func(yield func(model.BatchResult, error) bool) {
		err := c.askBatches(ctx, batchRequest{model: &m, id: id, streams: true}, func(ctx context.Context, x *exchange, service *anthropic.MessageBatchService) error {
			// The SDK's own reader stops at a line that is not JSON, and the paid results after that line would be lost.
			var response *http.Response
			stream := service.ResultsStreaming(ctx, id, anthropic.MessageBatchResultsParams{}, option.WithResponseInto(&response))
			if err := stream.Err(); err != nil {
				return err
			}
			defer stream.Close()
			lines := bufio.NewScanner(response.Body)
			lines.Buffer(nil, maxReplyBytes)
			for lines.Scan() {
				var line anthropic.MessageBatchIndividualResponse
				if json.Unmarshal(lines.Bytes(), &line) != nil || line.CustomID == "" || line.Result.Type == "" {
					continue
				}
				if !yield(model.BatchResult{ID: line.CustomID, Read: batchResult{&line.Result, id, x.credential}.read}, nil) {
					return nil
				}
			}
			return lines.Err()
		})
		if err != nil {
			yield(model.BatchResult{}, err)
		}
	}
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
