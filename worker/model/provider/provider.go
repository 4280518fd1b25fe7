// Package provider calls models through the vendors' own SDKs: Anthropic's Messages, OpenAI's
// Responses, and Chat Completions for compatible servers. An adapter only builds a request and reads a
// reply. Sending, and classing what goes wrong, is shared.
//
// The SDKs' services are built directly, never through NewClient, which would take keys, headers and
// base URLs from the process's environment and send them to whichever server is being called.
//
// A worker has thousands of calls waiting, each on its own stack. So requests are built and replies are read
// in functions of their own, whose frames, large with the SDKs' types, are gone during the wait.
package provider

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"
	"unicode"

	"agentfleet/internal/schema"
	"agentfleet/protocol"
	"agentfleet/worker/model"
)

const (
	// A call's time limit only ends one that has hung, so it allows for a model on a laptop's CPU.
	baseTimeout     = 10 * time.Minute
	timeoutPerToken = 250 * time.Millisecond

	maxRefusedSchemas = 1024
	// schemaName is required by OpenAI and means nothing.
	schemaName = "answer"
	// blankTurn stands in for a message without text, which providers refuse.
	blankTurn = "(empty)"
)

type adapter func(context.Context, *exchange, *prompt) (*model.Reply, error)

var adapters = map[protocol.ProviderKind]adapter{
	protocol.KindAnthropic:  callAnthropic,
	protocol.KindOpenAI:     callResponses,
	protocol.KindCompatible: callChat,
}

type caller struct {
	getenv    func(string) string
	transport *http.Transport

	mu sync.Mutex
	// refusedSchemas are those that a model answered only when asked in words.
	refusedSchemas map[schemaUse]bool
}

type schemaUse struct {
	baseURL, model string
	schema         [sha256.Size]byte
}

// New returns a Caller for every kind of provider. It reads a provider's key with getenv at each call.
// Calls share its connections, so a process needs only one.
func New(getenv func(string) string) model.Caller {
	return &caller{getenv: getenv, transport: newTransport(), refusedSchemas: map[schemaUse]bool{}}
}

func (c *caller) Call(ctx context.Context, request model.Request) (model.Reply, error) {
	reply, failed := c.call(ctx, &request)
	if failed != nil {
		return model.Reply{}, &failed.Error
	}
	return *reply, nil
}

func (c *caller) call(ctx context.Context, request *model.Request) (*model.Reply, *failure) {
	use := schemaUse{request.Model.Provider.BaseURL, request.Model.ID, sha256.Sum256(request.Schema)}
	// Given both, compatible servers hold the whole reply to the schema, and no tool is ever called.
	toolsFirst := request.Model.Provider.Kind == protocol.KindCompatible && len(request.Tools()) > 0 && !request.AnswerOnly
	var enforced json.RawMessage
	if len(request.Schema) > 0 && !toolsFirst && !c.wasRefused(use) {
		enforced = schema.Reduce(request.Schema, request.Model.Provider.Kind)
	}
	reply, failed := c.send(ctx, newPrompt(request, enforced))
	if enforced == nil || failed == nil || !failed.blamesSchema {
		return reply, failed
	}
	// Not every model has structured output, and vendors have limits that they do not publish. The
	// refused request was free, and the reply is checked against the whole schema either way.
	if reply, failed = c.send(ctx, newPrompt(request, nil)); failed == nil {
		c.noteRefused(use)
	}
	return reply, failed
}

func (c *caller) wasRefused(use schemaUse) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.refusedSchemas[use]
}

func (c *caller) noteRefused(use schemaUse) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.refusedSchemas) == maxRefusedSchemas {
		clear(c.refusedSchemas)
	}
	c.refusedSchemas[use] = true
}

