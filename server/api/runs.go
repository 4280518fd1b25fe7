package api

import (
	"context"
	"net/http"
	"net/url"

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
	run, err := h.Service.SubmitRun(r.Context(), caller(r), request)
	if err != nil {
		return err
	}
	locate(w, Run, run.Summary)
	return reply(w, http.StatusCreated, run)
}

func (h handler) listRuns(w http.ResponseWriter, r *http.Request) error {
	return replyPage(w, r, func(page protocol.Page) ([]protocol.RunView, error) {
		return h.Service.ListRuns(r.Context(), caller(r), page)
	})
}

func (h handler) showRun(w http.ResponseWriter, r *http.Request) error {
	run, err := h.Service.GetRun(r.Context(), caller(r), r.PathValue("id"))
	if err != nil {
		return err
	}
	return reply(w, http.StatusOK, run)
}

func (h handler) transcripts(w http.ResponseWriter, r *http.Request) error {
	transcripts, err := h.Service.Transcripts(r.Context(), caller(r), r.PathValue("id"))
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
	if err := h.Service.ResumeRun(r.Context(), caller(r), r.PathValue("id"), request); err != nil {
		return err
	}
	return h.showRun(w, r)
}

func (h handler) retryRun(w http.ResponseWriter, r *http.Request) error {
	request, err := decode[protocol.RetryRequest](w, r, maxValueBytes)
	if err != nil {
		return err
	}
	if err := h.Service.RetryRun(r.Context(), caller(r), r.PathValue("id"), request); err != nil {
		return err
	}
	return h.showRun(w, r)
}

func (h handler) cancelRun(w http.ResponseWriter, r *http.Request) error {
	if err := h.Service.CancelRun(r.Context(), caller(r), r.PathValue("id")); err != nil {
		return err
	}
	return h.showRun(w, r)
}

// SubmitRun starts a run.
func (c *Client) SubmitRun(ctx context.Context, request protocol.RunRequest) (protocol.RunView, error) {
	return submitJSON[protocol.RunView](ctx, c, "/v1/runs", request.IdempotencyKey, request)
}

// Run gets a run.
func (c *Client) Run(ctx context.Context, id string) (protocol.RunView, error) {
	return get[protocol.RunView](ctx, c, Run.path(id))
}

// Runs lists the latest runs.
func (c *Client) Runs(ctx context.Context, most int) ([]protocol.RunView, error) {
	return collect[protocol.RunView](ctx, c, "/v1/runs", url.Values{}, most)
}

// Transcripts gets what each step of a run said and paid for.
func (c *Client) Transcripts(ctx context.Context, id string) ([]protocol.Transcript, error) {
	return all[protocol.Transcript](ctx, c, Run.path(id)+"/transcripts")
}

func (h handler) audit(w http.ResponseWriter, r *http.Request) error {
	transcripts, err := h.Service.Transcripts(r.Context(), caller(r), r.PathValue("id"))
	if err != nil {
		return err
	}
	return replyPageOf(w, r, protocol.Audit(transcripts))
}

// artifact answers in JSON whatever the artifact's name, so that no browser takes a model's text for a page.
func (h handler) artifact(w http.ResponseWriter, r *http.Request) error {
	artifact, err := h.Service.Artifact(r.Context(), caller(r), r.PathValue("id"), r.PathValue("name"))
	if err != nil {
		return err
	}
	return reply(w, http.StatusOK, artifact)
}

// Artifact gets one of a run's artifacts, with its content.
func (c *Client) Artifact(ctx context.Context, run, name string) (protocol.Artifact, error) {
	return get[protocol.Artifact](ctx, c, Run.path(run)+"/artifacts/"+url.PathEscape(name))
}
