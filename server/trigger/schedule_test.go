package trigger_test

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"agentfleet/config"
	"agentfleet/dispatcher"
	"agentfleet/e2e/fleettest"
	"agentfleet/e2e/rig"
	"agentfleet/internal/store"
	"agentfleet/internal/store/accounts"
	"agentfleet/internal/store/engine"
	"agentfleet/internal/store/engine/memory"
	"agentfleet/internal/store/idempotency"
	"agentfleet/protocol"
	"agentfleet/server/service"
	"agentfleet/server/trigger"
	"agentfleet/worker/model/modeltest"
)

const everyMinute = `triggers:
  tick:
    schedule: "* * * * *"
    batch: {pipeline: sprint-scan, tickets: tickets.jsonl, dry_run: true}
`

// site is a store in virtual time, which starts at midnight. It has no workers, so a batch runs until it is cancelled.
type site struct {
	*testing.T
	dir    string
	engine engine.Engine
	store  *store.Store
	// observer is a dispatcher that fires nothing.
	observer *trigger.Runner
}

func inVirtualTime(t *testing.T, test func(site)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		s := site{T: t, dir: t.TempDir(), engine: memory.New()}
		s.write("triggers.yaml", everyMinute)
		s.write("tickets.jsonl", `{"key": "T-1", "title": "A ticket"}`)
		var err error
		s.store, err = store.Open(t.Context(), s.engine)
		s.check(err)
		s.observer = s.dispatcher(s.engine)
		s.setBudgets(protocol.BudgetSettings{protocol.DailyBudget: {Limit: new(protocol.Dollar)}})
		test(s)
	})
}

func (s site) check(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s site) setBudgets(settings protocol.BudgetSettings) {
	budgets := accounts.NewBudgetSync(s.store.DB, settings)
	budgets.Alone()
	_, err := budgets.Sync(s.Context())
	s.check(err)
}

func (s site) write(name, text string) {
	s.check(os.WriteFile(filepath.Join(s.dir, name), []byte(text), 0o600))
}

// dispatcher makes the triggers of one more dispatcher, which reaches the store through the given engine.
func (s site) dispatcher(through engine.Engine) *trigger.Runner {
	records, err := store.Open(s.Context(), through)
	s.check(err)
	log, getenv := slog.New(slog.NewTextHandler(s.Output(), nil)), func(name string) string { return map[string]string{"SECRET": hookSecret}[name] }
	runner, err := trigger.New(s.Context(), trigger.Config{
		Service: service.New(service.Config{
			Store: records, Dispatcher: dispatcher.New(dispatcher.Config{Store: records, Log: log}),
			Workspace: func() *config.Workspace { return config.Load(s.dir) }, Getenv: getenv, BatchConcurrency: 1, Log: log,
		}),
		Dir: s.dir, Getenv: getenv, Settings: config.Settings{WorkerLease: 15 * time.Second}, Serving: true, Log: log,
	})
	s.check(err)
	return runner
}

func (s site) start(through engine.Engine) (stop func()) {
	ctx, cancel := context.WithCancel(s.Context())
	var running sync.WaitGroup
	runner := s.dispatcher(through)
	running.Go(func() { _ = runner.Run(ctx) })
	stop = func() { cancel(); running.Wait() }
	s.Cleanup(stop)
	return stop
}

// at waits until a time after midnight, and expects that many batches by then. It gives the latest batch.
func (s site) at(clock string, want int) (latest protocol.BatchView) {
	s.Helper()
	since, err := time.ParseDuration(clock)
	s.check(err)
	time.Sleep(time.Until(time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC).Add(since)))
	batches, err := s.observer.Service.ListBatches(s.Context(), service.Process, protocol.Page{Limit: 100})
	s.check(err)
	if len(batches) != want {
		s.Fatalf("at %s there are %d batches, want %d", clock, len(batches), want)
	}
	if want > 0 {
		latest = batches[0]
	}
	return latest
}

