package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"agentfleet/config"
	"agentfleet/internal/language/schema"
	"agentfleet/protocol"
)

// Pipelines lists every pipeline by name. A broken one is listed with its problems.
func Pipelines(ws *config.Workspace) []protocol.PipelineInfo {
	infos := []protocol.PipelineInfo{}
	for _, pipeline := range ws.Pipelines.All() {
		c := newCompiler(ws, &findings{})
		plan := c.pipeline(pipeline)
		infos = append(infos, protocol.PipelineInfo{Listing: c.listing(plan, &pipeline.Definition), NeedsTicket: plan.NeedsTicket})
	}
	slices.SortStableFunc(infos, func(a, b protocol.PipelineInfo) int { return cmp.Compare(a.Name, b.Name) })
	return infos
}

// Agents lists every agent by name. A broken one is listed with its problems.
func Agents(ws *config.Workspace, opts Options) []protocol.AgentInfo {
	infos := []protocol.AgentInfo{}
	for _, agent := range ws.Agents.All() {
		c := newCompiler(ws, &findings{})
		plan := c.alone(agent)
		model := newBinder(ws, opts, c.findings).bindAll(c.agents)[plan.Name].Model
		infos = append(infos, protocol.AgentInfo{Listing: c.listing(plan, &agent.Definition), Entrypoint: agent.Entrypoint, Model: modelName(model)})
	}
	slices.SortStableFunc(infos, func(a, b protocol.AgentInfo) int { return cmp.Compare(a.Name, b.Name) })
	return infos
}

func (c *compiler) listing(plan protocol.Plan, of *config.Definition) protocol.Listing {
	return protocol.Listing{Name: plan.Name, Description: of.Description, Source: of.Layer, File: of.File, Error: c.problems.Sorted().Error()}
}

func modelName(model protocol.Model) string {
	if model.ID == "" {
		return ""
	}
	return model.Name()
}

// Describe lays out a pipeline with its defaults filled in. It needs no key and no default model. Its
// error is a config.Problems.
func Describe(ws *config.Workspace, name string, opts Options) (protocol.PipelineDetail, error) {
	c := newCompiler(ws, &findings{})
	return c.describe(c.target(Target{Pipeline: name}), opts)
}

// DescribeDraft is Describe for a pipeline that need not be saved.
func DescribeDraft(ws *config.Workspace, draft *config.Pipeline, opts Options) (protocol.PipelineDetail, error) {
	c := newCompiler(ws, &findings{})
	return c.describe(c.pipeline(draft), opts)
}

func (c *compiler) describe(plan protocol.Plan, opts Options) (protocol.PipelineDetail, error) {
	agents := newBinder(c.ws, opts, c.findings).bindAll(c.agents)
	if len(c.problems) > 0 {
		return protocol.PipelineDetail{}, c.problems.Sorted()
	}
	return protocol.PipelineDetail{
		PipelineInfo: protocol.PipelineInfo{Listing: c.listing(plan, c.from), NeedsTicket: plan.NeedsTicket},
		Budget:       describeBudget(plan.Budget),
		Skip:         plan.Skip,
		Steps:        c.describeSteps(plan.Steps, agents),
		AfterBatch:   c.describeSteps(plan.AfterBatch, agents),
		Notices:      lines(c.notices),
	}, nil
}

func (c *compiler) describeSteps(steps []protocol.Step, agents map[string]protocol.Agent) []protocol.StepDetail {
	var details []protocol.StepDetail
	for _, step := range steps {
		detail := protocol.StepDetail{
			Name: step.Name, Agent: step.Agent, Model: modelName(agents[step.Agent].Model), Tool: step.Tool,
			Members:  c.describeSteps(step.Members, agents),
			Attached: step.Attached,
			Input:    spell(step.Input),
			Retry:    protocol.RetryDetail{Max: step.Retry.Max, BackoffSecs: step.Retry.Backoff.Seconds()},
			OnError:  cmp.Or(step.OnError, protocol.OnErrorFail),
			Budget:   describeBudget(step.Budget),
		}
		c.describeTools(step, &detail)
		if when := step.When; when != nil {
			detail.When = fmt.Sprintf("%s %s %q", spell(when.Value), when.Operator, spell(when.Operand))
		}
		if step.Schema != nil {
			detail.Fields, _ = schema.Fields(step.Schema)
		}
		if fallback := step.Fallback; fallback != nil {
			detail.Fallback = &protocol.StepDetail{
				Name: step.Name, Agent: fallback.Agent, Model: modelName(agents[fallback.Agent].Model),
				Input: spell(fallback.Input), OnError: protocol.OnErrorFail,
			}
		}
		details = append(details, detail)
	}
	return details
}

func (c *compiler) describeTools(step protocol.Step, detail *protocol.StepDetail) {
	detail.Approval = step.Approval || step.Tool != "" && c.tools.needsApproval(step.Tool)
	detail.Tools = c.agents[step.Agent].grant.Tools
	if step.Autonomous && !slices.Contains(detail.Tools, protocol.ArtifactTool) {
		detail.Tools = append(slices.Clone(detail.Tools), protocol.ArtifactTool)
	}
	for _, tool := range detail.Tools {
		if c.tools.needsApproval(tool) {
			detail.Guarded = append(detail.Guarded, tool)
		}
	}
}

func describeBudget(budget protocol.Budget) protocol.BudgetDetail {
	return protocol.BudgetDetail{MaxCost: budget.MaxCost, MaxTokens: budget.MaxTokens, MaxSeconds: budget.MaxTime.Seconds()}
}

// Outlines returns the steps, models and grants of each pipeline, and of each agent run alone. Nothing is checked, so
// use only the names in them. An agent without a model is left out.
func Outlines(ws *config.Workspace, opts Options) (outlines []protocol.Snapshot) {
	add := func(c *compiler, plan protocol.Plan) {
		agents := newBinder(ws, opts, c.findings).bindAll(c.agents)
		maps.DeleteFunc(agents, func(_ string, agent protocol.Agent) bool { return agent.Model.ID == "" })
		outlines = append(outlines, protocol.Snapshot{Plan: plan, Agents: agents})
	}
	for _, pipeline := range ws.Pipelines.All() {
		c := newCompiler(ws, &findings{})
		add(c, c.pipeline(pipeline))
	}
	for _, agent := range ws.Agents.All() {
		c := newCompiler(ws, &findings{})
		add(c, c.alone(agent))
	}
	return outlines
}
