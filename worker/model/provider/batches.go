package provider

import (
	"context"
	"encoding/json"
	"errors"
	"iter"
	"net/http"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"

	"agentfleet/protocol"
	"agentfleet/worker/model"
)

const (
	batchesPerPage = 100
	maxBatchPages  = 1000
)

var (
	errNoBatch     = errors.New("it does not describe a batch")
	errEndlessList = errors.New("its list of batches never ends")
)

var _ model.Batches = (*Client)(nil)

// batchRequest is one request to a provider's Message Batches.
type batchRequest struct {
	model *protocol.Model
	// id is the batch that the request names, if any.
	id string
	// creates marks the only request that can cost money.
	creates bool
	// streams is as in exchange.
	streams bool
}

// batchSender makes a batchRequest with the SDK, and reads the reply.
type batchSender func(context.Context, *exchange, *anthropic.MessageBatchService) error

// Create implements model.Batches.
func (c *Client) Create(ctx context.Context, calls []model.BatchCall) (created model.Batch, err error) {
	if len(calls) == 0 {
		return created, &newFailure(model.Fail, "a provider batch needs at least one call").Error
	}
	request := batchRequest{model: &calls[0].Request.Model, creates: true}
	err = c.askBatches(ctx, request, func(ctx context.Context, _ *exchange, service *anthropic.MessageBatchService) error {
		body, err := batchBody(calls)
		if err != nil {
			return err
		}
		created, err = readBatch(service.New(ctx, anthropic.MessageBatchNewParams{}, option.WithRequestBody("application/json", body)))
		return err
	})
	return created, err
}

func batchBody(calls []model.BatchCall) ([]byte, error) {
	type entry struct {
		CustomID string         `json:"custom_id"`
		Params   json.Marshaler `json:"params"`
	}
	entries := make([]entry, len(calls))
	for i, call := range calls {
		entries[i] = entry{call.ID, anthropicParams(batchPrompt(call.Request))}
	}
	return json.Marshal(map[string][]entry{"requests": entries})
}

func batchPrompt(request model.Request) *prompt {
	request.Tier = protocol.TierBatch
	return newPrompt(&request)
}

// Get implements model.Batches.
func (c *Client) Get(ctx context.Context, m protocol.Model, id string) (batch model.Batch, err error) {
	err = c.askBatches(ctx, batchRequest{model: &m, id: id}, func(ctx context.Context, _ *exchange, service *anthropic.MessageBatchService) (err error) {
		batch, err = readBatch(service.Get(ctx, id, anthropic.MessageBatchGetParams{}))
		return err
	})
	return batch, err
}

// Cancel implements model.Batches. It succeeds for a batch that has already ended.
func (c *Client) Cancel(ctx context.Context, m protocol.Model, id string) error {
	err := c.askBatches(ctx, batchRequest{model: &m, id: id}, func(ctx context.Context, _ *exchange, service *anthropic.MessageBatchService) error {
		_, err := readBatch(service.Cancel(ctx, id, anthropic.MessageBatchCancelParams{}))
		return err
	})
	// No error code says that a cancellation came too late, so the batch itself is asked.
	if refused, ok := errors.AsType[*model.Error](err); ok && (refused.Status == http.StatusBadRequest || refused.Status == http.StatusConflict) {
		if batch, err := c.Get(ctx, m, id); err == nil && batch.Ended {
			return nil
		}
	}
	return err
}

// List implements model.Batches. A list that cannot be read to its end yields an error, since a caller that
// overlooks a batch would buy it again.
func (c *Client) List(ctx context.Context, m protocol.Model) iter.Seq2[model.Batch, error] {
	return func(yield func(model.Batch, error) bool) {
		pages := batchPages{cursors: map[string]bool{"": true}}
		for !pages.ended {
			if err := c.askBatches(ctx, batchRequest{model: &m, id: pages.after}, pages.next); err != nil {
				yield(model.Batch{}, err)
				return
			}
			for _, batch := range pages.current {
				if !yield(batch, nil) {
					return
				}
			}
		}
	}
}

