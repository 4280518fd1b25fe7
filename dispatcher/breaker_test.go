package dispatcher_test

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
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"agentfleet/e2e/rig"
	"agentfleet/internal/policy/breaker"
	"agentfleet/internal/store/engine"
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
	refusal     = outcome{fault: &model.Error{Class: model.Fail, Status: 400, Message: "niveau d'effort inconnu"}}
	firewall    = outcome{fault: &model.Error{Class: model.Fail, Status: 403, Message: "your credit balance is too low"}}
	overload    = outcome{fault: &model.Error{Class: model.Retry, Status: 503, Message: "overloaded"}}
	gateway     = outcome{fault: &model.Error{Class: model.Retry, Status: 502, Message: "bad gateway", MaybeBilled: true}}
	unreachable = outcome{fault: &model.Error{Class: model.Unreachable, Message: "cannot reach it"}}
	keyless     = outcome{fault: &model.Error{Class: model.Unequipped, Message: "no key"}}
	throttle    = outcome{fault: &model.Error{Class: model.Postpone, Status: 429, Message: "too many tokens"}}
	reasoning   = outcome{turn: &protocol.Message{Role: protocol.RoleAssistant, Stop: protocol.StopLength}, usage: protocol.Usage{Output: 1000}}
)

// scriptedProvider answers as its script says, and records the ticket of each call.
type scriptedProvider struct {
	mu             sync.Mutex
	script         func(ticket int) outcome
	calls          []int
	inFlight, peak int
}

var ticketNumber = regexp.MustCompile(`T-(\d+)`)

