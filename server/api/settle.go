package api

import (
	"context"
	"net/http"

	"agentfleet/protocol"
)

// Settlement is the body of a request that says whether a write with an unknown outcome happened.
type Settlement struct {
	// Write is the write's ID. It may be left out if the run has had only one such write.
	Write    string `json:"write,omitempty"`
	Happened *bool  `json:"happened"`
	Output   string `json:"output,omitempty"`
	By       string `json:"by,omitempty"`
	Reason   string `json:"reason,omitempty"`
}

func (h handler) settle(w http.ResponseWriter, r *http.Request) error {
	answer, err := decode[Settlement](w, r, maxValueBytes)
	if err != nil {
		return err
	}
	if answer.Happened == nil {
		return protocol.Refuse(protocol.Invalid, `say whether the write took effect, with "happened": true or false`)
	}
	settled, err := h.Service.SettleWrite(r.Context(), caller(r), r.PathValue("id"), protocol.Verdict{
		Write: answer.Write, Happened: *answer.Happened, Output: answer.Output, By: answer.By, Reason: answer.Reason,
	})
	if err != nil {
		return err
	}
	return reply(w, http.StatusOK, settled)
}

// Settle says whether a write with an unknown outcome happened.
func (c *Client) Settle(ctx context.Context, run string, answer Settlement) (protocol.Settled, error) {
	return post[protocol.Settled](ctx, c, Run.path(run)+"/settle", answer)
}
