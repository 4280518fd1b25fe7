package api

import (
	"context"
	"iter"
	"math"

	"agentfleet/protocol"
)

var (
	fromParameter = parameter{"from", `{"type": "string", "format": "date"}`, "The first day, in UTC."}
	toParameter   = parameter{"to", `{"type": "string", "format": "date"}`, "The last day, in UTC."}
	byParameter   = parameter{"by", `{"$ref": "#/components/schemas/Dimension"}`, "What the rows are keyed on; model by default."}
)

func spendQuery(r request) protocol.SpendQuery {
	return protocol.SpendQuery{From: r.query(fromParameter), To: r.query(toParameter), By: protocol.Dimension(r.query(byParameter))}
}

var getSpend = declare(route{id: "getSpend", pattern: "GET /v1/spend", summary: "Total the ledger", query: []parameter{fromParameter, toParameter, byParameter}},
	func(r request) (protocol.SpendReport, error) {
		report, err := r.Service.Spend(r.ctx, r.who, spendQuery(r))
		report.Rows = neverNull(report.Rows)
		return report, err
	})

var listCalls = declareList(route{
	id: "listCalls", pattern: "GET /v1/calls", summary: "List the ledger's lines, oldest first", query: []parameter{fromParameter, toParameter},
}, func(r request, page protocol.Page) ([]protocol.Call, error) {
	return r.Service.Calls(r.ctx, r.who, spendQuery(r), page)
})

// Spend totals the ledger.
func (c *Client) Spend(ctx context.Context, query protocol.SpendQuery) (protocol.SpendReport, error) {
	return get(ctx, c, getSpend.with(fromParameter, query.From).with(toParameter, query.To).with(byParameter, string(query.By)))
}

// Calls lists the ledger's lines, in memory.
func (c *Client) Calls(ctx context.Context, query protocol.SpendQuery) ([]protocol.Call, error) {
	return all(ctx, c, callsOf(query))
}

// EachCall gives the ledger's lines, and holds one page at a time.
func (c *Client) EachCall(ctx context.Context, query protocol.SpendQuery) iter.Seq2[protocol.Call, error] {
	return each(ctx, c, callsOf(query), math.MaxInt)
}

func callsOf(query protocol.SpendQuery) operation[none, []protocol.Call] {
	return listCalls.with(fromParameter, query.From).with(toParameter, query.To).with(byParameter, string(query.By))
}
