package plan

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"agentfleet/config"
	"agentfleet/config/suggest"
	"agentfleet/internal/text/option"
	"agentfleet/protocol"
)

const noModel = `no model is chosen and no provider key is set. Do one of these:
  - set ANTHROPIC_API_KEY or OPENAI_API_KEY
  - use a local model with Ollama: --model ollama/MODEL
  - try it with no key and at no cost: --dry-run`

const noModelHere = "no model is chosen, and the keys that would choose one are the workers' alone; " +
	"set default: in models.yaml, such as default: " + config.UsualModel + ", or pass --model PROVIDER/ID, or try --dry-run"

// noModelOnPage is for a person who may not be able to change the server's settings.
const noModelOnPage = "no model is chosen. Whoever runs agentfleet can set default: in models.yaml, or give it ANTHROPIC_API_KEY or OPENAI_API_KEY. " +
	"Until then, Dry run works with no key and at no cost"

// binder gives agents their models.
type binder struct {
	*findings
	ws   *config.Workspace
	opts Options
	// defaultModel is the default model's name; it is empty if there is no default.
	defaultModel config.Text
	// assumed is set when defaultModel is only a dry run's guess.
	assumed bool
	// defaulted is set if some agent has no binding, and so uses defaultModel.
	defaulted bool
}

func newBinder(ws *config.Workspace, opts Options, into *findings) *binder {
	if opts.Getenv == nil {
		opts.Getenv = os.Getenv
	}
	b := &binder{findings: into, ws: ws, opts: opts, defaultModel: config.Text{Value: strings.TrimSpace(opts.Model)}}
	if b.defaultModel.Value == "" {
		b.defaultModel = ws.Models.Default
	}
	if b.defaultModel.Value == "" {
		b.defaultModel = config.Text{Value: ws.Models.ByKey(opts.Getenv)}
	}
	if b.defaultModel.Value == "" && opts.DryRun {
		b.defaultModel, b.assumed = config.Text{Value: config.UsualModel}, true
	}
	return b
}

// resolve returns a model without an ID if the name is empty or unknown.
func (b *binder) resolve(name config.Text) protocol.Model {
	if name.Value == "" {
		return protocol.Model{}
	}
	model, problems := b.ws.Models.Resolve(name, b.opts.Getenv)
	b.problems = append(b.problems, problems...)
	return model
}

// choice returns the name of an agent's model: the model that is bound to the agent, or else the default.
func (b *binder) choice(agent *config.Agent) (name config.Text, bound bool) {
	if name, bound = b.ws.Models.Bound(agent); !bound {
		name = b.defaultModel
	}
	return name, bound
}

func (b *binder) model(agent *config.Agent) protocol.Model {
	name, bound := b.choice(agent)
	b.defaulted = b.defaulted || !bound
	return b.resolve(name)
}

func (b *binder) bindAll(used map[string]usedAgent) map[string]protocol.Agent {
	agents := map[string]protocol.Agent{}
	if len(used) == 0 {
		return agents
	}
	b.problems = append(b.problems, b.ws.Models.Problems...)
	byOwnName := map[string]protocol.Model{}
	for name, agent := range used {
		model := b.model(agent.Agent)
		agents[name] = protocol.Agent{
			SystemPrompt: agent.SystemPrompt, Model: model, Grant: agent.grant, MaxIterations: agent.MaxIterations, MaxToolCalls: agent.MaxToolCalls,
		}
		byOwnName[agent.Name] = model
	}
	b.checkBindings(used)
	if b.opts.Model != "" && !b.defaulted {
		b.resolve(b.defaultModel)
		b.notices.Add(config.Position{}, "%s has no effect here, since every agent has a binding in models.yaml", b.opts.Names.Of(option.Model))
	}
	if proposer, disputer := byOwnName["review-proposer"], byOwnName["review-disputer"]; proposer.ID != "" && proposer.ID == disputer.ID {
		b.notices.Add(config.Position{}, "review-proposer and review-disputer share the same model, %s, and so its blind spots; "+
			"give review-disputer another under bindings: in models.yaml", disputer.Name())
	}
	return agents
}

// strayBinding is a binding that names no agent.
type strayBinding struct {
	config.Binding
	err error
}

// strayBindings ignores personal bindings, which serve many workspaces and may name agents of another workspace.
func (b *binder) strayBindings() []strayBinding {
	var stray []strayBinding
	for _, binding := range b.ws.Models.Bindings {
		if _, err := b.ws.Agents.Find(binding.Agent, config.Origin{}); binding.Layer == protocol.LayerLocal && isUnknown(err) {
			stray = append(stray, strayBinding{binding, fmt.Errorf("this binding has no effect: %w", err)})
		}
	}
	return stray
}

// checkBindings stops a run whose agent would get the default model because its binding is misspelled.
func (b *binder) checkBindings(used map[string]usedAgent) {
	var unbound []string
	for _, agent := range used {
		if _, bound := b.ws.Models.Bound(agent.Agent); !bound {
			unbound = append(unbound, agent.Name, agent.Qualified())
		}
	}
	for _, stray := range b.strayBindings() {
		if meant, ok := suggest.Nearest(stray.Agent, b.ws.Agents.Names(stray.Agent)); ok && slices.Contains(unbound, meant) {
			b.problems.AddError(stray.Position, stray.err)
		}
	}
}

// checkReady checks that each model can be called. It reports nothing if models.yaml has problems, which may be the only cause.
func (b *binder) checkReady(agents map[string]protocol.Agent) {
	switch {
	case len(b.ws.Models.Problems) > 0:
		return
	case b.defaulted && b.assumed:
		b.notices.Add(config.Position{}, "no model is chosen and no provider key is set, so this dry run assumes %s", config.UsualModel)
	case b.defaulted && b.defaultModel.Value == "" && b.opts.KeysElsewhere:
		b.problems.Add(config.Position{}, "%s", b.opts.Names.Pick(noModelHere, noModelOnPage))
	case b.defaulted && b.defaultModel.Value == "":
		b.problems.Add(config.Position{}, "%s", b.opts.Names.Pick(noModel, noModelOnPage))
	}
	for _, agent := range agents {
		provider := agent.Model.Provider
		b.notices = append(b.notices, b.ws.Models.KeylessNotice(provider.Name)...)
		if !b.opts.DryRun && !b.opts.KeysElsewhere {
			b.checkAccess(provider)
		}
	}
}

// checkAccess checks that this machine has what identifies it to a provider. It runs no command.
func (b *binder) checkAccess(provider protocol.Provider) {
	need := func(variable, use string) {
		if strings.TrimSpace(b.opts.Getenv(variable)) == "" {
			b.problems.Add(config.Position{}, "%s is not set, and provider %s needs %s; set it, or try %s, which needs no key",
				variable, provider.Name, use, b.opts.Names.Of(option.DryRun))
		}
	}
	if provider.KeyEnv != "" {
		need(provider.KeyEnv, "the key in it")
	}
	for _, variable := range provider.HeaderEnv {
		need(variable, "it for a header")
	}
	if provider.KeyCommand != nil {
		if _, err := config.FindKeyCommand(*provider.KeyCommand); err != nil {
			b.problems.Add(config.Position{}, "the api_key_command of provider %s: %v", provider.Name, err)
		}
	}
}
