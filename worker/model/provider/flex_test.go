package provider_test

import (
	"strings"
	"testing"

	"agentfleet/internal/policy/budget"
	"agentfleet/protocol"
	"agentfleet/worker/model"
	"agentfleet/worker/model/modeltest"
)

func everyFlexKind(t *testing.T, scenario func(*rig)) {
	t.Helper()
	for _, kind := range []protocol.ProviderKind{protocol.KindOpenAI, protocol.KindCompatible} {
		t.Run(string(kind), func(t *testing.T) {
			r := newRig(t, kind)
			r.request.Tier = protocol.TierFlex
			scenario(r)
		})
	}
}

func TestAFlexCallIsChargedAtTheTierThatServedIt(t *testing.T) {
	everyFlexKind(t, func(r *rig) {
		flex := r.reply().Usage
		half, _ := budget.Cost(r.request.Model.Price, flex)
		r.answer(modeltest.Answer{FullPrice: true})
		usual := r.reply().Usage
		full, _ := budget.Cost(r.request.Model.Price, usual)
		if r.last().Tier != protocol.TierFlex || flex.Tier != protocol.TierFlex || usual.Tier != "" || full != 2*half || r.server.Bill() != half+full {
			r.Errorf("%+v cost %s, %+v cost %s, and the bill is %s", flex, half, usual, full, r.server.Bill())
		}
		r.request.Tier = ""
		if r.reply(); r.last().Tier != "" {
			r.Errorf("a plain call sent %s", r.last().Body)
		}
	})
}

func TestOnlyTheReplyToAFlexCallMakesItFlex(t *testing.T) {
	const rest = `"choices":[{"message":{"content":"Yes."}}],"usage":{"prompt_tokens":9,"completion_tokens":9}}`
	for name, c := range map[string]struct {
		asked, want protocol.Tier
		answer      modeltest.Answer
	}{
		"no word of it":   {protocol.TierFlex, "", respond(200, "{"+rest)},
		"Gemini's header": {protocol.TierFlex, protocol.TierFlex, respond(200, "{"+rest, "X-Gemini-Service-Tier", "flex")},
		"a disagreement":  {protocol.TierFlex, "", respond(200, `{"service_tier":"default",`+rest, "X-Gemini-Service-Tier", "flex")},
		"not asked for":   {"", "", respond(200, `{"service_tier":"flex",`+rest)},
	} {
		r := newRig(t, protocol.KindCompatible)
		r.request.Tier = c.asked
		if r.answer(c.answer); r.reply().Usage.Tier != c.want {
			t.Errorf("%s: the tier is not %q", name, c.want)
		}
	}
	everyFlexKind(t, func(r *rig) {
		for said, want := range map[string]protocol.Tier{"flex": protocol.TierFlex, "default": ""} {
			r.answer(respond(200, `{"service_tier":"`+said+`","error":{"message":"It broke."},"usage":{"input_tokens":9,"output_tokens":9}}`))
			if usage := r.failure(model.Retry, true, "It broke").Usage; usage == nil || usage.Tier != want {
				r.Errorf("usage beside an error at the %s tier is %+v", said, usage)
			}
		}
	})
}

func TestNoCapacityIsToldFromOtherRefusals(t *testing.T) {
	gemini := respond(503, `[{"error":{"code":503,"message":"Try again later.","status":"UNAVAILABLE"}}]`)
	everyFlexKind(t, func(r *rig) {
		for name, c := range map[string]struct {
			answer     modeltest.Answer
			class      model.Class
			noCapacity bool
		}{
			"OpenAI":        {modeltest.Answer{Fault: modeltest.NoCapacity}, model.Postpone, true},
			"only words":    {respond(429, `{"error":{"message":"Resource Unavailable"}}`), model.Postpone, true},
			"inside a 200":  {respond(200, `{"error":{"code":"flex_unavailable"}}`), model.Postpone, true},
			"Gemini":        {gemini, model.Postpone, true},
			"a rate limit":  {modeltest.Answer{Fault: modeltest.RateLimited}, model.Postpone, false},
			"a spent quota": {modeltest.Answer{Fault: modeltest.QuotaSpent}, model.Pause, false},
			"a bad request": {modeltest.Answer{Fault: modeltest.BadRequest}, model.Fail, false},
		} {
			r.answer(c.answer)
			if failed := r.failure(c.class, false, ""); failed.NoCapacity != c.noCapacity || failed.NeedsEdit {
				r.Errorf("%s gave %+v", name, failed)
			}
		}
		r.request.Tier = ""
		r.answer(gemini)
		r.failure(model.Retry, false, "server error")
	})
}

func TestAModelWithoutFlexPausesWithAdvice(t *testing.T) {
	everyFlexKind(t, func(r *rig) {
		r.server = modeltest.New(t, modeltest.Options{Kind: r.request.Model.Provider.Kind, NoEconomy: true})
		r.request.Model = r.server.Model()
		if failed := r.failure(model.Pause, false, "has no flex tier"); !failed.NeedsEdit || !strings.Contains(failed.Message, "economy: standard") {
			r.Errorf("got %+v", failed)
		}
	})
}
