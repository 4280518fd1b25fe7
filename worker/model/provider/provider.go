// Package provider calls models through the vendors' own SDKs: Anthropic's Messages, OpenAI's
// Responses, and Chat Completions for compatible servers. An adapter only builds a request and reads a
// reply. Sending, and classing what goes wrong, is shared.
//
// The SDKs' services are built directly, never through NewClient, which would take keys, headers and
// base URLs from the process's environment and send them to whichever server is being called. The SDKs'
// retries are off, since each call that may be billed needs its own hold. Schemas are set as raw JSON, since
// the SDKs' schema fields are maps, which would lose the order of the properties.
//
// A worker has thousands of calls waiting, each on its own stack, and the SDKs' types are large. Separate functions
// therefore build a request and read a reply, so that their stack frames do not exist during the wait.
package provider

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"agentfleet/protocol"
	"agentfleet/worker/model"
)

const maxRefusedSchemas = 1024

// adapters has an entry for each row of protocol.ProviderKinds. Each adapter's file adds its own entry.
var adapters = map[protocol.ProviderKind]adapter{}

// adapter builds a request with an SDK's types, and sends the request's JSON. An SDK that was given the typed request
// would keep it, or the deep stack that encoding it needs, until the reply arrives.
type adapter struct {
	params func(*prompt) json.Marshaler
	send   func(ctx context.Context, x *exchange, body []byte) (*generation, error)
	// messageBatches says that the kind's vendor takes the same JSON in Message Batches.
	messageBatches bool
	// optionalBreakpoints says that only some of the kind's models take cache marks.
	optionalBreakpoints bool
}

// Client is a model.Caller for every kind of provider, and a model.Batches for the kinds that have batches.
type Client struct {
	getenv    func(string) string
	transport *http.Transport
	// refusedSchemas are the schemas that a model refused to enforce, and then followed when they were in the system prompt.
	refusedSchemas *lru.Cache[schemaUse, bool]
	// askedForWorkspace has the providers that refused a call for naming no workspace.
	askedForWorkspace sync.Map
	// takesBreakpoints has a bool for each servedModel whose replies have shown whether it takes cache breakpoints.
	takesBreakpoints sync.Map
	// keySources has a *keySource for each api_key_command.
	keySources sync.Map
}

type servedModel struct{ baseURL, id string }

type schemaUse struct {
	servedModel
	schema [sha256.Size]byte
}

// New returns a Client that reads a provider's key with getenv at each call. Calls share the Client's connections,
// so a process needs only one Client.
func New(getenv func(string) string) *Client {
	refused, _ := lru.New[schemaUse, bool](maxRefusedSchemas) // Only a size below one is an error.
	return &Client{getenv: getenv, transport: newTransport(), refusedSchemas: refused}
}

// Call implements model.Caller.
func (c *Client) Call(ctx context.Context, request model.Request) (model.Reply, error) {
	reply, failed := c.call(ctx, &request)
	if failed != nil {
		return model.Reply{}, &failed.Error
	}
	return *reply, nil
}

func (c *Client) call(ctx context.Context, request *model.Request) (*model.Reply, *failure) {
	use := schemaUse{servedModel{request.Model.Provider.BaseURL, request.Model.ID}, sha256.Sum256(request.Schema)}
	request.SchemaRefused = request.SchemaRefused || c.refusedSchemas.Contains(use)
	p := newPrompt(request)
	reply, failed := c.ask(ctx, request, p)
	if failed == nil || !p.schemaCaused(failed) {
		return reply, failed
	}
	// Not every model has structured output, and vendors have limits that they do not publish. The
	// refused request was free, and the reply is checked against the whole schema either way.
	request.SchemaRefused = true
	if reply, failed = c.ask(ctx, request, newPrompt(request)); failed == nil {
		c.refusedSchemas.Add(use, true)
	}
	return reply, failed
}

// ask sends a request, and sends it once more if a workspace id or a lower output limit may cure its refusal.
func (c *Client) ask(ctx context.Context, request *model.Request, p *prompt) (*model.Reply, *failure) {
	p.workspace = c.workspace(&p.model.Provider)
	reply, failed := c.sendCaching(ctx, p)
	if failed == nil || failed.invalid == nil {
		return reply, failed
	}
	if c.offerWorkspace(p, failed.invalid) || !p.schemaCaused(failed) && p.refitWindow(request.InputBound()) {
		return c.send(ctx, p)
	}
	return nil, failed
}

func (c *Client) send(ctx context.Context, p *prompt) (*model.Reply, *failure) {
	x, failed := c.newExchange(ctx, p, p.model.Patience(p.maxOutput, p.flex))
	if failed != nil {
		return nil, failed
	}
	adapt := adapters[p.model.Provider.Kind]
	ctx, cancel := context.WithTimeoutCause(ctx, x.timeout, errHung)
	defer cancel()
	body, err := adapt.params(p).MarshalJSON()
	if err != nil {
		return nil, x.explain(ctx, err)
	}
	generated, err := adapt.send(ctx, x, body)
	if err != nil {
		generated = x.failedGeneration()
	}
	if generated != nil {
		return x.reply(generated, p), nil
	}
	failed = x.explain(ctx, err)
	failed.Hung = x.refusal == nil && errors.Is(context.Cause(ctx), errHung)
	return nil, failed
}

// newExchange prepares one request to the prompt's model and workspace.
func (c *Client) newExchange(ctx context.Context, p *prompt, timeout time.Duration) (*exchange, *failure) {
	provider := &p.model.Provider
	if _, known := adapters[provider.Kind]; !known {
		return nil, newFailure(model.Unequipped, "this worker does not know the provider kind %q; upgrade it", provider.Kind)
	}
	credential, failed := c.credential(ctx, p)
	if failed != nil {
		return nil, failed
	}
	if strings.ContainsFunc(p.workspace, unfitForHeader) {
		return nil, newFailure(model.Unequipped, "%s holds a line break or another character that no id has; copy the id again",
			provider.Kind.Spec().Vendor.WorkspaceEnv)
	}
	return &exchange{transport: c.transport, model: p.model, credential: credential, workspace: p.workspace, flex: p.flex, timeout: timeout}, nil
}

// reply finishes what an adapter read, with the steps that are the same for every kind.
func (x *exchange) reply(g *generation, p *prompt) *model.Reply {
	if g.Usage.Tier = x.tier; !g.UsageKnown || !isPlausible(g.Usage) {
		g.Usage, g.UsageKnown = protocol.Usage{}, false
	}
	g.conclude(p)
	turn := &g.Message
	x.credential.hideKeyIn(turn)
	turn.Role, turn.StopDetail, turn.SchemaInWords = protocol.RoleAssistant, x.quote(turn.StopDetail), p.inWords
	turn.Tokens, g.RequestID = cmp.Or(g.Usage.Output, p.maxOutput), x.requestID
	g.SchemaRefused = p.schemaRefused
	identify(turn.ToolCalls, p.turns)
	return &g.Reply
}

// isPlausible is false for the zeros that some servers report when they did not count.
func isPlausible(usage protocol.Usage) bool {
	return usage.Total() > 0 && min(usage.Input, usage.CacheRead, usage.CacheWrite, usage.Output) >= 0
}

// failure is a classed error.
type failure struct {
	model.Error
	// blamesSchema says that the provider refused the request for its structured output.
	blamesSchema bool
	// invalid is the provider's error, if the provider refused the request as invalid and did no work.
	invalid *refusal
}

func newFailure(class model.Class, format string, args ...any) *failure {
	return &failure{Error: model.Error{Class: class, Message: fmt.Sprintf(format, args...)}}
}
