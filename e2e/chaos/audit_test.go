package chaos_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"agentfleet/protocol"
)

// audit holds the finished batch against the provider's log, and prints the figures.
func (s *siege) audit() {
	batch := s.AwaitBatch(s.batch)
	wantEqual(s.t, "counts", batch.Counts, protocol.Counts{Total: s.tickets, Completed: s.tickets})
	calls, runs := s.log.byTicket(), map[int]protocol.RunView{}
	for ticket := 1; ticket <= s.tickets; ticket++ {
		runs[ticket] = s.run(ticket)
		s.auditCommits(runs[ticket], calls[ticket])
	}
	s.auditLedger(batch)
	s.auditLeftovers()
	repeats, recoveries := s.auditRepeats(calls), s.recoveries(calls, runs)
	for i, b := range s.blows {
		wantWithin(s.t, fmt.Sprintf("recovery from fault %d (%s, at %s)", i+1, b.name, b.start.Format(time.TimeOnly)),
			recoveries[i], s.lease+5*time.Second)
	}
	s.t.Logf("seed %d, lease %s: %d of %d tickets completed through %d faults in %s\n%d calls for %d steps; ledger %s, bill %s\n%s",
		*seed, s.lease, batch.Counts.Completed, s.tickets, len(s.blows), batch.EndedAt.Sub(batch.CreatedAt).Round(time.Second),
		len(s.log.all()), s.tickets*len(steps), batch.Cost, s.Model.Bill(), s.table(repeats, recoveries))
}

// auditCommits checks that each step kept one reply, and that no other ever reached the step after it.
func (s *siege) auditCommits(run protocol.RunView, calls []call) {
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

func (s *siege) auditLedger(batch protocol.BatchView) {
	ledger, err := s.client.Calls(s.t.Context(), protocol.SpendQuery{})
	check(s.t, err)
	var total protocol.Money
	settled := 0
	for _, line := range ledger {
		if total += line.Cost; !line.Estimated && line.Cost > 0 {
			settled++
		}
	}
	wantEqual(s.t, "calls settled at their real usage", settled, s.tickets*len(steps))
	wantEqual(s.t, "the batch's cost against the ledger", batch.Cost, total)
	if calls := len(s.log.all()); total < s.Model.Bill() || len(ledger) < calls {
		s.t.Errorf("the ledger has %s for %d calls, and the bill is %s for %d", total, len(ledger), s.Model.Bill(), calls)
	}
}

// auditLeftovers reads Redis itself, since the API does not show holds and reminders.
func (s *siege) auditLeftovers() {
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
	wantEqual(s.t, "reminders", redis.Do("KEYS", "*:due"), "[]")
}

// auditRepeats checks that every call but one of each step was in flight at a fault, and counts them by fault.
func (s *siege) auditRepeats(calls map[int][]call) []int {
	repeats := make([]int, len(s.blows))
	for ticket, run := range calls {
		for _, step := range steps {
			made := slices.DeleteFunc(slices.Clone(run), func(c call) bool { return c.step != step })
			surplus := len(made) - 1
			for _, c := range made {
				if at := slices.IndexFunc(s.blows, func(b blow) bool { return b.couldLose(c) }); at >= 0 && surplus > 0 {
					repeats[at]++
					surplus--
				}
			}
			if surplus > 0 {
				s.t.Errorf("step %s of ticket %d was called again with no fault to explain it: %+v", step, ticket, made)
			}
		}
	}
	for i, b := range s.blows {
		if *long && repeats[i] > slots {
			s.t.Errorf("fault %d (%s) repeated %d calls, more than a worker has slots", i+1, b.name, repeats[i])
		}
	}
	return repeats
}

// couldLose reports whether a call was in flight at the blow. That lasts from its hold until its reply is
// saved, so a little longer than the provider sees, and a worker frozen after the hold calls when thawed.
func (b blow) couldLose(c call) bool {
	margin := sized(2*time.Second, 500*time.Millisecond)
	inFlight := func(from, to time.Time) bool { return c.arrived.Before(to.Add(margin)) && c.answered.After(from.Add(-margin)) }
	// On a starved machine, a worker may also be too slow to renew its leases after an outage.
	return (b.losesReplies || !*long) && (inFlight(b.start, b.end) || inFlight(b.repaired, b.repaired))
}

// recoveries gives, for each blow, the longest that any ticket stood still after it ended.
//
// A ticket moves when it is admitted, when a call of its own reaches the provider, and when it ends. Every
// gap between two moves of every ticket is charged to a blow, with the time of the call itself left in.
func (s *siege) recoveries(calls map[int][]call, runs map[int]protocol.RunView) []time.Duration {
	var ends []time.Time
	for _, run := range runs {
		ends = append(ends, run.EndedAt)
	}
	slices.SortFunc(ends, time.Time.Compare)
	recoveries := make([]time.Duration, len(s.blows))
	for ticket, run := range runs {
		moves := []time.Time{run.EndedAt}
		if ticket > window {
			moves = append(moves, ends[ticket-window-1])
		}
		for _, c := range calls[ticket] {
			if c.arrived.Before(run.EndedAt) {
				moves = append(moves, c.arrived)
			}
		}
		slices.SortFunc(moves, time.Time.Compare)
		for i, to := range moves[1:] {
			if at := s.blame(moves[i], to); at >= 0 {
				recoveries[at] = max(recoveries[at], min(to.Sub(moves[i]), to.Sub(s.blows[at].end)))
			}
		}
	}
	return recoveries
}

// blame finds the first blow during a gap, or else the last before it. With neither it gives -1.
func (s *siege) blame(from, to time.Time) int {
	last := -1
	for i, b := range s.blows {
		if b.start.After(to) {
			break
		}
		if last = i; b.end.After(from) {
			break
		}
	}
	return last
}

func (s *siege) table(repeats []int, recoveries []time.Duration) string {
	byKind := map[string][]int{}
	for i, b := range s.blows {
		byKind[b.name] = append(byKind[b.name], i)
	}
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "fault\ttimes\tlongest\tcalls repeated\tmedian recovery\tworst recovery")
	for _, name := range slices.Sorted(maps.Keys(byKind)) {
		var longest time.Duration
		var took []time.Duration
		repeated := 0
		for _, i := range byKind[name] {
			longest, repeated, took = max(longest, s.blows[i].end.Sub(s.blows[i].start)), repeated+repeats[i], append(took, recoveries[i])
		}
		slices.Sort(took)
		fmt.Fprintf(table, "%s\t%d\t%.1f s\t%d\t%.1f s\t%.1f s\n",
			name, len(took), longest.Seconds(), repeated, took[len(took)/2].Seconds(), slices.Max(took).Seconds())
	}
	check(s.t, table.Flush())
	return text.String()
}
