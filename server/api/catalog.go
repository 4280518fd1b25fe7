package api

import (
	"net/http"

	"agentfleet/dispatcher/plan"
)

func (h handler) listPipelines(w http.ResponseWriter, r *http.Request) error {
	return replyPageOf(w, r, plan.Pipelines(h.Workspace(), h.Plan))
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
