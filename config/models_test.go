package config_test

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"agentfleet/config"
	"agentfleet/protocol"
)

func resolveModel(t *testing.T, file, name string, env map[string]string) (protocol.Model, config.Problems) {
	t.Helper()
	models := config.Load(folderOf(t, map[string]string{"models.yaml": file})).Models
	model, problems := models.Resolve(config.Text{Value: name}, func(name string) string { return env[name] })
	return model, append(problems, models.Problems...).Sorted()
}

func dollars(t *testing.T, input, output, cacheRead, cacheWrite string) protocol.Rates {
	t.Helper()
	parse := func(text string) protocol.Money {
		amount, err := protocol.ParseMoney(text)
		if err != nil {
			t.Fatal(err)
		}
		return amount
	}
	return protocol.Rates{Input: parse(input), Output: parse(output), CacheRead: parse(cacheRead), CacheWrite: parse(cacheWrite)}
}

const gatewayModels = `providers:
  gateway: {kind: openai-compatible, base_url: "https://llm.example.com/v1/", api_key_env: GATEWAY_KEY, use_max_completion_tokens: true}
models:
  cheap:
    provider: gateway
    id: some-model
    max_output_tokens: 2000
    effort: low
    price: {input: 0.10, output: 0.50}
    limits: {requests_per_minute: 500, tokens_per_minute: 200000}
  patient: {provider: gateway, id: some-model, limits: {requests_per_minute: 900, concurrency: 50}}
`

func TestAModelsNamesShareItsPriceAndLimits(t *testing.T) {
	t.Parallel()
	want := protocol.Model{
		Provider: protocol.Provider{
			Name: "gateway", Kind: protocol.KindCompatible, BaseURL: "https://llm.example.com/v1", KeyEnv: "GATEWAY_KEY", UseMaxCompletionTokens: true,
		},
		ID: "some-model", MaxOutputTokens: 2000, Effort: "low",
		Price:  protocol.Price{Rates: dollars(t, "0.10", "0.50", "0.10", "0.125")},
		Limits: protocol.RateLimits{RequestsPerMinute: 500, TokensPerMinute: 200_000, Concurrency: 50},
	}
	for _, name := range []string{"cheap", "patient", "gateway/some-model"} {
		if got, problems := resolveModel(t, gatewayModels, name, nil); len(problems) > 0 || !reflect.DeepEqual(got, want) {
			t.Errorf("%s is %+v, %v; want %+v", name, got, problems, want)
		}
		want.MaxOutputTokens, want.Effort = 8192, ""
	}
}

func TestContextWindows(t *testing.T) {
	t.Parallel()
	const file = gatewayModels + `  roomy: {provider: ollama, id: large, context_tokens: 32768}
  openai/gpt-6-luna: {context_tokens: 64000}
`
	for name, want := range map[string]int64{
		"cheap": 0, "roomy": 32_768, "ollama/large": 32_768, "ollama/other": 4096, "openai/gpt-6-luna": 64_000,
		"openai/gpt-6.1-sol": 272_000, "anthropic/claude-opus-5-5": 1_000_000, "anthropic/claude-haiku-4-5-20251001": 200_000,
	} {
		if got, problems := resolveModel(t, file, name, nil); len(problems) > 0 || got.ContextTokens != want {
			t.Errorf("%s has %d tokens, %v; want %d", name, got.ContextTokens, problems, want)
		}
	}
}

func TestWhichTierEconomyBuys(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		kind, address string
		given, want   protocol.Tier
	}{
		{"anthropic", "https://api.anthropic.com", "", "batch"},
		{"anthropic", "http://127.0.0.1:8080/anthropic", "", "batch"},
		{"anthropic", "https://bedrock-mantle.us-east-1.api.aws/anthropic", "", ""},
		{"anthropic", "https://acme.services.ai.azure.com/anthropic/", "", ""},
		{"anthropic", "http://127.0.0.1:8080/v1/projects/p/locations/global/publishers/anthropic/models", "", ""},
		{"anthropic", "https://api.anthropic.com", "standard", "standard"},
		{"openai", "https://api.openai.com/v1", "", "flex"},
		{"openai", "https://acme.openai.azure.com/openai/v1/", "", "flex"},
		{"openai", "https://bedrock-mantle.us-east-1.api.aws/openai/v1", "", ""},
		{"openai", "https://vpce-1.bedrock-runtime.us-east-1.vpce.amazonaws.com/openai/v1", "", ""},
		{"openai-compatible", "http://127.0.0.1:8080/v1beta/openai/", "", "flex"},
		{"openai-compatible", "https://llm.example.com/v1", "", ""},
		{"openai-compatible", "https://llm.example.com/v1", "flex", "flex"},
	} {
		file := fmt.Sprintf("providers: {p: {kind: %s, base_url: %q}}\nmodels: {m: {provider: p, id: x, price: {input: 1, output: 1}, economy: %s}}", c.kind, c.address, c.given)
		for _, name := range []string{"m", "p/x"} {
			if model, problems := resolveModel(t, file, name, nil); len(problems) > 0 || model.Economy != c.want {
				t.Errorf("%+v: %s has the tier %q, %v", c, name, model.Economy, problems)
			}
		}
	}
}

