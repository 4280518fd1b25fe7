// Package modeltest is a model provider on loopback, for tests. It speaks Anthropic's Messages
// and Message Batches, OpenAI's Responses and compatible Chat, refuses what the vendors refuse, and keeps
// a bill of its own against which a test can check the fleet's.
package modeltest

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"agentfleet/protocol"
)

// Key is the key that the server wants. KeyEnv is the variable that Model and ModelsYAML name for it.
const (
	Key    = "modeltest-key-5d41402abc4b2a76"
	KeyEnv = "MODELTEST_KEY"
)

// Getenv is an environment that holds only the key.
func Getenv(name string) string {
	if name == KeyEnv {
		return Key
	}
	return ""
}

// api is one protocol that the server speaks. The vendor's own rules are in read. The checks never consult
// protocol.ProviderKinds, so that a wrong row there fails a test.
type api struct {
	basePath, path, requestIDHeader string

	read   func(*Request) error
	write  func(Request, Answer) object
	refuse func(fault Fault, detail string) (status int, body object)
}

var apis = map[protocol.ProviderKind]api{
	protocol.KindAnthropic:  {"", "/v1/messages", "Request-Id", readMessages, writeMessage, anthropicError},
	protocol.KindOpenAI:     {"/v1", "/responses", "X-Request-Id", readResponses, writeResponse, openAIError},
	protocol.KindCompatible: {"/v1", "/chat/completions", "X-Request-Id", readChat, writeChat, openAIError},
}

// Options set a server up. The zero value is a compatible provider without limits that always answers.
type Options struct {
	// Kind is the protocol that Model and ModelsYAML name. The server speaks all three regardless.
	Kind protocol.ProviderKind
	// ID is the model's id in Model and ModelsYAML; test-model by default. The server answers to any id.
	ID string
	// Price defaults to $1 for a million input tokens and $5 for output. Cache rates default to the input's.
	Price protocol.Rates
	// MaxOutputTokens is the limit that Model and ModelsYAML state; 1,000 by default.
	MaxOutputTokens int64
	// ContextTokens, if set, is stated by Model and ModelsYAML, and a longer prompt is refused. Like vLLM, the
	// compatible protocol counts the output limit with the prompt.
	ContextTokens int64
	// Limits are enforced over a sliding minute, with a 429 and Retry-After. Model and ModelsYAML state them too.
	Limits protocol.RateLimits
	// Script picks each request's answer. It is called concurrently.
	Script func(Request) Answer
	// BatchScript picks what becomes of each provider batch. Without it, a batch ends at once. It is called concurrently.
	BatchScript func(Batch) BatchAnswer
	// NoEconomy leaves the discounted tiers out, as Bedrock and many gateways do.
	NoEconomy bool
	// NoBreakpoints makes Responses refuse cache breakpoints and cache nothing, like a model before GPT-5.6.
	NoBreakpoints bool
	// Listener, if set, is used instead of a free port on loopback.
	Listener net.Listener
}

// Server is a running provider. Its methods are safe for concurrent use.
type Server struct {
	// URL has no path; Model gives the base URL for the protocol.
	URL string

	options Options
	http    *httptest.Server
	// running ends when the server is closed for good.
	running context.Context
	stop    context.CancelFunc

	mu       sync.Mutex
	requests []Request
	batches  []*batch
	cache    cache
	window   window
	bill     protocol.Money
	tokens   int64
	inFlight int
	peak     int
	refused  int

	overflows, creations atomic.Int64
}

// New starts a server that stops when the test ends.
func New(t testing.TB, options Options) *Server {
	s := Start(options)
	t.Cleanup(s.Close)
	return s
}

// Start starts a server outside a test. The caller closes it.
func Start(options Options) *Server {
	options.Kind = cmp.Or(options.Kind, protocol.KindCompatible)
	options.ID = cmp.Or(options.ID, "test-model")
	options.MaxOutputTokens = cmp.Or(options.MaxOutputTokens, 1000)
	options.Price = cmp.Or(options.Price, protocol.Rates{Input: protocol.Dollar, Output: 5 * protocol.Dollar})
	options.Price.CacheRead = cmp.Or(options.Price.CacheRead, options.Price.Input)
	options.Price.CacheWrite = cmp.Or(options.Price.CacheWrite, options.Price.Input)
	s := &Server{options: options, cache: cache{entries: map[prefixHash]*cacheEntry{}}}
	s.running, s.stop = context.WithCancel(context.Background())
	mux := http.NewServeMux()
	for kind, api := range apis {
		mux.Handle("POST "+api.basePath+api.path, s.endpoint(kind, api))
	}
	if !options.NoEconomy {
		s.serveBatches(mux)
	}
	s.http = httptest.NewUnstartedServer(mux)
	if options.Listener != nil {
		s.http.Listener.Close()
		s.http.Listener = options.Listener
	}
	s.http.Start()
	s.URL = s.http.URL
	return s
}

