// Package trigger starts work from schedules, webhooks, Slack commands and events, and tells a
// notification URL about batches.
//
// Whatever sets a trigger off is first stored as an errand, in one transaction with the proof that it
// was seen. Any dispatcher may then take the errand, and submits under its id as the idempotency key.
// So a firing starts its work once, however many dispatchers run or die.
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
	"agentfleet/dispatcher/plan"
	"agentfleet/internal/queue"
	"agentfleet/internal/store"
	"agentfleet/internal/store/outbox"
	"agentfleet/server/service"
)

// fileGap is the time between readings of triggers.yaml, and so also how late a schedule may be.
const fileGap = time.Second

// Setup is what the triggers of a workspace are checked against.
type Setup struct {
	// Dir holds triggers.yaml.
	Dir       string
	Workspace func() *config.Workspace
	// Plan.Getenv also reads the triggers' secrets and the trackers' credentials.
	Plan     plan.Options
	Settings config.Settings
}

// Config is what triggers need to fire.
type Config struct {
	Setup
	Store  *store.Store
	Fleet  *service.Service
	Events queue.Listener
	// Serving is false in a one-shot command, which only lists.
	Serving bool
	Log     *slog.Logger
}

// Service is safe for concurrent use.
type Service struct {
	Config
	client *http.Client
	// errandsNow brings the next look at the outbox forward.
	errandsNow chan struct{}
	// deaf holds, by trigger, the error that keeps this process from listening to its subject.
	deaf sync.Map
}

// New returns a service that does nothing until Run, but for storing what its Handler receives.
func New(config Config) *Service {
	return &Service{Config: config, errandsNow: make(chan struct{}, 1), client: &http.Client{
		Timeout: postTimeout, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// Run fires triggers and delivers notifications until ctx ends, and then returns nil.
func (s *Service) Run(ctx context.Context) error {
	var running sync.WaitGroup
	running.Go(func() { s.runErrands(ctx) })
	listeners := listeners{Service: s, running: &running, stops: map[listening]context.CancelFunc{}}
	var seen reading
	var resumedAt time.Time
	for failing := false; ctx.Err() == nil; wait(ctx, fileGap, nil) {
		file := config.LoadTriggers(s.Dir)
		state, err := (outbox.Outbox{DB: s.Store.DB}).Triggers(ctx)
		if err == nil {
			seen = s.review(seen, file, state.Budgeted)
			listeners.follow(ctx, seen.ready)
			// A file that cannot be read says nothing of its schedules, so they catch up once it is mended.
			if len(file.Problems) == 0 {
				err = s.keepSchedules(ctx, file, seen.ready, state)
			}
			err = errors.Join(err, s.resumeEachMinute(ctx, &resumedAt, state.Now))
		}
		if err != nil && !failing && ctx.Err() == nil {
			s.Log.Warn("cannot follow the schedules now", "error", err)
		}
		failing = err != nil
	}
	running.Wait()
	return nil
}

// resumeEachMinute lets triggered work go on once its budget's day or month is over. It goes by the store's
// minutes, so one look falls just after midnight.
func (s *Service) resumeEachMinute(ctx context.Context, last *time.Time, now time.Time) error {
	minute := now.Truncate(time.Minute)
	if minute.Equal(*last) {
		return nil
	}
	resumed, err := s.Fleet.ResumeTriggered(ctx, service.Trigger)
	for _, work := range resumed {
		s.Log.Info("triggered work goes on, since its budget has started anew", "work", work)
	}
	if err == nil {
		*last = minute
	}
	return err
}

// reading is a version of the file, with the triggers that may be set off and what is in the way of the others.
type reading struct {
	file      config.Triggers
	budgeted  bool
	ready     []config.Trigger
	obstacles config.Problems
}

// review checks the file if it has changed, and logs each problem when it first appears.
func (s *Service) review(last reading, file config.Triggers, budgeted bool) reading {
	if last.budgeted == budgeted && reflect.DeepEqual(last.file, file) {
		return last
	}
	now := reading{file: file, budgeted: budgeted, obstacles: file.Problems}
	if file.Notify != nil {
		now.obstacles = slices.Concat(now.obstacles, s.notifyLacks(file.Notify), file.Notify.Problems)
	}
	for _, t := range file.All {
		if t.Enabled && len(file.Problems) == 0 {
			inTheWay := s.obstacles(t, budgeted)
			if now.obstacles = append(now.obstacles, inTheWay...); len(inTheWay) == 0 {
				now.ready = append(now.ready, t)
			}
		}
	}
	for _, problem := range now.obstacles.Sorted() {
		if !slices.Contains(last.obstacles, problem) {
			s.Log.Error("a trigger cannot fire", "problem", problem.String())
		}
	}
	return now
}

// variable reads a secret, which often ends in a line break if it came from a file.
func (s Setup) variable(name string) string {
	if name == "" {
		return ""
	}
	return strings.TrimSpace(s.Plan.Getenv(name))
}

func (s *Service) nudge() {
	select {
	case s.errandsNow <- struct{}{}:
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