// batchPages is a place in the list of batches. The SDK's pager is not used, since each page needs an exchange of its own.
type batchPages struct {
	current []model.Batch
	after   string
	// cursors has every value of after so far.
	cursors map[string]bool
	ended   bool
}

func (p *batchPages) next(ctx context.Context, _ *exchange, service *anthropic.MessageBatchService) error {
	params := anthropic.MessageBatchListParams{Limit: anthropic.Int(batchesPerPage)}
	if p.after != "" {
		params.AfterID = anthropic.String(p.after)
	}
	page, err := service.List(ctx, params)
	if err != nil {
		return err
	}
	if page == nil || !page.JSON.Data.Valid() || !page.JSON.HasMore.Valid() {
		return errNoBatch
	}
	p.current, p.ended = make([]model.Batch, len(page.Data)), !page.HasMore
	for i := range page.Data {
		if p.current[i], err = readBatch(&page.Data[i], nil); err != nil {
			return err
		}
		p.after = p.current[i].ID
	}
	if page.HasMore && (p.cursors[p.after] || len(p.cursors) >= maxBatchPages) {
		return errEndlessList
	}
	p.cursors[p.after] = true
	return nil
}

// readBatch takes what one of the SDK's methods returned.
func readBatch(batch *anthropic.MessageBatch, err error) (model.Batch, error) {
	if err != nil {
		return model.Batch{}, err
	}
	if batch == nil || batch.ID == "" || batch.CreatedAt.IsZero() || !batch.JSON.RequestCounts.Valid() {
		return model.Batch{}, errNoBatch
	}
	counts := &batch.RequestCounts
	return model.Batch{
		ID: batch.ID, CreatedAt: batch.CreatedAt, Ended: batch.ProcessingStatus == anthropic.MessageBatchProcessingStatusEnded,
		Calls: int(counts.Processing + counts.Succeeded + counts.Errored + counts.Canceled + counts.Expired),
	}, nil
}

// askBatches sends a request, and sends it once more if a workspace id may cure its refusal.
func (c *Client) askBatches(ctx context.Context, request batchRequest, send batchSender) error {
	if adapt, known := adapters[request.model.Provider.Kind]; known && !adapt.messageBatches {
		return &noBatches(request.model, "its kind is "+string(request.model.Provider.Kind)).Error
	}
	account := &prompt{model: request.model, workspace: c.workspace(&request.model.Provider)}
	failed := c.sendToBatches(ctx, account, request, send)
	if failed != nil && failed.invalid != nil && c.offerWorkspace(account, failed.invalid) {
		failed = c.sendToBatches(ctx, account, request, send)
	}
	if failed == nil {
		return nil
	}
	// Anthropic's SDK does not trust even a 529 to mean that no batch was created.
	failed.MaybeBilled = request.creates && (failed.MaybeBilled || failed.Status >= http.StatusInternalServerError)
	return &failed.Error
}

func (c *Client) sendToBatches(ctx context.Context, account *prompt, request batchRequest, send batchSender) *failure {
	x, failed := c.newExchange(ctx, account, protocol.LeastPatience)
	if failed != nil {
		return failed
	}
	x.streams = request.streams
	ctx, cancel := context.WithTimeoutCause(ctx, x.timeout, errHung)
	defer cancel()
	err := send(ctx, x, new(anthropic.NewMessageBatchService(anthropicOptions(x)...)))
	if err == nil {
		return nil
	}
	switch r := x.refusal; {
	case r != nil && request.id == "" && (r.status == http.StatusNotFound || r.status == http.StatusMethodNotAllowed):
		failed = noBatches(x.model, x.said(*r))
	case r != nil && r.status == http.StatusNotFound:
		failed = newFailure(model.Fail, "%s does not know the batch %s (%s); check that the key belongs to the workspace that created it",
			x.model.Provider.Name, x.quote(request.id), x.said(*r))
	default:
		return x.explain(ctx, err)
	}
	failed.Status, failed.RequestID = x.refusal.status, x.requestID
	return failed
}

func noBatches(m *protocol.Model, evidence string) *failure {
	failed := newFailure(model.Pause, "the address of %s has no Message Batches (%s); %s", m.Provider.Name, evidence, noTierAdvice)
	failed.NeedsEdit = true
	return failed
}
