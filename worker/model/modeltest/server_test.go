package modeltest_test

import (
	"encoding/json"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"agentfleet/e2e/rig"
	"agentfleet/protocol"
	"agentfleet/worker/model/modeltest"
)

const (
	messages  = "/v1/messages"
	responses = "/v1/responses"
	chat      = "/v1/chat/completions"
	// hello counts as 5 tokens.
	hello = `{"model":"m","max_tokens":100,"messages":[{"role":"user","content":"hi"}]}`
)

type result struct {
	status, retryAfter int
	body               string
}

func post(t *testing.T, server *modeltest.Server, path, body string) result {
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, server.URL+path, strings.NewReader(body))
	request.Header.Set("Authorization", "Bearer "+modeltest.Key)
	request.Header.Set("Anthropic-Version", "2026-10-21")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Error(err)
		return result{}
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	wait, _ := strconv.Atoi(response.Header.Get("Retry-After"))
	return result{response.StatusCode, wait, string(text)}
}

func TestTheServerRefusesWhatVendorsRefuse(t *testing.T) {
	const (
		user   = `{"role":"user","content":[{"type":"text","text":"hi"}]}`
		claude = `{"model":"m","max_tokens":9,"messages":[` + user
		gpt    = `{"model":"m","store":false,"max_output_tokens":16,"input":[{"role":"user","content":"hi"}]`
		closed = `"type":"object","additionalProperties":false`
	)
	server := modeltest.New(t, modeltest.Options{})
	for _, c := range []struct{ path, body, want string }{
		{messages, claude + `],"temperature":0}`, "temperature"},
		{messages, `{"model":"m","messages":[` + user + `]}`, "max_tokens is required"},
		{messages, claude + `,{"role":"assistant","content":[{"type":"text","text":"{"}]}]}`, "end with a user message"},
		{messages, claude + `,{"role":"assistant","content":[{"type":"thinking","thinking":"","signature":"x"}]},` + user + `]}`, "another conversation"},
		{messages, claude + `],"output_config":{"format":{"type":"json_schema","schema":{"type":"object"}}}}`, "additionalProperties"},
		{messages, claude + `],"output_config":{"format":{"type":"json_schema","schema":{` + closed + `,"properties":{"a":{"type":"number","minimum":1}}}}}}`, "bound"},
		{responses, strings.Replace(gpt, "false", "true", 1) + "}", "store must be false"},
		{responses, strings.Replace(gpt, "16", "15", 1) + "}", "at least 16"},
		{responses, gpt + `,"text":{"format":{"type":"json_schema","name":"n","strict":true,"schema":{` + closed + `,"properties":{"a":{"type":"string"}}}}}}`, "must be required"},
		{chat, `{"model":"m","messages":[{"role":"user","content":"hi"}]}`, "max_tokens"},
	} {
		if got := post(t, server, c.path, c.body); got.status != http.StatusBadRequest || !strings.Contains(got.body, c.want) {
			t.Errorf("%s: got %+v, want %q", c.body, got, c.want)
		}
	}
	if server.Bill() != 0 || len(server.Requests()) != 0 {
		t.Errorf("refused requests cost %s", server.Bill())
	}
}

func TestTheServerRefusesBrokenToolConversations(t *testing.T) {
	const (
		tool   = `{"type":"function","function":{"name":"look","parameters":{"type":"object","properties":{}}}}`
		signed = `"extra_content":{"signature":"s"}`
		call   = `{"role":"assistant",` + signed + `,"tool_calls":[{` + signed + `,"id":"1","type":"function","function":{"name":"look","arguments":"{}"}}]}`
		result = `{"role":"tool","tool_call_id":"1","content":"seen"}`
		valid  = `{"model":"m","max_tokens":99,"tools":[` + tool + `],"messages":[{"role":"user","content":"hi"},` + call + `,` + result + `]}`
	)
	server := modeltest.New(t, modeltest.Options{Script: modeltest.Turns(modeltest.Call("look", "{}"))})
	for _, c := range []struct{ old, replacement, want string }{
		{"", "", `"finish_reason":"tool_calls"`},
		{`"tools"`, `"response_format":{"type":"json_schema","json_schema":{"name":"n","strict":true,` +
			`"schema":{"type":"object","additionalProperties":false}}},"tools"`, `"tool_calls":[]`},
		{result, `{"role":"user","content":"well?"}`, "has no result"},
		{result, result + "," + result, "awaits a result"},
		{result, result + "," + call + "," + result, "an id of its own"},
		{`"arguments":"{}"`, `"arguments":"{"`, "must be a JSON object"},
		{signed + ",", "", "signed reasoning"},
		{`"name":"look"`, `"name":"a.b"`, "must be unique and match"},
		{`,"properties":{}`, "", "an object with properties"},
	} {
		if got := post(t, server, chat, strings.ReplaceAll(valid, c.old, c.replacement)); !strings.Contains(got.body, c.want) {
			t.Errorf("with %s: got %+v, want %q", c.replacement, got, c.want)
		}
	}
}

