package cost_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"agentfleet/e2e/cluster"
	"agentfleet/protocol"
	"agentfleet/server/service"
	"agentfleet/worker/model"
)

// outcome is what a provider does with a call. The zero value is a good answer after a second.
type outcome struct {
	fault *model.Error
	turn  *protocol.Message
	usage protocol.Usage
}

var (
	refusal   = outcome{fault: &model.Error{Class: model.Fail, Status: 400, Message: "niveau d'effort inconnu"}}
	firewall  = outcome{fault: &model.Error{Class: model.Fail, Status: 403, Message: "your credit balance is too low"}}
	overload  = outcome{fault: &model.Error{Class: model.Retry, Status: 503, Message: "overloaded"}}
	gateway   = outcome{fault: &model.Error{Class: model.Retry, Status: 502, Message: "bad gateway", MaybeBilled: true}}
	away      = outcome{fault: &model.Error{Class: model.Unreachable, Message: "cannot reach it"}}
	keyless   = outcome{fault: &model.Error{Class: model.Unequipped, Message: "no key"}}
	throttle  = outcome{fault: &model.Error{Class: model.Postpone, Status: 429, Message: "too many tokens"}}
	reasoning = outcome{turn: &protocol.Message{Role: protocol.RoleAssistant, Stop: protocol.StopLength}, usage: protocol.Usage{Output: 1000}}
)

// moodyProvider does what its mood says, and keeps the tickets of its calls in order.
type moodyProvider struct {
	mu             sync.Mutex
	mood           func(ticket int) outcome
	calls          []int
	inFlight, peak int
}

var ticketNumber = regexp.MustCompile(`T-(\d+)`)

func (p *moodyProvider) Call(_ context.Context, request model.Request) (model.Reply, error) {
	ticket, _ := strconv.Atoi(ticketNumber.FindStringSubmatch(request.Messages[1].Text)[1])
	p.mu.Lock()
	p.calls, p.inFlight = append(p.calls, ticket), p.inFlight+1
	p.peak = max(p.peak, p.inFlight)
	next := p.mood(ticket)
	p.mu.Unlock()
	defer func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.inFlight--
	}()
	if next.fault != nil {
		time.Sleep(20 * time.Millisecond)
		return model.Reply{}, next.fault
	}
	time.Sleep(time.Second)
	reply := model.Reply{Message: protocol.Message{Role: protocol.RoleAssistant, Text: "fine", Stop: protocol.StopEnd}, Usage: next.usage, UsageKnown: true}
	if next.turn != nil {
		reply.Message = *next.turn
	}
	reply.Usage.Output = max(reply.Usage.Output, 10)
	return reply, nil
}

func (p *moodyProvider) callsOf(ticket int) int {
	return len(slices.DeleteFunc(slices.Clone(p.calls), func(other int) bool { return other != ticket }))
}

func everyone(o outcome) func(int) outcome { return func(int) outcome { return o } }

func only(o outcome, tickets ...int) func(int) outcome {
	return func(ticket int) outcome {
		if slices.Contains(tickets, ticket) {
			return o
		}
		return outcome{}
	}
}

// badDay is a virtual fleet whose calls each hold ten cents.
type badDay struct {
	virtualFleet
	*moodyProvider
}

func onABadDay(t *testing.T, name string, mood func(ticket int) outcome, test func(*testing.T, badDay)) {
	t.Run(name, func(t *testing.T) {
		t.Parallel()
		synctest.Test(t, func(t *testing.T) {
			provider := &moodyProvider{mood: mood}
			test(t, badDay{startVirtualWith(t, provider, nil, nil), provider})
		})
	})
}

func (d badDay) scan(name string, tickets []protocol.BatchTicket, window int, maxCost protocol.Money) string {
	d.t.Helper()
	return d.submitTickets(protocol.BatchRequest{Submission: protocol.Submission{Name: name, MaxCost: &maxCost}, Concurrency: window}, tickets)
}

func (d badDay) usePipeline(name, text string) {
	d.t.Helper()
	check(d.t, os.Mkdir(filepath.Join(d.dir, "pipelines"), 0o700))
	check(d.t, os.WriteFile(filepath.Join(d.dir, "pipelines", name+".yaml"), []byte(text), 0o600))
}

func (d badDay) retry(id string) {
	d.t.Helper()
	_, err := d.RetryBatch(d.t.Context(), service.Process, id, protocol.RetryRequest{})
	check(d.t, err)
}

