//go:build unix

package provider_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"agentfleet/config"
	"agentfleet/protocol"
	"agentfleet/worker/model"
	"agentfleet/worker/model/provider"
)

// route is what a cloud or a gateway demands of a request, and what its recipe must resolve to.
type route struct {
	path, id string
	// headers must arrive with these values. KEY stands for the key that is valid now.
	headers map[string]string
	// expired answers a stale token, on a route whose key comes from a command.
	expiredStatus int
	expiredBody   string

	input   protocol.Money
	economy protocol.Tier
}

var (
	bearer = map[string]string{"Authorization": "Bearer KEY"}
	// routes are named as the recipes name their providers.
	routes = map[string]route{
		"bedrock": {
			path: "/anthropic/v1/messages", id: "anthropic.claude-sonnet-5-6", headers: bearer,
			expiredStatus: 403, expiredBody: `{"Message":"Bearer Token has expired"}`, input: 22 * protocol.Dollar / 10,
		},
		"vertex": {
			path: "/v1/projects/my-project/locations/global/publishers/anthropic/models/claude-haiku-4-5@20251001:rawPredict", headers: bearer,
			expiredStatus: 401, expiredBody: `[{"error":{"code":401,"status":"UNAUTHENTICATED"}}]`, input: protocol.Dollar,
		},
		"foundry": {
			path: "/anthropic/v1/messages", id: "claude-sonnet-5-6", headers: map[string]string{"X-Api-Key": "KEY", "Authorization": ""},
			input: 22 * protocol.Dollar / 10,
		},
		"azure": {
			path: "/openai/v1/responses", id: "my-deployment", headers: bearer,
			expiredStatus: 401, expiredBody: `{"statusCode":401,"message":"The token has expired"}`, input: 3 * protocol.Dollar, economy: protocol.TierFlex,
		},
		"gemini": {path: "/v1beta/openai/chat/completions", id: "gemini-3.8-flash", headers: bearer, input: 3 * protocol.Dollar, economy: protocol.TierFlex},
		"gateway": {
			path: "/v1/chat/completions", id: "team-model", input: 3 * protocol.Dollar,
			headers: map[string]string{"Authorization": "Bearer KEY", "X-Team": "payments", "X-Proxy-Token": "KEY"},
		},
	}
	backendPaths = map[protocol.ProviderKind]string{
		protocol.KindAnthropic: "/v1/messages", protocol.KindOpenAI: "/v1/responses", protocol.KindCompatible: "/v1/chat/completions",
	}
)

func TestTheRecipesForCompanyAccounts(t *testing.T) {
	page, err := os.ReadFile("../../../docs/accounts.md")
	if err != nil {
		t.Fatal(err)
	}
	tools := t.TempDir()
	for _, name := range []string{"python3", "gcloud", "az"} {
		if err := os.WriteFile(filepath.Join(tools, name), []byte("#!/bin/sh\n"+printsNextKey), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("PATH", tools+string(filepath.ListSeparator)+os.Getenv("PATH"))
	recipes := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(string(page), -1)
	if len(recipes) != len(routes) {
		t.Fatalf("the page has %d recipes for %d routes", len(recipes), len(routes))
	}
	for _, recipe := range recipes {
		resolved := defaultModel(t, strings.ReplaceAll(recipe[1], "PRICE", "3"))
		t.Run(resolved.Provider.Name, func(t *testing.T) {
			want := routes[resolved.Provider.Name]
			if resolved.Price.Input != want.input || resolved.Economy != want.economy {
				t.Errorf("input costs %s, and the tier is %q", resolved.Price.Input, resolved.Economy)
			}
			r := newRig(t, resolved.Provider.Kind)
			r.request.Model, r.caller = resolved, provider.New(func(string) string { return "token-1" })
			var valid atomic.Int64
			valid.Store(1)
			r.behind(func(w http.ResponseWriter, request *http.Request) bool {
				return want.admit(w, request, resolved.Provider.Kind, fmt.Sprint("token-", valid.Load()))
			})
			r.reply()
			if want.expiredStatus != 0 {
				valid.Add(1)
				r.reply()
			}
		})
	}
}

func defaultModel(t *testing.T, file string) protocol.Model {
	t.Helper()
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, config.ModelsFile), []byte(file), 0o644); err != nil {
		t.Fatal(err)
	}
	models := config.Load(dir).Models
	resolved, problems := models.Resolve(models.Default, os.Getenv)
	if problems = append(problems, models.Problems...); len(problems) > 0 {
		t.Fatal(problems)
	}
	return resolved
}

// admit checks a request, and turns it into one for the vendor's own API.
func (want route) admit(w http.ResponseWriter, request *http.Request, kind protocol.ProviderKind, key string) bool {
	refuse := func(status int, text string) bool {
		http.Error(w, text, status)
		return false
	}
	for name, value := range want.headers {
		if request.Header.Get(name) != strings.ReplaceAll(value, "KEY", key) {
			return refuse(cmp.Or(want.expiredStatus, http.StatusUnauthorized), want.expiredBody)
		}
	}
	if request.RequestURI != want.path {
		return refuse(http.StatusNotFound, request.RequestURI)
	}
	var fields map[string]json.RawMessage
	if err := json.NewDecoder(request.Body).Decode(&fields); err != nil {
		return refuse(http.StatusBadRequest, err.Error())
	}
	text := func(name string) string { return strings.Trim(string(fields[name]), `"`) }
	isVertex := want.id == ""
	if text("model") != want.id || isVertex != (text("anthropic_version") != "") || isVertex && request.Header["Anthropic-Version"] != nil {
		return refuse(http.StatusBadRequest, "the model or the version is in the wrong place")
	}
	if isVertex {
		request.Header.Set("Anthropic-Version", text("anthropic_version"))
		delete(fields, "anthropic_version")
	}
	fields["model"] = json.RawMessage(`"test-model"`)
	body, _ := json.Marshal(fields)
	request.URL.Path, request.Body, request.ContentLength = backendPaths[kind], io.NopCloser(bytes.NewReader(body)), int64(len(body))
	return true
}

func TestAModelsIDCannotLeaveVertexsPath(t *testing.T) {
	r := newRig(t, protocol.KindAnthropic)
	r.request.Model.Provider.BaseURL += "/v1/projects/p/locations/eu/publishers/anthropic/models"
	r.request.Model.ID = "../other?x#y"
	r.behind(func(w http.ResponseWriter, request *http.Request) bool {
		http.Error(w, request.RequestURI, http.StatusNotFound)
		return false
	})
	r.failure(model.Pause, false, "/eu/publishers/anthropic/models/..%2Fother%3Fx%23y:rawPredict")
}
