package plan

import (
	"encoding/json"
	"slices"

	"agentfleet/config"
	"agentfleet/internal/language/condition"
	"agentfleet/internal/language/schema"
	"agentfleet/protocol"
)

// compiler turns one pipeline or agent into a plan. It records each problem and continues, and the caller discards a
// plan that has problems. The binder chooses the models.
type compiler struct {
	*findings
	ws *config.Workspace
	// agents holds the agents that the plan uses, by their names in the plan.
	agents map[string]usedAgent
	tools  *toolbox
	from   *config.Definition
	// rounds maps each step's name to the index of the top-level step that contains it, or of itself.
	rounds map[string]int
	// before has the steps that have ended when the current one starts.
	before      []*earlierStep
	needsTicket bool
	requested   Requested
	// afterBatch is set while the steps of after_batch are compiled.
	afterBatch bool
}

type usedAgent struct {
	*config.Agent
	grant protocol.Grant
}

func newCompiler(ws *config.Workspace, into *findings) *compiler {
	return &compiler{findings: into, ws: ws, agents: map[string]usedAgent{}, tools: newToolbox(ws, into), rounds: map[string]int{}}
}

// inherited holds a group's settings, for the members that do not set their own.
type inherited struct {
	input    protocol.Template
	retry    protocol.Retry
	approval bool
}

func wholeInput() protocol.Template { return protocol.Template{{Source: protocol.SourceInput}} }

func (c *compiler) alone(agent *config.Agent) protocol.Plan {
	name := c.use(agent)
	step := protocol.Step{
		Name: config.StepNameOf(agent.Name), Agent: name, Input: wholeInput(), Schema: c.schema(agent.Schema),
	}
	return c.attach(protocol.Plan{Name: name, Description: agent.Description, Steps: []protocol.Step{step}}, nil)
}

func (c *compiler) pipeline(pipeline *config.Pipeline) protocol.Plan {
	c.from = &pipeline.Definition
	c.problems = append(c.problems, pipeline.Problems...)
	plan := protocol.Plan{
		Name: c.ws.Pipelines.ShortName(pipeline), Description: pipeline.Description, Budget: pipeline.Budget,
		Skip: c.ticketCondition("skip", pipeline.Skip), AfterBatch: c.afterBatchSteps(pipeline.AfterBatch),
	}
	plan.Steps = c.sequence(pipeline.Steps, wholeInput())
	return c.attach(plan, pipeline.Attach)
}

// sequence compiles the top-level steps of one run, which can read no step of an earlier sequence.
func (c *compiler) sequence(written []config.Step, input protocol.Template) (steps []protocol.Step) {
	c.rounds, c.before = map[string]int{}, nil
	for round, step := range written {
		c.place(step, round)
	}
	for round, step := range written {
		s := stepCompiler{compiler: c, round: round}
		steps = append(steps, s.step(step, inherited{input: input}))
		s.ended[len(s.ended)-1].setsVars = true
		c.before = append(c.before, s.ended...)
	}
	return steps
}

// ticketCondition checks a CEL condition on a ticket. key is the condition's key in its file, for messages.
func (c *compiler) ticketCondition(key string, written config.Text) string {
	if written.Given() {
		if _, err := condition.OnTicket(written.Value); err != nil {
			c.problems.Add(written.Position, "%s: %v", key, err)
		}
	}
	return written.Value
}

// stepCompiler compiles one top-level step with all that is inside it.
type stepCompiler struct {
	*compiler
	round int
	// current is the step whose placeholders are being read.
	current string
	// ended lists members before their group, so the top-level step comes last.
	ended []*earlierStep
}

