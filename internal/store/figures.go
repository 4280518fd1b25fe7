package store

import (
	"context"
	"encoding/json"
	"slices"

	"agentfleet/internal/store/engine"
	"agentfleet/internal/telemetry"
	"agentfleet/protocol"
)

// Ping makes one round trip to the store.
func (s *Store) Ping(ctx context.Context) error {
	_, err := s.engine.Read(ctx, engine.Hash{Key: fleetKey, Fields: []string{formatField}})
	return err
}

// Metrics reads the fleet's metrics from one state of the store. It costs two reads, whose size follows
// the number of unfinished batches and single runs, and not that of their tickets or steps. It does not
// wait for a store that is away.
func (s *Store) Metrics(ctx context.Context) (telemetry.Scrape, error) {
	first, err := s.engine.Read(ctx, engine.Range{Key: activeKey, Limit: everything})
	if err != nil {
		return nil, err
	}
	const fleetQueries, queriesPerOwner = 2 + 2*queriesPerAccount, 2
	daily, monthly := periodAccounts(first.Now)
	queries := slices.Concat([]engine.Query{engine.Hash{Key: metricsKey}, engine.Hash{Key: workersKey}}, daily.queries(), monthly.queries())
	active := first.Answers[0].Members
	for _, owner := range active {
		queries = append(queries, ownerFiguresQuery(owner.Name), engine.Size{Key: openKey(owner.Name)})
	}
	reading, err := s.engine.Read(ctx, queries...)
	if err != nil {
		return nil, err
	}

	figures, counters := telemetry.FleetScrape(), fieldsOf(reading.Answers[0])
	for field := range counters.values {
		var name []string
		if json.Unmarshal([]byte(field), &name) == nil && len(name) > 0 {
			figures.AddStored(name, counters.int(field))
		}
	}
	figures.Add(telemetry.Workers, int64(len(liveWorkers(fieldsOf(reading.Answers[1]), reading.Now))))
	addBudget(figures, "day", daily, reading.Answers[2:])
	addBudget(figures, "month", monthly, reading.Answers[2+queriesPerAccount:])
	var capUsed float64
	for i, member := range active {
		answers := reading.Answers[fleetQueries+queriesPerOwner*i:]
		f := fieldsOf(answers[0])
		owner := decodeOwner(member.Name, f, reading.Now)
		addSteps(figures, owner, f)
		if owner.Lifecycle == protocol.WorkRunning || owner.Lifecycle == protocol.WorkPaused {
			addProgress(figures, owner, f, answers[1].Size)
			capUsed = max(capUsed, float64(owner.Spent)/float64(max(owner.Cap, 1)))
		}
	}
	figures.Add(telemetry.CapUsed, int64(capUsed*telemetry.Million))
	return figures, nil
}

func addBudget(figures telemetry.Scrape, period string, a account, answers []engine.Answer) {
	balance := a.balance(answers)
	figures.Add(telemetry.BudgetSpent, int64(balance.Spent), period)
	if balance.Limit != unlimited {
		figures.Add(telemetry.BudgetLimit, int64(balance.Limit), period)
		figures.Add(telemetry.BudgetHeadroom, int64(max(balance.Room(), 0)), period)
	}
}

func ownerFiguresQuery(id string) engine.Hash {
	query := ownerQuery(id)
	for _, state := range telemetry.OpenSteps.Last {
		query.Fields = append(query.Fields, jobsField+state)
	}
	if protocol.IsBatch(id) {
		query.Fields = append(query.Fields, pipelineField)
		for _, status := range telemetry.Runs.Last {
			query.Fields = append(query.Fields, countField+status)
		}
	}
	return query
}

// addSteps goes by the gate, since pausing and cancelling leave the jobs as they are.
func addSteps(figures telemetry.Scrape, owner Work, f *fields) {
	for _, state := range telemetry.OpenSteps.Last {
		jobs := f.int(jobsField + state)
		switch {
		case jobs <= 0:
			continue
		case state == telemetry.StepRunning:
			figures.Add(telemetry.Demand, jobs)
		case state == telemetry.StepReporting:
			figures.Add(telemetry.QueueDepth, jobs, string(protocol.LaneResult))
		case owner.Lifecycle == protocol.WorkCancelled:
			continue
		case owner.Lifecycle == protocol.WorkPaused && state != telemetry.StepApproval:
			state = telemetry.StepPaused
		case state == telemetry.StepQueued:
			lane := protocol.LaneSingle
			if protocol.IsBatch(owner.ID) {
				lane = protocol.LaneBatch
			}
			figures.Add(telemetry.Demand, jobs)
			figures.Add(telemetry.QueueDepth, jobs, string(lane))
		}
		figures.Add(telemetry.OpenSteps, jobs, state)
	}
}

func addProgress(figures telemetry.Scrape, owner Work, f *fields, pending int64) {
	status := protocol.Paused
	switch {
	case owner.Pause != nil:
		figures.Add(telemetry.PausedWork, 1, string(owner.Pause.Cause))
	case int64(owner.Stalled) >= max(pending, 1):
		figures.Add(telemetry.PausedWork, 1, string(protocol.PauseApproval))
	default:
		status = protocol.Running
	}
	if !protocol.IsBatch(owner.ID) {
		return
	}
	pipeline := f.text(pipelineField)
	figures.Add(telemetry.Batches, 1, pipeline, string(status))
	figures.Add(telemetry.BatchTickets, pending, pipeline, string(protocol.Pending))
	for _, ending := range telemetry.Runs.Last {
		figures.Add(telemetry.BatchTickets, f.int(countField+ending), pipeline, ending)
	}
	figures.Add(telemetry.BatchSpent, int64(owner.Spent), pipeline)
	figures.Add(telemetry.BatchHeadroom, int64(max(owner.Cap-owner.Spent-owner.Held, 0)), pipeline)
}