func TestPrices(t *testing.T) {
	t.Parallel()
	const file = `models:
  anthropic/claude-opus-5-5:
    price: {input: 3, output: 15, cache_read: 0, cache_write: 6, long_prompt: {above: 200000, input: 8, output: 30}}
  ollama/rented:8b:
    price: {input: $1, output: 1}
  us/own: {price: {input: 1, output: 2}}
providers:
  eu: {kind: openai, base_url: "https://EU.api.openai.com/v1", api_key_env: K}
  us: {kind: openai-compatible, base_url: "https://us.api.openai.com:443/v1"}
  other: {kind: openai, base_url: "https://eu.api.openai.com.example.com/v1"}
`
	long := func(above int64, rates protocol.Rates) *protocol.LongPromptRates {
		return &protocol.LongPromptRates{Above: above, Rates: rates}
	}
	for name, want := range map[string]protocol.Price{
		"anthropic/claude-sonnet-5-5":         {Rates: dollars(t, "2", "10", "0.20", "2.5")},
		"anthropic/claude-haiku-4-5-20251001": {Rates: dollars(t, "1", "5", "0.10", "1.25")},
		"anthropic/claude-haiku-5-5": {
			Rates: dollars(t, "0.10", "0.50", "0.01", "0.125"), Long: long(100_000, dollars(t, "0.50", "2.5", "0.05", "0.625")),
		},
		"openai/gpt-6.1-sol":          {Rates: dollars(t, "2", "10", "0.10", "2.5"), Long: long(272_000, dollars(t, "4", "15", "0.20", "5"))},
		"anthropic/claude-opus-5-5":   {Rates: dollars(t, "3", "15", "0", "6"), Long: long(200_000, dollars(t, "8", "30", "8", "10"))},
		"anthropic/claude-sonnet-5-6": {Rates: dollars(t, "2", "10", "0.20", "2.5")},
		"anthropic/claude-opus-5-6":   {Rates: dollars(t, "4", "20", "0.40", "5")},
		"anthropic/claude-fable-5-2":  {Rates: dollars(t, "8", "40", "0.80", "10")},
		"other/gpt-6.2-astra":         {Rates: dollars(t, "8", "40", "0.80", "10"), Long: long(272_000, dollars(t, "16", "60", "1.60", "20"))},
		"eu/gpt-6.2-sol":              {Rates: dollars(t, "2.2", "11", "0.11", "2.75"), Long: long(272_000, dollars(t, "4.4", "16.5", "0.22", "5.5"))},
		"us/own":                      {Rates: dollars(t, "1.1", "2.2", "1.1", "1.375")},
		"ollama/anything":             {},
		"ollama/rented:8b":            {Rates: dollars(t, "1", "1", "1", "1.25")},
	} {
		want.MayBeRegional = strings.HasPrefix(name, "anthropic/")
		if got, problems := resolveModel(t, file, name, nil); len(problems) > 0 || !reflect.DeepEqual(got.Price, want) {
			t.Errorf("%s costs %+v, %v; want %+v", name, got.Price, problems, want)
		}
	}
}

func TestAnUnpricedModelIsRefusedWithLinesThatWork(t *testing.T) {
	t.Parallel()
	const providers = "providers: {gateway: {kind: openai-compatible, base_url: 'https://llm.example.com/v1'}}\n"
	for _, name := range []string{"anthropic/claude-fable-9", "openai/claude-opus-5-5", "gateway/gpt-6.1-sol", "gateway/org/model:free"} {
		_, problems := resolveModel(t, providers, name, nil)
		wantOneProblem(t, problems, name+" has no price")
		_, lines, _ := strings.Cut(problems.Error(), "\n")
		if _, problems = resolveModel(t, providers+lines, name, nil); len(problems) == 0 {
			t.Errorf("%s loads with the lines pasted unread", name)
		}
		model, problems := resolveModel(t, providers+strings.ReplaceAll(lines, "PRICE", "3"), name, nil)
		if len(problems) > 0 || model.Name() != name || model.Price.Output != 3*protocol.Dollar {
			t.Errorf("with the lines filled in, %s is %+v, %v", name, model, problems)
		}
	}
}

