package provider_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	e2erig "agentfleet/e2e/rig"
	"agentfleet/internal/language/schema"
	"agentfleet/internal/policy/budget"
	"agentfleet/protocol"
	"agentfleet/worker/model"
	"agentfleet/worker/model/modeltest"
	"agentfleet/worker/model/provider"
)

const (
	systemPrompt = "You judge tickets."
	question     = "Is <OPS-1> \"ready\"? ${HOME} é"
	// The fields are out of alphabetical order on purpose.
	verdict = `{"type":"object","required":["why","kind"],"properties":{"why":{"type":"string","minLength":3},` +
		`"kind":{"enum":["defect","feature"]},"size":{"type":"integer","minimum":1,"maximum":5}}}`
)

// rig is a caller and a provider for it to call.
type rig struct {
	*testing.T
	server  *modeltest.Server
	caller  model.Caller
	request model.Request
}

func newRig(t *testing.T, kind protocol.ProviderKind) *rig {
	server := modeltest.New(t, modeltest.Options{Kind: kind, Price: protocol.Rates{
		Input: 2 * protocol.Dollar, Output: 10 * protocol.Dollar, CacheRead: protocol.Dollar / 5, CacheWrite: 5 * protocol.Dollar / 2,
	}})
	messages := []protocol.Message{{Role: protocol.RoleSystem, Text: systemPrompt}, {Role: protocol.RoleUser, Text: question}}
	return &rig{t, server, provider.New(modeltest.Getenv), model.Request{Model: server.Model(), Messages: messages}}
}

// everyKind runs a scenario for each row of the table, so a row without an adapter fails every such test.
func everyKind(t *testing.T, scenario func(*rig)) {
	t.Helper()
	for _, spec := range protocol.ProviderKinds {
		t.Run(string(spec.Kind), func(t *testing.T) { scenario(newRig(t, spec.Kind)) })
	}
}

func (r *rig) answer(answer modeltest.Answer) {
	r.server.SetScript(func(modeltest.Request) modeltest.Answer { return answer })
}

func respond(status int, body string, header ...string) modeltest.Answer {
	return modeltest.Answer{Handler: func(w http.ResponseWriter, _ *http.Request) {
		for pair := range slices.Chunk(header, 2) {
			w.Header().Set(pair[0], pair[1])
		}
		w.WriteHeader(status)
		w.Write([]byte(body))
	}}
}

func (r *rig) last() modeltest.Request {
	requests := r.server.Requests()
	return requests[len(requests)-1]
}

// reply makes a call that must succeed, and checks that the request is within its input bound.
func (r *rig) reply() model.Reply {
	r.Helper()
	reply, err := r.caller.Call(r.Context(), r.request)
	if err != nil {
		r.Fatal(err)
	}
	// A breakpoint is no part of the prompt, and takes more bytes than the bound has to spare.
	body := strings.ReplaceAll(string(r.last().Body), `{"mode":"explicit"}`, "")
	if sent, bound := int64(len(body)), r.request.InputBound(); sent > bound {
		r.Errorf("sent %d bytes, above the bound of %d", sent, bound)
	}
	return reply
}

func (r *rig) failure(class model.Class, billed bool, words string) model.Error {
	r.Helper()
	_, err := r.caller.Call(r.Context(), r.request)
	return r.check(err, class, billed, words)
}

func (r *rig) check(err error, class model.Class, billed bool, words string) model.Error {
	r.Helper()
	failed, ok := errors.AsType[*model.Error](err)
	if !ok {
		r.Fatalf("got %v, want a *model.Error", err)
	}
	if failed.Class != class || failed.MaybeBilled != billed || !strings.Contains(failed.Message, words) {
		r.Errorf("got %#v, want class %s, billed %t and the words %q", *failed, class, billed, words)
	}
	if strings.Contains(failed.Message+failed.RequestID, modeltest.Key[:16]) || strings.ContainsAny(failed.Message, "\n\x1b") || len(failed.Message) > 600 {
		r.Errorf("%q is not one short line without the key", failed.Message)
	}
	return *failed
}

func (r *rig) follow(turn protocol.Message, text string) {
	r.request.Messages = append(r.request.Messages, turn, protocol.Message{Role: protocol.RoleUser, Text: text})
}