func (d badDay) expect(id string, cause protocol.PauseCause, want protocol.Counts) protocol.BatchView {
	d.t.Helper()
	d.await(cause, id)
	batch, err := d.GetBatch(d.t.Context(), service.Process, id)
	check(d.t, err)
	if batch.Counts != want {
		d.t.Fatalf("the batch has %+v after the calls %v, want %+v", batch.Counts, d.calls, want)
	}
	return batch
}

func (d badDay) expectOneAttemptEach(id string, tickets int) {
	d.t.Helper()
	for i := range tickets {
		run, err := d.GetRun(d.t.Context(), service.Process, fmt.Sprintf("r%s-%d", id[1:], i+1))
		check(d.t, err)
		if run.Steps[0].Attempts != 1 {
			d.t.Errorf("%s used %d attempts", run.Key, run.Steps[0].Attempts)
		}
	}
}

func TestAFaultOfEveryTicketPausesAfterOneWindowAndTheProbes(t *testing.T) {
	t.Parallel()
	for words, fault := range map[string]outcome{
		"niveau d'effort": refusal, "bad gateway": gateway, "overloaded": overload, "cannot reach": away, "max_output_tokens": reasoning,
	} {
		for _, window := range []int{1, 8} {
			onABadDay(t, fmt.Sprint(words, window), everyone(fault), func(t *testing.T, d badDay) {
				id := d.scan("assistant", cluster.Tickets(40), window, 10*protocol.Dollar)
				batch := d.expect(id, protocol.PauseProvider, protocol.Counts{Total: 40, Pending: 40})
				expectWords(t, batch.Pause.Reason, words)
				if most := protocol.Money(window+6) * 10 * cent; batch.Cost > most || len(d.calls) > window+23 {
					t.Errorf("%d calls cost %s, want at most %s", len(d.calls), batch.Cost, most)
				}
				d.mood = everyone(outcome{})
				check(t, d.ResumeBatch(t.Context(), service.Process, id, protocol.ResumeRequest{}))
				d.expect(id, "", protocol.Counts{Total: 40, Completed: 40})
				d.expectOneAttemptEach(id, 40)
				if d.peak > window {
					t.Errorf("%d calls were in flight in a window of %d", d.peak, window)
				}
			})
		}
	}
}

func TestAFaultThatBeginsMidwayFailsNoTicket(t *testing.T) {
	t.Parallel()
	for _, size := range []int{20, 60} {
		onABadDay(t, fmt.Sprint(size), nil, func(_ *testing.T, d badDay) {
			d.mood = func(int) outcome {
				if len(d.calls) > 12 {
					return refusal
				}
				return outcome{}
			}
			id := d.scan("assistant", cluster.Tickets(size), 8, protocol.Dollar)
			d.expect(id, protocol.PauseProvider, protocol.Counts{Total: size, Completed: 12, Pending: size - 12})
		})
	}
}

func TestAFaultOfEverySecondTurnPausesAfterAFewTickets(t *testing.T) {
	t.Parallel()
	for _, window := range []int{1, 4} {
		onABadDay(t, fmt.Sprint(window), nil, func(t *testing.T, d badDay) {
			// The first answer misses the schema, so the second call is a repair turn.
			d.usePipeline("strict", "steps: [{name: a, agent: assistant, output_schema: {type: object, properties: {ok: {type: boolean}}}}]")
			d.mood = func(ticket int) outcome { return map[bool]outcome{true: gateway}[d.callsOf(ticket) > 1] }
			d.expect(d.scan("strict", cluster.Tickets(40), window, 20*protocol.Dollar), protocol.PauseProvider, protocol.Counts{Total: 40, Pending: 40})
			if tried := slices.Compact(slices.Sorted(slices.Values(d.calls))); len(tried) > window+4 {
				t.Errorf("the tickets %v were tried", tried)
			}
		})
	}
}

func TestAnOutageIsWaitedOutWithOneCallAtATime(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		fault outcome
		lasts time.Duration
	}{"503": {overload, 4 * time.Minute}, "502": {gateway, 40 * time.Second}, "away": {away, time.Minute}} {
		for _, window := range []int{1, 8} {
			onABadDay(t, fmt.Sprint(name, window), nil, func(t *testing.T, d badDay) {
				from, failed := time.Now().Add(2500*time.Millisecond), 0
				d.mood = func(int) outcome {
					if since := time.Since(from); since < 0 || since > test.lasts {
						return outcome{}
					}
					failed++
					return test.fault
				}
				id := d.scan("assistant", cluster.Tickets(40), window, 10*protocol.Dollar)
				d.expect(id, "", protocol.Counts{Total: 40, Completed: 40})
				d.expectOneAttemptEach(id, 40)
				if probes := 4 + int(test.lasts/(15*time.Second)); failed == 0 || failed > window+probes || len(d.calls) != 40+failed {
					t.Errorf("%d of %d calls failed, want at most %d and no answer bought twice", failed, len(d.calls), window+probes)
				}
			})
		}
	}
}

