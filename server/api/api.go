// Package api is the /v1 HTTP API over the service, and the client that the CLI reaches it with.
//
// Each operation is declared once, in the file of its noun, with one of the functions in operation.go.
// The server's route, the client's request and openapi.json all come from that declaration.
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
	Triggers func(context.Context, service.Principal) ([]protocol.TriggerInfo, error)
	Auth     service.Authenticator
	Version  string
	// Closing is closed to end the event streams, because a server that shuts down waits for its open requests.
	Closing <-chan struct{}
	Log     *slog.Logger
}

// NewHandler returns the API. No path answers without a token.
func NewHandler(cfg Config) http.Handler {
	mux := http.NewServeMux()
	for _, rt := range append([]route{{pattern: "/", role: protocol.Viewer, serve: unknownRoute}}, routes...) {
		mux.HandleFunc(rt.pattern, func(w http.ResponseWriter, r *http.Request) {
			err := caller(r).Require(rt.leastRole())
			if err == nil {
				err = rt.serve(request{Request: r, Config: cfg, w: w, ctx: r.Context(), who: caller(r), id: r.PathValue("id")})
			}
			if err != nil {
				cfg.refuse(w, r, err)
			}
		})
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		who, err := cfg.Auth.ByToken(r.Context(), bearerToken(r))
		if err != nil {
			w.Header().Set("WWW-Authenticate", "Bearer")
			// Keeping the connection would mean reading an unknown caller's body to its end.
			w.Header().Set("Connection", "close")
			cfg.refuse(w, r, err)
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

func unknownRoute(r request) error {
	return protocol.Refuse(protocol.NotFound, "there is no %s %q; GET /v1/openapi.json lists what there is", r.Method, r.URL.Path)
}