func (c *caller) send(ctx context.Context, p *prompt) (*model.Reply, *failure) {
	provider := &p.model.Provider
	adapt := adapters[provider.Kind]
	if adapt == nil {
		return nil, newFailure(model.Pause, "this worker does not know the provider kind %q; upgrade it", provider.Kind)
	}
	key, failed := c.key(provider)
	if failed != nil {
		return nil, failed
	}
	x := &exchange{transport: c.transport, model: p.model, key: key, timeout: baseTimeout + time.Duration(p.maxOutput)*timeoutPerToken}
	ctx, cancel := context.WithTimeoutCause(ctx, x.timeout, errHung)
	defer cancel()
	reply, err := adapt(ctx, x, p)
	if err != nil {
		return nil, x.explain(ctx, err)
	}
	reply.Message.Role, reply.RequestID = protocol.RoleAssistant, x.requestID
	// Some servers fill in zeros when they did not count.
	usage := reply.Usage
	plausible := usage.Total() > 0 && min(usage.Input, usage.CacheRead, usage.CacheWrite, usage.Output) >= 0
	if !reply.UsageKnown || !plausible {
		reply.Usage, reply.UsageKnown = protocol.Usage{}, false
	}
	reply.Message.Tokens = cmp.Or(reply.Usage.Output, p.maxOutput)
	identify(reply.Message.ToolCalls, p.turns)
	return reply, nil
}

func (c *caller) key(provider *protocol.Provider) (string, *failure) {
	if provider.KeyEnv == "" {
		return "", nil
	}
	// A key that was read from a file often ends in a line break.
	key := strings.TrimSpace(c.getenv(provider.KeyEnv))
	if key == "" {
		return "", newFailure(model.Pause, "%s is not set; set it to your key for %s wherever a worker runs", provider.KeyEnv, provider.Name)
	}
	if strings.ContainsFunc(key, func(r rune) bool { return r < ' ' || r >= unicode.MaxASCII }) {
		return "", newFailure(model.Pause, "%s holds a line break or another character that no key has; copy the key again", provider.KeyEnv)
	}
	return key, nil
}

// prompt is a request in the terms that all adapters share.
type prompt struct {
	model     *protocol.Model
	maxOutput int64
	system    string
	// shared counts the bytes at the start of system that all of the agent's conversations have, if the rest differs.
	shared int
	// turns all have text or tool calls. One with Raw is replayed from it.
	turns []protocol.Message
	// tools have parameters that the provider takes. With answerOnly, none may be called.
	tools      []protocol.ToolDefinition
	answerOnly bool
	// enforced is the reduced schema, if the provider is to enforce one.
	enforced json.RawMessage
}

func newPrompt(request *model.Request, enforced json.RawMessage) *prompt {
	p := &prompt{model: &request.Model, maxOutput: cmp.Or(request.MaxOutputTokens, request.Model.MaxOutputTokens), enforced: enforced}
	for _, tool := range request.Tools() {
		tool.Parameters = model.ToolParameters(tool.Parameters, request.Model.Provider.Kind)
		p.tools, p.answerOnly = append(p.tools, tool), request.AnswerOnly
	}
	var system []string
	for _, message := range request.Messages {
		switch blank := strings.TrimSpace(message.Text) == ""; {
		case message.Role == protocol.RoleSystem && blank:
		case message.Role == protocol.RoleSystem:
			system = append(system, message.Text)
			if message.Varying > 0 {
				p.shared = len(message.Text) - message.Varying
			}
		case blank && len(message.ToolCalls) == 0:
			message.Text, message.Raw = blankTurn, nil
			fallthrough
		default:
			p.turns = append(p.turns, message)
		}
	}
	if len(request.Schema) > 0 && (enforced == nil || request.AlwaysInWords()) {
		system = append(system, request.SchemaInstruction())
	}
	p.system = strings.Join(system, "\n\n")
	return p
}

// failure is a classed error.
type failure struct {
	model.Error
	// blamesSchema says that the provider refused the request for its structured output.
	blamesSchema bool
}

func newFailure(class model.Class, format string, args ...any) *failure {
	return &failure{Error: model.Error{Class: class, Message: fmt.Sprintf(format, args...)}}
}
