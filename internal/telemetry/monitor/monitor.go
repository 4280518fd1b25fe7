// Package monitor serves /metrics, /healthz and /readyz for one process.
package monitor

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"agentfleet/internal/telemetry"
)

const (
	// checkTimeout is below a probe's usual three seconds. Together with scrapeTimeout, it is below Prometheus's ten.
	checkTimeout  = 2 * time.Second
	scrapeTimeout = 5 * time.Second
	// scrapesAtOnce bounds the load that this port, which needs no token, can put on the store.
	scrapesAtOnce = 8
)

// Process gives access to the state of a process that has started.
type Process struct {
	// Store and Queue each make one round trip.
	Store, Queue func(context.Context) error
	// Fleet is nil in a worker, and Slots is nil in a dispatcher.
	Fleet func(context.Context) (telemetry.Scrape, error)
	Slots func() (all, inUse int)
}

// Monitor is an http.Handler. It is live from the start, and ready from Ready until Drain.
type Monitor struct {
	http.Handler
	role, version string
	log           *slog.Logger
	process       atomic.Pointer[Process]
	draining      atomic.Bool
}

// New returns the monitor of a process that is starting.
func New(role, version string, log *slog.Logger) *Monitor {
	m := &Monitor{role: role, version: version, log: log}
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector{m}, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{
		MaxRequestsInFlight: scrapesAtOnce, ErrorHandling: promhttp.ContinueOnError,
		ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}))
	// Liveness ignores Redis and NATS: a restart would not bring them back, and would lose replies that wait to be saved.
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", m.readiness)
	m.Handler = mux
	return m
}

// Ready says that the process has started.
func (m *Monitor) Ready(process Process) { m.process.Store(&process) }

// Drain says that the process takes no more work.
func (m *Monitor) Drain() { m.draining.Store(true) }

// readiness names no address and no cause, because the endpoint needs no token. The log has both.
func (m *Monitor) readiness(w http.ResponseWriter, r *http.Request) {
	var faults []string
	switch process := m.process.Load(); {
	case m.draining.Load():
		faults = append(faults, "draining")
	case process == nil:
		faults = append(faults, "starting")
	default:
		for _, dependency := range process.check(r.Context()) {
			if !dependency.up {
				faults = append(faults, "the "+dependency.name+" does not answer")
			}
		}
	}
	if len(faults) > 0 {
		http.Error(w, strings.Join(faults, "; "), http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}

type dependency struct {
	name string
	up   bool
}

func (p *Process) check(ctx context.Context) []dependency {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	store, queue := dependency{name: "store"}, dependency{name: "queue"}
	var checks sync.WaitGroup
	checks.Go(func() { store.up = p.Store(ctx) == nil })
	checks.Go(func() { queue.up = p.Queue(ctx) == nil })
	checks.Wait()
	return []dependency{store, queue}
}