func (p *scriptedProvider) Call(_ context.Context, request model.Request) (model.Reply, error) {
	ticket, _ := strconv.Atoi(ticketNumber.FindStringSubmatch(request.Messages[1].Text)[1])
	p.mu.Lock()
	p.calls, p.inFlight = append(p.calls, ticket), p.inFlight+1
	p.peak = max(p.peak, p.inFlight)
	next := p.script(ticket)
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

func (p *scriptedProvider) callsOf(ticket int) int {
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

// scenario is a virtual fleet on a scriptedProvider, whose calls each hold ten cents.
type scenario struct {
	virtualFleet
	*scriptedProvider
}

func runScenario(t *testing.T, name string, script func(ticket int) outcome, test func(*testing.T, scenario)) {
	t.Run(name, func(t *testing.T) {
		t.Parallel()
		synctest.Test(t, func(t *testing.T) {
			provider := &scriptedProvider{script: script}
			test(t, scenario{startVirtualWith(t, provider, nil, nil), provider})
		})
	})
}

func (s scenario) scan(name string, tickets []protocol.BatchTicket, concurrency int, maxCost protocol.Money) string {
	s.t.Helper()
	return s.submitTickets(protocol.BatchRequest{Submission: protocol.Submission{Name: name, MaxCost: &maxCost}, Concurrency: concurrency}, tickets)
}

func (s scenario) usePipeline(name, text string) {
	s.t.Helper()
	rig.Must(s.t, os.Mkdir(filepath.Join(s.dir, "pipelines"), 0o700))
	rig.Must(s.t, os.WriteFile(filepath.Join(s.dir, "pipelines", name+".yaml"), []byte(text), 0o600))
}

func (s scenario) retry(id string) {
	s.t.Helper()
	_, err := s.RetryBatch(s.t.Context(), service.Process, id, protocol.RetryRequest{})
	rig.Must(s.t, err)
}

func (s scenario) expect(id string, cause protocol.PauseCause, want protocol.Counts) protocol.BatchView {
	s.t.Helper()
	s.await(cause, id)
	batch, err := s.GetBatch(s.t.Context(), service.Process, id)
	rig.Must(s.t, err)
	if batch.Counts != want {
		s.t.Fatalf("the batch has %+v after the calls %v, want %+v", batch.Counts, s.calls, want)
	}
	return batch
}

func (s scenario) expectOneAttemptEach(id string, tickets int) {
	s.t.Helper()
	for i := range tickets {
		run, err := s.GetRun(s.t.Context(), service.Process, protocol.TicketRunID(id, i+1))
		rig.Must(s.t, err)
		if run.Steps[0].Attempts != 1 {
			s.t.Errorf("%s used %d attempts", run.Key, run.Steps[0].Attempts)
		}
	}
}

func TestAFaultOfEveryTicketPausesAfterTheAdmittedTicketsAndTheProbes(t *testing.T) {
	t.Parallel()
	for words, fault := range map[string]outcome{
		"niveau d'effort": refusal, "bad gateway": gateway, "overloaded": overload, "cannot reach": unreachable, "max_output_tokens": reasoning,
	} {
		for _, concurrency := range []int{1, 8} {
			runScenario(t, fmt.Sprint(words, concurrency), everyone(fault), func(t *testing.T, s scenario) {
				id := s.scan("assistant", numberedTickets(40), concurrency, 10*protocol.Dollar)
				batch := s.expect(id, protocol.PauseProvider, protocol.Counts{Total: 40, Pending: 40})
				expectWords(t, batch.Pause.Reason, words)
				if most := protocol.Money(concurrency+6) * 10 * cent; batch.Cost > most || len(s.calls) > concurrency+23 {
					t.Errorf("%d calls cost %s, want at most %s", len(s.calls), batch.Cost, most)
				}
				s.script = everyone(outcome{})
				rig.Must(t, s.ResumeBatch(t.Context(), service.Process, id, protocol.ResumeRequest{}))
				s.expect(id, "", protocol.Counts{Total: 40, Completed: 40})
				s.expectOneAttemptEach(id, 40)
				if s.peak > concurrency {
					t.Errorf("%d calls were in flight under a concurrency limit of %d", s.peak, concurrency)
				}
			})
		}
	}
}

func TestAFaultThatBeginsMidwayFailsNoTicket(t *testing.T) {
	t.Parallel()
	for _, size := range []int{20, 60} {
		runScenario(t, fmt.Sprint(size), nil, func(_ *testing.T, s scenario) {
			s.script = func(int) outcome {
				if len(s.calls) > 12 {
					return refusal
				}
				return outcome{}
			}
			id := s.scan("assistant", numberedTickets(size), 8, protocol.Dollar)
			s.expect(id, protocol.PauseProvider, protocol.Counts{Total: size, Completed: 12, Pending: size - 12})
		})
	}
}

func TestAFaultOfEverySecondTurnPausesAfterAFewTickets(t *testing.T) {
	t.Parallel()
	for _, concurrency := range []int{1, 4} {
		runScenario(t, fmt.Sprint(concurrency), nil, func(t *testing.T, s scenario) {
			// The first answer misses the schema, so the second call is a repair turn.
			s.usePipeline("strict", "steps: [{name: a, agent: assistant, output_schema: {type: object, properties: {ok: {type: boolean}}}}]")
			s.script = func(ticket int) outcome { return map[bool]outcome{true: gateway}[s.callsOf(ticket) > 1] }
			s.expect(s.scan("strict", numberedTickets(40), concurrency, 20*protocol.Dollar), protocol.PauseProvider, protocol.Counts{Total: 40, Pending: 40})
			if tried := slices.Compact(slices.Sorted(slices.Values(s.calls))); len(tried) > concurrency+4 {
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
	}{"503": {overload, 4 * time.Minute}, "502": {gateway, 40 * time.Second}, "unreachable": {unreachable, time.Minute}} {
		for _, concurrency := range []int{1, 8} {
			runScenario(t, fmt.Sprint(name, concurrency), nil, func(t *testing.T, s scenario) {
				from, failed := time.Now().Add(2500*time.Millisecond), 0
				s.script = func(int) outcome {
					if since := time.Since(from); since < 0 || since > test.lasts {
						return outcome{}
					}
					failed++
					return test.fault
				}
				id := s.scan("assistant", numberedTickets(40), concurrency, 10*protocol.Dollar)
				s.expect(id, "", protocol.Counts{Total: 40, Completed: 40})
				s.expectOneAttemptEach(id, 40)
				if probes := 4 + int(test.lasts/(15*time.Second)); failed == 0 || failed > concurrency+probes || len(s.calls) != 40+failed {
					t.Errorf("%d of %d calls failed, want at most %d and no answer bought twice", failed, len(s.calls), concurrency+probes)
				}
			})
		}
	}
}

func TestAnOutageDoesNotUseUpTheProbesOfALaterOne(t *testing.T) {
	t.Parallel()
	runScenario(t, "in the next step", nil, func(_ *testing.T, s scenario) {
		s.usePipeline("pair", "steps: [{name: a, agent: assistant}, {name: b, agent: assistant, input: '${ticket.key}'}]")
		start, answered, blips := time.Now(), 0, 0
		s.script = func(int) outcome {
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
		s.expect(s.scan("pair", numberedTickets(5), 8, 10*protocol.Dollar), "", protocol.Counts{Total: 5, Completed: 5})
	})
	runScenario(t, "after a retry", only(gateway, 2, 3), func(_ *testing.T, s scenario) {
		id := s.scan("assistant", numberedTickets(3), 1, 10*protocol.Dollar)
		s.expect(id, "", protocol.Counts{Total: 3, Completed: 1, Failed: 2})
		end := time.Now().Add(5 * time.Second)
		s.script = func(int) outcome { return map[bool]outcome{true: gateway}[time.Now().Before(end)] }
		s.retry(id)
		s.expect(id, "", protocol.Counts{Total: 3, Completed: 3})
	})
}

func TestATicketThatIsCancelledAsItGivesItsSlotToAProbeIsNotAdmittedAgain(t *testing.T) {
	t.Parallel()
	runScenario(t, "400", nil, func(t *testing.T, s scenario) {
		id := s.scan("assistant", numberedTickets(20), 1, protocol.Dollar)
		s.script = func(int) outcome {
			if len(s.calls) == 1 {
				// The cancellation reads the run just after its failure, and commits after the breaker's ruling.
				time.AfterFunc(21*time.Millisecond, func() {
					rig.Must(t, s.CancelRun(context.WithValue(t.Context(), commitLag{}, 300*time.Millisecond), service.Process, protocol.TicketRunID(id, 1)))
				})
			}
			return refusal
		}
		s.expect(id, protocol.PauseProvider, protocol.Counts{Total: 20, Cancelled: 1, Pending: 19})
	})
}

func TestARetryAsksAgainForABadAnswerThatWasCancelledBeforeItsRuling(t *testing.T) {
	t.Parallel()
	runScenario(t, "reasoning", nil, func(t *testing.T, s scenario) {
		s.script = func(int) outcome { return map[bool]outcome{true: reasoning}[len(s.calls) > 4] }
		id := s.scan("assistant", numberedTickets(8), 4, 10*protocol.Dollar)
		s.expect(id, protocol.PauseProvider, protocol.Counts{Total: 8, Completed: 4, Pending: 4})
		rig.Must(t, s.CancelBatch(t.Context(), service.Process, id))
		s.script = everyone(outcome{})
		s.retry(id)
		s.expect(id, "", protocol.Counts{Total: 8, Completed: 8})
	})
}

// freezingEngine holds the first commit that reports a bad answer until its lease has expired.
type freezingEngine struct {
	engine.Engine
	frozen atomic.Bool
}

func (e *freezingEngine) Commit(ctx context.Context, txn engine.Txn) (engine.Outcome, error) {
	if strings.Contains(fmt.Sprint(txn.Writes), string(breaker.BadAnswer)) && !e.frozen.Swap(true) {
		time.Sleep(2 * time.Minute)
	}
	return e.Engine.Commit(ctx, txn)
}

func TestABadAnswerThatALostWorkerNeverReportedIsAskedForAgain(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct{ badAnswers, failed int }{"the fault has ended": {1, 0}, "the ticket is bad": {100, 1}} {
		runScenario(t, name, nil, func(t *testing.T, s scenario) {
			s.script = func(ticket int) outcome {
				return map[bool]outcome{true: reasoning}[ticket == 1 && s.callsOf(1) <= test.badAnswers]
			}
			s.store.DB.Engine = &freezingEngine{Engine: s.store.DB.Engine}
			id := s.scan("assistant", numberedTickets(4), 1, 10*protocol.Dollar)
			s.expect(id, "", protocol.Counts{Total: 4, Completed: 4 - test.failed, Failed: test.failed})
			s.expectOneAttemptEach(id, 4)
			if got := s.callsOf(1); got != 2 {
				t.Errorf("the ticket had %d calls, want 2", got)
			}
		})
	}
}

func TestBadTicketsFailAndTheRestGoOn(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]outcome{"403": firewall, "502": gateway, "503": overload, "429": throttle, "reasoning": reasoning} {
		for _, test := range []struct {
			size, concurrency int
			bad               []int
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
			runScenario(t, fmt.Sprint(name, test), only(fault, test.bad...), func(t *testing.T, s scenario) {
				id := s.scan("assistant", numberedTickets(test.size), test.concurrency, 10*protocol.Dollar)
				s.expect(id, "", protocol.Counts{Total: test.size, Completed: test.size - len(test.bad), Failed: len(test.bad)})
				calls := map[string]int{"403": 1, "reasoning": 1, "502": 3, "503": 3}[name]
				if got := s.callsOf(test.bad[0]); len(test.bad) == 1 && calls > 0 && got != calls || s.peak > test.concurrency {
					t.Errorf("the bad ticket had %d calls, want %d; %d were in flight", got, calls, s.peak)
				}
			})
		}
	}
}

func TestOneWorkersKeyOrNetworkFailsNoTicket(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]outcome{"403": firewall, "502": gateway} {
		for size, faulty := range map[int]int{1: 2, 16: 1} {
			runScenario(t, fmt.Sprint(name, "-", size), everyone(fault), func(_ *testing.T, s scenario) {
				s.addWorker(&scriptedProvider{script: everyone(outcome{})})
				for range faulty - 1 {
					s.addWorker(s.scriptedProvider)
				}
				id := s.scan("assistant", numberedTickets(size), 4, 10*protocol.Dollar)
				s.expect(id, "", protocol.Counts{Total: size, Completed: size})
				s.expectOneAttemptEach(id, size)
			})
		}
	}
}

func TestAWorkerWithoutAKeyDoesNotTurnAnOutageIntoAPause(t *testing.T) {
	t.Parallel()
	runScenario(t, "unreachable", nil, func(_ *testing.T, s scenario) {
		start := time.Now()
		s.script = func(int) outcome {
			if since := time.Since(start); since > 2*time.Second && since < 15*time.Second {
				return unreachable
			}
			return outcome{}
		}
		s.addWorker(&scriptedProvider{script: everyone(keyless)})
		s.expect(s.scan("assistant", numberedTickets(24), 4, 10*protocol.Dollar), "", protocol.Counts{Total: 24, Completed: 24})
	})
}

func TestABadTicketIsTriedByThreeWorkersAtMost(t *testing.T) {
	t.Parallel()
	for _, able := range []int{1, 2, 5} {
		runScenario(t, fmt.Sprint(able), only(firewall, 3), func(t *testing.T, s scenario) {
			s.addWorker(&scriptedProvider{script: everyone(keyless)})
			for range able - 1 {
				s.addWorker(s.scriptedProvider)
			}
			s.expect(s.scan("assistant", numberedTickets(8), 4, 10*protocol.Dollar), "", protocol.Counts{Total: 8, Completed: 7, Failed: 1})
			if calls := s.callsOf(3); calls > 3 {
				t.Errorf("the bad ticket had %d calls", calls)
			}
		})
	}
}

func TestTicketsThatWereBlamedDoNotPauseTheBatchWhenTheyFailAgain(t *testing.T) {
	t.Parallel()
	for concurrency, bad := range map[int][]int{1: {10, 11, 12}, 4: {2, 4, 6, 8, 12}} {
		runScenario(t, fmt.Sprint(concurrency), only(firewall, bad...), func(_ *testing.T, s scenario) {
			s.addWorker(s.scriptedProvider)
			s.addWorker(s.scriptedProvider)
			s.usePipeline("again", "steps: [{agent: assistant, retry: {max: 1, backoff_secs: 2}}]")
			id := s.scan("again", numberedTickets(12), concurrency, 10*protocol.Dollar)
			s.expect(id, "", protocol.Counts{Total: 12, Completed: 12 - len(bad), Failed: len(bad)})
		})
	}
}

func TestABatchOfBadTicketsEndsAtTheThirdTry(t *testing.T) {
	t.Parallel()
	runScenario(t, "403", everyone(firewall), func(t *testing.T, s scenario) {
		id := s.scan("assistant", numberedTickets(3), 8, protocol.Dollar)
		for range 2 {
			expectWords(t, s.expect(id, protocol.PauseProvider, protocol.Counts{Total: 3, Pending: 3}).Pause.Reason, "T-1", "T-2", "T-3")
			rig.Must(t, s.ResumeBatch(t.Context(), service.Process, id, protocol.ResumeRequest{}))
		}
		s.expect(id, "", protocol.Counts{Total: 3, Failed: 3})
	})
}

func TestAStepWithOnErrorContinueFailsAsItsPipelineAsks(t *testing.T) {
	t.Parallel()
	runScenario(t, "continue", everyone(refusal), func(_ *testing.T, s scenario) {
		s.usePipeline("optional", "steps: [{name: all, on_error: continue, parallel: [{name: a, agent: assistant}, {name: b, agent: assistant}]}]")
		s.expect(s.scan("optional", numberedTickets(6), 4, protocol.Dollar), "", protocol.Counts{Total: 6, Completed: 6})
	})
}

func TestFailedCallsThatUseUpTheCapAreNamedAsTheCause(t *testing.T) {
	t.Parallel()
	runScenario(t, "502", everyone(gateway), func(t *testing.T, s scenario) {
		batch := s.expect(s.scan("assistant", numberedTickets(40), 16, protocol.Dollar), protocol.PauseProvider, protocol.Counts{Total: 40, Pending: 40})
		expectWords(t, batch.Pause.Reason, "bad gateway", "$1.00 cap")
		if len(s.calls) != 10 || batch.Cost != protocol.Dollar {
			t.Errorf("%d calls were charged %s", len(s.calls), batch.Cost)
		}
	})
}

func TestATicketTooLargeForTheCapWaitsForTheRest(t *testing.T) {
	t.Parallel()
	for _, concurrency := range []int{1, 4} {
		runScenario(t, fmt.Sprint(concurrency), everyone(outcome{}), func(t *testing.T, s scenario) {
			models := strings.Replace(fmt.Sprintf(costlyModel, "max_output_tokens: 1000"), "input: 0", "input: 4", 1)
			rig.Must(t, os.WriteFile(filepath.Join(s.dir, "models.yaml"), []byte(models), 0o600))
			tickets := numberedTickets(12)
			tickets[1].Description = strings.Repeat("log line\n", 60_000)
			id := s.scan("assistant", tickets, concurrency, 2*protocol.Dollar)
			for range 2 {
				batch := s.expect(id, protocol.PauseCap, protocol.Counts{Total: 12, Completed: 11, Pending: 1})
				expectWords(t, batch.Pause.Reason, "Ticket T-2 ")
				rig.Must(t, s.ResumeBatch(t.Context(), service.Process, id, protocol.ResumeRequest{}))
			}
			rig.Must(t, s.ResumeBatch(t.Context(), service.Process, id, protocol.ResumeRequest{MaxCost: new(5 * protocol.Dollar)}))
			s.expect(id, "", protocol.Counts{Total: 12, Completed: 12})
		})
	}
}

func TestOneWrongUsageIsReportedAndDoesNotStick(t *testing.T) {
	t.Parallel()
	runScenario(t, "possible", only(outcome{usage: protocol.Usage{Output: 200_000}}, 1), func(t *testing.T, s scenario) {
		id := s.scan("assistant", numberedTickets(3), 1, 10*protocol.Dollar)
		batch := s.expect(id, protocol.PauseCap, protocol.Counts{Total: 3, Completed: 1, Pending: 2})
		expectWords(t, strings.Join(batch.Notices, "\n"), "$19.90 more")
		s.script = everyone(outcome{})
		// The day's holds have only doubled.
		s.expect(s.scan("assistant", numberedTickets(3), 1, 25*cent), "", protocol.Counts{Total: 3, Completed: 3})
		rig.Must(t, s.ResumeBatch(t.Context(), service.Process, id, protocol.ResumeRequest{MaxCost: new(21 * protocol.Dollar)}))
		s.expect(id, "", protocol.Counts{Total: 3, Completed: 3})
	})
	runScenario(t, "impossible", only(outcome{usage: protocol.Usage{Output: 1 << 60}}, 1), func(t *testing.T, s scenario) {
		batch := s.expect(s.scan("assistant", numberedTickets(3), 1, protocol.Dollar), "", protocol.Counts{Total: 3, Completed: 3})
		if batch.EstimatedCost != 10*cent {
			t.Errorf("%s is estimated, want one hold", batch.EstimatedCost)
		}
	})
}

func TestALongRetryAfterIsBoundedAndTiedToItsAddress(t *testing.T) {
	t.Parallel()
	runScenario(t, "an hour", nil, func(t *testing.T, s scenario) {
		start, startedAt := time.Now(), []time.Duration{}
		var blocked, elsewhere string
		s.script = func(int) outcome {
			if startedAt = append(startedAt, time.Since(start)); len(s.calls) > 1 {
				return outcome{}
			}
			time.AfterFunc(5*time.Second, func() {
				expectWords(t, s.summary(blocked).Waiting, "until 00:01:00 UTC")
				models := strings.Replace(fmt.Sprintf(costlyModel, "max_output_tokens: 1000"), "/v1", "/v2", 1)
				rig.Must(t, os.WriteFile(filepath.Join(s.dir, "models.yaml"), []byte(models), 0o600))
				elsewhere = s.submit(1)
			})
			return outcome{fault: &model.Error{Class: model.Postpone, Status: 429, RetryAfter: time.Hour}}
		}
		blocked = s.submit(1)
		s.await("", blocked)
		if len(startedAt) != 3 || startedAt[1] > 6*time.Second || startedAt[2].Truncate(5*time.Second) != time.Minute {
			t.Errorf("the calls of %s and %s began after %v", blocked, elsewhere, startedAt)
		}
	})
}
