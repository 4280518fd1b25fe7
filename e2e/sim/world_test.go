package sim

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"agentfleet/config"
	"agentfleet/dispatcher"
	"agentfleet/internal/store"
	"agentfleet/internal/store/engine/memory"
	"agentfleet/protocol"
	"agentfleet/server/service"
	"agentfleet/worker"
)

// world is one run of a scenario. It lives inside one synctest bubble.
type world struct {
	scenario
	definitions *config.Workspace
	began       time.Time
	engine      *jumpingEngine
	// observer only reads, and meets no faults.
	observer *service.Service
	// over ends when the world is taken down, and background is all that must have returned by then.
	over       context.Context
	background sync.WaitGroup
	// questions calls the person who approves.
	questions chan struct{}

	// mu guards all below, the scenario's daily budget and the processes' fields. It is never held
	// while time passes.
	mu        sync.Mutex
	dice      dice
	broker    *broker
	bill      *bill
	batches   []*providerBatch
	referee   *referee
	processes []*process
	pending   []incident
	crossings map[place]int
	// calm ends all faults.
	calm                        bool
	storeBackAt, providerBackAt time.Time
	appliedAt                   map[string]time.Time
	refusedIDs                  map[string]bool
	lastApplied                 time.Time
	outcome
}

// outcome is what a run of a scenario leaves for the test.
type outcome struct {
	// results are by ticket key.
	results map[string]result
	events  map[event]int
	// broken holds the first complaint of each check that failed.
	broken map[check]string
	trace  []traceLine
}

// traceLine is put into words only if it is shown. Its args must not change afterwards.
type traceLine struct {
	at     time.Duration
	format string
	args   []any
}

func (o outcome) story() string {
	const longest = 2000
	var text strings.Builder
	for _, line := range o.trace[:min(len(o.trace), longest)] {
		fmt.Fprintf(&text, "%9.4f %s\n", line.at.Seconds(), fmt.Sprintf(line.format, line.args...))
	}
	return text.String()
}

// run plays a scenario from the first submission to the audit.
func run(ctx context.Context, s scenario, definitions *config.Workspace) (outcome, error) {
	time.Sleep(s.startsAt)
	ctx, takeDown := context.WithCancel(ctx)
	defer takeDown()
	w := &world{
		scenario: s, definitions: definitions, began: time.Now(), lastApplied: time.Now(), over: ctx,
		engine: &jumpingEngine{Engine: memory.New(), skew: s.skew},
		dice:   newDice(s.seed, 1), bill: newBill(), pending: slices.Clone(s.faults.incidents),
		crossings: map[place]int{}, appliedAt: map[string]time.Time{}, refusedIDs: map[string]bool{}, questions: make(chan struct{}, 1),
		outcome: outcome{results: map[string]result{}, events: map[event]int{}, broken: map[check]string{}},
	}
	if s.skew != 0 {
		w.note(clocksDiffer)
	}
	direct, err := store.Open(ctx, w.engine)
	if err != nil {
		return outcome{}, err
	}
	w.observer = service.New(service.Config{Store: direct, Dispatcher: dispatcher.New(dispatcher.Config{Store: direct})})
	w.broker, w.referee = newBroker(w), newReferee(w)
	for range s.dispatchers {
		w.background.Go(func() { w.supervise(dispatcherRole, (*process).dispatch) })
	}
	for i, slots := range s.slots {
		w.background.Go(func() {
			w.supervise(workerRole, func(p *process, ctx context.Context, st *store.Store) error {
				p.keyless = s.keyless && i == 0
				return p.work(ctx, st, slots)
			})
		})
	}
	w.background.Go(func() { w.answerQuestions(ctx) })
	err = w.play(ctx)

	takeDown()
	w.mu.Lock()
	for _, p := range w.processes {
		p.kill()
	}
	w.mu.Unlock()
	w.background.Wait()
	return w.outcome, err
}

// note, tracef and fail are called with the lock held.
func (w *world) note(what event) {
	w.events[what]++
	w.tracef("* %s", what)
}

func (w *world) tracef(format string, args ...any) {
	w.trace = append(w.trace, traceLine{time.Since(w.began), format, args})
}

func (w *world) fail(which check, format string, args ...any) {
	if _, known := w.broken[which]; !known {
		w.broken[which] = fmt.Sprintf(format, args...)
		w.tracef("! %s: %s", which, w.broken[which])
	}
}

func (w *world) locked(do func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	do()
}

// sleep reports false if ctx ended first.
func sleep(ctx context.Context, length time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(length):
		return true
	}
}

// errDead is what a killed process gets from everything outside it, so that its goroutines unwind
// with no effect on the world.
var errDead = errors.New("the process is dead")

