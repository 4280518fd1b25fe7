package provider

import (
	"context"
	"net/http"
	"net/url"
	"strings"
	"unicode"

	"agentfleet/protocol"
	"agentfleet/worker/model"
)

// A shorter key is a dummy for a local server, and hiding it would garble messages.
const minSecretBytes = 4

// credential is what identifies a worker to a provider.
type credential struct{ key string }

func (c *Client) credential(_ context.Context, provider *protocol.Provider) (*credential, *failure) {
	if provider.KeyEnv == "" {
		return &credential{}, nil
	}
	// A key that was read from a file often ends in a line break.
	key := strings.TrimSpace(c.getenv(provider.KeyEnv))
	if key == "" {
		return nil, newFailure(model.Unequipped, "%s is not set; set it to your key for %s wherever a worker runs", provider.KeyEnv, provider.Name)
	}
	if strings.ContainsFunc(key, unfitForHeader) {
		return nil, newFailure(model.Unequipped, "%s holds a line break or another character that no key has; copy the key again", provider.KeyEnv)
	}
	return &credential{key: key}, nil
}

func unfitForHeader(r rune) bool { return r < ' ' || r >= unicode.MaxASCII }

// roundTrip sends a request with the exchange's credential.
func (x *exchange) roundTrip(request *http.Request) (*http.Response, error) {
	if key := x.credential.key; key != "" {
		request.Header.Set("Authorization", "Bearer "+key)
	}
	return x.transport.RoundTrip(request)
}

// hide takes the secrets out of a server's text.
func (c *credential) hide(text string) string {
	if len(c.key) < minSecretBytes {
		return text
	}
	return strings.ReplaceAll(strings.ReplaceAll(text, c.key, "[key]"), url.QueryEscape(c.key), "[key]")
}

// badKey leaves the provider's words out, since they often quote a part of the key.
func (x *exchange) badKey(status int) *failure {
	provider := x.model.Provider
	if provider.KeyEnv == "" {
		failed := newFailure(model.Pause, "%s wants a key (HTTP %d); name its variable with api_key_env in models.yaml", provider.Name, status)
		failed.NeedsEdit = true
		return failed
	}
	return newFailure(model.Unequipped, "%s rejected the key in %s (HTTP %d); set it to a valid API key", provider.Name, provider.KeyEnv, status)
}
