package api

import (
	"context"
	"strconv"

	"agentfleet/protocol"
	"agentfleet/server/service"
)

var listPipelines = declareWholeList(route{id: "listPipelines", pattern: "GET /v1/pipelines", summary: "List the pipelines"},
	func(r request) ([]protocol.PipelineInfo, error) { return r.Service.Pipelines(r.ctx, r.who) })

var getPipeline = declare(route{id: "getPipeline", pattern: "GET /v1/pipelines/{name...}", summary: "Get a pipeline's steps"},
	func(r request) (protocol.PipelineDetail, error) {
		return r.Service.Pipeline(r.ctx, r.who, r.PathValue("name"))
	})

var listAgents = declareWholeList(route{id: "listAgents", pattern: "GET /v1/agents", summary: "List the agents"},
	func(r request) ([]protocol.AgentInfo, error) { return r.Service.Agents(r.ctx, r.who) })

var (
	nameParameter        = parameter{"name", `{"type": "string"}`, "The pipeline, or else the agent, whose needs are listed."}
	pipelineParameter    = parameter{"pipeline", `{"type": "string"}`, "As name, for a pipeline only."}
	agentParameter       = parameter{"agent", `{"type": "string"}`, "As name, for an agent only."}
	modelParameter       = parameter{"model", `{"type": "string"}`, "The run's default model."}
	fingerprintParameter = parameter{
		"fingerprint", `{"type": "boolean", "default": false}`, "true adds the repository's fingerprint, which takes reading its changed files.",
	}
)

var digestDefinitions = declare(route{
	id: "digestDefinitions", pattern: "GET /v1/definitions", summary: "Get digests of the definitions, and what a run needs of them",
	query: []parameter{nameParameter, pipelineParameter, agentParameter, modelParameter, fingerprintParameter},
}, func(r request) (protocol.Definitions, error) {
	return r.Service.Definitions(r.ctx, r.who, service.DefinitionsQuery{
		Name: r.query(nameParameter), Pipeline: r.query(pipelineParameter), Agent: r.query(agentParameter), Model: r.query(modelParameter),
		Fingerprint: r.query(fingerprintParameter) == "true",
	})
})

var listTriggers = declareWholeList(route{id: "listTriggers", pattern: "GET /v1/triggers", summary: "List the triggers with their last and next firing"},
	func(r request) ([]protocol.TriggerInfo, error) { return r.Triggers(r.ctx, r.who) })

var listSkills = declareWholeList(route{id: "listSkills", pattern: "GET /v1/skills", summary: "List the skills with their records"},
	func(r request) ([]protocol.SkillInfo, error) { return r.Service.Skills(r.ctx, r.who) })

var disableSkill = declare(route{id: "disableSkill", pattern: "POST /v1/skills/{name}/disable", summary: "Keep a skill out of prompts", role: protocol.Admin},
	func(r request) (protocol.SkillInfo, error) {
		return r.Service.DisableSkill(r.ctx, r.who, r.PathValue("name"), true)
	})

var enableSkill = declare(route{id: "enableSkill", pattern: "POST /v1/skills/{name}/enable", summary: "Let a skill into prompts again", role: protocol.Admin},
	func(r request) (protocol.SkillInfo, error) {
		return r.Service.DisableSkill(r.ctx, r.who, r.PathValue("name"), false)
	})

// Pipelines lists the server's pipelines.
func (c *Client) Pipelines(ctx context.Context) ([]protocol.PipelineInfo, error) {
	return all(ctx, c, listPipelines)
}

// Pipeline gets a pipeline's steps.
func (c *Client) Pipeline(ctx context.Context, name string) (protocol.PipelineDetail, error) {
	return get(ctx, c, getPipeline.at(name))
}

// Agents lists the server's agents.
func (c *Client) Agents(ctx context.Context) ([]protocol.AgentInfo, error) {
	return all(ctx, c, listAgents)
}

// Definitions gets the digests of the server's definitions, and what the queried run needs.
func (c *Client) Definitions(ctx context.Context, query service.DefinitionsQuery) (protocol.Definitions, error) {
	op := digestDefinitions.with(nameParameter, query.Name).with(pipelineParameter, query.Pipeline).with(agentParameter, query.Agent)
	return get(ctx, c, op.with(modelParameter, query.Model).with(fingerprintParameter, strconv.FormatBool(query.Fingerprint)))
}

// Triggers lists the server's triggers with their last and next firing.
func (c *Client) Triggers(ctx context.Context) ([]protocol.TriggerInfo, error) {
	return all(ctx, c, listTriggers)
}

// Skills lists the server's skills with their records.
func (c *Client) Skills(ctx context.Context) ([]protocol.SkillInfo, error) {
	return all(ctx, c, listSkills)
}

// DisableSkill switches a skill off, or on again.
func (c *Client) DisableSkill(ctx context.Context, name string, disabled bool) (protocol.SkillInfo, error) {
	if disabled {
		return post(ctx, c, disableSkill.at(name), none{})
	}
	return post(ctx, c, enableSkill.at(name), none{})
}