// process is one life of a dispatcher or a worker.
type process struct {
	world *world
	role  role
	name  string
	// life ends when it is killed, and running also when it is told to drain.
	life         context.Context
	end, stop    context.CancelFunc
	running      context.Context
	dead         bool
	thawsAt      time.Time
	restartAfter time.Duration
	// excusedUntil is the latest time of claiming at which a lease of its may rightly have run out.
	excusedUntil      time.Time
	lostWhileDraining int
	keyless           bool
	// api is set once a dispatcher takes requests.
	api *service.Service
}

func (w *world) newProcess(as role) *process {
	w.mu.Lock()
	defer w.mu.Unlock()
	p := &process{world: w, role: as, name: fmt.Sprintf("%s-%d", as, len(w.processes))}
	p.life, p.end = context.WithCancel(w.over)
	p.running, p.stop = context.WithCancel(p.life)
	w.processes = append(w.processes, p)
	return p
}

// supervise starts a process again whenever it has ended.
func (w *world) supervise(as role, main func(*process, context.Context, *store.Store) error) {
	for {
		p := w.newProcess(as)
		st, err := store.Open(p.running, faultyEngine{p})
		if err == nil {
			err = main(p, p.running, st)
		}
		w.mu.Lock()
		w.tracef("%s exits: %v", p.name, err)
		p.exit()
		gap := max(p.restartAfter, 100*time.Millisecond)
		w.mu.Unlock()
		if !sleep(w.over, gap) {
			return
		}
	}
}

func (p *process) dispatch(ctx context.Context, st *store.Store) error {
	w := p.world
	budgets := protocol.BudgetSettings{}
	w.locked(func() {
		if w.daily > 0 {
			budgets[protocol.BudgetID{Team: w.team, Period: protocol.Daily}] = protocol.BudgetSetting{Limit: new(w.daily)}
		}
	})
	d := dispatcher.New(dispatcher.Config{Store: st, Queue: connection{p}, Budgets: budgets, Retention: w.retention(), Log: p.logger()})
	api := service.New(service.Config{
		Store: st, Dispatcher: d, Workspace: func() *config.Workspace { return w.definitions },
		Getenv: func(string) string { return "" }, Log: p.logger(),
	})
	if err := d.Start(ctx); err != nil {
		return err
	}
	w.locked(func() { p.api = api })
	return d.Run(ctx)
}

func (p *process) work(ctx context.Context, st *store.Store, slots int) error {
	config := worker.Config{
		Store: st, Queue: connection{p}, Models: provider{p}, Slots: slots, Lease: p.world.lease, Log: p.logger(),
		Tools: toolbox{p}, Tracer: tracer{}, Scheduler: dispatcher.New(dispatcher.Config{Store: st, Queue: connection{p}, Log: p.logger()}),
	}
	if p.world.economy {
		config.Batches = provider{p}
	}
	working := worker.New(config)
	if p.world.keyless {
		// Workers hand a step on only to those that they know of.
		p.world.background.Go(func() { working.Announce(p.life, p.name, "") })
	}
	return working.Run(ctx)
}

// kill, exit and excuse are called with the lock held. Only a kill excuses a lease that is left behind.
func (p *process) kill() {
	p.excuse(time.Now())
	p.exit()
}

func (p *process) exit() {
	p.dead = true
	p.end()
	p.world.broker.hangUp(p)
}

func (p *process) excuse(from time.Time) {
	if until := from.Add(latest); until.After(p.excusedUntil) {
		p.excusedUntil = until
	}
}

// awake waits while the process is frozen, and reports whether it is alive. Every way in or out of a
// process passes through it, which is all that the rest of the world can see of a freeze.
func (p *process) awake() bool {
	for {
		p.world.mu.Lock()
		frozenFor := time.Until(p.thawsAt)
		p.world.mu.Unlock()
		if frozenFor <= 0 || !sleep(p.life, frozenFor) {
			return p.life.Err() == nil
		}
	}
}

// logger writes to the trace. Nothing that the simulation does gives cause for an error.
func (p *process) logger() *slog.Logger { return slog.New(slog.NewTextHandler(p, nil)) }

func (p *process) Write(line []byte) (int, error) {
	_, entry, _ := strings.Cut(strings.TrimSpace(string(line)), " ")
	p.world.locked(func() {
		if p.life.Err() != nil {
			return
		}
		p.world.tracef("%s logs %s", p.name, entry)
		if strings.HasPrefix(entry, "level=ERROR") {
			p.world.fail(noErrorLogged, "%s: %s", p.name, entry)
		}
	})
	return len(line), nil
}
