package web

import (
	"errors"
	"net/http"
	"slices"

	"agentfleet/internal/text/humanize"
	"agentfleet/protocol"
)

func (v *visit) retryRequest() protocol.RetryRequest {
	return protocol.RetryRequest{From: v.PostFormValue("from"), RepeatWrites: v.PostFormValue("repeat_writes") == "yes"}
}

func (v *visit) retryRun() error {
	id := v.PathValue("id")
	return v.concludeRetry("/runs/"+id, v.site.Service.RetryRun(v.Context(), v.who, id, v.retryRequest()), "Retrying.")
}

func (v *visit) retryBatch() error {
	id := v.PathValue("id")
	retried, err := v.site.Service.RetryBatch(v.Context(), v.who, id, v.retryRequest())
	return v.concludeRetry("/batches/"+id, err, "Retrying "+humanize.Count(retried, "ticket")+".")
}

// repeatPage asks whether a retry may go back past writes.
type repeatPage struct {
	Writes     []protocol.ToolWrite
	WriteCount int
	// Work is the path of the run or batch, and Unlisted the number of writes that are not shown.
	Work, From string
	Unlisted   int
}

func (v *visit) concludeRetry(work string, err error, done string) error {
	request := v.retryRequest()
	if refusal, ok := errors.AsType[*protocol.Refusal](err); ok && len(refusal.Writes) > 0 {
		return v.render(frame{Template: "repeat", Title: "Repeat these writes?", Status: http.StatusConflict},
			repeatPage{Writes: refusal.Writes, WriteCount: refusal.WriteCount, Work: work, From: request.From, Unlisted: refusal.WriteCount - len(refusal.Writes)})
	}
	if request.RepeatWrites {
		// The confirmation page was the reply to a POST, so the browser cannot be sent back to it.
		v.Header.Set("Referer", work)
	}
	return v.conclude(err, done)
}

func (v *visit) settleWrite() error {
	answer := v.PostFormValue("happened")
	if v.PostFormValue("write") == "" || !slices.Contains([]string{"yes", "no"}, answer) {
		return protocol.Refuse(protocol.Invalid, "The form must name a write, and say whether it happened.")
	}
	settled, err := v.site.Service.SettleWrite(v.Context(), v.who, v.PathValue("id"), protocol.Verdict{
		Write: v.PostFormValue("write"), Happened: answer == "yes", Output: v.PostFormValue("output"),
	})
	if settled.Retried {
		return v.conclude(err, "Your answer is on record, and the run goes on.")
	}
	return v.conclude(err, "Your answer is on record.")
}
