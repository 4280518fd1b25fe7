package chaos_test

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"agentfleet/protocol"
)

// audit compares the finished batch with the provider's log, and adds its figures to the totals.
func (s *faultRun) audit(setup string) {
	batch := s.AwaitBatch(s.batch)
	wantEqual(s.t, "counts", batch.Counts, protocol.Counts{Total: s.tickets, Completed: s.tickets})
	calls, runs := s.log.byTicket(), map[int]protocol.RunView{}
	for ticket := 1; ticket <= s.tickets; ticket++ {
		runs[ticket] = s.run(ticket)
		s.auditCommits(runs[ticket], calls[ticket])
	}
	s.auditLedger(batch, s.tickets*len(steps))
	s.auditLeftovers()
	kept := !s.t.Failed()
	unexplained := s.auditRepeats(calls)
	s.timeRecoveries(calls, runs)
	for i, hit := range s.injections {
		wantWithin(s.t, fmt.Sprintf("recovery from fault %d (%s, at %s)", i+1, hit.name, hit.start.Format(time.TimeOnly)), hit.recovery, hit.limit)
	}
	totals.add(fleetFigures{
		setup: setup, promisesKept: kept, unexplained: unexplained, tickets: s.tickets, completed: batch.Counts.Completed, calls: s.log.count(),
		ledger: batch.Cost, bill: s.Model.Bill(), took: batch.EndedAt.Sub(batch.CreatedAt), injections: s.injections,
	})
}

// auditCommits checks that each step kept one reply, and that no other reply reached the next step.
func (s *faultRun) auditCommits(run protocol.RunView, calls []call) {
	transcripts, err := s.client.Transcripts(s.t.Context(), run.ID)
	check(s.t, err)
	kept := map[string][]string{}
	for _, transcript := range transcripts {
		for _, entry := range transcript.Entries {
			if entry.Message != nil && entry.Message.Role == protocol.RoleAssistant {
				kept[transcript.Step] = append(kept[transcript.Step], entry.Message.Text)
			}
		}
	}
	wantEqual(s.t, run.Key+"'s steps", len(run.Steps), len(steps))
	previous := "start"
	for _, step := range run.Steps {
		answered := false
		for _, c := range calls {
			if c.step == step.Name {
				wantEqual(s.t, run.Key+"'s input to step "+step.Name, c.follows, previous)
				answered = answered || c.reply() == step.Output
			}
		}
		if !answered || step.Attempts != 1 || !slices.Equal(kept[step.Name], []string{step.Output}) {
			s.t.Errorf("%s has the step %+v, with the replies %q", run.Key, step, kept[step.Name])
		}
		previous = step.Output
	}
}

func (s *faultRun) auditLedger(batch protocol.BatchView, replies int) {
	ledger, err := s.client.Calls(s.t.Context(), protocol.SpendQuery{})
	check(s.t, err)
	var total protocol.Money
	settled := 0
	for _, line := range ledger {
		if total += line.Cost; !line.Estimated && line.Cost > 0 {
			settled++
		}
	}
	wantEqual(s.t, "calls settled at their real usage", settled, replies)
	wantEqual(s.t, "the batch's cost against the ledger", batch.Cost, total)
	if calls := len(s.log.all()); total < s.Model.Bill() || len(ledger) < calls {
		s.t.Errorf("the ledger has %s for %d calls, and the bill is %s for %d", total, len(ledger), s.Model.Bill(), calls)
	}
}

// auditLeftovers reads Redis itself, since the API does not show holds and timers.
func (s *faultRun) auditLeftovers() {
	redis := s.primary()
	for pattern, field := range map[string]string{"*:work:" + s.batch: "cap:held", "*:period:*": "held"} {
		keys := strings.Fields(strings.Trim(redis.Do("KEYS", pattern), "[]"))
		if len(keys) == 0 {
			s.t.Errorf("no key is like %s", pattern)
		}
		for _, key := range keys {
			wantEqual(s.t, "the money held in "+key, redis.Do("HGET", key, field), "0")
		}
	}
	wantEqual(s.t, "timers", redis.Do("KEYS", "*:due"), "[]")
}

