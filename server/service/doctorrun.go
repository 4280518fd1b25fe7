package service

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"agentfleet/dispatcher/plan"
	"agentfleet/internal/store"
	"agentfleet/internal/store/registry"
	"agentfleet/protocol"
)

const (
	// doctorGrace is how long the doctor's steps may wait for a worker or a rate limit, beside their own time limit.
	doctorGrace = 10 * time.Second
	doctorPoll  = 25 * time.Millisecond

	needsWorker = "it needs a worker"
	noWorker    = "no worker is running; start `agentfleet worker` with the server's redis.url and nats.url"
)

func notTried(checkup plan.Checkup, why string) (diagnosis protocol.Diagnosis) {
	for _, check := range checkup.Checks {
		diagnosis.Checks = append(diagnosis.Checks, check.Ended(protocol.CheckNotTried, why))
	}
	return diagnosis
}

// tryOnWorkers has the checks made as the steps of one run, and reads them back.
func (s *Service) tryOnWorkers(ctx context.Context, origin protocol.Origin, checkup plan.Checkup, here string, limit time.Duration) protocol.Diagnosis {
	ctx, cancel := context.WithTimeout(ctx, limit+doctorGrace)
	defer cancel()
	fleet := protocol.DoctorCheck{Kind: protocol.CheckFleet, Name: "workers", Where: here}
	failed := func(detail string) protocol.Diagnosis {
		diagnosis := notTried(checkup, needsWorker)
		diagnosis.Checks = append(diagnosis.Checks, fleet.Ended(protocol.CheckFailed, detail))
		return diagnosis
	}
	// If the store cannot be read, starting the run says so.
	workers, _ := registry.ReadWorkers(ctx, s.store.DB)
	if none, err := s.hasNoWorker(ctx); none && err == nil {
		return failed(noWorker)
	}
	view, err := s.runChecks(ctx, protocol.Run{Origin: origin, ID: protocol.NewRunID()}, &checkup.Snapshot)
	if err != nil {
		return failed(err.Error())
	}
	diagnosis := protocol.Diagnosis{Run: view.ID, Cost: view.Cost}
	for i, check := range checkup.Checks {
		// The first step is the group.
		diagnosis.Checks = append(diagnosis.Checks, checkOf(view.Steps[i+1], check))
	}
	// A worker that has just died is still listed for a few seconds.
	if slices.ContainsFunc(view.Steps, func(step protocol.StepView) bool { return step.Waiting == forAnyWorker }) {
		diagnosis.Checks = append(diagnosis.Checks, fleet.Ended(protocol.CheckFailed, noWorker))
	} else if len(workers) > 1 {
		diagnosis.Notices = []string{fmt.Sprintf(
			"each check ran on only one of the %d live workers, and the others may have other keys, programs or networks", len(workers))}
	}
	return diagnosis
}

// runChecks starts the run, and waits for it until ctx ends. Whatever is left then is cancelled, and keeps its Waiting.
func (s *Service) runChecks(ctx context.Context, run protocol.Run, snapshot *protocol.Snapshot) (view protocol.RunView, _ error) {
	err := s.store.CreateRun(ctx, run, store.Submission{Snapshot: snapshot, Cap: protocol.DefaultCap, Budgets: s.dispatcher.Budgets()}, "", nil)
	if err == nil {
		// The run is stored, so the sweeper starts it if this call fails.
		_ = s.dispatcher.Advance(ctx, run.ID)
	}
	for err == nil && ctx.Err() == nil && !view.AtRest() {
		time.Sleep(doctorPoll)
		view, err = s.readRun(context.WithoutCancel(ctx), run.ID)
	}
	if view.Status.Ended() {
		return view, nil
	}
	ending, cancel := context.WithTimeout(context.WithoutCancel(ctx), doctorGrace)
	defer cancel()
	if err := cmp.Or(err, s.dispatcher.CancelRun(ending, run.ID)); err != nil {
		return view, fmt.Errorf("%w; once that is mended, check that run %s has ended", err, run.ID)
	}
	// Cancelling charges the calls in flight.
	ended, err := s.readRun(ending, run.ID)
	for i := range min(len(view.Steps), len(ended.Steps)) {
		ended.Steps[i].Waiting = view.Steps[i].Waiting
	}
	return ended, err
}

// checkOf reads what a worker found, or else says why no worker made the check.
func checkOf(step protocol.StepView, check protocol.DoctorCheck) protocol.DoctorCheck {
	switch {
	case json.Unmarshal([]byte(step.Output), &check) == nil && check.Status != "":
	case step.Waiting == forAnyWorker:
		check = check.Ended(protocol.CheckNotTried, needsWorker)
	case step.Waiting != "":
		check = check.Ended(protocol.CheckFailed, "it was still waiting for "+step.Waiting+"; try again when the fleet has room")
	case step.Status == protocol.Cancelled:
		check = check.Ended(protocol.CheckFailed, "no worker finished it; look at the workers' logs, and try again")
	default:
		check = check.Ended(protocol.CheckFailed, cmp.Or(step.Error, "the worker gave no answer")+"; run the same version of agentfleet everywhere")
	}
	check.Cost = step.Cost
	return check
}
