package server

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"agentfleet/server/api"
	"agentfleet/server/service"
	"agentfleet/server/trigger"
	"agentfleet/server/web"
)

const (
	headerTimeout = 10 * time.Second
	idleTimeout   = 2 * time.Minute
	maxHeader     = 64 << 10
	// requestGrace is how long a stopping server waits for the requests in hand.
	requestGrace = 5 * time.Second
)

// serveAPI listens where the settings say, or for a one-shot command on any free port.
func (f *fleet) serveAPI(ctx context.Context) (err error) {
	f.address.Token = rand.Text()
	listen, lasting := "127.0.0.1:0", ""
	if f.role.staysUp() {
		listen = f.Settings.Listen
		if lasting, err = f.lastingToken(); err != nil {
			return err
		}
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", listen)
	if err != nil {
		return fmt.Errorf("%w; choose another address with --listen", err)
	}
	listening := listener.Addr().(*net.TCPAddr)
	f.address.URL, f.private = localURL(listening), listening.IP.IsLoopback()

	closing := make(chan struct{})
	handler := api.NewHandler(api.Config{
		Service: f.service, Triggers: f.triggers.List, Version: f.Version, Closing: closing, Log: f.Log,
		Auth: service.Authenticator{Tokens: []string{f.address.Token, lasting}, ReadToken: f.Settings.ReadToken},
	})
	if f.role.staysUp() {
		handler = f.withPagesAndHooks(handler, lasting)
	}
	server := f.httpServer(handler)
	f.launch(ctx, func(ctx context.Context) error {
		served := make(chan error, 1)
		go func() { served <- server.Serve(listener) }()
		select {
		case err := <-served:
			return err
		case <-ctx.Done():
		}
		close(closing)
		grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), requestGrace)
		defer cancel()
		if server.Shutdown(grace) != nil {
			return server.Close()
		}
		return nil
	})
	if f.role != reader && f.role != blank {
		f.publish(ctx)
	}
	return nil
}

func (f *fleet) httpServer(handler http.Handler) *http.Server {
	return &http.Server{
		Handler: handler, ReadHeaderTimeout: headerTimeout, IdleTimeout: idleTimeout, MaxHeaderBytes: maxHeader,
		ErrorLog: slog.NewLogLogger(f.Log.Handler(), slog.LevelWarn),
	}
}

// withPagesAndHooks shares the listener. Each of the three checks its own callers: by token, session or signature.
func (f *fleet) withPagesAndHooks(v1 http.Handler, token string) http.Handler {
	cfg := web.Config{Service: f.service, Workspace: f.Workspace, Plan: f.planOptions(), Settings: f.Settings, Version: f.Version, Log: f.Log}
	if cfg.Settings.Token = token; f.role == Serve {
		cfg.EditableDir = f.Dir
	}
	f.pages = web.New(cfg)
	hooks := f.triggers.Handler()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case strings.HasPrefix(r.URL.Path+"/", "/v1/"):
			v1.ServeHTTP(w, r)
		case strings.HasPrefix(r.URL.Path, trigger.HooksPath):
			hooks.ServeHTTP(w, r)
		default:
			f.pages.ServeHTTP(w, r)
		}
	})
}

func (f *fleet) lastingToken() (string, error) {
	if f.Settings.Token != "" {
		return f.Settings.Token, nil
	}
	f.Log.Info("no token is set, so the API takes the one in a file", "file", f.state.tokenFile())
	return f.state.token()
}

// publish may fail, as a dispatcher in a container often has a read-only workspace.
func (f *fleet) publish(ctx context.Context) {
	path, err := f.state.publish(ctx, owner{Address: f.address, Role: f.role, Embedded: f.Settings.Embedded(), PID: os.Getpid()})
	if err != nil {
		f.Log.Warn("commands in this workspace need the server setting to find this process", "error", err)
		return
	}
	f.onClose(func() error {
		os.Remove(path)
		return nil
	})
}

// localURL is where this machine reaches a listener, which may be on every interface.
func localURL(listening *net.TCPAddr) string {
	address := *listening
	if address.IP.IsUnspecified() {
		address.IP = net.IPv4(127, 0, 0, 1)
	}
	return "http://" + address.String()
}
