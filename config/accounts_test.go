package config_test

import (
	"fmt"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"agentfleet/config"
	"agentfleet/protocol"
)

func TestAProvidersAccess(t *testing.T) {
	t.Parallel()
	dir, _ := filepath.EvalSymlinks(folderOf(t, map[string]string{"models.yaml": `providers:
  anthropic: {api_key_command: [./key, --quiet], api_key_header: x-api-key, headers: {x-team: "${TEAM}/${UNIT}"}}
  openai: {headers: {authorization: "Bearer ${OWN}"}}`}))
	models, unset := config.Load(dir).Models, func(string) string { return "" }
	claude, problems := models.Resolve(config.Text{Value: models.ByKey(unset)}, unset)
	want := protocol.Provider{
		Name: "anthropic", Kind: protocol.KindAnthropic, BaseURL: "https://api.anthropic.com",
		KeyCommand: &protocol.Program{Args: []string{"./key", "--quiet"}, Dir: dir}, KeyHeader: "X-Api-Key",
		Headers: map[string]string{"X-Team": "${TEAM}/${UNIT}"}, HeaderEnv: []string{"TEAM", "UNIT"},
	}
	if len(problems)+len(models.Problems) > 0 || !reflect.DeepEqual(claude.Provider, want) {
		t.Errorf("got %+v, %v, %v", claude.Provider, problems, models.Problems)
	}
	if gpt, _ := models.Resolve(config.Text{Value: "openai/gpt-6-luna"}, unset); gpt.Provider.HasKey() {
		t.Errorf("the usual key would replace the header: %+v", gpt.Provider)
	}
	if models.ReservedVariable("unit") == "" {
		t.Error("a tool may be given a header's variable")
	}
}

func TestAccessThatIsRefused(t *testing.T) {
	t.Parallel()
	const secret = "Zq7Zq7Zq7Zq7Zq7Zq7Zq7Zq7"
	for keys, want := range map[string]string{
		"api_key_env: K, api_key_command: [key]":                              "keep one",
		"api_key_command: gcloud auth print-access-token":                     "no shell splits it",
		"api_key_command: []":                                                 "must start with a program",
		"api_key_header: x-api-key":                                           "has no key for api_key_header",
		"api_key_env: K, api_key_header: 'x-api-key: SECRET'":                 "takes only the name",
		"api_key_env: K, api_key_header: SECRET":                              "takes only the name",
		"headers: {X-Api-Key: letmein}":                                       "would be stored with each run",
		"headers: {X-Team: SECRET}":                                           "would be stored with each run",
		"headers: {X-Team: $TEAM}":                                            "write a variable as ${NAME}",
		"headers: {accept-encoding: gzip}":                                    "set by agentfleet itself",
		"api_key_env: K, headers: {authorization: '${A}'}":                    "Authorization already carries the key",
		"api_key_env: K, api_key_header: api-key, headers: {API-KEY: '${A}'}": "Api-Key already carries the key",
	} {
		file := "providers: {p: {kind: openai, base_url: 'https://llm.example.com', " + strings.ReplaceAll(keys, "SECRET", secret) + "}}"
		_, problems := resolveModel(t, file, "ollama/x", nil)
		if wantOneProblem(t, problems, "models.yaml:1: ", want); strings.Contains(strings.ToLower(problems.Error()), strings.ToLower(secret)) {
			t.Errorf("%s gives %q", keys, problems)
		}
	}
}

func modelAt(t *testing.T, kind, address, id string) (protocol.Model, config.Problems) {
	t.Helper()
	return resolveModel(t, fmt.Sprintf("providers: {p: {kind: %s, base_url: %q}}", kind, address), "p/"+id, nil)
}

func TestVertexsAddressAsPeoplePasteIt(t *testing.T) {
	t.Parallel()
	const host, location = "https://us-east5-aiplatform.googleapis.com", "/projects/p/locations/us-east5"
	for _, start := range []string{host + "/v1", host, "http://127.0.0.1:8080/vertex/v1"} {
		want := start + location + "/publishers/anthropic/models"
		want = strings.Replace(want, ".com/projects", ".com/v1/projects", 1)
		for _, end := range []string{
			"", "/", "/v1/messages", "/publishers/anthropic", "/publishers/anthropic/models/", "/publishers/anthropic/models/claude-haiku-4-5@20251001",
			"/publishers/anthropic/models/MODEL:rawPredict", "/publishers/anthropic/models/claude-opus-5-5:streamRawPredict",
		} {
			if model, problems := modelAt(t, "anthropic", start+location+end, "claude-opus-5-5"); len(problems) > 0 || model.Provider.BaseURL != want {
				t.Errorf("%s gives %s, %v", start+location+end, model.Provider.BaseURL, problems)
			}
		}
	}
	for _, address := range []string{host + "/v1", "https://aiplatform.eu.rep.googleapis.com/v1/projects/p"} {
		_, problems := modelAt(t, "anthropic", address, "claude-opus-5-5")
		wantOneProblem(t, problems, "needs the project and the location")
	}
}

func TestPricesAtTheClouds(t *testing.T) {
	t.Parallel()
	const bedrock, vertex = "https://bedrock-runtime.us-east-1.amazonaws.com/anthropic", "https://aiplatform.googleapis.com/v1/projects/p/locations/"
	global, regional := dollars(t, "1", "5", "0.10", "1.25"), dollars(t, "1.1", "5.5", "0.11", "1.375")
	for _, c := range []struct {
		address, id string
		want        protocol.Rates
	}{
		{bedrock, "global.anthropic.claude-haiku-4-5-20251001-v1:0", global},
		{bedrock, "us.anthropic.claude-haiku-4-5-20251001-v1:0", regional},
		{bedrock, "anthropic.claude-haiku-4-5", regional},
		{vertex + "global", "claude-haiku-4-5@20251001", global},
		{vertex + "eu", "claude-haiku-4-5", regional},
		{"https://acme.services.ai.azure.com/anthropic", "claude-haiku-4-5", regional},
		{"https://llm.example.com", "apac.anthropic.claude-haiku-4-5", regional},
		{"https://llm.example.com", "claude-haiku-4-5@20251001", regional},
		{"https://llm.example.com", "claude-haiku-4-5", global},
	} {
		if model, problems := modelAt(t, "anthropic", c.address, c.id); len(problems) > 0 || model.Price.Rates != c.want || model.ContextTokens != 200_000 {
			t.Errorf("%s at %s is %+v, %v", c.id, c.address, model, problems)
		}
	}
	for _, c := range []struct{ kind, address, id string }{
		{"anthropic", bedrock, "us-gov.anthropic.claude-haiku-4-5"},
		{"anthropic", "https://bedrock-mantle.us-gov-west-1.api.aws/anthropic", "anthropic.claude-haiku-4-5"},
		{"openai", "https://bedrock-mantle.us-east-1.api.aws/openai/v1", "openai.gpt-6.2-sol"},
		{"openai", "https://acme.openai.azure.com/openai/v1", "gpt-6.2-sol"},
	} {
		_, problems := modelAt(t, c.kind, c.address, c.id)
		wantOneProblem(t, problems, "has no price", "does not say what")
	}
}
