package api

import (
	"context"
	"iter"

	"agentfleet/protocol"
)

var submitRun = declareWithBody(route{
	id: "submitRun", pattern: "POST /v1/runs", summary: "Start a run, on text or on one ticket",
	creates: true, idempotent: true, maxBody: maxRunBody,
}, func(r request, body protocol.RunRequest) (protocol.RunView, error) {
	body.IdempotencyKey = r.idempotencyKey
	run, err := r.Service.SubmitRun(r.ctx, r.who, body)
	if err == nil {
		r.setLocation(getRun.at(run.ID).path, run.Replayed)
	}
	return run, err
})

var listRuns = declareList(route{id: "listRuns", pattern: "GET /v1/runs", summary: "List runs, the latest first"},
	func(r request, page protocol.Page) ([]protocol.RunView, error) {
		return r.Service.ListRuns(r.ctx, r.who, page)
	})

var getRun = declare(route{id: "getRun", pattern: "GET /v1/runs/{id}", summary: "Get a run"}, readRun)

func readRun(r request) (protocol.RunView, error) { return r.Service.GetRun(r.ctx, r.who, r.id) }

var listTranscripts = declareWholeList(route{id: "listTranscripts", pattern: "GET /v1/runs/{id}/transcripts", summary: "List each step's transcript"},
	func(r request) ([]protocol.Transcript, error) { return r.Service.Transcripts(r.ctx, r.who, r.id) })

var _ = declareWholeList(route{id: "listToolUses", pattern: "GET /v1/runs/{id}/audit", summary: "List a run's tool calls"},
	func(r request) ([]protocol.AuditRecord, error) {
		transcripts, err := r.Service.Transcripts(r.ctx, r.who, r.id)
		return protocol.Audit(transcripts), err
	})

// getArtifact answers in JSON whatever the artifact's name, so that no browser takes a model's text for a page.
var getArtifact = declare(route{id: "getArtifact", pattern: "GET /v1/runs/{id}/artifacts/{name}", summary: "Get an artifact with its content"},
	func(r request) (protocol.Artifact, error) {
		return r.Service.Artifact(r.ctx, r.who, r.id, r.PathValue("name"))
	})

var watchRun = declareEvents(route{id: "watchRun", pattern: "GET /v1/runs/{id}/events", summary: "Follow a run until it ends or pauses"},
	func(r request) (protocol.Progress, error) {
		summary, err := r.Service.RunProgress(r.ctx, r.who, r.id)
		return protocol.Progress{Summary: summary}, err
	})

var resumeRun = declareWithBody(route{id: "resumeRun", pattern: "POST /v1/runs/{id}/resume", summary: "Go on with a paused run"},
	func(r request, body protocol.ResumeRequest) (protocol.RunView, error) {
		return readAfter(r, readRun, r.Service.ResumeRun(r.ctx, r.who, r.id, body))
	})

var retryRun = declareWithBody(route{id: "retryRun", pattern: "POST /v1/runs/{id}/retry", summary: "Run an ended run again"},
	func(r request, body protocol.RetryRequest) (protocol.RunView, error) {
		return readAfter(r, readRun, r.Service.RetryRun(r.ctx, r.who, r.id, body))
	})

var cancelRun = declare(route{id: "cancelRun", pattern: "POST /v1/runs/{id}/cancel", summary: "Stop a run"},
	func(r request) (protocol.RunView, error) {
		return readAfter(r, readRun, r.Service.CancelRun(r.ctx, r.who, r.id))
	})

// SubmitRun starts a run.
func (c *Client) SubmitRun(ctx context.Context, body protocol.RunRequest) (protocol.RunView, error) {
	return submitJSON(ctx, c, submitRun, body.IdempotencyKey, body)
}

// Run gets a run.
func (c *Client) Run(ctx context.Context, id string) (protocol.RunView, error) {
	return get(ctx, c, getRun.at(id))
}

// Runs lists the latest runs.
func (c *Client) Runs(ctx context.Context, most int) iter.Seq2[protocol.RunView, error] {
	return each(ctx, c, listRuns, most)
}

// Transcripts gets what each step of a run said and paid for.
func (c *Client) Transcripts(ctx context.Context, id string) ([]protocol.Transcript, error) {
	return all(ctx, c, listTranscripts.at(id))
}

// Artifact gets one of a run's artifacts, with its content.
func (c *Client) Artifact(ctx context.Context, run, name string) (protocol.Artifact, error) {
	return get(ctx, c, getArtifact.at(run, name))
}
