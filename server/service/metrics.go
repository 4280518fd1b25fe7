package service

import (
	"context"
	"sync"
	"time"

	"agentfleet/dispatcher/plan"
	"agentfleet/internal/telemetry"
	"agentfleet/protocol"
)

// definitionsGap is how long an edit to the workspace may take to show as series at zero.
const definitionsGap = time.Minute

// Workers lists the workers that are alive, by name.
func (s *Service) Workers(ctx context.Context, who Principal) ([]protocol.WorkerInfo, error) {
	if err := who.Require(ReadAccess); err != nil {
		return nil, err
	}
	return s.store.Workers(ctx)
}

// Metrics gives the metrics of the whole fleet. Every dispatcher gives the same.
func (s *Service) Metrics(ctx context.Context, who Principal) (telemetry.Scrape, error) {
	if err := who.Require(ReadAccess); err != nil {
		return nil, err
	}
	definitions := s.cachedOutlines()
	figures, err := s.store.Metrics(ctx)
	if err != nil {
		return nil, err
	}
	for i := range definitions {
		figures.Expect(&definitions[i])
	}
	return figures, nil
}

// outlines keeps the workspace from being compiled at every scrape.
type outlines struct {
	mu     sync.Mutex
	all    []protocol.Snapshot
	readAt time.Time
}

func (s *Service) cachedOutlines() []protocol.Snapshot {
	known := &s.outlines
	known.mu.Lock()
	defer known.mu.Unlock()
	if time.Since(known.readAt) > definitionsGap {
		known.all = plan.Outlines(s.config.Workspace(), s.planOptions("", false))
		known.readAt = time.Now()
	}
	return known.all
}
