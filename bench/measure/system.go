package measure

import (
	"time"

	"agentfleet/bench/report"
	"agentfleet/bench/work"
	"agentfleet/e2e/rig"
)

// Part is a piece of the benchmark that can be run alone.
type Part struct {
	Name string
	// Once keeps a part to the last round, since the part is slow or gives the same figures each time.
	Once bool
	Run  func(rig.TB, *report.Figures)
}

// System is the part that all systems go through alike: single runs, a batch to warm up, and the timed batch.
func System(system work.System) Part {
	return Part{Name: system.Name, Run: func(tb rig.TB, figures *report.Figures) {
		const mostSingles = 25
		engine, inputs := system.Start(tb), work.Inputs(system.Runs)
		figures.Add(report.IdleDelay, system.Name, idleDelay(tb, engine, inputs[:min(len(inputs), mostSingles)]))

		engine.Batch(inputs[:min(len(inputs), work.InFlight)])
		var outputs []string
		cost := Time(tb, func() { outputs = engine.Batch(inputs) })
		rig.Must(tb, work.Check(inputs, outputs))
		cost.Record(figures, system.Name, len(inputs)*work.Steps)
	}}
}

// idleDelay is the median time in ms from one step's reading of the clock to the next's, with one run at a time.
func idleDelay(tb rig.TB, engine work.Engine, inputs []string) float64 {
	var delays []float64
	for _, input := range inputs {
		gaps, err := work.Gaps(input, engine.Single(input))
		rig.Must(tb, err)
		for _, gap := range gaps {
			delays = append(delays, milliseconds(gap))
		}
	}
	return report.Median(delays)
}

// Record adds the speed of a number of steps that had this cost.
func (c Cost) Record(figures *report.Figures, subject string, steps int) {
	figures.Add(report.StepsPerSecond, subject, float64(steps)/c.Elapsed.Seconds())
	figures.Add(report.CPUPerStep, subject, milliseconds(c.CPU)/float64(steps))
}

// RecordScan adds the speed of a scan that had this cost.
func (c Cost) RecordScan(figures *report.Figures, subject string, tickets int) {
	figures.Add(report.CPUPerTicket, subject, milliseconds(c.CPU-c.Own)/float64(tickets))
	figures.Add(report.ProviderCPU, subject, milliseconds(c.Own)/float64(tickets))
	figures.Add(report.TicketsPerSecond, subject, float64(tickets)/c.Elapsed.Seconds())
}

func milliseconds(d time.Duration) float64 { return 1000 * d.Seconds() }
