package report

import (
	"regexp"
	"strings"
	"testing"
)

func written(t *testing.T, figures *Figures) string {
	t.Helper()
	var text strings.Builder
	if err := figures.Write(&text); err != nil {
		t.Fatal(err)
	}
	return regexp.MustCompile(` +`).ReplaceAllString(text.String(), " ")
}

func TestTheReportHasMediansRangesAndALastLineOfJSON(t *testing.T) {
	var figures Figures
	for _, rate := range []float64{2100, 900, 2000} {
		figures.Add(StepsPerSecond, Agentfleet, rate)
	}
	figures.Add(CPUPerStep, Agentfleet, 0.5)
	figures.Add(StepsPerSecond, Embedded, 1000)
	figures.Add(StepsPerSecond, DBOSQueued, 400)
	figures.Add(StepsPerSecond, DBOSInProcess, 1001)
	for _, rate := range []float64{70, 50, 60.5, 62} {
		figures.Add(StepsPerSecond, Temporal, rate)
	}
	want := `Steps a second median range rounds
 agentfleet 2000 900 to 2100 3
 agentfleet_embedded 1000 1000 to 1000 1
 dbos_queued 400 400 to 400 1
 dbos_in_process 1001 1001 to 1001 1
 temporal_dev (not its production set-up) 61.2 50.0 to 70.0 4

CPU ms a step, over all processes median range rounds
 agentfleet 0.500 0.500 to 0.500 1

Targets figure target result
 Steps a second, agentfleet to dbos_queued 5.00 at least 3 met
 Steps a second, agentfleet to dbos_in_process 2.00 at least 2 MISSED
 Steps a second, agentfleet_embedded to dbos_in_process 0.999 at least 1 MISSED

{"steps_per_second":{"agentfleet":2000,"agentfleet_embedded":1000,"dbos_in_process":1001,"dbos_queued":400,"temporal_dev":61}}
`
	if got := written(t, &figures); got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

func TestWhatWasNotMeasuredIsLeftOut(t *testing.T) {
	if got := written(t, &Figures{}); got != `{"steps_per_second":{}}`+"\n" {
		t.Errorf("got %q", got)
	}
}

func TestAScanIsComparedWithTheBaselineOnTheSameStore(t *testing.T) {
	var figures Figures
	for subject, cpu := range map[string]float64{ScanEmbedded: 3, Baseline(ScanEmbedded): 6, ScanOnRedis: 3, Baseline(ScanOnRedis): 5} {
		figures.Add(CPUPerTicket, subject, cpu)
	}
	want := `
 CPU a ticket, scan_embedded to scan_embedded_baseline 0.500 at most 0.5 met
 CPU a ticket, scan_redis to scan_redis_baseline 0.600 at most 0.5 MISSED
`
	if got := written(t, &figures); !strings.Contains(got, want) {
		t.Errorf("got:\n%s\nwant in it:\n%s", got, want)
	}
}

func TestTargetsOfScale(t *testing.T) {
	var figures Figures
	for _, turns := range TurnCounts {
		figures.Add(AgentBytes, Count(turns, "turns"), float64(90_000+1000*turns))
		figures.Add(ChatBytes, Count(turns, "turns"), float64(turns*turns))
	}
	for workers, rate := range map[int]float64{1: 60, 2: 120, 8: 360} {
		figures.Add(WorkerThroughput, Count(workers, "workers"), rate)
	}
	figures.Add(WorkerMB, Count(CallsInFlight, "calls"), 300)
	figures.Add(BatchSeconds, Count(SmallBatch, "tickets"), 10)
	figures.Add(BatchSeconds, Count(LargeBatch, "tickets"), 120)
	want := `Targets figure target result
 Share of linear, workers=2 1.00 at least 0.9 met
 Share of linear, workers=8 0.750 at least 0.9 MISSED
 Worker's MB, calls=2000 300 under 300 MISSED
 Time, tickets=100000 to tickets=10000 12.0 at most 12 met
 Bytes of a late turn to an earlier one, agent 1.00 at most 1.1 met
 Bytes of a late turn to an earlier one, chat 2.00 at most 1.1 MISSED
`
	if got := written(t, &figures); !strings.Contains(got, want) {
		t.Errorf("got:\n%s\nwant in it:\n%s", got, want)
	}
}
