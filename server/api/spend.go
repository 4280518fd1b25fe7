package api

import (
	"context"
	"math"
	"net/http"
	"net/url"

	"agentfleet/protocol"
)

func spendQuery(r *http.Request) protocol.SpendQuery {
	query := r.URL.Query()
	return protocol.SpendQuery{From: query.Get("from"), To: query.Get("to"), By: protocol.Dimension(query.Get("by"))}
}

func (h handler) spend(w http.ResponseWriter, r *http.Request) error {
	report, err := h.Service.Spend(r.Context(), caller(r), spendQuery(r))
	if err != nil {
		return err
	}
	report.Rows = append([]protocol.SpendRow{}, report.Rows...)
	return reply(w, http.StatusOK, report)
}

func (h handler) calls(w http.ResponseWriter, r *http.Request) error {
	return replyPage(w, r, func(page protocol.Page) ([]protocol.Call, error) {
		return h.Service.Calls(r.Context(), caller(r), spendQuery(r), page)
	})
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
