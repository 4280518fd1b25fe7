// Package metrics answers a Prometheus scrape with the metrics of the whole fleet. Every dispatcher gives the same.
package metrics

import (
	"context"

	"agentfleet/internal/policy/budget"
	"agentfleet/internal/store"
	"agentfleet/internal/store/accounts"
	"agentfleet/internal/store/counters"
	"agentfleet/internal/store/engine"
	"agentfleet/internal/store/registry"
	"agentfleet/internal/telemetry"
	"agentfleet/protocol"
)

// Read makes three reads, whose size follows the number of unfinished batches and single runs, and not the number
// of their tickets or steps. It fails at once if the store is unavailable.
func Read(ctx context.Context, s *store.Store) (telemetry.Scrape, error) {
	active, now, err := s.Activity(ctx)
	if err != nil {
		return nil, err
	}
	daily, monthly := accounts.OfBudget(protocol.DailyBudget, now), accounts.OfBudget(protocol.MonthlyBudget, now)
	reading, err := s.DB.Engine.Read(ctx, append([]engine.Query{counters.Query, registry.WorkersQuery, store.CouriersQuery}, accounts.Queries(daily, monthly)...)...)
	if err != nil {
		return nil, err
	}
	scrape := telemetry.FleetScrape()
	counters.Decode(reading.Answers[0], scrape)
	scrape.Add(telemetry.Workers, int64(len(registry.DecodeWorkers(reading.Answers[1], reading.Now))))
	// Provider batches need one worker between them, so a fleet that has some must not scale to zero.
	scrape.Add(telemetry.Demand, min(reading.Answers[2].Size, 1))
	balances := accounts.Balances(reading.Answers[3:], daily, monthly)
	addBudget(scrape, "day", balances[0])
	addBudget(scrape, "month", balances[1])
	var capUsed float64
	for _, work := range active {
		addSteps(scrape, work)
		if work.Lifecycle == protocol.WorkRunning || work.Lifecycle == protocol.WorkPaused {
			addProgress(scrape, work)
			capUsed = max(capUsed, float64(work.Spent)/float64(max(work.Cap, 1)))
		}
	}
	scrape.Add(telemetry.CapUsed, int64(capUsed*telemetry.Million))
	return scrape, nil
}

func addBudget(scrape telemetry.Scrape, period string, balance budget.Balance) {
	scrape.Add(telemetry.BudgetSpent, int64(balance.Spent), period)
	if balance.Limit != accounts.Unlimited {
		scrape.Add(telemetry.BudgetLimit, int64(balance.Limit), period)
		scrape.Add(telemetry.BudgetHeadroom, int64(max(balance.Room(), 0)), period)
	}
}

// addSteps takes the work's lifecycle into account, since pausing and cancelling leave the jobs as they are.
func addSteps(scrape telemetry.Scrape, work store.Activity) {
	for state, jobs := range work.Jobs {
		switch {
		case jobs <= 0:
			continue
		case state == telemetry.StepRunning:
			scrape.Add(telemetry.Demand, jobs)
		case state == telemetry.StepReporting:
			scrape.Add(telemetry.QueueDepth, jobs, string(protocol.LaneResult))
		case work.Lifecycle == protocol.WorkCancelled:
			continue
		case work.Lifecycle == protocol.WorkPaused && state != telemetry.StepApproval:
			state = telemetry.StepPaused
		case state == telemetry.StepQueued:
			scrape.Add(telemetry.Demand, jobs)
			scrape.Add(telemetry.QueueDepth, jobs, string(protocol.LaneOf(work.ID)))
		}
		scrape.Add(telemetry.OpenSteps, jobs, state)
	}
}

func addProgress(scrape telemetry.Scrape, work store.Activity) {
	status := protocol.Paused
	switch {
	case work.Pause != nil:
		scrape.Add(telemetry.PausedWork, 1, string(work.Pause.Cause))
	case work.OnlyAsks():
		scrape.Add(telemetry.PausedWork, 1, string(protocol.PauseApproval))
	default:
		status = protocol.Running
	}
	if !protocol.IsBatch(work.ID) {
		return
	}
	scrape.Add(telemetry.Batches, 1, work.Pipeline, string(status))
	for status, tickets := range work.Tickets {
		scrape.Add(telemetry.BatchTickets, tickets, work.Pipeline, string(status))
	}
	scrape.Add(telemetry.BatchSpent, int64(work.Spent), work.Pipeline)
	scrape.Add(telemetry.BatchHeadroom, int64(max(work.Cap-work.Spent-work.Held, 0)), work.Pipeline)
}
