package web

import (
	"context"
	"strings"

	"agentfleet/protocol"
	"agentfleet/server/service"
)

// pauseForm is a pause, and the form that resumes the work.
type pauseForm struct {
	*protocol.Pause
	Action     string
	Spent, Cap protocol.Money
	Suggested  string
}

func pauseFormOf(work protocol.Summary, action string) pauseForm {
	suggested := min(max(2*work.MaxCost, work.Cost+work.MaxCost, protocol.Dollar), protocol.MaxMoney)
	return pauseForm{Pause: work.Pause, Action: action, Spent: work.Cost, Cap: work.MaxCost, Suggested: suggested.Decimal()}
}

// maxCost is nil if the form names no cap.
func (v *visit) maxCost() (limit *protocol.Money, _ error) {
	if typed := strings.TrimSpace(v.PostFormValue("max_cost")); typed != "" {
		amount, err := protocol.ParseMoney(typed)
		if err != nil {
			return nil, invalid(err)
		}
		limit = &amount
	}
	return limit, nil
}

func (v *visit) resume(resume func(context.Context, service.Principal, string, protocol.ResumeRequest) error) error {
	limit, err := v.maxCost()
	if err == nil {
		err = resume(v.Context(), v.who, v.PathValue("id"), protocol.ResumeRequest{MaxCost: limit})
	}
	return v.conclude(err, "Resumed.")
}

func (v *visit) resumeBatch() error { return v.resume(v.site.Service.ResumeBatch) }

func (v *visit) cancelBatch() error {
	return v.conclude(v.site.Service.CancelBatch(v.Context(), v.who, v.PathValue("id")), "Cancelled. Finished tickets keep their results.")
}

func (v *visit) resumeRun() error { return v.resume(v.site.Service.ResumeRun) }

func (v *visit) cancelRun() error {
	return v.conclude(v.site.Service.CancelRun(v.Context(), v.who, v.PathValue("id")), "Cancelled.")
}
