package dispatcher_test

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"agentfleet/e2e/rig"
	"agentfleet/protocol"
	"agentfleet/server/service"
)

// A bubble's clock starts at midnight UTC on 1 January 2000.
func sleepUntil(month time.Month, day int, offset time.Duration) {
	time.Sleep(time.Until(time.Date(2000, month, day, 0, 0, 0, 0, time.UTC).Add(offset)))
}

// totals holds the spend of each day.
type totals = map[string]protocol.Money

func (f virtualFleet) expectDays(want totals) {
	f.t.Helper()
	report, err := f.Spend(f.t.Context(), service.Process, protocol.SpendQuery{By: protocol.ByDay})
	rig.Must(f.t, err)
	got := totals{}
	for _, row := range report.Rows {
		got[row.Name] = row.Cost
	}
	if !maps.Equal(got, want) {
		f.t.Fatalf("spent %v, want %v", got, want)
	}
}

func TestDailyAndMonthlyBudgetsBindBatchesAndRuns(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		f := startVirtual(t, new(55*cent), new(85*cent))
		batches := []string{f.submit(9), f.submit(9)}
		f.await(protocol.PauseDailyBudget, batches...)
		run, err := f.SubmitRun(t.Context(), service.Process, protocol.RunRequest{Submission: protocol.Submission{Agent: "assistant"}, Input: "Hello"})
		rig.Must(t, err)
		f.await(protocol.PauseDailyBudget, run.ID)
		f.expectDays(totals{"2000-01-01": 50 * cent})

		resumeBatches := func(cause protocol.PauseCause) {
			for _, id := range batches {
				rig.Must(t, f.ResumeBatch(t.Context(), service.Process, id, protocol.ResumeRequest{}))
			}
			f.await(cause, batches...)
		}
		sleepUntil(time.January, 2, 0)
		rig.Must(t, f.ResumeRun(t.Context(), service.Process, run.ID, protocol.ResumeRequest{}))
		f.await("", run.ID)
		resumeBatches(protocol.PauseMonthlyBudget)
		f.expectDays(totals{"2000-01-01": 50 * cent, "2000-01-02": 30 * cent})

		sleepUntil(time.February, 1, 0)
		last := f.submit(5)
		f.await("", last)
		resumeBatches(protocol.PauseDailyBudget)
		f.expectDays(totals{"2000-01-01": 50 * cent, "2000-01-02": 30 * cent, "2000-02-01": 50 * cent})
	})
}

func TestOnlyTriggeredWorkGoesOnWhenItsBudgetStartsAnew(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		f := startVirtual(t, new(15*cent), new(25*cent))
		submit := func(by protocol.Trigger) string {
			submission := protocol.Submission{Agent: "assistant", Fired: protocol.Fired{Trigger: by}}
			run, err := f.SubmitRun(t.Context(), service.Process, protocol.RunRequest{Submission: submission, Input: "Hello"})
			rig.Must(t, err)
			return run.ID
		}
		expectResumed := func(want ...string) {
			t.Helper()
			if got, err := f.dispatcher.ResumeTriggered(t.Context()); err != nil || !slices.Equal(got, want) {
				t.Fatalf("resumed %v, want %v: %v", got, want, err)
			}
		}
		expectReason := func(id, want string) {
			t.Helper()
			if reason := f.summary(id).Pause.Reason; !strings.HasSuffix(reason, want) {
				t.Errorf("the reason %q does not end in %q", reason, want)
			}
		}
		f.await("", submit(""))
		manual, fired := submit(""), submit(protocol.TriggerWebhook)
		f.await(protocol.PauseDailyBudget, manual, fired)
		expectReason(manual, "set budget.daily_usd to another amount or to none, and restart any server that has the old one.")
		expectReason(fired, "goes on by itself at 2000-01-02 00:00 UTC.")
		sleepUntil(time.January, 2, -time.Second)
		expectResumed()
		sleepUntil(time.January, 2, 0)
		expectResumed(fired)
		f.await("", fired)

		sleepUntil(time.January, 3, 0)
		fired = submit(protocol.TriggerSchedule)
		f.await(protocol.PauseMonthlyBudget, fired)
		expectReason(fired, "goes on by itself at 2000-02-01 00:00 UTC.")
		sleepUntil(time.January, 31, 0)
		expectResumed()
		sleepUntil(time.February, 1, 0)
		expectResumed(fired)
		f.await("", fired)
		f.await(protocol.PauseDailyBudget, manual)
	})
}

func TestACallInFlightAtMidnightBelongsToTheDayItBegan(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		f := startVirtual(t, new(30*cent), new(30*cent))
		sleepUntil(time.February, 1, -callTime/2)
		f.await(protocol.PauseDailyBudget, f.submit(8))
		f.expectDays(totals{"2000-01-31": 30 * cent, "2000-02-01": 30 * cent})
	})
}
