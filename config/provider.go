package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"slices"
	"strings"

	"agentfleet/config/suggest"
	"agentfleet/protocol"
)

const (
	ollama = "ollama"
	// ollamaContextTokens is Ollama's smallest default context window. Ollama silently drops the start of a longer prompt.
	ollamaContextTokens = 4096
)

// predefinedProvider needs no entry in models.yaml. The variable urlEnv replaces its address.
type predefinedProvider struct {
	protocol.Provider
	urlEnv string
}

// predefined has Ollama, and the vendor of each kind that has one.
var predefined = func() map[string]predefinedProvider {
	providers := map[string]predefinedProvider{
		ollama: {protocol.Provider{Kind: protocol.KindCompatible, BaseURL: "http://127.0.0.1:11434/v1"}, "OLLAMA_HOST"},
	}
	for _, spec := range protocol.ProviderKinds {
		if vendor := spec.Vendor; vendor.BaseURL != "" {
			providers[string(spec.Kind)] = predefinedProvider{protocol.Provider{Kind: spec.Kind, BaseURL: vendor.BaseURL, KeyEnv: vendor.KeyEnv}, vendor.BaseURLEnv}
		}
	}
	return providers
}()

// providerEntry is a provider of models.yaml. BaseURL is empty for a predefined provider that keeps its address.
type providerEntry struct {
	Position
	protocol.Provider
}

const keyAdvice = "a key never goes in a file: put it in an environment variable, and give that variable's name as api_key_env"

var providerShape = shape{
	keys: []string{"kind", "base_url", "api_key_env", "api_key_command", "api_key_header", "headers", "use_max_completion_tokens"},
	misplaced: map[string]string{
		"api_key": keyAdvice, "key": keyAdvice, "token": keyAdvice,
		"type": `did you mean "kind"?`, "limits": "limits go on a model", "price": "a price goes on a model",
	},
}

func readProvider(v value, dir string) providerEntry {
	name := v.name
	if !isName(name) {
		v.refuse("a provider's name has only letters, digits, hyphens, underscores and dots")
	}
	v.name = "provider " + quoted(name)
	r := v.record(providerShape)
	usual, isPredefined := predefined[name]
	kind := r.get("kind")
	if !isPredefined {
		kind = r.need("kind")
	}
	p := r.access(dir)
	p.Name, p.UseMaxCompletionTokens = name, r.get("use_max_completion_tokens").flag(false)
	p.Kind = cmp.Or(protocol.ProviderKind(kind.choice(providerKinds()...)), usual.Kind)

	vendor, hasVendor := predefined[string(p.Kind)]
	switch address := r.get("base_url"); {
	case address.given():
		var err error
		if p.BaseURL, err = baseURL(address.word().Value, p.Kind); err != nil {
			address.refuse("base_url %v", err)
		}
	case p.Kind == usual.Kind:
	case hasVendor && !isPredefined:
		p.BaseURL = vendor.BaseURL
		if r.lacks("api_key_env", "api_key_command", "headers") {
			r.refuse("%s needs api_key_env or api_key_command", r.name)
		}
	default:
		r.need("base_url")
	}
	// A predefined provider gets its usual key only at its usual address, and only if nothing takes the key's place.
	if (p.BaseURL == "" || p.BaseURL == usual.BaseURL) && !p.HasKey() && !setsKeyHeader(p) {
		p.KeyEnv = usual.KeyEnv
	}
	if p.KeyHeader != "" && p.KeyEnv == "" && r.lacks("api_key_env", "api_key_command") {
		r.get("api_key_header").refuse("%s has no key for api_key_header to carry; add api_key_env or api_key_command", r.name)
	}
	return providerEntry{Position: v.position(), Provider: p}
}

func providerKinds() (kinds []string) {
	for _, spec := range protocol.ProviderKinds {
		kinds = append(kinds, string(spec.Kind))
	}
	return kinds
}

// baseURL puts an address in the form that the kind's SDK takes, which adds the endpoint's path itself.
// The errors never repeat the address, which may hold a secret.
func baseURL(address string, kind protocol.ProviderKind) (string, error) {
	parsed, err := webAddress(address)
	switch {
	case strings.Contains(address, "${"):
		return "", errors.New("is read as it stands, with no variables filled in; write the address itself")
	case err != nil:
		return "", err
	case parsed.User != nil || strings.ContainsAny(address, "?#"):
		return "", errors.New("cannot hold credentials or a query, since it is stored with each run; " +
			"put the key in the variable that api_key_env names")
	}
	base := strings.TrimRight(parsed.String(), "/")
	for _, ending := range kind.Spec().AddedPaths {
		base = strings.TrimSuffix(base, ending)
	}
	if publisher := kind.Spec().VertexPublisher; publisher != "" {
		return vertexURL(base, publisher)
	}
	return base, nil
}

// ollamaURL reads OLLAMA_HOST as Ollama does: the scheme and port are optional. Ollama's server
// reads the same variable, so the value may be an address to listen on, such as 0.0.0.0.
func ollamaURL(host string) string {
	if net.ParseIP(host) != nil && strings.Contains(host, ":") {
		host = "[" + host + "]"
	}
	address, bare := host, !strings.Contains(host, "://")
	if bare {
		address = "http://" + host
	}
	parsed, err := url.Parse(address)
	if err != nil {
		return address
	}
	name, port := parsed.Hostname(), parsed.Port()
	if name == "" || net.ParseIP(name).IsUnspecified() {
		name, parsed.Host = "127.0.0.1", "127.0.0.1"
	}
	if bare {
		port = cmp.Or(port, "11434")
	}
	if port != "" {
		parsed.Host = net.JoinHostPort(name, port)
	}
	parsed.Path = strings.TrimSuffix(strings.TrimRight(parsed.Path, "/"), "/v1") + "/v1"
	return parsed.String()
}

func (m *Models) provider(name string, getenv func(string) string) (protocol.Provider, error) {
	usual, isPredefined := predefined[name]
	p := usual.Provider
	p.Name = name
	if entry, ok := m.providers[name]; ok {
		if p = entry.Provider; p.BaseURL != "" || !isPredefined {
			return p, nil
		}
	} else if !isPredefined {
		if m.incomplete {
			return p, m.Problems
		}
		names := slices.Sorted(maps.Keys(m.providers))
		names = append(names, slices.Sorted(maps.Keys(predefined))...)
		return p, fmt.Errorf("there is no provider %s%s", quoted(name), suggest.Hint(name, names))
	}
	address := strings.TrimSpace(getenv(usual.urlEnv))
	if address != "" && name == ollama {
		address = ollamaURL(address)
	}
	var err error
	if p.BaseURL, err = baseURL(cmp.Or(address, usual.BaseURL), p.Kind); err != nil {
		return p, Problems{{Message: fmt.Sprintf("%s %v", usual.urlEnv, err)}}
	}
	return p, nil
}

// KeylessNotice explains why a predefined provider with its own base_url is sent no key. For other providers it returns nil.
func (m *Models) KeylessNotice(name string) Problems {
	entry, redefined := m.providers[name]
	usual := predefined[name].KeyEnv
	if !redefined || entry.HasKey() || len(entry.HeaderEnv) > 0 || usual == "" {
		return nil
	}
	return Problems{{entry.Position, fmt.Sprintf(
		"provider %s has its own base_url, so it is sent no key; to send the usual one there, add api_key_env: %s", name, usual)}}
}
