package service

import (
	"context"
	"sync"
	"time"

	"agentfleet/dispatcher/plan"
	"agentfleet/internal/store/metrics"
	"agentfleet/internal/store/registry"
	"agentfleet/internal/telemetry"
	"agentfleet/protocol"
)

// outlineLife is how long a new pipeline or agent may take to appear in the metrics, as series at zero.
const outlineLife = time.Minute

// Workers lists the workers that are alive, by name.
func (s *Service) Workers(ctx context.Context, who Principal) ([]protocol.WorkerInfo, error) {
	if err := who.Require(protocol.Viewer); err != nil {
		return nil, err
	}
	workers, err := registry.ReadWorkers(ctx, s.store.DB)
	return workers.ByName(), err
}

// Metrics returns the metrics of the whole fleet, which are the same in every process.
func (s *Service) Metrics(ctx context.Context, who Principal) (telemetry.Scrape, error) {
	if err := who.Require(protocol.Admin); err != nil {
		return nil, err
	}
	definitions := s.cachedOutlines()
	scrape, err := metrics.Read(ctx, s.store)
	if err != nil {
		return nil, err
	}
	for i := range definitions {
		scrape.Expect(&definitions[i])
	}
	return scrape, nil
}

// outlines caches the compiled workspace, so that a scrape need not compile it.
type outlines struct {
	mu     sync.Mutex
	all    []protocol.Snapshot
	readAt time.Time
}

func (s *Service) cachedOutlines() []protocol.Snapshot {
	known := &s.outlines
	known.mu.Lock()
	defer known.mu.Unlock()
	if time.Since(known.readAt) > outlineLife {
		known.all = plan.Outlines(s.config.Workspace(), s.planOptions("", false))
		known.readAt = time.Now()
	}
	return known.all
}
