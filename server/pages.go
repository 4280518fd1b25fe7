package server

import (
	"net"
	"net/http"
	"os"
	"strings"

	"agentfleet/dispatcher/plan"
	"agentfleet/server/web"
)

// withPages serves the web pages beside the API. A one-shot command has none.
func (f *fleet) withPages(api http.Handler, token string, listening net.Addr) http.Handler {
	if !f.role.staysUp() {
		return api
	}
	cfg := web.Config{
		Dispatcher: f.dispatcher, Workspace: f.Workspace, Plan: plan.Options{Getenv: os.Getenv, KeysElsewhere: f.role == Dispatcher},
		Settings: f.Settings, Version: f.Version, Log: f.Log,
	}
	if cfg.Settings.Token = token; f.role == Serve {
		cfg.EditableDir = f.Dir
	}
	f.pages, f.private = web.New(cfg), listening.(*net.TCPAddr).IP.IsLoopback()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path+"/", "/v1/") {
			api.ServeHTTP(w, r)
		} else {
			f.pages.ServeHTTP(w, r)
		}
	})
}

// SignInLink gives an address that signs one browser in, once. It is empty unless this is Serve. It is also
// empty if other machines could use it and no person is there to be told, since output is often kept as a log.
func (s *Service) SignInLink(toPerson bool) string {
	f := s.fleet
	if f.role != Serve || !f.private && !toPerson {
		return ""
	}
	return f.address.URL + f.pages.SignInPath()
}