func TestACallCarriesThePromptAndSettings(t *testing.T) {
	everyKind(t, func(r *rig) {
		r.request.Model.Effort, r.request.MaxOutputTokens = "high", 64_000
		reply := r.reply()
		if turn := reply.Message; turn.Text != modeltest.DefaultText || turn.Role != protocol.RoleAssistant || turn.Stop != protocol.StopEnd || reply.RequestID != "req_1" {
			r.Errorf("got %+v", reply)
		}
		sent := r.last()
		if sent.System != systemPrompt || sent.Input() != question || sent.Effort != "high" || sent.MaxOutputTokens != 64_000 || sent.Model != "test-model" {
			r.Errorf("sent %s", sent.Body)
		}
		if cached := strings.Contains(string(sent.Body), "cache_control"); cached != (sent.Kind == protocol.KindAnthropic) {
			r.Errorf("only Anthropic needs a cache mark; sent %s", sent.Body)
		}
	})
}

func TestAKindFromANewerReleaseIsLeftToAnotherWorker(t *testing.T) {
	r := newRig(t, "newer")
	r.offer(pathParameter)
	r.request.Schema = json.RawMessage(verdict)
	r.failure(model.Unequipped, false, `does not know the provider kind "newer"`)
}

func TestEachTokenIsCountedOnce(t *testing.T) {
	everyKind(t, func(r *rig) {
		usage := protocol.Usage{Input: 3, CacheRead: 2048, CacheWrite: 109_075, Output: 81}
		r.answer(modeltest.Answer{Usage: usage})
		reply := r.reply()
		if cost, _ := budget.Cost(r.request.Model.Price, reply.Usage); reply.Usage != usage || !reply.UsageKnown || cost != r.server.Bill() {
			r.Errorf("got %+v at %s, and the bill is %s", reply.Usage, cost, r.server.Bill())
		}
		if reply.Message.Tokens != usage.Output {
			r.Errorf("the turn holds %d tokens", reply.Message.Tokens)
		}
		r.answer(modeltest.Answer{HideUsage: true})
		if reply := r.reply(); reply.UsageKnown || reply.Message.Tokens != r.request.Model.MaxOutputTokens {
			r.Error("a reply without usage passed as free")
		}
	})
}

func TestCutAndRefusedTurnsAreReplies(t *testing.T) {
	everyKind(t, func(r *rig) {
		r.request.MaxOutputTokens = model.MinOutputTokens
		r.answer(modeltest.Answer{Text: strings.Repeat("word ", 100)})
		if reply := r.reply(); reply.Message.Stop != protocol.StopLength || reply.Usage.Output != model.MinOutputTokens || reply.Message.Text == "" {
			r.Errorf("got %+v", reply)
		}
		r.answer(modeltest.Answer{Stop: protocol.StopRefusal})
		refused := r.reply()
		if refused.Message.Stop != protocol.StopRefusal || !refused.UsageKnown {
			r.Errorf("got %+v", refused)
		}
		// Providers refuse blank messages, so neither that turn nor an empty input may go out as it is.
		r.follow(refused.Message, " ")
		r.reply()
	})
}

func TestTurnsAreReplayedWithTheirSignatures(t *testing.T) {
	everyKind(t, func(r *rig) {
		r.request.Schema = json.RawMessage(verdict)
		stored, err := json.Marshal(r.reply().Message)
		var turn protocol.Message
		if err = errors.Join(err, json.Unmarshal(stored, &turn)); err != nil {
			r.Fatal(err)
		}
		r.follow(turn, "Again.")
		r.follow(protocol.Message{Role: protocol.RoleAssistant, Text: "Written by hand."}, "Once more.")
		r.reply()
		sent := r.last().Messages
		if len(sent) != 5 || sent[1].Raw == nil || sent[1].Text != turn.Text || sent[3].Role != protocol.RoleAssistant {
			r.Errorf("sent %s", r.last().Body)
		}
	})
}

