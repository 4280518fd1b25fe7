// Package peer runs the benchmark's job on other durable engines. Their workers are libraries, and so
// run in this process. Like agentfleet's servers, their servers are reached over loopback TCP.
package peer

import (
	"runtime/debug"

	"golang.org/x/sync/errgroup"

	"agentfleet/bench/report"
	"agentfleet/bench/work"
	"agentfleet/e2e/rig"
)

// Systems are the peers.
var Systems = []work.System{
	{Name: report.DBOSQueued, Runs: 3000, Start: startDBOSChain},
	{Name: "dbos_queued_by_parent", Runs: 1500, Start: startDBOSParent},
	{Name: report.DBOSInProcess, Runs: 4000, Start: startDBOSInProcess},
	{Name: report.Temporal, Runs: 500, Start: startTemporal},
}

// gcPercent is GOGC for the peers' Go code, which lets them trade memory for speed.
const gcPercent = 400

func collectLessOften(tb rig.TB) {
	before := debug.SetGCPercent(gcPercent)
	tb.Cleanup(func() { debug.SetGCPercent(before) })
}

// engine has no batches of its own, so Batch keeps many single runs in flight.
type engine struct {
	tb  rig.TB
	run func(input string) (output string, _ error)
}

func (e engine) Single(input string) string {
	output, err := e.run(input)
	rig.Must(e.tb, err)
	return output
}

func (e engine) Batch(inputs []string) []string {
	outputs := make([]string, len(inputs))
	runs, ctx := errgroup.WithContext(e.tb.Context())
	runs.SetLimit(work.InFlight)
	for i, input := range inputs {
		runs.Go(func() (err error) {
			if err = ctx.Err(); err == nil {
				outputs[i], err = e.run(input)
			}
			return err
		})
	}
	rig.Must(e.tb, runs.Wait())
	return outputs
}
