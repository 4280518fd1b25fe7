package api

import (
	"context"
	"net/http"
	"net/url"

	"agentfleet/protocol"
)

func (h handler) audit(w http.ResponseWriter, r *http.Request) error {
	transcripts, err := h.Dispatcher.Transcripts(r.Context(), r.PathValue("id"))
	if err != nil {
		return err
	}
	return replyPageOf(w, r, protocol.Audit(transcripts))
}

// artifact answers in JSON whatever the artifact's name, so that no browser takes a model's text for a page.
func (h handler) artifact(w http.ResponseWriter, r *http.Request) error {
	artifact, err := h.Dispatcher.Artifact(r.Context(), r.PathValue("id"), r.PathValue("name"))
	if err != nil {
		return err
	}
	return reply(w, http.StatusOK, artifact)
}

// Artifact gets one of a run's artifacts, with its content.
func (c *Client) Artifact(ctx context.Context, run, name string) (protocol.Artifact, error) {
	return get[protocol.Artifact](ctx, c, Run.path(run)+"/artifacts/"+url.PathEscape(name))
}