func TestAReplayedTurnKeepsItsBytes(t *testing.T) {
	// The SDKs know neither the field "z" nor this order of the fields.
	for kind, c := range map[protocol.ProviderKind]struct{ reply, kept string }{
		protocol.KindAnthropic:  {`{"content":[%s],"stop_reason":"end_turn"}`, `{"z":1.0,"type":"text","text":"Done."}`},
		protocol.KindOpenAI:     {`{"output":[%s],"status":"completed"}`, `{"z":1.0,"type":"message","content":[{"text":"Done."}]}`},
		protocol.KindCompatible: {`{"choices":[{"message":%s}]}`, `{"z":1.0,"role":"assistant","content":"Done."}`},
	} {
		bodies := make(chan []byte, 2)
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			body, _ := io.ReadAll(request.Body)
			bodies <- body
			fmt.Fprintf(w, c.reply, c.kept)
		}))
		t.Cleanup(server.Close)
		r := newRig(t, kind)
		r.request.Model.Provider.BaseURL = server.URL
		for range 2 {
			reply, err := r.caller.Call(t.Context(), r.request)
			if err != nil {
				t.Fatal(err)
			}
			r.follow(reply.Message, "Again.")
		}
		<-bodies
		if second := string(<-bodies); !strings.Contains(second, c.kept) {
			t.Errorf("%s: sent %s, without %s", kind, second, c.kept)
		}
	}
}

func TestStructuredOutput(t *testing.T) {
	for name, c := range map[string]struct {
		schema   string
		enforced bool
	}{
		"an object":   {verdict, true},
		"a list":      {`{"type":"array","minItems":2,"items":` + verdict + `}`, true},
		"a tree":      {`{"required":["kids"],"properties":{"kids":{"items":{"$ref":"#"}}}}`, false},
		"a free form": {`{"type":"object"}`, false},
	} {
		t.Run(name, func(t *testing.T) {
			everyKind(t, func(r *rig) {
				r.request.Schema = json.RawMessage(c.schema)
				if _, err := schema.Read(r.request.Schema, r.reply().Message.Text); err != nil {
					r.Error(err)
				}
				sent := r.last()
				if (sent.Schema != nil) != c.enforced || string(sent.Schema) != string(schema.Reduce(r.request.Schema, sent.Kind)) {
					r.Errorf("the reduced schema did not arrive as it was, keys in order: %s", sent.Schema)
				}
				if inWords := strings.Contains(sent.System, c.schema); inWords != (!c.enforced || sent.Kind == protocol.KindCompatible) {
					r.Errorf("the system prompt is %q", sent.System)
				}
			})
		})
	}
}

func TestARefusedSchemaIsAskedForInWordsFromThenOn(t *testing.T) {
	everyKind(t, func(r *rig) {
		r.request.Schema = json.RawMessage(verdict)
		r.server.SetScript(func(request modeltest.Request) modeltest.Answer {
			if request.Schema != nil {
				return respond(400, `{"error":{"message":"The schema is too complex at properties.effort."}}`)
			}
			return modeltest.Answer{}
		})
		for range 2 {
			if _, err := schema.Read(r.request.Schema, r.reply().Message.Text); err != nil {
				r.Error(err)
			}
		}
		if got := len(r.server.Requests()); got != 3 {
			r.Errorf("two calls made %d requests, want 3", got)
		}
	})
}

func TestTheVendorsVariablesReachNoOtherProvider(t *testing.T) {
	other := modeltest.New(t, modeltest.Options{})
	for name := range strings.FieldsSeq(`OPENAI_API_KEY OPENAI_ADMIN_KEY OPENAI_ORG_ID OPENAI_PROJECT_ID
		ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN ANTHROPIC_WORKSPACE_ID`) {
		t.Setenv(name, "ambient")
	}
	t.Setenv(modeltest.KeyEnv, modeltest.Key)
	for _, vendor := range []string{"OPENAI", "ANTHROPIC"} {
		t.Setenv(vendor+"_CUSTOM_HEADERS", "X-Extra: ambient")
		t.Setenv(vendor+"_BASE_URL", other.URL)
	}
	everyKind(t, func(r *rig) {
		r.caller = provider.New(os.Getenv)
		r.reply()
		for name, values := range r.last().Header {
			if strings.Contains(values[0], "ambient") {
				r.Errorf("sent %s: %s", name, values)
			}
		}
		// The server would accept this key, if it were sent.
		r.Setenv("OPENAI_API_KEY", modeltest.Key)
		r.Setenv("ANTHROPIC_API_KEY", modeltest.Key)
		r.request.Model.Provider.KeyEnv = ""
		r.failure(model.Pause, false, "api_key_env")
	})
	if sent := other.Requests(); len(sent) > 0 {
		t.Errorf("%d requests went to the address in the environment", len(sent))
	}
}