func (s site) end(batch protocol.BatchView) {
	s.check(s.observer.Service.CancelBatch(s.Context(), service.Process, batch.ID))
}

func (s site) listed(outcome protocol.FiringOutcome, detail string) protocol.TriggerInfo {
	s.Helper()
	infos, err := s.observer.List(s.Context(), service.Process)
	s.check(err)
	if last := infos[0].Last; last == nil || last.Outcome != outcome || !strings.Contains(last.Detail, detail) {
		s.Fatalf("the last firing is %+v, want %s: %s", last, outcome, detail)
	}
	return infos[0]
}

func TestThreeDispatchersFireOnceAndNeverOverlap(t *testing.T) {
	inVirtualTime(t, func(s site) {
		for range 3 {
			s.start(s.engine)
		}
		s.at("59s", 0)
		first := s.at("1m2s", 1)
		info := s.listed(protocol.FiringStarted, "")
		if first.Trigger != protocol.TriggerSchedule || first.TriggeredBy != "tick" || info.Last.Work != first.ID || time.Until(info.Next) != 58*time.Second {
			s.Errorf("got %+v, listed as %+v", first, info)
		}
		s.at("2m2s", 1)
		s.listed(protocol.FiringSkipped, "still running")
		stored, err := s.store.Batch(s.Context(), first.ID)
		s.check(err)
		s.check(s.store.Pause(s.Context(), stored.Work, protocol.Pause{Cause: protocol.PauseCap}))
		s.at("3m2s", 1)
		s.listed(protocol.FiringSkipped, "still paused")
		s.end(first)
		s.at("3m59s", 1)
		s.at("4m2s", 2)
	})
}

func TestMissedFiringsAreMadeUpForOnce(t *testing.T) {
	inVirtualTime(t, func(s site) {
		stop := s.start(s.engine)
		s.at("5s", 0)
		stop()
		s.at("72h20s", 0)
		s.start(s.engine)
		s.start(s.engine)
		s.end(s.at("72h22s", 1))
		s.at("72h59s", 1)
		s.at("72h1m2s", 2)
	})
}

// failingEngine acts as a dispatcher that dies: every commit fails after the given number have succeeded.
type failingEngine struct {
	engine.Engine
	mu   sync.Mutex
	left int
}

func (m *failingEngine) Commit(ctx context.Context, txn engine.Txn) (engine.Outcome, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.left--; m.left < 0 {
		return engine.Outcome{}, os.ErrClosed
	}
	return m.Engine.Commit(ctx, txn)
}

func TestAFiringOutlivesItsDispatcherAtEveryStep(t *testing.T) {
	t.Parallel()
	for changes, last := range map[int]string{1: "seen", 2: "fired", 3: "taken", 4: "submitted", 5: "done"} {
		t.Run("after it is "+last, func(t *testing.T) {
			inVirtualTime(t, func(s site) {
				stop := s.start(&failingEngine{Engine: s.engine, left: changes})
				s.at("1m2s", min(changes/4, 1))
				stop()
				s.start(s.engine)
				if batch := s.at("1m20s", 1); s.listed(protocol.FiringStarted, "").Last.Work != batch.ID {
					s.Error("the list names other work")
				}
			})
		})
	}
}

func TestAFiringDoesNotOutliveItsIdempotencyKey(t *testing.T) {
	inVirtualTime(t, func(s site) {
		stop := s.start(&failingEngine{Engine: s.engine, left: 4})
		s.end(s.at("1m2s", 1))
		stop()
		s.at("200h20s", 1)
		_, err := idempotency.Expire(s.Context(), s.store.DB, protocol.IdempotencyKeyLife, 10)
		s.check(err)
		s.write("triggers.yaml", strings.Replace(everyMinute, "* * * * *", "@yearly", 1))
		s.start(s.engine)
		s.at("200h30s", 1)
		s.listed(protocol.FiringFailed, "lapsed")
	})
}

