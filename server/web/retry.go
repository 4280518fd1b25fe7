package web

import (
	"errors"
	"net/http"
	"slices"

	"agentfleet/internal/text/humanize"
	"agentfleet/protocol"
)

func (v *visit) retryRequest() protocol.RetryRequest {
	return protocol.RetryRequest{From: v.PostFormValue("from"), RepeatWrites: v.PostFormValue("repeat_writes") == "yes", IdempotencyKey: v.onceKey()}
}

func (v *visit) retryRun() error {
	id := v.PathValue("id")
	c, err := v.act(id, func() error { return v.site.Service.RetryRun(v.Context(), v.who, id, v.retryRequest()) })
	switch {
	case err == nil:
		return v.conclude(c.after.whileGoing(good("Retrying.")))
	case protocol.IsRefusal(err, protocol.Conflict) && (!c.before.Status.Ended() || !c.after.Status.Ended()):
		return v.conclude(c.after.about(calm("%s was under way already, so it was not started again.", c.after.Name)))
	}
	return v.refuseRetry("/runs/"+id, err)
}

func (v *visit) retryBatch() error {
	id, retried := v.PathValue("id"), 0
	c, err := v.act(id, func() (err error) {
		retried, err = v.site.Service.RetryBatch(v.Context(), v.who, id, v.retryRequest())
		return err
	})
	switch {
	case err != nil:
		return v.refuseRetry("/batches/"+id, err)
	case retried > 0:
		return v.conclude(c.after.whileGoing(good("Retrying %s.", humanize.Count(retried, "ticket"))))
	case !c.before.Status.Ended():
		return v.conclude(c.after.about(calm("The batch is under way already, and has no failed ticket to retry.")))
	case !c.after.Status.Ended() || !c.after.EndedAt.Equal(c.before.EndedAt):
		return v.conclude(c.after.whileGoing(good("Retrying the overview.")))
	}
	return v.conclude(c.after.about(calm("The batch has nothing to retry.")))
}

// repeatPage asks whether a retry may go back past writes.
type repeatPage struct {
	Writes     []protocol.ToolWrite
	WriteCount int
	// Work is the path of the run or batch, and Unlisted the number of writes that are not shown.
	Work, From, Once string
	Unlisted         int
}

func (v *visit) refuseRetry(work string, err error) error {
	if refusal, ok := errors.AsType[*protocol.Refusal](err); ok && len(refusal.Writes) > 0 {
		return v.render(frame{Template: "repeat", Title: "Repeat these writes?", Status: http.StatusConflict}, repeatPage{
			Writes: refusal.Writes, WriteCount: refusal.WriteCount, Unlisted: refusal.WriteCount - len(refusal.Writes),
			Work: work, From: v.PostFormValue("from"), Once: v.newOnce(),
		})
	}
	if errors.Is(err, protocol.ErrRepeated) {
		return v.conclude(calm("That was sent already, so it was not done again."))
	}
	return v.conclude(failure(err))
}

func (v *visit) settleWrite() error {
	answer := v.PostFormValue("happened")
	if v.PostFormValue("write") == "" || !slices.Contains([]string{"yes", "no"}, answer) {
		return v.conclude(failure(errors.New("the form must name a write, and say whether it happened")))
	}
	var settled protocol.Settled
	c, err := v.act(v.PathValue("id"), func() (err error) {
		settled, err = v.site.Service.SettleWrite(v.Context(), v.who, v.PathValue("id"), protocol.Verdict{
			Write: v.PostFormValue("write"), Happened: answer == "yes", Output: v.PostFormValue("output"),
		})
		return err
	})
	if err != nil {
		return v.conclude(failure(err))
	}
	n := good("Your answer is on record.")
	if settled.Retried {
		n = c.after.whileGoing(good("Your answer is on record, and the run goes on."))
	}
	return v.concludeWith(n, "settled", settled.ToolWrite)
}
