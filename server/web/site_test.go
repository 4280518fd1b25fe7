package web_test

import (
	"bytes"
	"io"
	"log/slog"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"agentfleet/config"
	"agentfleet/dispatcher"
	"agentfleet/internal/store"
	"agentfleet/internal/store/engine/memory"
	"agentfleet/protocol"
	"agentfleet/server/service"
	"agentfleet/server/web"
)

const (
	token     = "the-operators-token"
	readToken = "the-viewers-token"
)

// browser is a visitor to a dispatcher that stores work and runs none.
type browser struct {
	testing.TB
	dir    string
	fleet  service.Config
	config web.Config
	site   *web.Site
	cookie string
}

func newBrowser(t testing.TB) browser {
	t.Helper()
	records, err := store.Open(t.Context(), memory.New())
	check(t, err)
	dir, log, getenv := t.TempDir(), slog.New(slog.DiscardHandler), func(string) string { return "" }
	fleet := service.Config{
		Store: records, Dispatcher: dispatcher.New(dispatcher.Config{Store: records, Log: log}),
		Workspace: func() *config.Workspace { return config.Load(dir) }, EditableDir: dir, Getenv: getenv, BatchConcurrency: 4, Log: log,
	}
	return browser{TB: t, dir: dir, fleet: fleet, config: web.Config{
		Service: service.New(fleet), Auth: service.Authenticator{Store: records, Tokens: []string{token}, ReadToken: readToken}, Log: log,
		Settings: config.Settings{Token: token, PublicURL: "https://fleet.example.com"},
	}}.elsewhere(func(*web.Config) {})
}

// elsewhere is the same browser at another dispatcher of the fleet.
func (b browser) elsewhere(change func(*web.Config)) browser {
	change(&b.config)
	b.site = web.New(b.config)
	return b
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (b browser) write(name, text string) {
	b.Helper()
	path := filepath.Join(b.dir, name)
	check(b.TB, os.MkdirAll(filepath.Dir(path), 0o755))
	check(b.TB, os.WriteFile(path, []byte(text), 0o644))
}

type page struct {
	testing.TB
	*httptest.ResponseRecorder
	line string
}

// visit makes a request such as "GET /runs". A form's "tickets" is sent as a file.
func (b browser) visit(line string, form url.Values, headers ...string) page {
	b.Helper()
	var body bytes.Buffer
	parts := multipart.NewWriter(&body)
	for name, values := range form {
		for _, value := range values {
			if name == "tickets" {
				file, _ := parts.CreateFormFile(name, "export.csv")
				_, _ = io.WriteString(file, value)
			} else {
				check(b.TB, parts.WriteField(name, value))
			}
		}
	}
	check(b.TB, parts.Close())
	method, path, _ := strings.Cut(line, " ")
	request := httptest.NewRequest(method, path, &body)
	request.Host, request.RemoteAddr = "127.0.0.1:7420", "127.0.0.1:50000"
	request.Header.Set("Content-Type", parts.FormDataContentType())
	request.Header.Set("Cookie", b.cookie)
	for _, header := range headers {
		switch name, value, _ := strings.Cut(header, ": "); name {
		case "Host":
			request.Host = value
		case "Peer":
			request.RemoteAddr = value
		default:
			request.Header.Set(name, value)
		}
	}
	reply := page{b.TB, httptest.NewRecorder(), line}
	b.site.ServeHTTP(reply.ResponseRecorder, request)
	return reply
}

func (b browser) get(path string) page {
	b.Helper()
	return b.visit("GET "+path, nil).is(http.StatusOK)
}

func (b browser) keeping(p page) browser {
	b.cookie, _, _ = strings.Cut(p.Header().Get("Set-Cookie"), ";")
	return b
}

func (b browser) signedIn(token string) browser {
	b.Helper()
	return b.keeping(b.visit("POST /sign-in", url.Values{"token": {token}}).is(http.StatusSeeOther))
}

func batchForm(csv string) url.Values {
	return url.Values{"tickets": {"Issue key,Summary,Status\n" + csv}, "name": {"sprint-scan"}, "dry_run": {"on"}}
}

// startBatch returns the batch's id.
func (b browser) startBatch(form url.Values) string {
	b.Helper()
	return strings.TrimPrefix(b.visit("POST /batches", form).is(http.StatusSeeOther).Header().Get("Location"), "/batches/")
}

func (b browser) wantBatches(count int) []protocol.BatchView {
	b.Helper()
	batches, err := b.config.Service.ListBatches(b.Context(), service.Process, protocol.Page{Limit: 100})
	check(b.TB, err)
	if len(batches) != count {
		b.Fatalf("there are %d batches, want %d", len(batches), count)
	}
	return batches
}

func (p page) is(status int) page {
	p.Helper()
	if p.Code != status {
		p.Fatalf("%s: got HTTP %d, want %d:\n%s", p.line, p.Code, status, p.Body)
	}
	return p
}

func (p page) has(texts ...string) page {
	p.Helper()
	for _, text := range texts {
		if !strings.Contains(p.Body.String(), text) {
			p.Errorf("%s lacks %q:\n%s", p.line, text, p.Body)
		}
	}
	return p
}

func (p page) lacks(texts ...string) page {
	p.Helper()
	for _, text := range texts {
		if strings.Contains(p.Body.String(), text) {
			p.Errorf("%s has %q:\n%s", p.line, text, p.Body)
		}
	}
	return p
}

func (p page) sets(header, text string) page {
	p.Helper()
	if got := p.Header().Get(header); !strings.Contains(got, text) {
		p.Errorf("%s: %s is %q, want %q in it", p.line, header, got, text)
	}
	return p
}