func (s *stepCompiler) step(written config.Step, from inherited) protocol.Step {
	s.current = written.Name
	if written.Input.Given() {
		from.input = s.template(written.Input)
	}
	if written.Retry != nil {
		from.retry = *written.Retry
	}
	from.approval = from.approval || written.Approval
	step := protocol.Step{Name: written.Name, When: s.condition(written.When), OnError: written.OnError, Budget: written.Budget}
	if fallback := written.Fallback; fallback != nil {
		name, _ := s.agent(fallback.Agent)
		step.Fallback = &protocol.Fallback{Agent: name, Input: from.input}
		if fallback.Input.Given() {
			step.Fallback.Input = s.template(fallback.Input)
		}
	}
	known := true
	switch {
	case written.Members != nil:
		for _, member := range written.Members {
			step.Members = append(step.Members, s.step(member, from))
		}
	case written.Tool.Given():
		step.Retry, step.Approval = from.retry, from.approval
		known = s.tool(written, &step)
	default:
		var agent *config.Agent
		step.Agent, agent = s.agent(written.Agent)
		step.Input, step.Retry, step.Approval = from.input, from.retry, from.approval
		step.Schema, known = s.stepSchema(written.Schema, agent)
	}
	step.TicketKeys = s.ticketKeys(written.TicketKeys, step, known)
	step.CitedPaths = s.citedPaths(written.CitedPaths, step, known)
	s.ended = append(s.ended, newEarlierStep(step, known))
	return step
}

// citedPaths checks a step's cited_paths. A misspelled field would otherwise leave the paths unchecked in silence.
func (c *compiler) citedPaths(written config.Text, step protocol.Step, schemaKnown bool) string {
	switch fields, _ := schema.Fields(step.Schema); {
	case !written.Given() || !schemaKnown:
	case len(c.agents[step.Agent].grant.Resources) == 0:
		c.problems.Add(written.Position, "cited_paths is for the step of an agent that has a resource")
	case !slices.Contains(fields, written.Value):
		c.problems.Add(written.Position, "cited_paths names the field %q, which is not at the top of the step's output_schema", written.Value)
	}
	return written.Value
}

// stepSchema reports false if the step's fields are unknown because of a problem.
func (c *compiler) stepSchema(written config.Schema, agent *config.Agent) (cleaned json.RawMessage, known bool) {
	if written.JSON == nil && agent != nil {
		written = agent.Schema
	}
	if written.JSON == nil {
		return nil, agent != nil && len(agent.Problems) == 0
	}
	cleaned = c.schema(written)
	return cleaned, cleaned != nil
}

func (c *compiler) schema(written config.Schema) json.RawMessage {
	if written.JSON == nil {
		return nil
	}
	cleaned := c.cleanSchema("output_schema", written)
	if cleaned == nil {
		return nil
	}
	if fields, _ := schema.Fields(cleaned); slices.Contains(fields, wholeOutput) {
		c.problems.Add(written.Position,
			`output_schema cannot have a field named "output", since ${steps.NAME.output} is the whole answer; rename it`)
	}
	return cleaned
}

// cleanSchema returns nil for an invalid schema. key is the schema's key in its file, for messages.
func (f *findings) cleanSchema(key string, written config.Schema) json.RawMessage {
	cleaned, dropped, err := schema.Clean(written.JSON)
	for _, keyword := range dropped {
		f.notices.Add(written.Position, "%s: dropped the unknown keyword %s; inside { }, text with a comma needs quotes", key, keyword)
	}
	if err != nil {
		f.problems.Add(written.Position, "%s: %v", key, err)
	}
	return cleaned
}

// agent returns nil if the name is missing or unknown.
func (c *compiler) agent(name config.Text) (string, *config.Agent) {
	if !name.Given() {
		return "", nil
	}
	agent, err := c.ws.Agents.Find(name.Value, c.from.Origin)
	if err != nil {
		c.problems.AddError(name.Position, err)
		return "", nil
	}
	if c.from.Layer == protocol.LayerPlugin && agent.Layer == protocol.LayerLocal {
		if own, err := c.ws.Agents.Find("@"+c.from.Space+"/"+name.Value, config.Origin{}); err == nil {
			c.notices.Add(name.Position, "%s runs in place of the plugin's own %s", agent.File, own.Qualified())
		}
	}
	return c.use(agent), agent
}

func (c *compiler) use(agent *config.Agent) string {
	name := c.ws.Agents.ShortName(agent)
	if _, used := c.agents[name]; !used {
		c.agents[name] = usedAgent{agent, c.tools.grant(agent)}
		c.problems = append(c.problems, agent.Problems...)
		c.notices = append(c.notices, agent.Notices...)
	}
	return name
}
