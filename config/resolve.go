package config

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"agentfleet/config/suggest"
	"agentfleet/protocol"
)

// UsualModel is the default model if no default is configured and Anthropic's key is set. A dry run assumes it too.
const UsualModel = "anthropic/claude-sonnet-5-6"

// ByKey chooses a default model by which provider has a key or a command for one. It returns "" if none has.
func (m *Models) ByKey(getenv func(string) string) string {
	for _, model := range []string{UsualModel, "openai/gpt-6.2-sol"} {
		provider, _, _ := strings.Cut(model, "/")
		entry := m.providers[provider]
		if entry.KeyCommand != nil || strings.TrimSpace(getenv(cmp.Or(entry.KeyEnv, predefined[provider].KeyEnv))) != "" {
			return model
		}
	}
	return ""
}

// Resolve gives the model that a name refers to: an entry of models.yaml, or else PROVIDER/ID.
func (m *Models) Resolve(name Text, getenv func(string) string) (protocol.Model, Problems) {
	var problems Problems
	entry, ok := m.entry(name)
	if !ok && m.incomplete {
		return protocol.Model{}, m.Problems
	}
	if !ok {
		problems.Add(name.Position, "there is no model %s%s", quoted(name.Value), m.hint(name.Value))
		return protocol.Model{}, problems
	}
	if entry.id == "" || entry.provider.Value == "" {
		// m.Problems already says what the entry lacks.
		return protocol.Model{}, m.Problems
	}
	provider, err := m.provider(entry.provider.Value, getenv)
	if err != nil {
		problems.AddError(entry.provider.Position, err)
		return protocol.Model{}, problems
	}
	model := protocol.Model{
		Provider: provider, ID: entry.id, Effort: entry.effort.Value,
		MaxOutputTokens: cmp.Or(entry.maxOutputTokens, defaultOutputTokens),
	}
	spec := provider.Kind.Spec()
	if rank := slices.Index(efforts, model.Effort); rank >= 0 && rank < slices.Index(efforts, spec.LowestEffort) {
		problems.Add(entry.effort.Position, "%s has no effort %q; its lowest is %s", cmp.Or(spec.Vendor.Name, provider.Name), model.Effort, spec.LowestEffort)
	}
	// Prices, tiers and rate limits belong to the model at its provider, whichever of its names is used.
	price, economy := entry.price, entry.economy
	for _, other := range m.entries {
		if other.provider.Value == provider.Name && other.id == entry.id {
			price, model.Limits = cmp.Or(price, other.price), strictest(model.Limits, other.limits)
			model.ContextTokens = cmp.Or(model.ContextTokens, other.contextTokens)
			if economy.Value == "" {
				economy = other.economy
			}
		}
	}
	model.Economy = cmp.Or(protocol.Tier(economy.Value), usualEconomy(provider))
	if model.Economy.Discounted() && model.Economy != spec.Economy {
		problems.Add(economy.Position, "a provider of kind %s has no tier %s; write economy: %s, or economy: %s to pay the usual price",
			provider.Kind, model.Economy, spec.Economy, protocol.TierStandard)
	}
	listed, isListed := findListed(provider.Kind, entry.id)
	if provider.Name == ollama {
		listed.contextTokens = ollamaContextTokens
	}
	model.ContextTokens = cmp.Or(entry.contextTokens, model.ContextTokens, listed.contextTokens)
	listedPrice, applies := listed.at(provider, entry.id)
	switch {
	case price != nil:
		model.Price = priceAt(provider, *price)
	case isListed && applies:
		model.Price = listedPrice
	case m.incomplete:
		return model, m.Problems
	case provider.Name != ollama:
		problems.Add(entry.name.Position, "%s", unpriced(model, entry.name.Value))
	}
	return model, problems
}

// usualEconomy gives the discounted tier that a provider is known to sell, or nothing.
func usualEconomy(provider protocol.Provider) protocol.Tier {
	if spec := provider.Kind.Spec(); slices.Contains(spec.EconomyAt, provider.Cloud()) {
		return spec.Economy
	}
	return ""
}

func (m *Models) entry(name Text) (modelEntry, bool) {
	if i := slices.IndexFunc(m.entries, func(entry modelEntry) bool { return entry.name.Value == name.Value }); i >= 0 {
		return m.entries[i], true
	}
	provider, id, _ := strings.Cut(name.Value, "/")
	return modelEntry{name: name, provider: Text{Position: name.Position, Value: provider}, id: id}, provider != "" && id != ""
}

func (m *Models) hint(name string) string {
	var own, listed []string
	for _, entry := range m.entries {
		own = append(own, entry.name.Value)
	}
	for _, spec := range protocol.ProviderKinds {
		for _, id := range slices.Sorted(maps.Keys(listedModels[spec.Vendor.Name])) {
			listed = append(listed, string(spec.Kind)+"/"+id)
		}
	}
	if nearest, ok := suggest.Nearest(name, slices.Concat(own, listed)); ok {
		return fmt.Sprintf("; did you mean %q?", nearest)
	}
	return "; write PROVIDER/ID, such as " + UsualModel + ", or a name from models.yaml" + suggest.Hint(name, own)
}

func strictest(a, b protocol.RateLimits) protocol.RateLimits {
	lower := func(a, b int64) int64 { return cmp.Or(min(a, b), a, b) }
	return protocol.RateLimits{
		CountsOutputLimit: a.CountsOutputLimit || b.CountsOutputLimit,
		RequestsPerMinute: lower(a.RequestsPerMinute, b.RequestsPerMinute),
		TokensPerMinute:   lower(a.TokensPerMinute, b.TokensPerMinute),
		Concurrency:       lower(a.Concurrency, b.Concurrency),
	}
}

// unpriced suggests YAML with the word PRICE instead of numbers, so that pasting it unread cannot make a model free.
func unpriced(model protocol.Model, name string) string {
	message := fmt.Sprintf("model %s has no price, so no cap could hold. ", model.Name())
	if cloud := model.Provider.Cloud(); cloud != protocol.NoCloud {
		message += fmt.Sprintf("The price table does not say what %s charges for it. ", cloud)
	} else if nearest, ok := suggest.Nearest(model.ID, slices.Sorted(maps.Keys(listedModels[model.Provider.Kind.Spec().Vendor.Name]))); ok {
		message += fmt.Sprintf("The nearest in the price table of %s is %s/%s. ", pricesDate, model.Provider.Name, nearest)
	}
	return message + fmt.Sprintf("Add its price to models.yaml, in US dollars per million tokens (0 if it is free):\n"+
		"models:\n  %s:\n    price: {input: PRICE, output: PRICE}", name)
}