func TestAScheduleGoesOnAfterItsBudgetPausedIt(t *testing.T) {
	inVirtualTime(t, func(s site) {
		stop := s.start(s.engine)
		batch := s.at("1m2s", 1)
		stored, err := s.store.Batch(s.Context(), batch.ID)
		s.check(err)
		pause := protocol.Pause{Cause: protocol.PauseDailyBudget, ResumesAt: time.Date(2000, time.January, 2, 0, 0, 0, 0, time.UTC)}
		s.check(s.store.Pause(s.Context(), stored.Work, pause))
		stop()
		s.at("23h59m50s", 1)
		s.start(s.engine)
		if got := s.at("23h59m59s", 1); got.Status != protocol.Paused {
			s.Fatalf("before midnight the batch is %s", got.Status)
		}
		if got := s.at("24h2s", 1); got.Status != protocol.Running {
			s.Fatalf("after midnight the batch is %s", got.Status)
		}
		s.end(batch)
		s.at("24h1m2s", 2)
	})
}

func TestNothingFiresWithoutADailyBudget(t *testing.T) {
	inVirtualTime(t, func(s site) {
		s.setBudgets(protocol.BudgetSettings{
			protocol.DailyBudget: {Lift: true}, protocol.MonthlyBudget: {Limit: new(protocol.Dollar)},
			{Team: "shop", Period: protocol.Daily}: {Limit: new(protocol.Dollar)},
		})
		s.start(s.engine)
		s.at("2m2s", 0)
		infos, err := s.observer.List(s.Context(), service.Process)
		s.check(err)
		if !strings.Contains(strings.Join(infos[0].Problems, ""), "budget.daily_usd") || !infos[0].Next.IsZero() {
			s.Errorf("got %+v", infos[0])
		}
	})
}

func TestEditsApplyAndFailuresShow(t *testing.T) {
	inVirtualTime(t, func(s site) {
		s.write("triggers.yaml", strings.Replace(everyMinute, "tickets.jsonl", "later.jsonl", 1))
		s.start(s.engine)
		s.at("1m1s", 0)
		if info := s.listed(protocol.FiringRetrying, "cannot read the tickets in later.jsonl"); strings.Contains(info.Last.Detail, s.dir) {
			s.Errorf("a path of the server is shown: %s", info.Last.Detail)
		}
		s.write("triggers.yaml", strings.Replace(everyMinute, "sprint-scan", "sprint-scam", 1))
		s.at("1m4s", 0)
		s.listed(protocol.FiringRetrying, `did you mean "sprint-scan"`)
		s.write("triggers.yaml", everyMinute)
		s.end(s.at("1m10s", 1))

		s.write("triggers.yaml", everyMinute+"    enabled: false")
		s.at("2m30s", 1)
		s.write("triggers.yaml", everyMinute)
		s.at("2m59s", 1)
		s.at("3m2s", 2)
	})
}

func TestEveryLoopOutlivesPanics(t *testing.T) {
	t.Parallel()
	var broken atomic.Bool
	var met sync.Map
	g := withTriggers(fleettest.Start(t, fleettest.Options{BeforeRead: func(engine.Query) {
		if broken.Load() {
			met.Store(string(debug.Stack()), true)
			panic("a bad page")
		}
	}}), "triggers: []", modeltest.Getenv)
	broken.Store(true)
	for _, loop := range []string{"Dispatcher).sweep", "Dispatcher).wake", "courier.Run", "Runner).pollOutbox", "Outbox.Triggers"} {
		rig.Eventually(t, loop+" to panic", func() (found bool) {
			for stack := range met.Range {
				found = found || strings.Contains(stack.(string), loop)
			}
			return found
		})
	}
	broken.Store(false)
	g.AwaitRun(g.Submit(fleettest.PlainStep, "input"), protocol.Completed)
}
