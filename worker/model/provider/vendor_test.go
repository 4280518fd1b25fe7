package provider_test

import (
	"encoding/json"
	"strings"
	"testing"

	"agentfleet/internal/policy/budget"
	"agentfleet/protocol"
	"agentfleet/worker/model"
	"agentfleet/worker/model/modeltest"
	"agentfleet/worker/model/provider"
)

func TestRegionalInferenceIsHeldAndChargedAsBilled(t *testing.T) {
	for _, regional := range []bool{false, true} {
		r := newRig(t, protocol.KindAnthropic)
		price, bound := r.request.Model.Price, r.request.InputBound()
		r.answer(modeltest.Answer{Usage: protocol.Usage{Input: 1, CacheWrite: bound - 1, Output: 1000, Regional: regional}})
		cost, rates := budget.Cost(price, r.reply().Usage)
		if hold := budget.WorstCase(price, bound, 1000); cost != r.server.Bill() || cost > hold || (rates != price.Rates) != regional {
			t.Errorf("regional %t: charged %s under a hold of %s, and the bill is %s", regional, cost, hold, r.server.Bill())
		}
	}
}

func TestTheWorkspaceIDGoesOnlyWhereItIsMeantTo(t *testing.T) {
	const header, id = "Anthropic-Workspace-Id", "wrkspc_01"
	env := map[string]string{modeltest.KeyEnv: modeltest.Key, "ANTHROPIC_API_KEY": modeltest.Key, "ANTHROPIC_WORKSPACE_ID": id + "\n"}
	everyKind(t, func(r *rig) {
		r.caller = provider.New(func(name string) string { return env[name] })
		for keyEnv, usual := range map[string]bool{modeltest.KeyEnv: false, "ANTHROPIC_API_KEY": true} {
			r.request.Model.Provider.KeyEnv = keyEnv
			if r.reply(); (r.last().Header.Get(header) == id) != (usual && r.last().Kind == protocol.KindAnthropic) {
				r.Errorf("with %s the header is %q", keyEnv, r.last().Header.Get(header))
			}
		}
	})

	r := newRig(t, protocol.KindAnthropic)
	r.caller = provider.New(func(name string) string { return env[name] })
	r.server.SetScript(func(request modeltest.Request) modeltest.Answer {
		if request.Header.Get(header) != id {
			return respond(400, `{"type":"error","error":{"type":"invalid_request_error","message":"anthropic-workspace-id is required"}}`)
		}
		return modeltest.Answer{}
	})
	r.reply()
	if r.reply(); len(r.server.Requests()) != 3 {
		t.Errorf("two calls to a provider that asks made %d requests, want 3", len(r.server.Requests()))
	}
	env["ANTHROPIC_WORKSPACE_ID"] = "two\nlines"
	if _, err := r.caller.Call(t.Context(), r.request); err == nil || !strings.Contains(err.Error(), "ANTHROPIC_WORKSPACE_ID") {
		t.Errorf("a broken id gave %v", err)
	}
}

func TestThinkingIsNotReplayedUnderAnotherSystemPrompt(t *testing.T) {
	// Each worker learns by itself that a schema is refused, so either the first call or the repair may have the schema in words.
	for refusedAt := range 2 {
		r := newRig(t, protocol.KindAnthropic)
		r.request.Schema = json.RawMessage(verdict)
		r.server.SetScript(func(request modeltest.Request) modeltest.Answer {
			if request.Schema != nil && request.Turn() == refusedAt {
				return respond(400, `{"error":{"message":"The schema is too complex."}}`)
			}
			return modeltest.Answer{Text: "A defect."}
		})
		r.follow(r.reply().Message, "Again.")
		r.caller = provider.New(modeltest.Getenv)
		if r.reply(); r.last().Messages[1].Text != "A defect." {
			t.Errorf("sent %s", r.last().Body)
		}
	}
}

func TestTheOutputLimitFitsTheWindowBesideThePrompt(t *testing.T) {
	const window = 8192
	for name, c := range map[string]struct {
		input    string
		least    int64
		requests int
	}{
		"a short prompt":               {"Is it ready?", 7800, 1},
		"a long prompt":                {strings.Repeat("some words ", 1000), 4000, 1},
		"an estimate that is too high": {strings.Repeat("1234567890", 1000), 1024, 1},
		"a window that is nearly full": {strings.Repeat("some words ", 2800), 256, 2},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, protocol.KindCompatible)
			r.server = modeltest.New(t, modeltest.Options{ContextTokens: window, MaxOutputTokens: window})
			r.request.Model, r.request.Messages[1].Text = r.server.Model(), c.input
			r.answer(modeltest.Answer{Usage: protocol.Usage{Output: window}})
			turn := r.reply().Message
			if limit := r.last().MaxOutputTokens; limit < c.least || !strings.Contains(turn.StopDetail, "context_tokens: 8192") {
				t.Errorf("the limit was %d, want at least %d; the turn is %+v", limit, c.least, turn)
			}
			if requests := 1 + r.server.Overflows(); requests != c.requests {
				t.Errorf("it took %d requests, want %d", requests, c.requests)
			}
		})
	}
	r := newRig(t, protocol.KindCompatible)
	r.request.Model.ContextTokens = 1_000_000
	r.answer(modeltest.Answer{Fault: modeltest.BadRequest})
	if r.failure(model.Fail, false, "malformed"); len(r.server.Requests()) != 1 || r.last().MaxOutputTokens != 1000 {
		t.Errorf("a roomy window changed the calls: %+v", r.server.Requests())
	}
}
