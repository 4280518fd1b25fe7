package api

import (
	"context"
	"net/http"
	"net/url"

	"agentfleet/dispatcher/plan"
	"agentfleet/protocol"
)

func (h handler) listPipelines(w http.ResponseWriter, r *http.Request) error {
	return replyPageOf(w, r, plan.Pipelines(h.Workspace()))
}

func (h handler) showPipeline(w http.ResponseWriter, r *http.Request) error {
	detail, err := plan.Describe(h.Workspace(), r.PathValue("name"), h.Plan)
	if err != nil {
		return err
	}
	return reply(w, http.StatusOK, detail)
}

func (h handler) listAgents(w http.ResponseWriter, r *http.Request) error {
	return replyPageOf(w, r, plan.Agents(h.Workspace(), h.Plan))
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