// Close cuts off the requests in flight and stops listening.
func (s *Server) Close() {
	s.stop()
	s.disconnect()
}

func (s *Server) disconnect() {
	s.http.Config.Close()
	s.http.Close()
}

// GoAway cuts off the requests in flight, and refuses connections until back is called. Batches go on meanwhile.
func (s *Server) GoAway() (back func() error) {
	address, handler := s.http.Listener.Addr().String(), s.http.Config.Handler
	s.disconnect()
	return func() error {
		listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", address)
		if err != nil {
			return err
		}
		s.http = &httptest.Server{Listener: listener, Config: &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute}}
		s.http.Start()
		return nil
	}
}

// Model is the server's model, by default mock/test-model.
func (s *Server) Model() protocol.Model {
	kind := s.options.Kind
	return protocol.Model{
		Provider:        protocol.Provider{Name: "mock", Kind: kind, BaseURL: s.URL + apis[kind].basePath, KeyEnv: KeyEnv},
		ID:              s.options.ID,
		MaxOutputTokens: s.options.MaxOutputTokens,
		ContextTokens:   s.options.ContextTokens,
		Price:           protocol.Price{Rates: s.options.Price, MayBeRegional: kind.Spec().MayBeRegional},
		Limits:          s.options.Limits,
	}
}

// ModelsYAML is a models.yaml whose default, named "test", is Model.
func (s *Server) ModelsYAML() string {
	m := s.Model()
	limits, _ := json.Marshal(m.Limits) // The JSON names are the keys of models.yaml.
	window := ""
	if m.ContextTokens > 0 {
		window = fmt.Sprintf("\n    context_tokens: %d", m.ContextTokens)
	}
	return fmt.Sprintf(`providers:
  %[1]s: {kind: %[2]s, base_url: %[3]q, api_key_env: %[4]s}
models:
  test:
    provider: %[1]s
    id: %[5]s
    max_output_tokens: %[6]d%[12]s
    price: {input: %[7]s, output: %[8]s, cache_read: %[9]s, cache_write: %[10]s}
    limits: %[11]s
default: test
`, m.Provider.Name, m.Provider.Kind, m.Provider.BaseURL, KeyEnv, m.ID, m.MaxOutputTokens, m.Price.Input.Decimal(),
		m.Price.Output.Decimal(), m.Price.CacheRead.Decimal(), m.Price.CacheWrite.Decimal(), limits, window)
}

// SetScript replaces the script for later requests; nil always answers.
func (s *Server) SetScript(script func(Request) Answer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.options.Script = script
}

// Requests lists the requests that reached the script, oldest first.
func (s *Server) Requests() []Request { return slices.Clone(locked(s, &s.requests)) }

// Bill is what the provider would charge so far. A call is billed as soon as the script has chosen to
// answer it, whether or not the client stays for the reply.
func (s *Server) Bill() protocol.Money { return locked(s, &s.bill) }

// Tokens counts the tokens that Bill charges for.
func (s *Server) Tokens() int64 { return locked(s, &s.tokens) }

// InFlight is the number of requests being answered now.
func (s *Server) InFlight() int { return locked(s, &s.inFlight) }

// Peak is the most requests that were in flight at once.
func (s *Server) Peak() int { return locked(s, &s.peak) }

// Refused counts the requests that Options.Limits turned away.
func (s *Server) Refused() int { return locked(s, &s.refused) }

// Overflows counts the requests that Options.ContextTokens turned away.
func (s *Server) Overflows() int { return int(s.overflows.Load()) }

func locked[T any](s *Server, field *T) T {
	s.mu.Lock()
	defer s.mu.Unlock()
	return *field
}
