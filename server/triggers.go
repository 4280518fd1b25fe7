package server

import (
	"context"
	"net/http"
	"os"
	"strings"

	"agentfleet/dispatcher/plan"
	"agentfleet/internal/store"
	"agentfleet/server/trigger"
)

func (f *fleet) makeTriggers(context.Context) error {
	f.triggers = trigger.New(trigger.Config{
		Setup: trigger.Setup{
			Dir: f.Dir, Workspace: f.Workspace, Settings: f.Settings,
			Plan: plan.Options{Getenv: os.Getenv, KeysElsewhere: f.role == Dispatcher},
		},
		Store: f.store, Dispatcher: f.dispatcher, Events: f.queue, Serving: f.role.staysUp(), Log: f.Log,
	})
	return nil
}

func (f *fleet) startTriggers(ctx context.Context) error {
	if f.role.staysUp() {
		f.launch(ctx, f.triggers.Run)
	}
	return nil
}

// recoverStore takes over an embedded store. A one-shot command leaves no news of its own batches, which
// a later serve would act on, but does of a batch that it completes for a serve that died.
func (f *fleet) recoverStore(ctx context.Context) error {
	last, err := f.store.Mode(ctx)
	if err != nil {
		return err
	}
	f.store.KeepNews(last == store.ModeServe)
	defer f.store.KeepNews(f.role.staysUp())
	return f.dispatcher.Recover(ctx, f.role == Serve)
}

// withHooks lets signed deliveries past the token check of rest.
func (f *fleet) withHooks(rest http.Handler) http.Handler {
	if !f.role.staysUp() {
		return rest
	}
	hooks := f.triggers.Handler()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, trigger.HooksPath) {
			hooks.ServeHTTP(w, r)
		} else {
			rest.ServeHTTP(w, r)
		}
	})
}
