package fleet

import (
	"context"
	"errors"
	"os/exec"
	"strings"
	"testing"
	"time"

	"agentfleet/bench/measure"
	"agentfleet/bench/report"
	"agentfleet/e2e/cluster"
	"agentfleet/e2e/rig"
)

// Each part checks its own outputs, so a small run of it is a test.
func TestEveryPartGivesItsFigures(t *testing.T) {
	binary, figures := Binary(cluster.Binary(t)), &report.Figures{}
	trial := func(body func(rig.TB)) {
		t.Helper()
		rig.Must(t, measure.Trial(t.Context(), body))
	}
	for _, system := range binary.Systems() {
		system.Runs = 3
		trial(func(tb rig.TB) { measure.System(system).Run(tb, figures) })
	}
	for _, scan := range binary.Scans("", 3) {
		trial(func(tb rig.TB) { scan.Run(tb, figures) })
	}
	trial(func(tb rig.TB) { binary.agentSteps(tb, figures, 3) })
	trial(func(tb rig.TB) { binary.ticketBytes(tb, figures, 3) })
	trial(func(tb rig.TB) { binary.slowProvider(tb, figures, 1, 1, time.Millisecond, slots(3)) })
	trial(func(tb rig.TB) { binary.callsInFlight(tb, figures, 20, 0) })
	trial(func(tb rig.TB) { binary.conversations(tb, figures, []int{3}) })
	trial(func(tb rig.TB) { binary.batch(tb, figures, 3) })

	for _, want := range []struct {
		metric  report.Metric
		subject string
		above   float64
	}{
		{report.CPUPerTicket, report.ScanEmbedded, 0},
		{report.CPUPerTicket, report.ScanOnRedis, 0},
		{report.StepsPerSecond, report.Agentfleet, 0},
		{report.StepsPerSecond, report.Embedded, 0},
		{report.IdleDelay, report.Agentfleet, 0},
		{report.StepsPerSecond, instantAgents, 0},
		{report.TicketBytes, "three tool steps", 1000},
		{report.WorkerThroughput, "workers=1", 0},
		{report.WorkerMB, "calls=20", 10},
		{report.AgentBytes, "turns=3", 3000},
		{report.ChatBytes, "turns=3", 3000},
		{report.BatchSeconds, "tickets=3", 0},
		{report.DispatcherMB, "tickets=3", 10},
	} {
		if got := figures.Median(want.metric, want.subject); !(got > want.above) {
			t.Errorf("%s, %s: got %v, want above %v", want.metric, want.subject, got, want.above)
		}
	}
}

func TestATrialThatEndsEarlyStopsWhatItStarted(t *testing.T) {
	ctx, interrupt := context.WithCancelCause(t.Context())
	defer interrupt(nil)
	for _, end := range []struct {
		cause string
		first func()
	}{
		{"a failure", func() {}},
		{"an interruption", func() { interrupt(errors.New("an interruption")) }},
	} {
		var process *rig.Process
		err := measure.Trial(ctx, func(tb rig.TB) {
			process = rig.Start(tb, exec.Command("sleep", "600"))
			end.first()
			tb.Fatal("a failure")
			t.Error("the trial went on")
		})
		if err == nil || !strings.HasPrefix(err.Error(), end.cause) || !process.Exited() {
			t.Errorf("after %s: the error is %v, and the process has exited: %t", end.cause, err, process.Exited())
		}
	}
}

func TestCPUCountsTheProcessesOfAServer(t *testing.T) {
	cost := measure.Time(t, func() {
		// The system ends the inner shell once it has used a second.
		const script = `(ulimit -t 1; while :; do :; done); echo spent; exec sleep 600`
		rig.Start(t, exec.Command("sh", "-c", script)).AwaitOutput("spent")
	})
	if cost.CPU-cost.Own < 900*time.Millisecond {
		t.Errorf("a second's work in another process was counted as %+v", cost)
	}
}