// auditRepeats checks that every call but one of each step was in flight at a fault, and counts them by fault.
// It returns the number of other repeats.
func (s *faultRun) auditRepeats(calls map[int][]call) (unexplained int) {
	suspects := slices.DeleteFunc(slices.Clone(s.injections), func(hit *injection) bool { return !hit.losesReplies })
	if !*long {
		// On a starved machine, a worker may also be too slow to renew its leases after an outage.
		suspects = append(suspects, s.injections...)
	}
	for ticket, run := range calls {
		for _, step := range steps {
			made := slices.DeleteFunc(slices.Clone(run), func(c call) bool { return c.step != step })
			surplus := len(made) - 1
			for _, c := range made {
				// One fault's repair may coincide with the start of the next fault, which is then the likelier cause.
				at := slices.IndexFunc(suspects, func(hit *injection) bool { return c.inFlight(hit.start, hit.end) })
				if at < 0 {
					at = slices.IndexFunc(suspects, func(hit *injection) bool { return hit.lingers && c.inFlight(hit.start, hit.repaired) })
				}
				if at < 0 {
					// A worker that was frozen just after a hold makes its call when it is thawed.
					at = slices.IndexFunc(suspects, func(hit *injection) bool { return c.inFlight(hit.repaired, hit.repaired) })
				}
				if at >= 0 && surplus > 0 {
					suspects[at].repeats++
					surplus--
				}
			}
			if surplus > 0 {
				unexplained += surplus
				s.t.Errorf("step %s of ticket %d was called again with no fault to explain it: %+v", step, ticket, made)
			}
		}
	}
	for i, hit := range s.injections {
		if *long && hit.repeats > workerSlots() {
			s.t.Errorf("fault %d (%s) repeated %d calls, more than a worker has slots", i+1, hit.name, hit.repeats)
		}
	}
	return unexplained
}

// inFlight allows a margin, since a call is in flight from its hold until its reply is saved, which is
// longer than the provider sees.
func (c call) inFlight(from, to time.Time) bool {
	margin := sized(2*time.Second, 500*time.Millisecond)
	return c.arrived.Before(to.Add(margin)) && c.answered.After(from.Add(-margin))
}

// timeRecoveries attributes every gap between two moves of every ticket to a fault. A gap includes the
// time of the call. A ticket moves when it is admitted, when one of its calls reaches the provider, and when it ends.
func (s *faultRun) timeRecoveries(calls map[int][]call, runs map[int]protocol.RunView) {
	var ends []time.Time
	for _, run := range runs {
		ends = append(ends, run.EndedAt)
	}
	slices.SortFunc(ends, time.Time.Compare)
	for ticket, run := range runs {
		moves := []time.Time{run.EndedAt}
		if ticket > concurrency() {
			moves = append(moves, ends[ticket-concurrency()-1])
		}
		for _, c := range calls[ticket] {
			if c.arrived.Before(run.EndedAt) {
				moves = append(moves, c.arrived)
			}
		}
		slices.SortFunc(moves, time.Time.Compare)
		for i, to := range moves[1:] {
			if hit, gap := s.blame(moves[i], to), to.Sub(moves[i]); hit != nil {
				hit.standstill, hit.recovery = max(hit.standstill, gap), max(hit.recovery, min(gap, to.Sub(hit.end)))
			}
		}
	}
}

// blame finds the first fault during a gap, or else the last fault before the gap, if there is one.
func (s *faultRun) blame(from, to time.Time) (blamed *injection) {
	for _, hit := range s.injections {
		if hit.start.After(to) {
			break
		}
		if blamed = hit; hit.end.After(from) {
			break
		}
	}
	return blamed
}
