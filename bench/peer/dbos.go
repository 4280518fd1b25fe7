package peer

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/dbos-inc/dbos-transact-golang/dbos"

	"agentfleet/bench/work"
	"agentfleet/e2e/rig"
)

const (
	dbosConnections = 32
	// DBOS polls for queued work and for its results, by default once a second.
	dbosPoll = 10 * time.Millisecond
	// All the parents poll at once, so asking more often gains them nothing.
	dbosParentPoll = 50 * time.Millisecond
)

func openDBOS(tb rig.TB) dbos.Context {
	collectLessOften(tb)
	// After an interruption the runs in flight finish, since waiting for a cancelled one can hang.
	ctx, err := dbos.NewContext(context.WithoutCancel(tb.Context()), dbos.Config{
		AppName: "bench", ApplicationVersion: "1",
		DatabaseURL: fmt.Sprint(startPostgres(tb), "&pool_max_conns=", dbosConnections),
		Logger:      slog.New(slog.DiscardHandler),
	})
	rig.Must(tb, err)
	tb.Cleanup(func() { rig.Must(tb, dbos.Shutdown(ctx, rig.WaitLimit)) })
	return ctx
}

func result(handle dbos.WorkflowHandle[string], err error) (string, error) {
	if err != nil {
		return "", err
	}
	return handle.GetResult(dbos.WithHandlePollingInterval(dbosPoll))
}

func startDBOSInProcess(tb rig.TB) work.Engine {
	ctx := openDBOS(tb)
	dbos.RegisterWorkflow(ctx, stepsInProcess)
	rig.Must(tb, dbos.Launch(ctx))
	return engine{tb, func(input string) (string, error) { return result(dbos.RunWorkflow(ctx, stepsInProcess, input)) }}
}

func stepsInProcess(ctx dbos.Context, text string) (_ string, err error) {
	for range work.Steps {
		text, err = dbos.RunAsStep(ctx, func(context.Context) (string, error) { return work.Step(text), nil })
		if err != nil {
			return "", err
		}
	}
	return text, nil
}

// startDBOSParent queues steps in the usual way: a parent workflow enqueues each and polls for its result.
func startDBOSParent(tb rig.TB) work.Engine {
	ctx := openDBOS(tb)
	queue := registerQueue(tb, ctx)
	step := func(_ dbos.Context, text string) (string, error) { return work.Step(text), nil }
	parent := func(ctx dbos.Context, text string) (string, error) {
		for range work.Steps {
			handle, err := dbos.RunWorkflow(ctx, step, text, dbos.WithQueue(queue))
			if err != nil {
				return "", err
			}
			if text, err = handle.GetResult(dbos.WithHandlePollingInterval(dbosParentPoll)); err != nil {
				return "", err
			}
		}
		return text, nil
	}
	dbos.RegisterWorkflow(ctx, step)
	dbos.RegisterWorkflow(ctx, parent)
	rig.Must(tb, dbos.Launch(ctx))
	return engine{tb, func(input string) (string, error) { return result(dbos.RunWorkflow(ctx, parent, input)) }}
}

func registerQueue(tb rig.TB, ctx dbos.Context) dbos.Queue {
	queue, err := dbos.RegisterQueue(ctx, "steps", dbos.WithQueueBasePollingInterval(dbosPoll))
	rig.Must(tb, err)
	return queue
}

// chain queues steps in the fastest way: each is a workflow that enqueues the next, so no parent polls.
type chain struct {
	ctx   dbos.Context
	queue dbos.Queue
	// waiting has a channel for each run, on which its last step says that there is a result to ask for.
	waiting sync.Map
}

type link struct {
	Run, Text string
	Step      int
}

func (l link) id() string { return fmt.Sprint(l.Run, "-", l.Step) }

func startDBOSChain(tb rig.TB) work.Engine {
	ctx := openDBOS(tb)
	c := &chain{ctx: ctx, queue: registerQueue(tb, ctx)}
	dbos.RegisterWorkflow(ctx, c.step)
	rig.Must(tb, dbos.Launch(ctx))
	return engine{tb, c.run}
}

func (c *chain) run(input string) (string, error) {
	run, ending := rand.Text(), make(chan struct{})
	c.waiting.Store(run, ending)
	if err := c.enqueue(c.ctx, link{Run: run, Text: input, Step: 1}); err != nil {
		return "", err
	}
	select {
	case <-ending:
		return result(dbos.RetrieveWorkflow[string](c.ctx, link{Run: run, Step: work.Steps}.id()))
	case <-time.After(rig.WaitLimit):
		return "", fmt.Errorf("a run did not reach its last step in %s", rig.WaitLimit)
	}
}

func (c *chain) enqueue(ctx dbos.Context, next link) error {
	_, err := dbos.RunWorkflow(ctx, c.step, next, dbos.WithQueue(c.queue), dbos.WithWorkflowID(next.id()))
	return err
}

func (c *chain) step(ctx dbos.Context, l link) (string, error) {
	text := work.Step(l.Text)
	if l.Step < work.Steps {
		return "", c.enqueue(ctx, link{Run: l.Run, Text: text, Step: l.Step + 1})
	}
	if ending, ok := c.waiting.LoadAndDelete(l.Run); ok {
		close(ending.(chan struct{}))
	}
	return text, nil
}