func TestWhereCallsAndKeysGo(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ provider, entry, variable, value, url, key string }{
		{"anthropic", "", "", "", "https://api.anthropic.com", "ANTHROPIC_API_KEY"},
		{"anthropic", "", "ANTHROPIC_BASE_URL", "https://proxy.example.com/v1/", "https://proxy.example.com", "ANTHROPIC_API_KEY"},
		{"anthropic", "{base_url: 'https://proxy.example.com/a/v1/messages'}", "", "", "https://proxy.example.com/a", ""},
		{"anthropic", "{base_url: 'https://api.anthropic.com/'}", "", "", "https://api.anthropic.com", "ANTHROPIC_API_KEY"},
		{"openai", "", "", "", "https://api.openai.com/v1", "OPENAI_API_KEY"},
		{"openai", "{api_key_env: TEAM_KEY}", "OPENAI_BASE_URL", "https://proxy.example.com/v1", "https://proxy.example.com/v1", "TEAM_KEY"},
		{"openai", "{base_url: 'https://a.example.com'}", "OPENAI_BASE_URL", "https://b.example.com", "https://a.example.com", ""},
		{"second", "{kind: openai, api_key_env: K}", "OPENAI_BASE_URL", "https://proxy.example.com", "https://api.openai.com/v1", "K"},
		{"gateway", "{kind: openai, base_url: 'https://a.example.com/v1/responses'}", "", "", "https://a.example.com/v1", ""},
		{"ollama", "", "", "", "http://127.0.0.1:11434/v1", ""},
		{"ollama", "", "OLLAMA_HOST", "0.0.0.0", "http://127.0.0.1:11434/v1", ""},
		{"ollama", "", "OLLAMA_HOST", ":8080", "http://127.0.0.1:8080/v1", ""},
		{"ollama", "", "OLLAMA_HOST", "::1", "http://[::1]:11434/v1", ""},
		{"ollama", "", "OLLAMA_HOST", "gpu.example.com", "http://gpu.example.com:11434/v1", ""},
		{"ollama", "", "OLLAMA_HOST", "https://gpu.example.com/v1/", "https://gpu.example.com/v1", ""},
	} {
		file := "models: {m: {provider: " + c.provider + ", id: x, price: {input: 0, output: 0}}}\n"
		if c.entry != "" {
			file += "providers: {" + c.provider + ": " + c.entry + "}"
		}
		model, problems := resolveModel(t, file, "m", map[string]string{c.variable: c.value})
		if got := model.Provider; len(problems) > 0 || got.BaseURL != c.url || got.KeyEnv != c.key {
			t.Errorf("%+v gives %+v, %v", c, got, problems)
		}
	}
}

func TestModelFilesThatAreRefused(t *testing.T) {
	t.Parallel()
	for file, want := range map[string]string{
		"providers: {g: {base_url: 'https://a.example.com'}}":                          `provider "g" needs kind`,
		"providers: {g: {kind: openai_compatible, base_url: 'http://a'}}":              `did you mean "openai-compatible"?`,
		"providers: {g: {kind: openai-compatible}}":                                    "needs base_url",
		"providers: {g: {kind: anthropic}}":                                            "needs api_key_env",
		"providers: {openai: {kind: anthropic}}":                                       "needs base_url",
		"providers: {openai: {base_url: a.example.com}}":                               "starts with https://",
		"providers: {openai: {base_url: '${URL}'}}":                                    "no variables filled in",
		"providers: {openai: {base_url: 'http://a.example.com:/v1'}}":                  "base_url needs a port from 1 to 65535",
		"providers: {openai: {base_url: 'http://a.example.com:80800'}}":                "base_url needs a port from 1 to 65535",
		"providers: {openai: {api_key_env: $KEY}}":                                     "with no $",
		"models: {m: {provider: ollama, id: x, price: {input: 1}}}":                    "price needs output",
		"models: {m: {provider: ollama, id: x, price: 3}}":                             "price must be a mapping",
		"models: {m: {provider: ollama, id: x, limits: {concurrency: 0}}}":             "from 1 to",
		"models: {m: {provider: ollama, id: x, effort: hihg}}":                         `did you mean "high"?`,
		"models: {ollama/x: {economy: batch}}":                                         "has no tier batch; write economy: flex",
		"models: {ollama/x: {provider: antropic, id: x}}":                              `did you mean "anthropic"?`,
		"models: {ollama/x: {provider: anthropic, id: claude-opus-5-5, effort: none}}": "its lowest is low",
	} {
		_, problems := resolveModel(t, file, "ollama/x", nil)
		wantOneProblem(t, problems, "models.yaml:1: ", want)
	}
}

func TestAMisplacedSecretIsRefusedAndNotRepeated(t *testing.T) {
	t.Parallel()
	const secret = "Zq7Zq7Zq7Zq7Zq7Zq7Zq7Zq7"
	env := map[string]string{"ANTHROPIC_BASE_URL": "https://user:" + secret + "@a.example.com"}
	for _, entry := range []string{
		"{api_key_env: sk-SECRET}", "{api_key_env: gsk_SECRET}", "{api_key_env: SECRET}", "{api_key: SECRET}", "{api_key:SECRET}",
		"{SECRET}", "SECRET", "{api_key_env: *SECRET}", "{kind: SECRET}", "{base_url: 'https://user:SECRET@a.example.com'}",
		"{base_url: 'https://a.example.com?key=SECRET'}", "{base_url: 'https://user:SECRET%@a'}", "{}",
	} {
		file := "providers: {anthropic: " + strings.ReplaceAll(entry, "SECRET", secret) + "}"
		if _, problems := resolveModel(t, file, "anthropic/claude-opus-5-5", env); len(problems) == 0 || strings.Contains(problems.Error(), secret) {
			t.Errorf("%s gives %q", entry, problems.Error())
		}
	}
}
