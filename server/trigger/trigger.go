// Package trigger starts work from schedules, webhooks, Slack commands and events, and posts batch events
// to a notification URL.
//
// A firing is first stored as an outbox task, in one transaction with its receipt or its schedule's new
// position. Any dispatcher may then claim the task, and submits the work with the task's id as the
// idempotency key. A firing therefore starts its work once, however many dispatchers run or die.
package trigger

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"agentfleet/config"
	"agentfleet/internal/contain"
	"agentfleet/internal/queue"
	"agentfleet/protocol"
	"agentfleet/server/service"
)

// reloadInterval is the time between reads of triggers.yaml, and so also how late a schedule may fire.
const reloadInterval = time.Second

// Config is what triggers need. Validate uses only the first four fields.
type Config struct {
	// Dir holds triggers.yaml.
	Dir     string
	Service *service.Service
	// Getenv reads the triggers' secrets and the trackers' credentials.
	Getenv   func(string) string
	Settings config.Settings

	Events queue.Listener
	// Serving is false in a one-shot command, which only lists.
	Serving bool
	Log     *slog.Logger
}

// Runner fires the triggers of one workspace. It is safe for concurrent use.
type Runner struct {
	Config
	outbox service.Outbox
	client *http.Client
	// pollNow ends the wait for the next poll of the outbox.
	pollNow chan struct{}
	// listenErrors holds, by trigger, the error that keeps this process from listening to the trigger's NATS subject.
	listenErrors sync.Map
}

// New returns a Runner. Its Handler stores deliveries at once, but nothing fires until Run.
func New(ctx context.Context, config Config) (*Runner, error) {
	outbox, err := config.Service.Outbox(ctx, service.Process)
	if err != nil {
		return nil, err
	}
	return &Runner{Config: config, outbox: outbox, pollNow: make(chan struct{}, 1), client: &http.Client{
		Timeout: postTimeout, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

// Run fires triggers and delivers notifications until ctx ends, and then returns nil.
func (r *Runner) Run(ctx context.Context) error {
	var running sync.WaitGroup
	running.Go(func() { r.pollOutbox(ctx) })
	listeners := listeners{Runner: r, running: &running, stops: map[subscription]context.CancelFunc{}}
	var seen checkedFile
	var resumedAt time.Time
	for failing := false; ctx.Err() == nil; wait(ctx, reloadInterval, nil) {
		err := contain.Run(func() error {
			file := config.LoadTriggers(r.Dir)
			state, err := r.outbox.Triggers(ctx)
			if err != nil {
				return err
			}
			seen = r.review(seen, file, state.Budgets)
			listeners.follow(ctx, seen.ready)
			// While the file cannot be read its schedules are left as they are, so that they catch up once it is fixed.
			if len(file.Problems) == 0 {
				err = r.advanceSchedules(ctx, file, seen.ready, state)
			}
			return errors.Join(err, r.resumeEachMinute(ctx, &resumedAt, state.Now))
		})
		if err != nil && !failing && ctx.Err() == nil {
			r.Log.Warn("cannot follow the schedules now", "error", err)
		}
		failing = err != nil
	}
	running.Wait()
	return nil
}

// resumeEachMinute resumes triggered work once its budget's day or month is over. It follows the minutes of
// the store's clock, so that one check falls just after midnight.
func (r *Runner) resumeEachMinute(ctx context.Context, last *time.Time, now time.Time) error {
	minute := now.Truncate(time.Minute)
	if minute.Equal(*last) {
		return nil
	}
	resumed, err := r.Service.ResumeTriggered(ctx, service.Process)
	for _, work := range resumed {
		r.Log.Info("triggered work goes on, since its budget has started anew", "work", work)
	}
	if err == nil {
		*last = minute
	}
	return err
}

// checkedFile is a version of triggers.yaml, with the triggers that may fire and the problems that block the others.
type checkedFile struct {
	file      config.Triggers
	budgets   protocol.Budgets
	ready     []config.Trigger
	obstacles config.Problems
}

// review checks the file if it has changed, and logs each problem when it first appears.
func (r *Runner) review(last checkedFile, file config.Triggers, budgets protocol.Budgets) checkedFile {
	if reflect.DeepEqual(last.budgets, budgets) && reflect.DeepEqual(last.file, file) {
		return last
	}
	now := checkedFile{file: file, budgets: budgets, obstacles: file.Problems}
	for _, notify := range file.Notify {
		now.obstacles = slices.Concat(now.obstacles, r.notifyProblems(notify), notify.Problems)
	}
	for _, t := range file.All {
		if t.Enabled && len(file.Problems) == 0 {
			blocking := r.obstacles(t, budgets)
			if now.obstacles = append(now.obstacles, blocking...); len(blocking) == 0 {
				now.ready = append(now.ready, t)
			}
		}
	}
	for _, problem := range now.obstacles.Sorted() {
		if !slices.Contains(last.obstacles, problem) {
			r.Log.Error("a trigger cannot fire", "problem", problem.String())
		}
	}
	return now
}

// variable reads a secret, which often ends in a line break if it came from a file.
func (c Config) variable(name string) string {
	if name == "" {
		return ""
	}
	return strings.TrimSpace(c.Getenv(name))
}

func (r *Runner) wakeOutbox() {
	select {
	case r.pollNow <- struct{}{}:
	default:
	}
}

func wait(ctx context.Context, gap time.Duration, sooner <-chan struct{}) {
	select {
	case <-ctx.Done():
	case <-sooner:
	case <-time.After(gap):
	}
}
