//go:build unix

package provider_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"agentfleet/protocol"
	"agentfleet/worker/model"
	"agentfleet/worker/model/modeltest"
	"agentfleet/worker/model/provider"
)

// printsNextKey is a script that prints token-1, token-2 and so on. It counts its runs in its working folder.
const printsNextKey = `echo >> runs; echo token-$(($(wc -l < runs)))`

// behind moves the rig's provider to a front, which passes on the requests that admit accepts, with the rig's own key.
func (r *rig) behind(admit func(http.ResponseWriter, *http.Request) bool) {
	target, _ := url.Parse(r.server.URL)
	proxy := httputil.NewSingleHostReverseProxy(target)
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if admit(w, request) {
			request.Header.Set("Authorization", "Bearer "+modeltest.Key)
			proxy.ServeHTTP(w, request)
		}
	}))
	r.Cleanup(front.Close)
	address, _ := url.Parse(r.request.Model.Provider.BaseURL)
	r.request.Model.Provider.BaseURL = front.URL + address.Path
}

// keyFrom gives the provider a command, and returns the number of times that printsNextKey has run.
func (r *rig) keyFrom(script string) (runs func() int) {
	p, dir := &r.request.Model.Provider, r.TempDir()
	p.KeyEnv, p.KeyCommand = "", &protocol.Program{Args: []string{"sh", "-c", script}, Dir: dir}
	return func() int {
		lines, _ := os.ReadFile(filepath.Join(dir, "runs"))
		return len(lines)
	}
}

func TestHeadersAreFilledInAndHidden(t *testing.T) {
	everyKind(t, func(r *rig) {
		env := map[string]string{modeltest.KeyEnv: modeltest.Key}
		r.caller = provider.New(func(name string) string { return env[name] })
		p := &r.request.Model.Provider
		p.Headers, p.HeaderEnv = map[string]string{"X-Team": "payments", "X-Proxy": "v1 ${PROXY}"}, []string{"PROXY"}
		r.failure(model.Unequipped, false, "the variable PROXY is not set")
		env["PROXY"] = "one\ntwo"
		r.failure(model.Unequipped, false, "PROXY holds a line break")
		env["PROXY"] = "Token a+b/c=d\n"
		r.reply()
		if got := r.last().Header; got.Get("X-Team") != "payments" || got.Get("X-Proxy") != "v1 Token a+b/c=d" {
			r.Errorf("sent %v", got)
		}
		r.answer(respond(403, "payments may not use Token a+b/c=d, a+b/c=d or "+modeltest.Key))
		r.failure(model.Fail, false, "payments may not use [key], [key] or [key]")
		r.answer(respond(401, ""))
		p.KeyEnv, p.Headers["Authorization"] = "", "Bearer "+modeltest.Key
		r.failure(model.Unequipped, false, "check PROXY")
	})
}

func TestTheKeysOwnHeaderIsTheOnlyOneThatCarriesIt(t *testing.T) {
	everyKind(t, func(r *rig) {
		r.request.Model.Provider.KeyHeader = "Api-Key"
		r.behind(func(_ http.ResponseWriter, request *http.Request) bool {
			if sent := request.Header; sent.Get("Api-Key") != modeltest.Key || strings.Count(fmt.Sprint(sent), modeltest.Key) != 1 || sent["Authorization"] != nil {
				r.Errorf("sent %v", sent)
			}
			return true
		})
		r.reply()
	})
}

func TestConcurrentCallsRenewARefusedKeyOnce(t *testing.T) {
	everyKind(t, func(r *rig) {
		runs := r.keyFrom(printsNextKey)
		var valid atomic.Int64
		r.behind(func(w http.ResponseWriter, request *http.Request) bool {
			accepted := request.Header.Get("Authorization") == fmt.Sprint("Bearer token-", valid.Load())
			if !accepted {
				w.WriteHeader(http.StatusUnauthorized)
			}
			return accepted
		})
		const rounds, each = 3, 10
		for range rounds {
			valid.Add(1)
			var calls sync.WaitGroup
			for range each {
				calls.Go(func() { r.reply() })
			}
			calls.Wait()
		}
		if billed := len(r.server.Requests()); runs() != rounds || billed != rounds*each {
			r.Errorf("the command ran %d times, and %d calls were billed", runs(), billed)
		}
	})
}

func TestWhichRefusalsGetANewKey(t *testing.T) {
	for _, c := range []struct {
		status   int
		body     string
		script   string
		requests int64
		class    model.Class
		billed   bool
		words    string
	}{
		{401, `token-2 is bad`, printsNextKey, 2, model.Unequipped, false, "rejected the key that its api_key_command printed"},
		{401, ``, "echo same-key", 1, model.Unequipped, false, "sign in to the right account"},
		{400, `{"error":{"type":"expired_key"}}`, printsNextKey, 2, model.Unequipped, false, "rejected the key"},
		{403, `neither token-1 nor token-2`, printsNextKey, 2, model.Fail, false, "neither [key] nor [key]"},
		{403, ``, "test ! -e runs && { " + printsNextKey + "; }", 1, model.Unequipped, false, "exit code 1"},
		{403, `{"error":{"code":"content_filter"}}`, printsNextKey, 1, model.Fail, true, "refused"},
		{400, `{"error":{"message":"Bad tools"}}`, printsNextKey, 1, model.Fail, false, "Bad tools"},
		{500, ``, printsNextKey, 1, model.Retry, true, "server error"},
	} {
		r := newRig(t, protocol.KindCompatible)
		r.keyFrom(c.script)
		var requests atomic.Int64
		r.behind(func(w http.ResponseWriter, _ *http.Request) bool {
			requests.Add(1)
			http.Error(w, c.body, c.status)
			return false
		})
		if r.failure(c.class, c.billed, c.words); requests.Load() != c.requests {
			t.Errorf("%+v took %d requests", c, requests.Load())
		}
	}
}

func TestACommandThatGivesNoKeyIsNeverQuoted(t *testing.T) {
	// The rig's checks look for the key in each message.
	const leak = "echo " + modeltest.Key + " >&2; "
	r := newRig(t, protocol.KindCompatible)
	for script, words := range map[string]string{
		leak + "echo " + modeltest.Key + "; exit 3": "exit code 3",
		leak:                                  "it printed nothing",
		"echo Welcome; echo " + modeltest.Key: "only the key, on one line",
		"printf %040000d 1":                   "only the key, on one line",
		leak + "kill -9 $$":                   "killed",
	} {
		r.keyFrom(script)
		r.failure(model.Unequipped, false, words)
	}
	r.request.Model.Provider.KeyCommand.Args = []string{"./get-key"}
	r.failure(model.Unequipped, false, "a path starts from the folder of models.yaml")
	if sent := len(r.server.Requests()); sent > 0 {
		t.Errorf("%d requests were sent", sent)
	}
}

func TestACommandHasTheWorkersEnvironmentWithoutTheFleetsSecrets(t *testing.T) {
	t.Setenv("CLOUD_PROFILE", modeltest.Key)
	t.Setenv("AGENTFLEET_TOKEN", "admin")
	t.Setenv("OPENAI_API_KEY", "other")
	r := newRig(t, protocol.KindCompatible)
	r.keyFrom(`echo "$CLOUD_PROFILE$AGENTFLEET_TOKEN$OPENAI_API_KEY"`)
	r.request.Model.Provider.KeyCommand.Dir += "/only-on-the-dispatcher"
	r.reply()
}