func TestAnOutageDoesNotUseUpTheProbesOfALaterOne(t *testing.T) {
	t.Parallel()
	onABadDay(t, "in the next step", nil, func(_ *testing.T, d badDay) {
		d.usePipeline("pair", "steps: [{name: a, agent: assistant}, {name: b, agent: assistant, input: '${ticket.key}'}]")
		start, answered, blips := time.Now(), 0, 0
		d.mood = func(int) outcome {
			switch {
			case time.Since(start) < 2*time.Minute:
				return overload
			case answered == 5 && blips < 7:
				blips++
				return gateway
			}
			answered++
			return outcome{}
		}
		d.expect(d.scan("pair", cluster.Tickets(5), 8, 10*protocol.Dollar), "", protocol.Counts{Total: 5, Completed: 5})
	})
	onABadDay(t, "after a retry", only(gateway, 2, 3), func(_ *testing.T, d badDay) {
		id := d.scan("assistant", cluster.Tickets(3), 1, 10*protocol.Dollar)
		d.expect(id, "", protocol.Counts{Total: 3, Completed: 1, Failed: 2})
		end := time.Now().Add(5 * time.Second)
		d.mood = func(int) outcome { return map[bool]outcome{true: gateway}[time.Now().Before(end)] }
		d.retry(id)
		d.expect(id, "", protocol.Counts{Total: 3, Completed: 3})
	})
}

func TestATicketThatIsCancelledAsItGivesWayToAProbeLeavesTheLine(t *testing.T) {
	t.Parallel()
	onABadDay(t, "400", nil, func(t *testing.T, d badDay) {
		id := d.scan("assistant", cluster.Tickets(20), 1, protocol.Dollar)
		d.mood = func(int) outcome {
			if len(d.calls) == 1 {
				// The cancellation reads the run just after its failure, and commits after the breaker's ruling.
				time.AfterFunc(21*time.Millisecond, func() {
					check(t, d.CancelRun(context.WithValue(t.Context(), commitLag{}, 300*time.Millisecond), service.Process, "r"+id[1:]+"-1"))
				})
			}
			return refusal
		}
		d.expect(id, protocol.PauseProvider, protocol.Counts{Total: 20, Cancelled: 1, Pending: 19})
	})
}

func TestARetryAsksAgainForABadAnswerThatWasCancelledBeforeItsRuling(t *testing.T) {
	t.Parallel()
	onABadDay(t, "reasoning", nil, func(t *testing.T, d badDay) {
		d.mood = func(int) outcome { return map[bool]outcome{true: reasoning}[len(d.calls) > 4] }
		id := d.scan("assistant", cluster.Tickets(8), 4, 10*protocol.Dollar)
		d.expect(id, protocol.PauseProvider, protocol.Counts{Total: 8, Completed: 4, Pending: 4})
		check(t, d.CancelBatch(t.Context(), service.Process, id))
		d.mood = everyone(outcome{})
		d.retry(id)
		d.expect(id, "", protocol.Counts{Total: 8, Completed: 8})
	})
}

func TestBadTicketsFailAndTheRestGoOn(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]outcome{"403": firewall, "502": gateway, "503": overload, "429": throttle, "reasoning": reasoning} {
		for _, test := range []struct {
			size, window int
			bad          []int
		}{
			{12, 1, []int{1}},
			{12, 1, []int{12}},
			{12, 4, []int{5}},
			{3, 8, []int{2}},
			{24, 1, []int{1, 2, 3}},
			{24, 4, []int{1, 2, 3, 4, 5}},
			{24, 4, []int{3, 9, 10, 17}},
		} {
			if name == "429" && len(test.bad) > 1 {
				// Several throttled tickets look like a rate limit, and take minutes to tell from one.
				continue
			}
			onABadDay(t, fmt.Sprint(name, test), only(fault, test.bad...), func(t *testing.T, d badDay) {
				id := d.scan("assistant", cluster.Tickets(test.size), test.window, 10*protocol.Dollar)
				d.expect(id, "", protocol.Counts{Total: test.size, Completed: test.size - len(test.bad), Failed: len(test.bad)})
				calls := map[string]int{"403": 1, "reasoning": 1, "502": 3, "503": 3}[name]
				if got := d.callsOf(test.bad[0]); len(test.bad) == 1 && calls > 0 && got != calls || d.peak > test.window {
					t.Errorf("the bad ticket had %d calls, want %d; %d were in flight", got, calls, d.peak)
				}
			})
		}
	}
}

