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

const ollama = "ollama"

// predefined are the providers that need no entry, with the variable that moves each elsewhere.
var predefined = map[string]struct {
	protocol.Provider
	urlEnv string
}{
	"anthropic": {
		protocol.Provider{Kind: protocol.KindAnthropic, BaseURL: "https://api.anthropic.com", KeyEnv: "ANTHROPIC_API_KEY"},
		"ANTHROPIC_BASE_URL",
	},
	"openai": {
		protocol.Provider{Kind: protocol.KindOpenAI, BaseURL: "https://api.openai.com/v1", KeyEnv: "OPENAI_API_KEY"},
		"OPENAI_BASE_URL",
	},
	ollama: {protocol.Provider{Kind: protocol.KindCompatible, BaseURL: "http://127.0.0.1:11434/v1"}, "OLLAMA_HOST"},
}

// providerEntry is a provider of models.yaml. BaseURL is empty if it is a predefined one that stays where it is.
type providerEntry struct {
	Position
	protocol.Provider
}

const keyAdvice = "a key never goes in a file: put it in an environment variable, and give that variable's name as api_key_env"

var providerShape = shape{
	keys: []string{"kind", "base_url", "api_key_env", "use_max_completion_tokens"},
	misplaced: map[string]string{
		"api_key": keyAdvice, "key": keyAdvice, "token": keyAdvice,
		"type": `did you mean "kind"?`, "limits": "limits go on a model", "price": "a price goes on a model",
	},
}

func readProvider(v value) providerEntry {
	name := v.name
	if !definitionName.MatchString(name) {
		v.refuse("a provider's name has only letters, digits, hyphens, underscores and dots")
	}
	v.name = "provider " + quoted(name)
	r := v.record(providerShape)
	usual, isPredefined := predefined[name]
	kind := r.get("kind")
	if !isPredefined {
		kind = r.need("kind")
	}
	p := protocol.Provider{Name: name, KeyEnv: r.get("api_key_env").variable(), UseMaxCompletionTokens: r.get("use_max_completion_tokens").flag(false)}
	p.Kind = cmp.Or(protocol.ProviderKind(kind.choice(
		string(protocol.KindAnthropic), string(protocol.KindOpenAI), string(protocol.KindCompatible))), usual.Kind)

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
		r.need("api_key_env")
	default:
		r.need("base_url")
	}
	// The usual key follows a predefined provider only as long as it stays at the usual address.
	if p.BaseURL == "" || p.BaseURL == usual.BaseURL {
		p.KeyEnv = cmp.Or(p.KeyEnv, usual.KeyEnv)
	}
	return providerEntry{Position: v.position(), Provider: p}
}

// baseURL puts an address in the form that the kind's SDK takes, which adds the endpoint's path itself.
// Its errors never repeat the address.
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
	endings := []string{"/chat/completions", "/responses"}
	if kind == protocol.KindAnthropic {
		endings = []string{"/messages", "/v1"}
	}
	base := strings.TrimRight(parsed.String(), "/")
	for _, ending := range endings {
		base = strings.TrimSuffix(base, ending)
	}
	return base, nil
}

// ollamaURL reads OLLAMA_HOST as Ollama does: the scheme and port are optional, and since the server
// reads the same variable, it may be an address to listen on.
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

// KeylessNotice explains why a predefined provider that was moved sends no key. It is nil for any other.
func (m *Models) KeylessNotice(name string) Problems {
	entry, redefined := m.providers[name]
	usual := predefined[name].KeyEnv
	if !redefined || entry.KeyEnv != "" || usual == "" {
		return nil
	}
	return Problems{{entry.Position, fmt.Sprintf(
		"provider %s has its own base_url, so it is sent no key; to send the usual one there, add api_key_env: %s", name, usual)}}
}
