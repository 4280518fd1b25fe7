// Package server assembles a fleet in a process, and connects a command to the fleet of its workspace.
package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"sync"
	"time"

	"agentfleet/config"
	"agentfleet/dispatcher"
	"agentfleet/dispatcher/plan"
	"agentfleet/internal/queue/nats"
	"agentfleet/internal/store"
	"agentfleet/internal/telemetry"
	"agentfleet/internal/telemetry/monitor"
	"agentfleet/protocol"
	"agentfleet/server/api"
	"agentfleet/server/service"
	"agentfleet/server/trigger"
	"agentfleet/server/web"
	"agentfleet/worker"
	"agentfleet/worker/model/provider"
	"agentfleet/worker/tool/finder"
	"agentfleet/worker/traced"
)

// Role is the part that a process plays.
type Role string

// The roles of a process that stays up.
const (
	// Serve is a dispatcher and a worker in one.
	Serve      Role = "serve"
	Dispatcher Role = "dispatcher"
	Worker     Role = "worker"
)

// The roles of a one-shot command that runs a fleet of its own.
const (
	// command runs the work that it was asked for, and lets other commands watch.
	command Role = "command"
	// reader has no worker, so it cannot spend. It is soon gone, so others wait for it.
	reader Role = "reader"
	// poster is a reader that stays while it applies writes, and so lets other commands join.
	poster Role = "poster"
	// blank has no state at all.
	blank Role = "blank"
)

func (r Role) staysUp() bool { return r == Serve || r == Dispatcher || r == Worker }
func (r Role) works() bool   { return r == Serve || r == Worker || r == command }

// Options say which workspace a process belongs to and how it is set up.
type Options struct {
	Dir      string
	Settings config.Settings
	Version  string
	Log      *slog.Logger
}

// Workspace reads the definitions afresh, so that edits apply without a restart.
func (o Options) Workspace() *config.Workspace { return config.Load(o.Dir, config.PersonalDir()) }

// fleet is the parts that one process runs.
type fleet struct {
	Options
	role  Role
	state stateDir

	store      *store.Store
	queue      *nats.Queue
	dispatcher *dispatcher.Dispatcher
	service    *service.Service
	triggers   *trigger.Service
	worker     *worker.Worker
	tracer     telemetry.Tracer
	monitor    *monitor.Monitor
	address    api.Address
	pages      *web.Site
	// private is set when only this machine can reach the pages.
	private bool
	// drain stops the worker, once its calls in flight are saved.
	drain func() error
	// failed is closed when a part stops by itself; close then gives the cause.
	failed  chan struct{}
	fail    func()
	closers []func() error
}

// start brings the parts up in order, so that close takes them down in reverse: the worker while the
// dispatcher can still apply its results, and the API while it can still be asked about them.
func start(ctx context.Context, role Role, options Options) (*fleet, error) {
	f := &fleet{Options: options, role: role, state: stateOf(options.Dir), failed: make(chan struct{})}
	f.fail = sync.OnceFunc(func() { close(f.failed) })
	steps := []func(context.Context) error{f.startTelemetry}
	switch role {
	case blank:
		steps = append(steps, f.openBlank, f.makeService, f.makeTriggers, f.serveAPI)
	case Worker:
		steps = append(steps, f.openBackend)
	default:
		steps = append(steps, f.openBackend, f.makeService, f.startDispatcher, f.makeTriggers, f.serveAPI, f.startTriggers)
	}
	if role.works() {
		steps = append(steps, f.startWorker)
	}
	for _, step := range append(steps, f.reportReady) {
		if err := step(ctx); err != nil {
			_ = f.close() // The first error is the one that explains.
			return nil, err
		}
	}
	return f, nil
}

func (f *fleet) onClose(closer func() error) { f.closers = append(f.closers, closer) }

func (f *fleet) close() error {
	var errs []error
	for _, closer := range slices.Backward(f.closers) {
		errs = append(errs, closer())
	}
	f.closers = nil
	return errors.Join(errs...)
}

