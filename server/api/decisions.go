package api

import (
	"context"
	"iter"
	"math"

	"agentfleet/protocol"
)

// Answer is the body of a request to approve or to reject.
type Answer struct {
	// Approval names one question. If Approval is empty, all of the run's open questions are answered.
	Approval string `json:"approval,omitempty"`
	By       string `json:"by,omitempty"`
	Reason   string `json:"reason,omitempty"`
}

// Settlement is the body of a request that says whether a write with an unknown outcome happened.
type Settlement struct {
	// Write is the write's ID, which may be left out if the run has had only one such write.
	Write    string `json:"write,omitempty"`
	Happened *bool  `json:"happened"`
	Output   string `json:"output,omitempty"`
	By       string `json:"by,omitempty"`
	Reason   string `json:"reason,omitempty"`
}

var listApprovals = declareList(route{id: "listApprovals", pattern: "GET /v1/approvals", summary: "List the open questions, oldest first"},
	func(r request, page protocol.Page) ([]protocol.Approval, error) {
		return r.Service.Approvals(r.ctx, r.who, page)
	})

var (
	approve = declareWithBody(route{id: "approve", pattern: "POST /v1/runs/{id}/approve", summary: "Approve what a run asks", role: protocol.Approver}, decide(true))
	reject  = declareWithBody(route{id: "reject", pattern: "POST /v1/runs/{id}/reject", summary: "Reject what a run asks", role: protocol.Approver}, decide(false))
)

func decide(approved bool) func(request, Answer) ([]protocol.Approval, error) {
	return func(r request, answer Answer) ([]protocol.Approval, error) {
		answered, err := r.Service.Decide(r.ctx, r.who, r.id, protocol.Decision{
			Approval: answer.Approval, Approved: approved, By: answer.By, Reason: answer.Reason,
		})
		return neverNull(answered), err
	}
}

var settleWrite = declareWithBody(route{
	id: "settleWrite", pattern: "POST /v1/runs/{id}/settle", summary: "Say whether a write with an unknown outcome happened", role: protocol.Approver,
},
	func(r request, answer Settlement) (protocol.Settled, error) {
		if answer.Happened == nil {
			return protocol.Settled{}, protocol.Refuse(protocol.Invalid, `say whether the write took effect, with "happened": true or false`)
		}
		return r.Service.SettleWrite(r.ctx, r.who, r.id, protocol.Verdict{
			Write: answer.Write, Happened: *answer.Happened, Output: answer.Output, By: answer.By, Reason: answer.Reason,
		})
	})

// Approvals lists all questions that wait for a person, oldest first.
func (c *Client) Approvals(ctx context.Context) iter.Seq2[protocol.Approval, error] {
	return each(ctx, c, listApprovals, math.MaxInt)
}

// Decide approves or rejects, and returns the questions that were answered.
func (c *Client) Decide(ctx context.Context, run string, approved bool, answer Answer) ([]protocol.Approval, error) {
	if approved {
		return post(ctx, c, approve.at(run), answer)
	}
	return post(ctx, c, reject.at(run), answer)
}

// Settle says whether a write with an unknown outcome happened.
func (c *Client) Settle(ctx context.Context, run string, answer Settlement) (protocol.Settled, error) {
	return post(ctx, c, settleWrite.at(run), answer)
}
