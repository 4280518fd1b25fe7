// Package web serves the pages: HTML and SVG drawn on the server, with one stylesheet and one script.
// It keeps nothing that another dispatcher would need, so any of them can answer any request.
package web

import (
	"crypto/sha256"
	"embed"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"agentfleet/config"
	"agentfleet/internal/output/report"
	"agentfleet/protocol"
	"agentfleet/server/service"
)

// Config is what the pages show, and to whom.
type Config struct {
	Service *service.Service
	// Settings gives the tokens and the addresses. Its Token must be set.
	Settings config.Settings
	Version  string
	Log      *slog.Logger
}

// Site is the pages' handler.
type Site struct {
	Config
	auth    service.Authenticator
	routes  *http.ServeMux
	public  url.URL
	link    oneTimeLink
	digests *lru.Cache[string, *digestSlot]
}

//go:embed templates static
var files embed.FS

// stylesheet is served as app.css. It ends with the rules that a batch's page shares with the HTML report.
var stylesheet = sync.OnceValue(func() string {
	own, _ := files.ReadFile("static/app.css") // Reading an embedded file cannot fail.
	return string(own) + report.BriefingCSS
})

// assetVersion lets browsers keep the stylesheet and the script until they change.
var assetVersion = sync.OnceValue(func() string {
	script, _ := files.ReadFile("static/app.js") // Reading an embedded file cannot fail.
	return fmt.Sprintf("%.6x", sha256.Sum256(append(script, stylesheet()...)))
})

// visit is one request, and who made it.
type visit struct {
	*http.Request
	site *Site
	w    http.ResponseWriter
	who  service.Principal
}

// New returns the pages.
func New(cfg Config) *Site {
	s := &Site{Config: cfg, routes: http.NewServeMux()}
	s.digests, _ = lru.New[string, *digestSlot](keptDigests) // Only a size below one is an error.
	s.auth = service.Authenticator{Tokens: []string{cfg.Settings.Token}, ReadToken: cfg.Settings.ReadToken}
	if public, err := url.Parse(cfg.Settings.PublicURL); err == nil {
		s.public = *public
	}
	s.route(service.NoAccess, maxSmallForm, map[string]func(*visit) error{
		"GET /static/{name}":  (*visit).asset,
		"GET /sign-in/{code}": (*visit).signInByLink,
		"POST /sign-in":       (*visit).signIn,
		"POST /sign-out":      (*visit).signOut,
	})
	s.route(service.ReadAccess, 0, map[string]func(*visit) error{
		"GET /{$}":                          (*visit).batches,
		"GET /batches":                      (*visit).batches,
		"GET /batches/{id}":                 (*visit).batch,
		"GET /batches/{id}/findings":        (*visit).findings,
		"GET /batches/{id}/report/{format}": (*visit).report,
		"GET /runs":                         (*visit).runs,
		"GET /runs/{id}":                    (*visit).run,
		"GET /runs/{id}/transcripts":        (*visit).transcripts,
		"GET /runs/{id}/artifacts/{name}":   (*visit).artifact,
		"GET /tickets":                      (*visit).ticket,
		"GET /approvals":                    (*visit).approvals,
		"GET /chat":                         (*visit).chats,
		"GET /chat/{id}":                    (*visit).chat,
		"GET /spend":                        (*visit).spend,
		"GET /workers":                      (*visit).workers,
		"GET /agents":                       (*visit).agents,
		"GET /pipelines":                    (*visit).pipelines,
		"GET /pipelines/{name...}":          (*visit).pipeline,
		"/":                                 (*visit).unknownPage,
	})
	s.route(service.FullAccess, maxForm, map[string]func(*visit) error{
		"GET /batches/new":          (*visit).newBatch,
		"POST /batches/{id}/resume": (*visit).resumeBatch,
		"POST /batches/{id}/retry":  (*visit).retryBatch,
		"POST /batches/{id}/cancel": (*visit).cancelBatch,
		"POST /runs/{id}/resume":    (*visit).resumeRun,
		"POST /runs/{id}/retry":     (*visit).retryRun,
		"POST /runs/{id}/cancel":    (*visit).cancelRun,
		"POST /runs/{id}/decide":    (*visit).decide,
		"POST /runs/{id}/settle":    (*visit).settleWrite,
		"POST /writes/apply":        (*visit).applyWrites,
		"POST /writes/reject":       (*visit).rejectWrites,
		"POST /chat":                (*visit).startChat,
		"POST /chat/{id}":           (*visit).say,
		"POST /chat/{id}/resume":    (*visit).resumeChat,
		"POST /chat/{id}/cancel":    (*visit).cancelChatTurn,
		"GET /editor":               (*visit).newPipeline,
		"POST /editor/check":        (*visit).checkPipeline,
		"POST /editor/save":         (*visit).savePipeline,
	})
	s.route(service.FullAccess, maxUpload, map[string]func(*visit) error{
		"POST /batches/preview": (*visit).previewBatch,
		"POST /batches":         (*visit).startBatch,
	})
	return s
}

// The limits on a request's body. An upload is held in memory, since a container may have no folder to write to.
const (
	maxSmallForm = 16 << 10
	maxForm      = 8 << 20
	maxUpload    = 128 << 20
)

func (s *Site) route(least service.Access, maxBody int64, handlers map[string]func(*visit) error) {
	for pattern, serve := range handlers {
		s.routes.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			v := &visit{Request: r, site: s, w: w, who: s.principalOf(r)}
			v.who.Local = v.isLocal()
			err := v.who.Require(least)
			switch {
			case err == nil:
				if err = v.readForm(maxBody); err == nil {
					err = serve(v)
				}
			case v.who.Access == service.NoAccess:
				w.Header().Set("Connection", "close")
				err = v.askForToken(v.URL.RequestURI(), "")
			default:
				err = protocol.Refuse(protocol.Forbidden, "You are signed in with the read-only token, which can change and start nothing.")
			}
			if err != nil {
				v.refuse(err)
			}
		})
	}
}

// readForm parses the whole form before any handler runs, so that no handler acts on a partly read form.
func (v *visit) readForm(maxBody int64) error {
	if v.Method != http.MethodPost || maxBody == 0 {
		return nil
	}
	v.Body = http.MaxBytesReader(v.w, v.Body, maxBody)
	err := v.ParseForm()
	if err == nil {
		err = v.ParseMultipartForm(maxBody)
	}
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return protocol.Refuse(protocol.TooLarge, "This form takes at most %d KiB. The agentfleet command takes larger files.", maxBody>>10)
	}
	if err != nil && !errors.Is(err, http.ErrNotMultipart) {
		return protocol.Refuse(protocol.Invalid, "The form cannot be read: %v", err)
	}
	return nil
}

func (v *visit) asset() error {
	v.w.Header().Set("Cache-Control", "no-cache")
	// During an upgrade, an older dispatcher may be asked for a newer one's version.
	if v.FormValue("v") == assetVersion() {
		v.w.Header().Set("Cache-Control", "max-age=31536000, immutable")
	}
	if name := v.PathValue("name"); name == "app.css" {
		http.ServeContent(v.w, v.Request, name, time.Time{}, strings.NewReader(stylesheet()))
	} else {
		http.ServeFileFS(v.w, v.Request, files, "static/"+url.PathEscape(name))
	}
	return nil
}

func (*visit) unknownPage() error {
	return protocol.Refuse(protocol.NotFound, "There is no such page.")
}