// launch runs a loop until the function that it returns is called, which close does at the latest.
func (f *fleet) launch(ctx context.Context, loop func(context.Context) error) func() error {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	done := make(chan error, 1)
	go func() {
		err := loop(ctx)
		if ctx.Err() == nil {
			f.fail()
		} else if errors.Is(err, context.Canceled) {
			err = nil
		}
		done <- err
	}()
	stop := sync.OnceValue(func() error {
		cancel()
		return <-done
	})
	f.onClose(stop)
	return stop
}

// planOptions binds models as the dispatcher does, which on its own need not hold the providers' keys.
func (f *fleet) planOptions() plan.Options {
	return plan.Options{Getenv: os.Getenv, KeysElsewhere: f.role == Dispatcher}
}

func (f *fleet) makeService(context.Context) error {
	f.dispatcher = dispatcher.New(dispatcher.Config{
		Store: f.store, Queue: f.queue, Retention: f.Settings.Retention, Log: f.Log, Tracer: f.tracer,
		DailyBudget: f.signed(f.Settings.DailyBudget), MonthlyBudget: f.signed(f.Settings.MonthlyBudget),
	})
	f.service = service.New(service.Config{
		Store: f.store, Dispatcher: f.dispatcher, Workspace: f.Workspace, Getenv: os.Getenv, KeysElsewhere: f.role == Dispatcher,
		Version: f.Version, BatchConcurrency: f.Settings.BatchConcurrency, Redact: f.Settings.Redact, Log: f.Log, Tracer: f.tracer,
	})
	return nil
}

// signed adds this process to a budget's source, since others will read it, perhaps long after the process has ended.
func (f *fleet) signed(setting protocol.BudgetSetting) protocol.BudgetSetting {
	if setting.Given() {
		host, _ := os.Hostname() // The rest of the source is of use without it.
		setting.Source += fmt.Sprintf(" (%s on %s, started %s UTC)", f.role, host, time.Now().UTC().Format("2006-01-02 15:04"))
	}
	return setting
}

func (f *fleet) startDispatcher(ctx context.Context) error {
	enter := f.dispatcher.Join
	if f.Settings.Embedded() {
		enter = f.recoverStore
	}
	if err := enter(ctx); err != nil {
		return err
	}
	if f.role == reader || f.role == poster {
		// Recover has left nothing running, and reading should neither write settings nor delete old work.
		return nil
	}
	if err := f.dispatcher.Start(ctx); err != nil {
		return err
	}
	f.launch(ctx, f.dispatcher.Run)
	return nil
}

// recoverStore takes over an embedded store. A one-shot command leaves no news of its own batches, which
// a later serve would act on, but does of a batch that it completes for a serve that died.
func (f *fleet) recoverStore(ctx context.Context) error {
	last, err := f.store.Mode(ctx)
	if err != nil {
		return err
	}
	f.store.KeepBatchEvents(last == store.ModeServe)
	defer f.store.KeepBatchEvents(f.role.staysUp())
	return f.dispatcher.Recover(ctx, f.role == Serve)
}

func (f *fleet) makeTriggers(context.Context) error {
	f.triggers = trigger.New(trigger.Config{
		Setup: trigger.Setup{Dir: f.Dir, Workspace: f.Workspace, Settings: f.Settings, Plan: f.planOptions()},
		Store: f.store, Fleet: f.service, Events: f.queue, Serving: f.role.staysUp(), Log: f.Log,
	})
	return nil
}

func (f *fleet) startTriggers(ctx context.Context) error {
	if f.role.staysUp() {
		f.launch(ctx, f.triggers.Run)
	}
	return nil
}

func (f *fleet) startWorker(ctx context.Context) error {
	tools := finder.New(finder.Config{Getenv: os.Getenv, Log: f.Log})
	f.onClose(tools.Close)
	f.worker = worker.New(worker.Config{
		Store: f.store, Queue: f.queue, Models: traced.Models{Caller: provider.New(os.Getenv)}, Tools: traced.Tools{Finder: tools},
		Slots: f.Settings.WorkerSlots, Lease: f.Settings.WorkerLease, Log: f.Log, Tracer: f.tracer,
	})
	f.announce(ctx)
	f.drain = f.launch(ctx, f.worker.Run)
	return nil
}