func TestAProviderWithoutAKeyGetsNoAuthorizationHeader(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprintf(w, "%d headers", len(request.Header.Values("Authorization")))
	}))
	defer server.Close()
	everyKind(t, func(r *rig) {
		r.request.Model.Provider.BaseURL, r.request.Model.Provider.KeyEnv = server.URL, ""
		r.failure(model.Fail, false, "0 headers")
	})
}

func TestConnectionsAreManyAndReused(t *testing.T) {
	const calls = 150
	r := newRig(t, protocol.KindCompatible)
	var clients sync.Map
	for range 2 {
		release := make(chan struct{})
		r.answer(modeltest.Answer{Hold: release, Handler: func(w http.ResponseWriter, request *http.Request) {
			clients.Store(request.RemoteAddr, true)
			w.Write([]byte(`{"choices":[{"message":{"content":"ok"}}]}`))
		}})
		var wave sync.WaitGroup
		for range calls {
			wave.Go(func() {
				if _, err := r.caller.Call(t.Context(), r.request); err != nil {
					t.Error(err)
				}
			})
		}
		e2erig.Eventually(t, "all calls to be in flight", func() bool { return r.server.InFlight() == calls })
		close(release)
		wave.Wait()
	}
	connections := 0
	for range clients.Range {
		connections++
	}
	// The transport may drop a connection that was slow to report its write, so a few connections can be new.
	if connections > calls*3/2 {
		t.Errorf("two waves of %d calls used %d connections", calls, connections)
	}
}

func TestCompatibleServersVary(t *testing.T) {
	const hello = `"choices":[{"message":{"role":"assistant","content":"hi"},"finish_reason":"stop"}]`
	for name, c := range map[string]struct {
		body string
		want protocol.Usage
	}{
		"reasoning only in the total": {
			`{` + hello + `,"usage":{"prompt_tokens":10,"completion_tokens":2,"total_tokens":90}}`, protocol.Usage{Input: 10, Output: 80},
		},
		"cache writes under Anthropic's name": {
			`{` + hello + `,"usage":{"prompt_tokens":10,"completion_tokens":2,"cache_creation_input_tokens":7}}`,
			protocol.Usage{Input: 3, CacheWrite: 7, Output: 2},
		},
		"cached tokens beside the input": {
			`{` + hello + `,"usage":{"prompt_tokens":3,"completion_tokens":2,"prompt_tokens_details":{"cached_tokens":50}}}`,
			protocol.Usage{Input: 3, CacheRead: 50, Output: 2},
		},
		"zeros for usage":         {body: `{` + hello + `,"error":null,"usage":{"prompt_tokens":0,"completion_tokens":0}}`},
		"half of the usage":       {body: `{` + hello + `,"usage":{"prompt_tokens":5}}`},
		"a negative count":        {body: `{` + hello + `,"usage":{"prompt_tokens":-5,"completion_tokens":20}}`},
		"content in parts":        {body: `{"choices":[{"message":{"content":[{"type":"thinking","thinking":[]},{"type":"text","text":"hi"}]}}]}`},
		"padding while it worked": {body: "\n \n{" + hello + `}`},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, protocol.KindCompatible)
			r.answer(respond(200, c.body, "Content-Type", "text/plain"))
			if reply := r.reply(); reply.Message.Text != "hi" || reply.Usage != c.want || reply.UsageKnown != (c.want.Total() > 0) {
				t.Errorf("got %+v", reply)
			}
		})
	}
}

func TestTheNameOfACompatibleOutputLimit(t *testing.T) {
	r := newRig(t, protocol.KindCompatible)
	for modern, want := range map[bool]string{false: `"max_tokens":1000`, true: `"max_completion_tokens":1000`} {
		r.request.Model.Provider.UseMaxCompletionTokens = modern
		if r.reply(); !strings.Contains(string(r.last().Body), want) {
			t.Errorf("sent %s, want %s", r.last().Body, want)
		}
	}
}