func TestOneWorkersKeyOrNetworkFailsNoTicket(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]outcome{"403": firewall, "502": gateway} {
		for size, faulty := range map[int]int{1: 2, 16: 1} {
			onABadDay(t, fmt.Sprint(name, "-", size), everyone(fault), func(_ *testing.T, d badDay) {
				d.addWorker(&moodyProvider{mood: everyone(outcome{})})
				for range faulty - 1 {
					d.addWorker(d.moodyProvider)
				}
				id := d.scan("assistant", cluster.Tickets(size), 4, 10*protocol.Dollar)
				d.expect(id, "", protocol.Counts{Total: size, Completed: size})
				d.expectOneAttemptEach(id, size)
			})
		}
	}
}

func TestAWorkerWithoutAKeyDoesNotTurnAnOutageIntoAPause(t *testing.T) {
	t.Parallel()
	onABadDay(t, "away", nil, func(_ *testing.T, d badDay) {
		start := time.Now()
		d.mood = func(int) outcome {
			if since := time.Since(start); since > 2*time.Second && since < 15*time.Second {
				return away
			}
			return outcome{}
		}
		d.addWorker(&moodyProvider{mood: everyone(keyless)})
		d.expect(d.scan("assistant", cluster.Tickets(24), 4, 10*protocol.Dollar), "", protocol.Counts{Total: 24, Completed: 24})
	})
}

func TestABadTicketIsTriedByThreeWorkersAtMost(t *testing.T) {
	t.Parallel()
	for _, able := range []int{1, 2, 5} {
		onABadDay(t, fmt.Sprint(able), only(firewall, 3), func(t *testing.T, d badDay) {
			d.addWorker(&moodyProvider{mood: everyone(keyless)})
			for range able - 1 {
				d.addWorker(d.moodyProvider)
			}
			d.expect(d.scan("assistant", cluster.Tickets(8), 4, 10*protocol.Dollar), "", protocol.Counts{Total: 8, Completed: 7, Failed: 1})
			if calls := d.callsOf(3); calls > 3 {
				t.Errorf("the bad ticket had %d calls", calls)
			}
		})
	}
}

func TestTicketsThatWereBlamedDoNotPauseTheBatchWhenTheyFailAgain(t *testing.T) {
	t.Parallel()
	for window, bad := range map[int][]int{1: {10, 11, 12}, 4: {2, 4, 6, 8, 12}} {
		onABadDay(t, fmt.Sprint(window), only(firewall, bad...), func(t *testing.T, d badDay) {
			d.addWorker(d.moodyProvider)
			d.addWorker(d.moodyProvider)
			check(t, os.Mkdir(filepath.Join(d.dir, "pipelines"), 0o700))
			check(t, os.WriteFile(filepath.Join(d.dir, "pipelines", "again.yaml"),
				[]byte("steps: [{agent: assistant, retry: {max: 1, backoff_secs: 2}}]"), 0o600))
			id := d.scan("again", cluster.Tickets(12), window, 10*protocol.Dollar)
			d.expect(id, "", protocol.Counts{Total: 12, Completed: 12 - len(bad), Failed: len(bad)})
		})
	}
}

func TestABatchOfBadTicketsEndsAtTheThirdTry(t *testing.T) {
	t.Parallel()
	onABadDay(t, "403", everyone(firewall), func(t *testing.T, d badDay) {
		id := d.scan("assistant", cluster.Tickets(3), 8, protocol.Dollar)
		for range 2 {
			expectWords(t, d.expect(id, protocol.PauseProvider, protocol.Counts{Total: 3, Pending: 3}).Pause.Reason, "T-1", "T-2", "T-3")
			check(t, d.ResumeBatch(t.Context(), service.Process, id, protocol.ResumeRequest{}))
		}
		d.expect(id, "", protocol.Counts{Total: 3, Failed: 3})
	})
}

func TestAStepWithAWayOnFailsAsItsPipelineAsks(t *testing.T) {
	t.Parallel()
	onABadDay(t, "continue", everyone(refusal), func(_ *testing.T, d badDay) {
		d.usePipeline("optional", "steps: [{name: all, on_error: continue, parallel: [{name: a, agent: assistant}, {name: b, agent: assistant}]}]")
		d.expect(d.scan("optional", cluster.Tickets(6), 4, protocol.Dollar), "", protocol.Counts{Total: 6, Completed: 6})
	})
}

