package provider

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"slices"
	"strings"
	"unicode"

	"agentfleet/config"
	"agentfleet/internal/tool/program"
	"agentfleet/protocol"
	"agentfleet/worker/model"
)

// maxKeyRefusalBytes is how much of a refusal is read to see whether it is about the key.
const maxKeyRefusalBytes = 64 << 10

// credential is what identifies a worker to a provider, for one exchange.
type credential struct {
	provider *protocol.Provider
	key      string
	headers  map[string]string
	// secrets are the texts to hide, longest first, since one secret may contain another.
	secrets []string
	// source and fetched are set if the key comes from a command.
	source  *keySource
	fetched *keyFetch
	// unrenewed says why the command gave no key in place of a refused one.
	unrenewed *failure
}

func (c *Client) credential(ctx context.Context, p *prompt) (*credential, *failure) {
	provider := &p.model.Provider
	cred := &credential{provider: provider}
	failed := cred.fillHeaders(c.getenv)
	switch {
	case failed != nil:
	case provider.KeyCommand != nil:
		if cred.source = c.keySource(*provider.KeyCommand); p.newKey {
			cred.source = &keySource{fetch: cred.source.fetch}
		}
		failed = cred.fetchKey(ctx)
	case provider.KeyEnv != "":
		failed = cred.readKey(c.getenv)
	}
	return cred, failed
}

func (c *credential) fillHeaders(getenv func(string) string) *failure {
	provider := c.provider
	if len(provider.Headers) == 0 {
		return nil
	}
	variables, err := program.ReadVariables(provider.Name, provider.HeaderEnv, getenv)
	if err != nil {
		return newFailure(model.Unequipped, "the headers of %s cannot be filled in, as %v; set what they need wherever a worker runs",
			provider.Name, config.CheckVariables(provider.HeaderEnv, getenv))
	}
	for _, name := range provider.HeaderEnv {
		value := strings.TrimSpace(getenv(name))
		if strings.ContainsFunc(value, unfitForHeader) {
			return newFailure(model.Unequipped, "%s holds a line break or another character that no header can; copy its value again", name)
		}
		c.keepSecret(value)
	}
	c.headers = map[string]string{}
	for name, value := range provider.Headers {
		c.headers[name] = variables.Fill(value)
	}
	return nil
}

func (c *credential) readKey(getenv func(string) string) *failure {
	provider := c.provider
	// A key that was read from a file often ends in a line break.
	c.key = strings.TrimSpace(getenv(provider.KeyEnv))
	if c.key == "" {
		return newFailure(model.Unequipped, "%s is not set; set it to your key for %s wherever a worker runs", provider.KeyEnv, provider.Name)
	}
	if strings.ContainsFunc(c.key, unfitForHeader) {
		return newFailure(model.Unequipped, "%s holds a line break or another character that no key has; copy the key again", provider.KeyEnv)
	}
	c.keepSecret(c.key)
	return nil
}

// fetchKey takes the command's key. If the credential has one already, that key was refused.
func (c *credential) fetchKey(ctx context.Context) *failure {
	fetched, err := c.source.get(ctx, c.fetched)
	switch {
	case err == nil && c.provider.KeyHeader == "" && strings.Contains(fetched.key, " "):
		return newFailure(model.Unequipped, "the api_key_command of %s printed several words; it must print only the key, with no word such as Bearer", c.provider.Name)
	case err == nil:
		c.fetched, c.key = fetched, fetched.key
		c.keepSecret(c.key)
		return nil
	case ctx.Err() != nil:
		return newFailure(model.Retry, "the call was interrupted while it waited for the api_key_command of %s", c.provider.Name)
	}
	return newFailure(model.Unequipped, "the api_key_command of %s gave no key: %v", c.provider.Name, err)
}

func unfitForHeader(r rune) bool { return r < ' ' || r >= unicode.MaxASCII }

// roundTrip sends a request with the exchange's credential. If a command's key is refused and the command then gives
// another, the request is sent once more. The refused request was free, so the second needs no hold of its own.
func (x *exchange) roundTrip(request *http.Request) (*http.Response, error) {
	cred := x.credential
	cred.addHeaders(request.Header)
	if err := addressToVertex(request, x.model); err != nil {
		return nil, err
	}
	cred.addKey(request.Header)
	response, err := x.transport.RoundTrip(request)
	if err != nil || cred.source == nil || !mayRefuseKey(response) {
		return response, err
	}
	refusedKey := cred.key
	if cred.unrenewed = cred.fetchKey(request.Context()); cred.key == refusedKey {
		return response, nil
	}
	response.Body.Close()
	return x.replay(request)
}

func (x *exchange) replay(refused *http.Request) (response *http.Response, err error) {
	x.connected.Store(false)
	request := refused.Clone(refused.Context())
	if request.GetBody != nil {
		if request.Body, err = request.GetBody(); err != nil {
			return nil, err
		}
	}
	x.credential.addKey(request.Header)
	if response, err = x.transport.RoundTrip(request); err == nil && !mayRefuseKey(response) {
		x.credential.fetched.cured.Store(true)
	}
	return response, err
}

func (c *credential) addHeaders(header http.Header) {
	for name, value := range c.headers {
		header.Set(name, value)
	}
}

func (c *credential) addKey(header http.Header) {
	switch {
	case c.key == "":
	case c.provider.KeyHeader != "":
		header.Set(c.provider.KeyHeader, c.key)
	default:
		header.Set("Authorization", "Bearer "+c.key)
	}
}

// mayRefuseKey reports whether a response is a free refusal that a new key may cure, and leaves its body to be read.
// Azure and Vertex answer an expired token with 401, and AWS with 403. Gemini and LiteLLM may answer 400 with a code.
func mayRefuseKey(response *http.Response) bool {
	if !slices.Contains([]int{http.StatusBadRequest, http.StatusUnauthorized, http.StatusForbidden}, response.StatusCode) {
		return false
	}
	rest := response.Body
	start, _ := io.ReadAll(io.LimitReader(rest, maxKeyRefusalBytes)) // The status says enough if the body is cut.
	response.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(start), rest), rest}
	refused := readRefusal(response, start)
	return !refused.maybeBilled() && (refused.status != http.StatusBadRequest || refused.hasCode(badKeyCodes...))
}

// badKey leaves the provider's words out, since they often quote a part of the key.
func (x *exchange) badKey(status int) *failure {
	provider := &x.model.Provider
	var orHeaders string
	if len(provider.HeaderEnv) > 0 {
		orHeaders = ", and check " + strings.Join(provider.HeaderEnv, ", ")
	}
	switch {
	case x.credential.unrenewed != nil:
		return x.credential.unrenewed
	case provider.KeyCommand != nil:
		return newFailure(model.Unequipped, "%s rejected the key that its api_key_command printed (HTTP %d); sign in to the right account wherever a worker runs%s",
			provider.Name, status, orHeaders)
	case provider.KeyEnv != "":
		return newFailure(model.Unequipped, "%s rejected the key in %s (HTTP %d); set it to a valid API key%s", provider.Name, provider.KeyEnv, status, orHeaders)
	case orHeaders != "":
		return newFailure(model.Unequipped, "%s rejected the headers (HTTP %d); see whether it also needs an api_key_env%s", provider.Name, status, orHeaders)
	}
	failed := newFailure(model.Pause, "%s wants a key (HTTP %d); name its variable with api_key_env in models.yaml", provider.Name, status)
	failed.NeedsEdit = true
	return failed
}
