package server

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"agentfleet/protocol"
	"agentfleet/server/api"
	"agentfleet/server/service"
	"agentfleet/server/statedir"
	"agentfleet/server/trigger"
	"agentfleet/server/web"
)

const (
	headerTimeout = 10 * time.Second
	idleTimeout   = 2 * time.Minute
	maxHeader     = 64 << 10
	// requestGrace is how long a stopping server waits for the requests in progress.
	requestGrace = 5 * time.Second
)

// serveAPI listens where the settings say, or for a one-shot command on any free port.
func (p *Process) serveAPI(ctx context.Context) (err error) {
	p.address.Token = rand.Text()
	listen, permanent := "127.0.0.1:0", ""
	if p.Role.StaysUp() {
		listen = p.Settings.Listen
		if permanent, err = p.permanentToken(); err != nil {
			return err
		}
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", listen)
	if err != nil {
		return fmt.Errorf("%w; choose another address with --listen", err)
	}
	listening := listener.Addr().(*net.TCPAddr)
	p.address.URL, p.private = localURL(listening), listening.IP.IsLoopback()

	closing := make(chan struct{})
	auth := service.Authenticator{Store: p.store, Tokens: []string{p.address.Token, permanent}, ReadToken: p.Settings.ReadToken}
	handler := api.NewHandler(api.Config{Service: p.service, Triggers: p.triggers.List, Auth: auth, Version: p.Version, Closing: closing, Log: p.Log})
	if p.Role.StaysUp() {
		handler = p.withPagesAndHooks(handler, auth, permanent)
	}
	server := &http.Server{Handler: handler, ReadHeaderTimeout: headerTimeout}
	server.RegisterOnShutdown(func() { close(closing) })
	p.serveHTTP(ctx, server, listener, requestGrace)
	if p.Role != Reader && p.Role != Blank {
		p.publish(ctx)
	}
	return nil
}

// serveHTTP serves until the process closes, and then gives the requests in progress the grace period to finish.
func (p *Process) serveHTTP(ctx context.Context, server *http.Server, listener net.Listener, grace time.Duration) {
	server.IdleTimeout, server.MaxHeaderBytes = idleTimeout, maxHeader
	server.ErrorLog = slog.NewLogLogger(p.Log.Handler(), slog.LevelWarn)
	p.launch(ctx, func(ctx context.Context) error {
		served := make(chan error, 1)
		go func() { served <- server.Serve(listener) }()
		select {
		case err := <-served:
			return err
		case <-ctx.Done():
		}
		stopping, cancel := context.WithTimeout(context.WithoutCancel(ctx), grace)
		defer cancel()
		if server.Shutdown(stopping) != nil {
			return server.Close()
		}
		return nil
	})
}

// withPagesAndHooks serves the API, the pages and the webhooks on one listener.
// Each checks its own callers: by token, session or signature.
func (p *Process) withPagesAndHooks(v1 http.Handler, auth service.Authenticator, token string) http.Handler {
	cfg := web.Config{Service: p.service, Auth: auth, Settings: p.Settings, Version: p.Version, Log: p.Log}
	cfg.Settings.Token = token
	p.pages = web.New(cfg)
	hooks := p.triggers.Handler()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case strings.HasPrefix(r.URL.Path+"/", "/v1/"):
			v1.ServeHTTP(w, r)
		case strings.HasPrefix(r.URL.Path, trigger.HooksPath):
			hooks.ServeHTTP(w, r)
		default:
			p.pages.ServeHTTP(w, r)
		}
	})
}

func (p *Process) permanentToken() (string, error) {
	if protocol.IsPersonal(p.Settings.Token) || protocol.IsPersonal(p.Settings.ReadToken) {
		return "", errors.New("the token or read_token setting holds a person's token, which would then see all teams and could not be revoked; " +
			"unset it here, or give the server a token of its own")
	}
	if p.Settings.Token != "" {
		return p.Settings.Token, nil
	}
	p.Log.Info("no token is set, so the API takes the one in a file", "file", p.state.TokenFile())
	return p.state.Token()
}

// publish only logs a failure, since a dispatcher in a container often has a read-only workspace.
func (p *Process) publish(ctx context.Context) {
	path, err := p.state.Publish(ctx, statedir.Host{Address: p.address, Role: string(p.Role), Embedded: p.Settings.Embedded(), PID: os.Getpid()})
	if err != nil {
		p.Log.Warn("commands in this workspace need the server setting to find this process", "error", err)
		return
	}
	p.onStop(func() { os.Remove(path) })
}

// localURL is where this machine reaches a listener, which may be on every interface.
func localURL(listening *net.TCPAddr) string {
	address := *listening
	if address.IP.IsUnspecified() {
		address.IP = net.IPv4(127, 0, 0, 1)
	}
	return "http://" + address.String()
}

// SignInLink returns an address that signs one browser in, once. Only the Serve role has such a link. There is
// also none if other machines could use it and the output does not go to a person, since output is often logged.
func (p *Process) SignInLink(toPerson bool) string {
	if p.Role != Serve || !p.private && !toPerson {
		return ""
	}
	return p.address.URL + p.pages.SignInPath()
}