func TestFailedCallsThatUseUpTheCapAreNamedAsTheCause(t *testing.T) {
	t.Parallel()
	onABadDay(t, "502", everyone(gateway), func(t *testing.T, d badDay) {
		batch := d.expect(d.scan("assistant", cluster.Tickets(40), 16, protocol.Dollar), protocol.PauseProvider, protocol.Counts{Total: 40, Pending: 40})
		expectWords(t, batch.Pause.Reason, "bad gateway", "$1.00 cap")
		if len(d.calls) != 10 || batch.Cost != protocol.Dollar {
			t.Errorf("%d calls were charged %s", len(d.calls), batch.Cost)
		}
	})
}

func TestATicketTooLargeForTheCapWaitsForTheRest(t *testing.T) {
	t.Parallel()
	for _, window := range []int{1, 4} {
		onABadDay(t, fmt.Sprint(window), everyone(outcome{}), func(t *testing.T, d badDay) {
			models := strings.Replace(fmt.Sprintf(dearModel, "max_output_tokens: 1000"), "input: 0", "input: 4", 1)
			check(t, os.WriteFile(filepath.Join(d.dir, "models.yaml"), []byte(models), 0o600))
			tickets := cluster.Tickets(12)
			tickets[1].Description = strings.Repeat("log line\n", 60_000)
			id := d.scan("assistant", tickets, window, 2*protocol.Dollar)
			for range 2 {
				batch := d.expect(id, protocol.PauseCap, protocol.Counts{Total: 12, Completed: 11, Pending: 1})
				expectWords(t, batch.Pause.Reason, "Ticket T-2 ")
				check(t, d.ResumeBatch(t.Context(), service.Process, id, protocol.ResumeRequest{}))
			}
			check(t, d.ResumeBatch(t.Context(), service.Process, id, protocol.ResumeRequest{MaxCost: new(5 * protocol.Dollar)}))
			d.expect(id, "", protocol.Counts{Total: 12, Completed: 12})
		})
	}
}

func TestOneWrongUsageIsReportedAndDoesNotStick(t *testing.T) {
	t.Parallel()
	onABadDay(t, "possible", only(outcome{usage: protocol.Usage{Output: 200_000}}, 1), func(t *testing.T, d badDay) {
		id := d.scan("assistant", cluster.Tickets(3), 1, 10*protocol.Dollar)
		batch := d.expect(id, protocol.PauseCap, protocol.Counts{Total: 3, Completed: 1, Pending: 2})
		expectWords(t, strings.Join(batch.Notices, "\n"), "$19.90 more")
		d.mood = everyone(outcome{})
		// The day's holds have only doubled.
		d.expect(d.scan("assistant", cluster.Tickets(3), 1, 25*cent), "", protocol.Counts{Total: 3, Completed: 3})
		check(t, d.ResumeBatch(t.Context(), service.Process, id, protocol.ResumeRequest{MaxCost: new(21 * protocol.Dollar)}))
		d.expect(id, "", protocol.Counts{Total: 3, Completed: 3})
	})
	onABadDay(t, "impossible", only(outcome{usage: protocol.Usage{Output: 1 << 60}}, 1), func(t *testing.T, d badDay) {
		batch := d.expect(d.scan("assistant", cluster.Tickets(3), 1, protocol.Dollar), "", protocol.Counts{Total: 3, Completed: 3})
		if batch.EstimatedCost != 10*cent {
			t.Errorf("%s is estimated, want one hold", batch.EstimatedCost)
		}
	})
}

func TestALongRetryAfterIsBoundedAndTiedToItsAddress(t *testing.T) {
	t.Parallel()
	onABadDay(t, "an hour", nil, func(t *testing.T, d badDay) {
		start, startedAt := time.Now(), []time.Duration{}
		var blocked, elsewhere string
		d.mood = func(int) outcome {
			if startedAt = append(startedAt, time.Since(start)); len(d.calls) > 1 {
				return outcome{}
			}
			time.AfterFunc(5*time.Second, func() {
				expectWords(t, d.summary(blocked).Waiting, "until 00:01:00 UTC")
				models := strings.Replace(fmt.Sprintf(dearModel, "max_output_tokens: 1000"), "/v1", "/v2", 1)
				check(t, os.WriteFile(filepath.Join(d.dir, "models.yaml"), []byte(models), 0o600))
				elsewhere = d.submit(1)
			})
			return outcome{fault: &model.Error{Class: model.Postpone, Status: 429, RetryAfter: time.Hour}}
		}
		blocked = d.submit(1)
		d.await("", blocked)
		if len(startedAt) != 3 || startedAt[1] > 6*time.Second || startedAt[2].Truncate(5*time.Second) != time.Minute {
			t.Errorf("the calls of %s and %s began after %v", blocked, elsewhere, startedAt)
		}
	})
}
