package peer

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"os/exec"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"agentfleet/bench/work"
	"agentfleet/e2e/rig"
)

const (
	taskQueue       = "steps"
	temporalPollers = 8
)

var temporalSettings = []string{
	"frontend.enableServerVersionCheck=false",
	// Tasks go to the worker in the reply to the call that made them, and not through a queue.
	"system.enableActivityEagerExecution=true", "system.enableEagerWorkflowStart=true",
	// One worker has no use for partitions.
	"matching.numTaskqueueReadPartitions=1", "matching.numTaskqueueWritePartitions=1",
	// No rate limit slows the server.
	"frontend.rps=100000", "frontend.namespaceRPS=100000", "frontend.namespaceCount=10000", "history.rps=100000", "matching.rps=100000",
	"frontend.persistenceMaxQPS=0", "history.persistenceMaxQPS=0", "matching.persistenceMaxQPS=0",
	"history.transferProcessorMaxPollRPS=1000",
}

// startTemporalServer returns the address of a dev server, which keeps its state in memory.
func startTemporalServer(tb rig.TB) string {
	address := rig.Address(tb)
	cmd := exec.Command(rig.Program(tb, "temporal", "make bench installs it"), "server", "start-dev", "--headless", "--ip", rig.Loopback,
		"--port", rig.Port(address), "--http-port", rig.Port(rig.Address(tb)), "--metrics-port", rig.Port(rig.Address(tb)))
	for _, setting := range temporalSettings {
		cmd.Args = append(cmd.Args, "--dynamic-config-value", setting)
	}
	cmd.Env = []string{"HOME=" + rig.Dir(tb), "TEMPORAL_VERSION_CHECK_DISABLED=1", fmt.Sprint("GOGC=", gcPercent)}
	rig.Start(tb, cmd).AwaitOutput("/metrics")
	return address
}

func startTemporal(tb rig.TB) work.Engine {
	collectLessOften(tb)
	temporal, err := client.DialContext(tb.Context(), client.Options{
		HostPort: startTemporalServer(tb), Logger: log.NewStructuredLogger(slog.New(slog.DiscardHandler)),
	})
	rig.Must(tb, err)
	tb.Cleanup(temporal.Close)
	w := worker.New(temporal, taskQueue, worker.Options{MaxConcurrentWorkflowTaskPollers: temporalPollers})
	w.RegisterWorkflow(stepsAsActivities)
	w.RegisterActivity(stepActivity)
	rig.Must(tb, w.Start())
	tb.Cleanup(w.Stop)

	return engine{tb, func(input string) (output string, _ error) {
		options := client.StartWorkflowOptions{ID: rand.Text(), TaskQueue: taskQueue, EnableEagerStart: true, WorkflowTaskTimeout: time.Minute}
		run, err := temporal.ExecuteWorkflow(tb.Context(), options, stepsAsActivities, input)
		if err != nil {
			return "", err
		}
		err = run.Get(tb.Context(), &output)
		return output, err
	}}
}

func stepsAsActivities(ctx workflow.Context, text string) (string, error) {
	ctx = workflow.WithStartToCloseTimeout(ctx, time.Minute)
	for range work.Steps {
		if err := workflow.ExecuteActivity(ctx, stepActivity, text).Get(ctx, &text); err != nil {
			return "", err
		}
	}
	return text, nil
}

func stepActivity(_ context.Context, text string) (string, error) { return work.Step(text), nil }
