package terminal_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"agentfleet/internal/output/spool"
	"agentfleet/protocol"
)

func TestEveryShowListsWhatIsAwaited(t *testing.T) {
	sent := time.Date(2026, 3, 2, 3, 14, 0, 0, time.FixedZone("CET", 3600))
	work := protocol.Summary{Economy: true, Awaited: &protocol.Awaited{
		Calls: 204, Held: protocol.Dollar, Trouble: "HTTP 500", ProviderBatches: []protocol.ProviderBatch{
			{ID: "msgbatch_1", Model: "p/m", Calls: 199, SentAt: sent, Cancelling: true}, {Model: "p/m", Calls: 1, SentAt: sent},
		},
	}}
	const details = `
  Provider batch msgbatch_1: 199 calls at p/m, sent 2026-03-02 02:14 UTC, being cancelled
  Provider batch (not confirmed yet): 1 call at p/m, sent 2026-03-02 02:14 UTC
  Not sent yet: 4 calls
  The latest request about a provider batch failed: HTTP 500
`
	const kept = " What was sent is still at the provider, and what it answers is kept and charged."
	for status, after := range map[protocol.Status]string{protocol.Running: "", protocol.Paused: kept, protocol.Cancelled: kept} {
		s, out := screen(0)
		work.Status = status
		s.Batch(protocol.BatchView{Summary: work}, spool.Of[protocol.TicketView]().All())
		s.Run(protocol.RunView{Summary: work, Batch: "b"})
		s.Run(protocol.RunView{Summary: work})
		s.Evaluation(protocol.EvaluationView{Summary: work, Variants: []protocol.VariantView{{}}}, advisor.Program)
		for noun, times := range map[string]int{"batch": 2, "run": 1, "evaluation": 1} {
			if want := "The " + noun + " awaits 204 calls, for which $1.00 is held." + after + details; strings.Count(out.String(), want) != times {
				t.Errorf("want %q %d times in:\n%s", want, times, out)
			}
		}
	}
}

func TestHoursOfWaitingLeaveAShortLogAndNoGuessAtTheTimeLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, out := screen(0)
		meter := s.BatchMeter(true, advisor.Program)
		p := protocol.Progress{Summary: protocol.Summary{Status: protocol.Running, Economy: true}, Counts: protocol.Counts{Total: 3, Pending: 3}}
		report := func(minutes int, trouble string) {
			for minute := range minutes {
				if trouble != "" {
					p.Awaited = &protocol.Awaited{Calls: p.Awaited.Calls, Trouble: fmt.Sprint(trouble, minute)}
				}
				meter.Progress(p)
				time.Sleep(time.Minute)
			}
		}
		p.SlowedBy, p.Awaited = "2 calls in a provider batch", &protocol.Awaited{Calls: 2}
		report(60, "")
		p.Waiting, p.SlowedBy, p.Counts.Completed, p.Counts.Pending = p.SlowedBy, "", 1, 2
		report(60, "")
		p.Waiting = "2 calls in another"
		report(15, "fault ")
		p.Waiting, p.Awaited, p.Counts.Completed, p.Counts.Pending = "", nil, 2, 1
		report(1, "")
		meter.Stop()
		const want = `waiting for 2 calls in a provider batch
1/3 tickets  $0.00 of $0.00  2 calls awaited
The latest request about a provider batch failed: fault 0
waiting for 2 calls in another
The latest request about a provider batch failed: fault 10
2/3 tickets  $0.00 of $0.00
`
		if out.String() != want {
			t.Errorf("got:\n%s", out)
		}
	})
}
