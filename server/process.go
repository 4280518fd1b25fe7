// Package server assembles the parts of a fleet in one process.
package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"agentfleet/config"
	"agentfleet/dispatcher"
	"agentfleet/internal/queue/nats"
	"agentfleet/internal/repository"
	"agentfleet/internal/store"
	"agentfleet/internal/store/registry"
	"agentfleet/internal/telemetry"
	"agentfleet/internal/telemetry/monitor"
	"agentfleet/protocol"
	"agentfleet/server/api"
	"agentfleet/server/service"
	"agentfleet/server/statedir"
	"agentfleet/server/trigger"
	"agentfleet/server/web"
	"agentfleet/worker"
	"agentfleet/worker/model/provider"
	"agentfleet/worker/tool/finder"
	"agentfleet/worker/traced"
)

// Options say which workspace a process belongs to and how it is set up.
type Options struct {
	Dir      string
	Settings config.Settings
	Version  string
	Log      *slog.Logger
}

// Workspace reads the definitions afresh, so that edits apply without a restart.
func (o Options) Workspace() *config.Workspace { return config.Load(o.Dir, config.PersonalDir()) }

// cacheDir is in the workspace's state for a user who has no home folder.
func (o Options) cacheDir() string {
	caches, err := os.UserCacheDir()
	if err != nil {
		caches, _ = filepath.Abs(string(statedir.Of(o.Dir)))
	}
	return cmp.Or(o.Settings.CacheDir, filepath.Join(caches, "agentfleet"))
}

// Process is the parts of a fleet that one process runs.
type Process struct {
	Options
	Role  Role
	state statedir.Dir

	store        *store.Store
	storeFile    service.StoreFile
	queue        *nats.Queue
	repositories *repository.Cache
	dispatcher   *dispatcher.Dispatcher
	service      *service.Service
	triggers     *trigger.Runner
	worker       *worker.Worker
	tracer       telemetry.Tracer
	monitor      *monitor.Monitor
	address      api.Address
	pages        *web.Site
	// private is set when only this machine can reach the pages.
	private bool
	drain   func() error
	// failed is closed when a part stops by itself. Close then returns the cause.
	failed  chan struct{}
	fail    func()
	closers []func() error
	// broken ends when the embedded store can no longer be used.
	broken context.Context
}

// Start starts a role's parts in order, and Close stops them in reverse. The worker thus stops first, while the
// dispatcher can still apply its results and the API can still show them. Start returns bolt.ErrLocked
// while another process has the embedded store open.
func Start(ctx context.Context, role Role, options Options) (*Process, error) {
	p := &Process{Options: options, Role: role, state: statedir.Of(options.Dir), failed: make(chan struct{}), broken: context.Background()}
	p.repositories = repository.NewCache(options.cacheDir(), int64(options.Settings.CacheGB)*1e9, os.Getenv)
	p.fail = sync.OnceFunc(func() { close(p.failed) })
	steps := []func(context.Context) error{p.startTelemetry}
	switch role {
	case Blank:
		steps = append(steps, p.openBlank, p.makeDispatcher, p.makeService, p.makeTriggers, p.serveAPI)
	case Worker:
		// A worker advances the runs of its own results, and has none of a dispatcher's other duties.
		steps = append(steps, p.openBackend, p.makeDispatcher)
	default:
		steps = append(steps, p.openBackend, p.makeDispatcher, p.makeService, p.startDispatcher, p.makeTriggers, p.serveAPI, p.startTriggers)
	}
	if role.hasWorker() {
		steps = append(steps, p.startWorker)
	}
	for _, step := range append(steps, p.reportReady) {
		if err := step(ctx); err != nil {
			_ = p.Close() // The error from starting is the more useful one.
			return nil, cmp.Or(p.Broken(), err)
		}
	}
	return p, nil
}

// Run serves until ctx ends, then lets calls in flight finish and returns the other jobs to the queue.
func (p *Process) Run(ctx context.Context) error {
	log := p.Log.With("role", p.Role)
	facts := []any{"version", p.Version, "embedded", p.Settings.Embedded()}
	if p.Role != Worker {
		facts = append(facts, "url", p.address.URL)
	}
	if p.Role.hasWorker() {
		facts = append(facts, "slots", p.Settings.WorkerSlots)
	}
	log.Info("ready", facts...)
	select {
	case <-ctx.Done():
		log.Info("stopping once the calls in flight have finished")
	case <-p.failed:
	case <-p.broken.Done():
	}
	if err := p.Close(); err != nil {
		return err
	}
	log.Info("stopped")
	return nil
}

// Address is where this machine reaches the process's API.
func (p *Process) Address() api.Address { return p.address }

// Interrupt pauses all running work. Calls in flight go on until Drain.
func (p *Process) Interrupt(ctx context.Context) error { return p.dispatcher.Interrupt(ctx) }

// Drain stops the worker, and returns once the calls in flight have finished and are saved.
func (p *Process) Drain() error { return p.drain() }

func (p *Process) onClose(closer func() error) { p.closers = append(p.closers, closer) }