func TestASignatureIsBoundToAllBeforeIt(t *testing.T) {
	const opening = `{"model":"m","max_tokens":99,"system":[{"type":"text","text":"Judge."}],` +
		`"tools":[{"name":"look","description":"Looks.","input_schema":{"type":"object","properties":{}}}],` +
		`"messages":[{"role":"user","content":[{"type":"text","text":"Ready?"}]}`
	server := modeltest.New(t, modeltest.Options{})
	var reply struct{ Content json.RawMessage }
	if err := json.Unmarshal([]byte(post(t, server, messages, opening+"]}").body), &reply); err != nil {
		t.Fatal(err)
	}
	next := opening + `,{"role":"assistant","content":` + string(reply.Content) + `},{"role":"user","content":[{"type":"text","text":"Why?"}]}]}`
	for changed, refused := range map[string]bool{"Judge.": true, "Looks.": true, "Ready?": true, "Why?": false} {
		if got := post(t, server, messages, strings.Replace(next, changed, "Other", 1)); (got.status != http.StatusOK) != refused {
			t.Errorf("changing %q: got %+v", changed, got)
		}
	}
}

func TestTheBillHonoursTheOutputLimit(t *testing.T) {
	server := modeltest.New(t, modeltest.Options{Script: func(modeltest.Request) modeltest.Answer {
		return modeltest.Answer{Usage: protocol.Usage{Output: 5000}}
	}})
	got := post(t, server, chat, hello)
	if want := (5*1 + 100*5) * protocol.Dollar / 1_000_000; server.Bill() != want || !strings.Contains(got.body, `"length"`) {
		t.Errorf("billed %s for %s, want %s", server.Bill(), got.body, want)
	}
}

func TestLimitsPerMinute(t *testing.T) {
	// A call uses 10 tokens in all.
	for _, limits := range []protocol.RateLimits{{RequestsPerMinute: 2}, {TokensPerMinute: 24}} {
		server := modeltest.New(t, modeltest.Options{Limits: limits})
		post(t, server, chat, hello)
		post(t, server, chat, hello)
		got := post(t, server, chat, hello)
		if got.status != http.StatusTooManyRequests || got.retryAfter < 1 || got.retryAfter > 60 || server.Refused() != 1 || server.Tokens() != 20 {
			t.Errorf("%+v: got %+v after %d refusals and %d tokens", limits, got, server.Refused(), server.Tokens())
		}
	}
}

func TestTheConcurrencyLimit(t *testing.T) {
	release := make(chan struct{})
	server := modeltest.New(t, modeltest.Options{
		Limits: protocol.RateLimits{Concurrency: 1},
		Script: func(modeltest.Request) modeltest.Answer { return modeltest.Answer{Hold: release} },
	})
	first := make(chan result)
	go func() { first <- post(t, server, chat, hello) }()
	rig.Eventually(t, "the first request", func() bool { return server.InFlight() == 1 })
	second := post(t, server, chat, hello)
	close(release)
	if (<-first).status != http.StatusOK || second.status != http.StatusTooManyRequests || post(t, server, chat, hello).status != http.StatusOK || server.Peak() != 1 {
		t.Errorf("the second got %+v, with a peak of %d", second, server.Peak())
	}
}
