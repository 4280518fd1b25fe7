package plan

import (
	"agentfleet/config"
	"agentfleet/internal/text/option"
	"agentfleet/protocol"
)

// checkEconomy refuses economy work that would pay the usual price for a model, unless models.yaml accepts that. A notice
// alone would be read only after a nightly job had spent the money.
func (b *binder) checkEconomy(agents map[string]protocol.Agent) {
	for _, agent := range agents {
		switch model := agent.Model; {
		case model.Economy.Discounted(), model.Price.Rates == protocol.Rates{}:
		case model.Economy == protocol.TierStandard:
			b.notices.Add(config.Position{}, `%s has "economy: standard", so its calls cost the usual price`, model.Name())
		default:
			b.problems.Add(config.Position{}, "%s has no discounted tier that agentfleet knows of; run without %s, or give the model "+
				`"economy: standard" in models.yaml to accept its usual price ("economy: flex" if its server has that tier)`,
				model.Name(), b.opts.Names.Of(option.Economy))
		}
	}
}
