package api

import (
	"net/http"

	"agentfleet/protocol"
)

func (h handler) submitRun(w http.ResponseWriter, r *http.Request) error {
	request, err := decode[protocol.RunRequest](w, r, maxRunBody)
	if err != nil {
		return err
	}
	if request.IdempotencyKey, err = idempotencyKey(r); err != nil {
		return err
	}
	run, err := h.Dispatcher.SubmitRun(r.Context(), request)
	if err != nil {
		return err
	}
	locate(w, Run, run.Summary)
	return reply(w, http.StatusCreated, run)
}

func (h handler) listRuns(w http.ResponseWriter, r *http.Request) error {
	return replyPage(w, r, func(page protocol.Page) ([]protocol.RunView, error) {
		return h.Dispatcher.ListRuns(r.Context(), page)
	})
}

func (h handler) showRun(w http.ResponseWriter, r *http.Request) error {
	run, err := h.Dispatcher.GetRun(r.Context(), r.PathValue("id"))
	if err != nil {
		return err
	}
	return reply(w, http.StatusOK, run)
}

func (h handler) transcripts(w http.ResponseWriter, r *http.Request) error {
	transcripts, err := h.Dispatcher.Transcripts(r.Context(), r.PathValue("id"))
	if err != nil {
		return err
	}
	return replyPageOf(w, r, transcripts)
}

func (h handler) resumeRun(w http.ResponseWriter, r *http.Request) error {
	request, err := decode[protocol.ResumeRequest](w, r, maxValueBytes)
	if err != nil {
		return err
	}
	if err := h.Dispatcher.ResumeRun(r.Context(), r.PathValue("id"), request); err != nil {
		return err
	}
	return h.showRun(w, r)
}

func (h handler) retryRun(w http.ResponseWriter, r *http.Request) error {
	request, err := decode[protocol.RetryRequest](w, r, maxValueBytes)
	if err != nil {
		return err
	}
	if err := h.Dispatcher.RetryRun(r.Context(), r.PathValue("id"), request); err != nil {
		return err
	}
	return h.showRun(w, r)
}

func (h handler) cancelRun(w http.ResponseWriter, r *http.Request) error {
	if err := h.Dispatcher.CancelRun(r.Context(), r.PathValue("id")); err != nil {
		return err
	}
	return h.showRun(w, r)
}