// onStop is onClose for a part that cannot fail to stop.
func (p *Process) onStop(stop func()) {
	p.onClose(func() error {
		stop()
		return nil
	})
}

func (p *Process) closeParts() error {
	var errs []error
	for _, closer := range slices.Backward(p.closers) {
		errs = append(errs, closer())
	}
	p.closers = nil
	return errors.Join(errs...)
}

// launch runs a loop until the function that it returns is called, which Close does at the latest.
func (p *Process) launch(ctx context.Context, loop func(context.Context) error) func() error {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	done := make(chan error, 1)
	go func() {
		err := loop(ctx)
		if ctx.Err() == nil {
			p.fail()
		} else if errors.Is(err, context.Canceled) {
			err = nil
		}
		done <- err
	}()
	stop := sync.OnceValue(func() error {
		cancel()
		return <-done
	})
	p.onClose(stop)
	return stop
}

func (p *Process) makeDispatcher(context.Context) error {
	p.dispatcher = dispatcher.New(dispatcher.Config{
		Store: p.store, Queue: p.queue, Retention: p.Settings.Retention, Log: p.Log, Tracer: p.tracer,
		Budgets: p.withProcess(p.Settings.Budgets),
	})
	return nil
}

func (p *Process) makeService(context.Context) error {
	cfg := service.Config{
		Store: p.store, Dispatcher: p.dispatcher, Workspace: p.Workspace, Getenv: os.Getenv, KeysElsewhere: p.Role == Dispatcher,
		Repositories: p.repositories, Version: p.Version, BatchConcurrency: p.Settings.BatchConcurrency, EconomyConcurrency: p.Settings.EconomyConcurrency,
		Redact: p.Settings.Redact, Log: p.Log, Tracer: p.tracer,
	}
	if p.Role == Serve {
		cfg.EditableDir = p.Dir
	}
	cfg.Shared, cfg.StoreFile, cfg.TryParts = !p.Settings.Embedded(), p.storeFile, p.tryParts
	cfg.Triggers = func() []config.Trigger { return config.LoadTriggers(p.Dir).All }
	p.service = service.New(cfg)
	return nil
}

// withProcess adds this process to each budget's source, since other processes will show the source,
// perhaps long after the process has ended.
func (p *Process) withProcess(settings protocol.BudgetSettings) protocol.BudgetSettings {
	host, _ := os.Hostname() // The source is still useful without a host name.
	sourced := protocol.BudgetSettings{}
	for id, setting := range settings {
		setting.Source += fmt.Sprintf(" (%s on %s, started %s UTC)", p.Role, host, time.Now().UTC().Format("2006-01-02 15:04"))
		sourced[id] = setting
	}
	return sourced
}

func (p *Process) startDispatcher(ctx context.Context) error {
	enter := p.dispatcher.Join
	if p.Settings.Embedded() {
		enter = p.recoverStore
	}
	if err := enter(ctx); err != nil {
		return err
	}
	if p.Role == Reader || p.Role == Poster {
		// Recover has left nothing running, and reading should neither write settings nor delete old work.
		return nil
	}
	if err := p.dispatcher.Start(ctx); err != nil {
		return err
	}
	p.launch(ctx, p.dispatcher.Run)
	return nil
}

// recoverStore takes over an embedded store. A one-shot command emits no batch events for its own batches, since
// a later serve would act on them. It does emit them for a batch that it completes for a serve that died.
func (p *Process) recoverStore(ctx context.Context) error {
	last, err := registry.LastMode(ctx, p.store.DB)
	if err != nil {
		return err
	}
	p.store.KeepBatchEvents(last == registry.ModeServe)
	defer p.store.KeepBatchEvents(p.Role.StaysUp())
	return p.dispatcher.Recover(ctx, p.Role == Serve)
}

func (p *Process) makeTriggers(ctx context.Context) (err error) {
	p.triggers, err = trigger.New(ctx, trigger.Config{
		Dir: p.Dir, Service: p.service, Getenv: os.Getenv, Settings: p.Settings,
		Events: p.queue, Serving: p.Role.StaysUp(), Log: p.Log,
	})
	return err
}

func (p *Process) startTriggers(ctx context.Context) error {
	if p.Role.StaysUp() {
		p.launch(ctx, p.triggers.Run)
	}
	return nil
}

func (p *Process) startWorker(ctx context.Context) error {
	tools := finder.New(finder.Config{Getenv: os.Getenv, Log: p.Log})
	p.onClose(tools.Close)
	providers := provider.New(os.Getenv)
	p.worker = worker.New(worker.Config{
		Store: p.store, Queue: p.queue, Scheduler: p.dispatcher,
		Models: traced.Models{Caller: providers}, Batches: providers, Tools: traced.Tools{Finder: tools},
		Repositories: p.repositories, Slots: p.Settings.WorkerSlots, Lease: p.Settings.WorkerLease, Log: p.Log, Tracer: p.tracer,
	})
	p.announce(ctx)
	p.drain = p.launch(ctx, p.worker.Run)
	return nil
}
