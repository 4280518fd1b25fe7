package plan

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"agentfleet/config"
	"agentfleet/protocol"
)

const (
	correctFirst  = "the definitions must be corrected first"
	noDoctorModel = "no model is chosen and no provider key is set; set ANTHROPIC_API_KEY or OPENAI_API_KEY, " +
		"set default: in models.yaml, or give --model, such as --model ollama/MODEL"
	noDoctorModelHere = "no model is chosen, and the keys that would choose one are the workers' alone; " +
		"set default: in the server's models.yaml, such as default: " + config.UsualModel
)

// Checkup is the doctor's plan for a workspace.
type Checkup struct {
	// Snapshot has one group, whose members are the Checks in the same order.
	Snapshot protocol.Snapshot
	// Checks are for the workers to make, and Known are those whose outcome the definitions already show.
	Checks, Known []protocol.DoctorCheck
}

// Doctor plans a check of each model, each entry of tools.yaml and the sandbox. What has a problem in its definition is
// not tried, since a mistyped entry could send a secret to the wrong place.
func Doctor(ws *config.Workspace, opts Options, triggers []config.Trigger, limit time.Duration) Checkup {
	d := doctor{ws: ws, limit: limit, tools: newToolbox(ws, &findings{})}
	d.Snapshot.Agents = map[string]protocol.Agent{}
	d.addModels(opts, triggers)
	d.addTools()
	d.Snapshot.Toolbox = d.tools.reached
	d.Snapshot.Plan = protocol.Plan{Name: protocol.DoctorPipeline, Steps: []protocol.Step{{Name: "checks", Members: d.steps}}}
	return d.Checkup
}

type doctor struct {
	Checkup
	ws    *config.Workspace
	limit time.Duration
	steps []protocol.Step
	tools *toolbox
}

// add gives a check its step. The step's input is the check, which the worker completes and gives as the output.
func (d *doctor) add(check protocol.DoctorCheck, model protocol.Model) {
	name := fmt.Sprintf("%s-%d", check.Kind, len(d.steps)+1)
	input, _ := json.Marshal(check) // A check always encodes.
	step := protocol.Step{
		Name: name, Agent: protocol.DoctorPipeline, Input: protocol.Template{{Text: string(input)}},
		OnError: protocol.OnErrorContinue, Budget: protocol.Budget{MaxTime: d.limit},
	}
	if check.Kind == protocol.CheckModel {
		step.Agent += "-" + name
		model.MaxOutputTokens = protocol.DoctorOutputTokens
		d.Snapshot.Agents[step.Agent] = protocol.Agent{Model: model}
	}
	d.Checks, d.steps = append(d.Checks, check), append(d.steps, step)
}

func (d *doctor) know(check protocol.DoctorCheck, status protocol.CheckStatus, detail string) {
	if check = check.Ended(status, detail); !slices.Contains(d.Known, check) {
		d.Known = append(d.Known, check)
	}
}

func (d *doctor) addModels(opts Options, triggers []config.Trigger) {
	models := newBinder(d.ws, opts, &findings{})
	names := append([]config.Text{models.defaultModel}, d.ws.Models.Named()...)
	for _, agent := range d.ws.Agents.All() {
		name, _ := models.choice(agent)
		names = append(names, name)
	}
	for _, trigger := range triggers {
		if trigger.Enabled && trigger.Model != "" {
			names = append(names, config.Text{Position: trigger.Position, Value: trigger.Model})
		}
	}
	for _, name := range names {
		models.problems = nil
		model, check := models.resolve(name), protocol.DoctorCheck{Kind: protocol.CheckModel, Name: name.Value}
		switch {
		case len(d.ws.Models.Problems)+len(models.problems) > 0:
			d.know(check, protocol.CheckNotTried, correctFirst)
		case name.Value == "" && opts.KeysElsewhere:
			d.know(check, protocol.CheckFailed, noDoctorModelHere)
		case name.Value == "":
			d.know(check, protocol.CheckFailed, noDoctorModel)
		default:
			if check.Name = model.Name(); !slices.Contains(d.Checks, check) {
				d.add(check, model)
			}
		}
	}
}

func (d *doctor) addTools() {
	defined, own := d.ws.Tools, d.ownNeeds()
	shell, isolates := own.known[protocol.ShellTool] != nil, len(own.checkouts) > 0
	for _, name := range slices.Sorted(maps.Keys(defined.Resources)) {
		entry := defined.Resources[name]
		_, reached := own.reached.Resources[name]
		// The default resource has no line unless tools.yaml gives it an entry.
		d.addEntry(protocol.DoctorCheck{Kind: protocol.CheckResource, Name: name, Optional: entry.Line == 0 && !reached}, (*toolbox).resource)
		isolates = isolates || entry.Git != nil && (entry.Writable || reached && shell)
	}
	for _, name := range slices.Sorted(maps.Keys(defined.Servers)) {
		d.addEntry(protocol.DoctorCheck{Kind: protocol.CheckMCP, Name: name}, func(t *toolbox, name config.Text) bool { return t.server(name.Value) })
	}
	if len(defined.Servers)+len(defined.Problems) == 0 {
		d.know(protocol.DoctorCheck{Kind: protocol.CheckMCP}, protocol.CheckNotUsed, "tools.yaml names no MCP server")
	}
	for _, name := range slices.Sorted(maps.Keys(defined.Commands)) {
		d.addEntry(protocol.DoctorCheck{Kind: protocol.CheckCommand, Name: name}, func(t *toolbox, name config.Text) bool { return t.use(name) != nil })
	}
	d.add(protocol.DoctorCheck{Kind: protocol.CheckSandbox, Name: protocol.ShellTool, Optional: !shell}, protocol.Model{})
	d.add(protocol.DoctorCheck{Kind: protocol.CheckSandbox, Name: protocol.CheckoutSandbox, Optional: !isolates}, protocol.Model{})
}

// addEntry compiles an entry of tools.yaml by itself, so that one with a problem stays out of the snapshot.
func (d *doctor) addEntry(check protocol.DoctorCheck, reach func(*toolbox, config.Text) bool) {
	name, alone := config.Text{Value: check.Name}, newToolbox(d.ws, &findings{})
	alone.checkFile()
	switch reach(alone, name); {
	case len(alone.problems) == 0:
		reach(d.tools, name)
		d.add(check, protocol.Model{})
	case check.Optional:
		d.know(check, protocol.CheckNotUsed, "none of your definitions needs it")
	case check.Kind == protocol.CheckResource && len(d.ws.Tools.Resources[check.Name].Unfit) > 0:
		d.know(check, protocol.CheckFailed, alone.problems.Error())
	default:
		d.know(check, protocol.CheckNotTried, correctFirst)
	}
}

// ownNeeds gives all that the workspace's own pipelines and agents reach. The built-in ones are left out, since a
// workspace may never run them.
func (d *doctor) ownNeeds() *toolbox {
	needs := newToolbox(d.ws, &findings{})
	compiler := func() *compiler {
		c := newCompiler(d.ws, needs.findings)
		c.tools = needs
		return c
	}
	for _, pipeline := range d.ws.Pipelines.All() {
		if pipeline.Layer != protocol.LayerBuiltin {
			compiler().pipeline(pipeline)
		}
	}
	for _, agent := range d.ws.Agents.All() {
		if agent.Layer != protocol.LayerBuiltin {
			compiler().alone(agent)
		}
	}
	return needs
}
