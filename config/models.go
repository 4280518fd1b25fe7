package config

import (
	"cmp"
	"slices"
	"strings"

	"agentfleet/protocol"
)

const (
	defaultOutputTokens = 8192
	mostOutputTokens    = 10_000_000
)

// Models is the workspace's models.yaml, plus the entries of the personal models.yaml that the workspace lacks.
type Models struct {
	// Problems are errors in the files' form. A name of a model or provider is checked only when it is used.
	Problems Problems
	Default  Text
	// Bindings lists the workspace's bindings before the personal ones.
	Bindings  []Binding
	providers map[string]providerEntry
	entries   []modelEntry
	// incomplete is set when a problem may have hidden entries. An unknown name then reports that problem, and no new one.
	incomplete bool
	// sources holds each file's YAML, for the digests.
	sources []value
}

// Binding gives an agent its model.
type Binding struct {
	Position
	Layer protocol.Layer
	Agent string
	Model Text
}

type modelEntry struct {
	name            Text
	provider        Text
	id              string
	maxOutputTokens int64
	contextTokens   int64
	effort          Text
	economy         Text
	// price is nil when it is left to the price table.
	price  *protocol.Price
	limits protocol.RateLimits
}

var (
	modelsShape = shapeOf("providers", "models", "default", "bindings")
	modelShape  = shape{
		keys: []string{"provider", "id", "max_output_tokens", "context_tokens", "effort", "economy", "price", "limits"},
		misplaced: map[string]string{ //nolint:gosec // Advice about keys, not credentials.
			"model": `did you mean "id"?`, "max_tokens": `did you mean "max_output_tokens"?`,
			"context_window": `did you mean "context_tokens"?`, "num_ctx": `did you mean "context_tokens"?`,
			"temperature": "it is never sent, since current models refuse it",
			"base_url":    "it goes on the provider", "api_key_env": "it goes on the provider",
			"use_max_completion_tokens": "it goes on the provider", "api_key": keyAdvice,
			"api_key_command": "it goes on the provider", "api_key_header": "it goes on the provider", "headers": "it goes on the provider",
		},
	}
	// efforts are in rising order.
	efforts = []string{"none", "minimal", "low", "medium", "high", "xhigh", "max"}
	tiers   = []string{string(protocol.TierFlex), string(protocol.TierBatch), string(protocol.TierStandard)}
)

// read adds the models file among a folder's names, if there is one.
func (m *Models) read(home folder, dir string, names []string, layer protocol.Layer) {
	root := home.parseNamed(names, "models", "a models file").record(modelsShape)
	m.sources = append(m.sources, root.value)
	m.incomplete = m.incomplete || root.unreadable || root.explained["providers"] || root.explained["models"]
	for _, v := range root.get("providers").entries() {
		addNew(m.providers, v.name, readProvider(v, physical(dir)))
	}
	earlier := m.Named()
	for _, v := range root.get("models").entries() {
		if entry := readModel(v); !slices.ContainsFunc(earlier, func(name Text) bool { return name.Value == v.name }) {
			m.entries = append(m.entries, entry)
		}
	}
	if name := root.get("default").filled(); !m.Default.Given() {
		m.Default = name
	}
	for _, v := range root.get("bindings").entries() {
		if !v.given() {
			v.refuse("the binding of %s needs a model", quoted(v.name))
		}
		m.Bindings = append(m.Bindings, Binding{Position: v.position(), Layer: layer, Agent: v.name, Model: v.filled()})
	}
	m.Problems = append(m.Problems, root.problems...)
}

func readModel(v value) modelEntry {
	name := Text{Position: v.position(), Value: v.name}
	v.name = "model " + quoted(v.name)
	r := v.record(modelShape)
	limits := r.get("limits").record(shapeOf("requests_per_minute", "tokens_per_minute", "concurrency", "counts_output_limit"))
	entry := modelEntry{
		name:            name,
		provider:        r.get("provider").filled(),
		id:              r.get("id").filled().Value,
		maxOutputTokens: r.get("max_output_tokens").count(1, mostOutputTokens),
		contextTokens:   r.get("context_tokens").count(1, mostTokens),
		effort:          Text{Position: r.get("effort").position(), Value: r.get("effort").choice(efforts...)},
		economy:         Text{Position: r.get("economy").position(), Value: r.get("economy").choice(tiers...)},
		price:           r.get("price").price(),
		limits: protocol.RateLimits{
			RequestsPerMinute: limits.get("requests_per_minute").count(1, mostTokens),
			TokensPerMinute:   limits.get("tokens_per_minute").count(1, mostTokens),
			Concurrency:       limits.get("concurrency").count(1, mostTokens),
			CountsOutputLimit: limits.get("counts_output_limit").flag(false),
		},
	}
	// An entry named PROVIDER/ID needs neither key.
	if provider, id, _ := strings.Cut(name.Value, "/"); provider != "" && id != "" && !entry.provider.Given() {
		entry.provider, entry.id = Text{Position: name.Position, Value: provider}, cmp.Or(entry.id, id)
		return entry
	}
	r.need("provider")
	r.need("id")
	return entry
}

// Named gives the models that the files define.
func (m *Models) Named() []Text {
	names := make([]Text, len(m.entries))
	for i, entry := range m.entries {
		names[i] = entry.name
	}
	return names
}

// Bound gives the model bound to an agent. A bare name binds every agent of that name, so a plugin's agent
// keeps its binding when another agent shadows it. Within one file, a qualified name wins over a bare name.
func (m *Models) Bound(agent *Agent) (Text, bool) {
	for _, layer := range []protocol.Layer{protocol.LayerLocal, protocol.LayerPersonal} {
		for _, name := range []string{agent.Qualified(), agent.Name} {
			if i := slices.IndexFunc(m.Bindings, func(b Binding) bool { return b.Layer == layer && b.Agent == name }); i >= 0 {
				return m.Bindings[i].Model, true
			}
		}
	}
	return Text{}, false
}
