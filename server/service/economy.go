package service

import (
	"fmt"
	"maps"
	"slices"

	"agentfleet/internal/text/humanize"
	"agentfleet/protocol"
)

// checkEconomy refuses economy work that would pay the usual price for a model, unless models.yaml accepts that. A notice
// alone would be read only after a nightly job had spent the money.
func (a *accepted) checkEconomy() error {
	if !a.origin.Economy {
		return nil
	}
	models := map[string]protocol.Model{}
	for _, agent := range a.Snapshot.Agents {
		models[agent.Model.Name()] = agent.Model
	}
	for _, name := range slices.Sorted(maps.Keys(models)) {
		switch model := models[name]; {
		case model.Economy.Discounted(), model.Price.Rates == protocol.Rates{}:
		case model.Economy == protocol.TierStandard:
			a.notices = append(a.notices, name+" has no discounted tier, so its calls cost the usual price")
		default:
			return protocol.Refuse(protocol.Invalid, "%s has no discounted tier that agentfleet knows of, so nothing was started; %s. "+
				"In the model's entry in models.yaml, \"economy: standard\" accepts its usual price, and \"economy: flex\" says that its server has the flex tier",
				name, protocol.Phrase{Full: "run without --economy", Page: "start it without Economy"})
		}
	}
	return nil
}

// forProviderBatches says what economy work waits for. It completes the phrase "waiting for".
func forProviderBatches(awaited *protocol.Awaited) string {
	var reason string
	switch batches := awaited.ProviderBatches; {
	case len(batches) == 0:
		reason = "a provider batch to be sent"
	case batches[0].ID == "":
		reason = fmt.Sprintf("%s to confirm a provider batch of %s", batches[0].Model, humanize.Count(batches[0].Calls, "call"))
	case len(batches) == 1:
		reason = fmt.Sprintf("a provider batch of %s at %s", humanize.Count(batches[0].Calls, "call"), batches[0].Model)
	default:
		calls := 0
		for _, batch := range batches {
			calls += batch.Calls
		}
		reason = fmt.Sprintf("%d provider batches of %s in all", len(batches), humanize.Count(calls, "call"))
	}
	if len(awaited.ProviderBatches) > 0 {
		reason += ", since " + awaited.ProviderBatches[0].SentAt.UTC().Format("Jan 2 15:04 UTC")
	}
	if awaited.Trouble != "" {
		reason += " (" + awaited.Trouble + ")"
	}
	return reason
}
