package plan

import (
	"cmp"
	"fmt"
	"slices"

	"agentfleet/config"
	"agentfleet/internal/schema"
	"agentfleet/protocol"
)

// Pipelines lists every pipeline by name. A broken one is listed with its problems.
func Pipelines(ws *config.Workspace, _ Options) []protocol.PipelineInfo {
	infos := []protocol.PipelineInfo{}
	for _, pipeline := range ws.Pipelines.All() {
		c := newCompiler(ws)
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
		c := newCompiler(ws)
		plan := c.alone(agent)
		model := newBinder(ws, opts, &c.findings).bindAll(c.agents)[plan.Name].Model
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
	c := newCompiler(ws)
	plan := c.target(Target{Pipeline: name})
	agents := newBinder(ws, opts, &c.findings).bindAll(c.agents)
	if len(c.problems) > 0 {
		return protocol.PipelineDetail{}, c.problems.Sorted()
	}
	return protocol.PipelineDetail{
		PipelineInfo: protocol.PipelineInfo{Listing: c.listing(plan, c.from), NeedsTicket: plan.NeedsTicket},
		Budget:       describeBudget(plan.Budget),
		Steps:        describeSteps(plan.Steps, agents),
		Notices:      lines(c.notices),
	}, nil
}

func describeSteps(steps []protocol.Step, agents map[string]protocol.Agent) []protocol.StepDetail {
	var details []protocol.StepDetail
	for _, step := range steps {
		detail := protocol.StepDetail{
			Name: step.Name, Agent: step.Agent, Model: modelName(agents[step.Agent].Model), Tool: step.Tool,
			Members: describeSteps(step.Members, agents),
			Input:   spell(step.Input),
			Retry:   protocol.RetryDetail{Max: step.Retry.Max, BackoffSecs: step.Retry.Backoff.Seconds()},
			OnError: cmp.Or(step.OnError, protocol.OnErrorFail),
			Budget:  describeBudget(step.Budget),
		}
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

func describeBudget(budget protocol.Budget) protocol.BudgetDetail {
	return protocol.BudgetDetail{MaxCost: budget.MaxCost, MaxTokens: budget.MaxTokens, MaxSeconds: budget.MaxTime.Seconds()}
}
