package service

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"agentfleet/dispatcher/plan"
	"agentfleet/internal/policy/landmark"
	"agentfleet/internal/repository"
	"agentfleet/internal/text/humanize"
	"agentfleet/internal/ticket/tracker"
	"agentfleet/protocol"
)

// DoctorCalls names the models that Doctor would call, so that the calls can be announced first.
func (s *Service) DoctorCalls(_ context.Context, who Principal, model string) (protocol.DoctorCalls, error) {
	if err := who.Require(protocol.Viewer); err != nil {
		return protocol.DoctorCalls{}, err
	}
	calls := protocol.DoctorCalls{Models: []string{}}
	for _, check := range plan.Doctor(s.config.Workspace(), s.planOptions(model, false), s.config.Triggers(), 0).Checks {
		if check.Kind == protocol.CheckModel {
			calls.Models = append(calls.Models, check.Name)
		}
	}
	return calls, nil
}

// Doctor tries what a first run needs, and returns when all is tried. The workers' checks are the steps of a single
// run, which is cancelled if the caller leaves. A check that fails is no error.
func (s *Service) Doctor(ctx context.Context, who Principal, request protocol.DoctorRequest) (protocol.Diagnosis, error) {
	if err := who.Require(protocol.Member); err != nil {
		return protocol.Diagnosis{}, err
	}
	origin := protocol.Origin{Pipeline: protocol.DoctorPipeline, Doctor: true, Trigger: cmp.Or(request.Trigger, protocol.TriggerAPI), Owner: who.Owner}
	switch {
	case request.TimeoutSeconds < 0 || request.TimeoutSeconds > protocol.MostDoctorSeconds:
		return protocol.Diagnosis{}, protocol.Refuse(protocol.Invalid, "timeout_seconds must be from 1 to %d", protocol.MostDoctorSeconds)
	case origin.Trigger != protocol.TriggerAPI && origin.Trigger != protocol.TriggerCLI:
		return protocol.Diagnosis{}, protocol.Refuse(protocol.Invalid, "trigger must be api or cli, not %.40q", origin.Trigger)
	}
	limit := time.Duration(cmp.Or(request.TimeoutSeconds, protocol.DefaultDoctorSeconds)) * time.Second
	workspace, options, here := s.config.Workspace(), s.planOptions(request.Model, false), "server "+protocol.ProcessName()
	checkup, report := plan.Doctor(workspace, options, s.config.Triggers(), limit), plan.Validate(workspace, options)
	for name, resource := range checkup.Snapshot.Toolbox.Resources {
		if resource.Git == nil {
			resource.Landmarks = landmark.Of(ctx, resource.Path)
			checkup.Snapshot.Toolbox.Resources[name] = resource
		}
	}

	definitions := protocol.DoctorCheck{Kind: protocol.CheckDefinitions, Where: here}.Ended(protocol.CheckOK,
		humanize.Count(report.Pipelines, "pipeline")+" and "+humanize.Count(report.Agents, "agent")+" load")
	if len(report.Problems) > 0 {
		definitions = definitions.Ended(protocol.CheckFailed, report.Problems.Error())
	}
	var trackers, repositories, parts []protocol.DoctorCheck
	var trying sync.WaitGroup
	trying.Go(func() { trackers = tracker.Try(ctx, s.config.Getenv, here, limit) })
	if s.config.Shared {
		trying.Go(func() { repositories = s.tryRepositories(ctx, checkup, here, limit) })
	}
	if s.config.TryParts != nil {
		parts = s.config.TryParts(ctx, here, min(limit, doctorGrace))
	}
	diagnosis := notTried(checkup, "the workers are reached through Redis and NATS")
	if !slices.ContainsFunc(parts, cutsOffWorkers) {
		diagnosis = s.tryOnWorkers(ctx, origin, checkup, here, limit)
	}
	trying.Wait()
	diagnosis.Checks = slices.Concat([]protocol.DoctorCheck{definitions}, parts, trackers, repositories, checkup.Known, diagnosis.Checks)
	return diagnosis, nil
}

func cutsOffWorkers(check protocol.DoctorCheck) bool {
	return check.Status == protocol.CheckFailed && (check.Kind == protocol.CheckRedis || check.Kind == protocol.CheckNATS)
}

// tryRepositories tries the server's own access, which pinning a commit and pushing a change need.
func (s *Service) tryRepositories(ctx context.Context, checkup plan.Checkup, here string, limit time.Duration) []protocol.DoctorCheck {
	resources := checkup.Snapshot.Toolbox.Resources
	checks := slices.DeleteFunc(slices.Clone(checkup.Checks), func(c protocol.DoctorCheck) bool {
		return c.Kind != protocol.CheckResource || resources[c.Name].Git == nil
	})
	var trying sync.WaitGroup
	for i, check := range checks {
		check.Where = here
		trying.Go(func() {
			checks[i] = check.Try(ctx, limit, func(ctx context.Context) (string, error) {
				return repository.Try(ctx, *resources[check.Name].Git, s.config.Getenv)
			})
		})
	}
	trying.Wait()
	return checks
}
