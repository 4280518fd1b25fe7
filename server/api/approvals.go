package api

import (
	"context"
	"net/http"

	"agentfleet/protocol"
)

// Answer is the body of a request to approve or to reject.
type Answer struct {
	// Approval names one question. Empty answers all that the run has open.
	Approval string `json:"approval,omitempty"`
	By       string `json:"by,omitempty"`
	Reason   string `json:"reason,omitempty"`
}

func (h handler) listApprovals(w http.ResponseWriter, r *http.Request) error {
	return replyPage(w, r, func(page protocol.Page) ([]protocol.Approval, error) {
		return h.Service.Approvals(r.Context(), caller(r), page)
	})
}

func (h handler) decide(approved bool) endpoint {
	return func(w http.ResponseWriter, r *http.Request) error {
		answer, err := decode[Answer](w, r, maxValueBytes)
		if err != nil {
			return err
		}
		answered, err := h.Service.Decide(r.Context(), caller(r), r.PathValue("id"), protocol.Decision{
			Approval: answer.Approval, Approved: approved, By: answer.By, Reason: answer.Reason,
		})
		if err != nil {
			return err
		}
		return replyList(w, answered)
	}
}

// Approvals lists all questions that wait for a person, oldest first.
func (c *Client) Approvals(ctx context.Context) ([]protocol.Approval, error) {
	return all[protocol.Approval](ctx, c, "/v1/approvals")
}

// Decide approves or rejects, and returns the questions that this answered.
func (c *Client) Decide(ctx context.Context, run string, approved bool, answer Answer) ([]protocol.Approval, error) {
	verb := "/reject"
	if approved {
		verb = "/approve"
	}
	return post[[]protocol.Approval](ctx, c, Run.path(run)+verb, answer)
}
