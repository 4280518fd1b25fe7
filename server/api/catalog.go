package api

import (
	"context"
	"net/http"
	"net/url"

	"agentfleet/protocol"
)

func (h handler) listPipelines(w http.ResponseWriter, r *http.Request) error {
	pipelines, err := h.Service.Pipelines(r.Context(), caller(r))
	if err != nil {
		return err
	}
	return replyPageOf(w, r, pipelines)
}

func (h handler) showPipeline(w http.ResponseWriter, r *http.Request) error {
	detail, err := h.Service.Pipeline(r.Context(), caller(r), r.PathValue("name"))
	if err != nil {
		return err
	}
	return reply(w, http.StatusOK, detail)
}

func (h handler) listAgents(w http.ResponseWriter, r *http.Request) error {
	agents, err := h.Service.Agents(r.Context(), caller(r))
	if err != nil {
		return err
	}
	return replyPageOf(w, r, agents)
}

// Pipelines lists the server's pipelines.
func (c *Client) Pipelines(ctx context.Context) ([]protocol.PipelineInfo, error) {
	return all[protocol.PipelineInfo](ctx, c, "/v1/pipelines")
}

// Pipeline lays out one pipeline.
func (c *Client) Pipeline(ctx context.Context, name string) (protocol.PipelineDetail, error) {
	return get[protocol.PipelineDetail](ctx, c, "/v1/pipelines/"+url.PathEscape(name))
}

// Agents lists the server's agents.
func (c *Client) Agents(ctx context.Context) ([]protocol.AgentInfo, error) {
	return all[protocol.AgentInfo](ctx, c, "/v1/agents")
}
