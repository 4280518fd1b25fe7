// Package api is the /v1 HTTP API over the service, and the client that the CLI reaches it with.
package api

import (
	"context"
	"log/slog"
	"net/http"
	"strings"

	"agentfleet/protocol"
	"agentfleet/server/service"
)

// Config is what the API serves, and to whom.
type Config struct {
	Service  *service.Service
	Triggers func(context.Context) ([]protocol.TriggerInfo, error)
	Auth     service.Authenticator
	Version  string
	// Closing ends the event streams when it is closed, since a server that shuts down waits for them.
	Closing <-chan struct{}
	Log     *slog.Logger
}

// About identifies a server.
type About struct {
	Version string `json:"version"`
	// Format is the protocol.Version of its messages and records.
	Format int `json:"format"`
}

// Retried is the reply to retrying a batch.
type Retried struct {
	protocol.BatchView
	Retried int `json:"retried"`
}

type handler struct{ Config }

// endpoint writes its own reply, or returns an error before it has written anything.
type endpoint func(http.ResponseWriter, *http.Request) error

// routes is held against openapi.json by a test.
func (h handler) routes() map[string]endpoint {
	return map[string]endpoint{
		"GET /v1":              h.about,
		"GET /v1/openapi.json": serveDocument,

		"POST /v1/runs":                 h.submitRun,
		"GET /v1/runs":                  h.listRuns,
		"GET /v1/runs/{id}":             h.showRun,
		"GET /v1/runs/{id}/transcripts": h.transcripts,
		"GET /v1/runs/{id}/events":      h.events(h.runProgress),
		"POST /v1/runs/{id}/resume":     h.resumeRun,
		"POST /v1/runs/{id}/retry":      h.retryRun,
		"POST /v1/runs/{id}/cancel":     h.cancelRun,

		"GET /v1/approvals":          h.listApprovals,
		"POST /v1/runs/{id}/approve": h.decide(true),
		"POST /v1/runs/{id}/reject":  h.decide(false),
		"POST /v1/runs/{id}/settle":  h.settle,

		"GET /v1/runs/{id}/audit":            h.audit,
		"GET /v1/runs/{id}/artifacts/{name}": h.artifact,

		"POST /v1/batches":             h.submitBatch,
		"GET /v1/batches":              h.listBatches,
		"GET /v1/batches/{id}":         h.showBatch,
		"GET /v1/batches/{id}/tickets": h.listTickets,
		"GET /v1/batches/{id}/events":  h.events(h.batchProgress),
		"POST /v1/batches/{id}/resume": h.resumeBatch,
		"POST /v1/batches/{id}/retry":  h.retryBatch,
		"POST /v1/batches/{id}/cancel": h.cancelBatch,

		"POST /v1/chats":               h.startChat,
		"GET /v1/chats":                h.listChats,
		"GET /v1/chats/{id}":           h.showChat,
		"GET /v1/chats/{id}/turns":     h.listTurns,
		"POST /v1/chats/{id}/messages": h.say,
		"POST /v1/chats/{id}/resume":   h.resumeChat,
		"POST /v1/chats/{id}/cancel":   h.cancelTurn,

		"GET /v1/writes":                   h.openWrites,
		"GET /v1/batches/{id}/writes":      h.batchWrites,
		"GET /v1/runs/{id}/writes":         h.runWrites,
		"POST /v1/runs/{id}/writes/apply":  decideWrite(h.Service.ApplyWrite),
		"POST /v1/runs/{id}/writes/reject": decideWrite(h.Service.RejectWrite),

		"GET /v1/pipelines":              h.listPipelines,
		"GET /v1/pipelines/{name...}":    h.showPipeline,
		"GET /v1/agents":                 h.listAgents,
		"GET /v1/definitions":            h.definitions,
		"GET /v1/skills":                 h.listSkills,
		"POST /v1/skills/{name}/disable": h.disableSkill(true),
		"POST /v1/skills/{name}/enable":  h.disableSkill(false),
		"GET /v1/spend":                  h.spend,
		"GET /v1/workers":                h.listWorkers,
		"GET /v1/triggers":               h.listTriggers,
		"GET /v1/calls":                  h.calls,
	}
}

// NewHandler returns the API. No path answers without a token.
func NewHandler(cfg Config) http.Handler {
	h := handler{cfg}
	mux, routes := http.NewServeMux(), h.routes()
	routes["/"] = unknownEndpoint
	for pattern, serve := range routes {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			if err := serve(w, r); err != nil {
				h.refuse(w, r, err)
			}
		})
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		who, needed := h.Auth.ByToken(bearerToken(r)), service.FullAccess
		if who.Access == service.NoAccess {
			w.Header().Set("WWW-Authenticate", "Bearer")
			// Keeping the connection would mean reading a stranger's body to its end.
			w.Header().Set("Connection", "close")
		}
		if r.Method == http.MethodGet || r.Method == http.MethodHead {
			needed = service.ReadAccess
		}
		if err := who.Require(needed); err != nil {
			h.refuse(w, r, err)
			return
		}
		mux.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), callerKey{}, who)))
	})
}

type callerKey struct{}

// caller returns the principal whose token came with the request.
func caller(r *http.Request) service.Principal {
	who, _ := r.Context().Value(callerKey{}).(service.Principal)
	return who
}

func bearerToken(r *http.Request) string {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(token)
}

func (h handler) about(w http.ResponseWriter, _ *http.Request) error {
	return reply(w, http.StatusOK, About{Version: h.Version, Format: protocol.Version})
}

func unknownEndpoint(_ http.ResponseWriter, r *http.Request) error {
	return protocol.Refuse(protocol.NotFound, "there is no %s %q; GET /v1/openapi.json lists what there is", r.Method, r.URL.Path)
}
