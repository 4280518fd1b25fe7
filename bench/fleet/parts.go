package fleet

import (
	"sync/atomic"
	"time"

	"agentfleet/bench/measure"
	"agentfleet/bench/report"
	"agentfleet/bench/work"
	"agentfleet/e2e/cluster"
	"agentfleet/e2e/rig"
	"agentfleet/protocol"
	"agentfleet/worker/model/modeltest"
)

const instantAgents = "agentfleet, agent steps on an instant provider"

// Parts are the measurements that only agentfleet goes through.
func (b Binary) Parts() []measure.Part {
	return []measure.Part{
		{Name: "agent", Run: func(tb rig.TB, figures *report.Figures) { b.agentSteps(tb, figures, 2500) }},
		{Name: "bytes", Once: true, Run: func(tb rig.TB, figures *report.Figures) { b.ticketBytes(tb, figures, 2000) }},
		{Name: "nights", Once: true, Run: func(tb rig.TB, figures *report.Figures) {
			b.quietNights(tb, figures, report.ScanEmbedded, 30)
			b.quietNights(tb, figures, report.ScanOnRedis, 5)
		}},
		{Name: "year", Once: true, Run: func(tb rig.TB, figures *report.Figures) { b.year(tb, figures, 7) }},
		{Name: "workers", Once: true, Run: func(tb rig.TB, figures *report.Figures) {
			for _, workers := range report.WorkerCounts {
				b.slowProvider(tb, figures, workers, 18, time.Second)
			}
		}},
		{Name: "calls", Once: true, Run: func(tb rig.TB, figures *report.Figures) {
			// The calls stay in flight for long enough that each renews its lease.
			b.callsInFlight(tb, figures, report.CallsInFlight, 6*time.Second)
		}},
		{Name: "conversation", Once: true, Run: func(tb rig.TB, figures *report.Figures) {
			b.conversations(tb, figures, report.TurnCounts[:])
		}},
		{Name: "batch", Once: true, Run: func(tb rig.TB, figures *report.Figures) {
			b.batch(tb, figures, report.SmallBatch)
			b.batch(tb, figures, report.LargeBatch)
		}},
	}
}

// echo is a provider that answers with the input, after the given answer's delay or hold.
func echo(answer modeltest.Answer) modeltest.Options {
	return provider(func(request modeltest.Request) modeltest.Answer {
		reply := answer
		reply.Text = request.Input()
		return reply
	})
}

// provider states a limit that is never reached, since a model with no limit starts at four calls in flight.
func provider(script func(modeltest.Request) modeltest.Answer) modeltest.Options {
	return modeltest.Options{Script: script, Limits: protocol.RateLimits{Concurrency: protocol.MaxConcurrency}}
}

// timeEchoes times a batch whose steps are agents.
func (e engine) timeEchoes(tickets, concurrency int) measure.Cost {
	inputs := work.Inputs(tickets)
	var id string
	cost := measure.Time(e.tb, func() { id = e.complete("echoes", inputs, concurrency) })
	e.checkEchoes(id, inputs)
	return cost
}

func (b Binary) agentSteps(tb rig.TB, figures *report.Figures, tickets int) {
	e := b.start(tb, cluster.Options{Model: echo(modeltest.Answer{})})
	e.AddServe(slots(work.InFlight))
	e.timeEchoes(min(tickets, work.InFlight), work.InFlight)
	e.timeEchoes(tickets, work.InFlight).Record(figures, instantAgents, tickets*work.Steps)
}

// slowProvider times a number of calls for each slot of each worker. The calls before and after them are
// not timed, since the start and the end of a batch do not keep every worker busy.
func (b Binary) slowProvider(tb rig.TB, figures *report.Figures, workers, callsPerSlot int, delay time.Duration, env ...string) {
	const edgeCalls = 3
	e := b.start(tb, cluster.Options{Dispatchers: 1, Workers: workers, Env: env, Model: provider(nil)})
	defer e.stop()
	var alive []protocol.WorkerInfo
	rig.Eventually(tb, "the workers to be listed", func() bool {
		var err error
		alive, err = e.Client().Workers(tb.Context())
		return err == nil && len(alive) == workers
	})
	allSlots := workers * alive[0].Slots
	first, timed := int64(edgeCalls*allSlots), int64(callsPerSlot*allSlots)
	var calls atomic.Int64
	marks := make(chan time.Time, 2)
	e.Model.SetScript(func(request modeltest.Request) modeltest.Answer {
		if call := calls.Add(1); call == first || call == first+timed {
			marks <- time.Now()
		}
		return modeltest.Answer{Text: request.Input(), Delay: delay}
	})
	// With a concurrency limit of twice the slots, a step is waiting whenever a slot comes free.
	e.timeEchoes((callsPerSlot+2*edgeCalls)*allSlots/work.Steps, 2*allSlots)
	start, end := <-marks, <-marks
	figures.Add(report.WorkerThroughput, report.Count(workers, "workers"), float64(timed)/end.Sub(start).Seconds())
}

func (b Binary) callsInFlight(tb rig.TB, figures *report.Figures, calls int, held time.Duration) {
	release := make(chan struct{})
	e := b.start(tb, cluster.Options{Dispatchers: 1, Model: echo(modeltest.Answer{Hold: release})})
	worker, inputs := e.AddWorker(slots(calls)), work.Inputs(calls)
	id := e.submit("echoes", inputs, calls)
	rig.Eventually(tb, "all calls to be in flight", func() bool { return e.Model.InFlight() == calls })
	time.Sleep(held)
	close(release)
	e.await()
	e.checkEchoes(id, inputs)
	figures.Add(report.WorkerMB, report.Count(calls, "calls"), measure.PeakMB(tb, worker.Process))
}

// batch reads the peaks last, so that the peaks include serving the results.
func (b Binary) batch(tb rig.TB, figures *report.Figures, tickets int) {
	e := b.start(tb, cluster.Options{Dispatchers: 1, Workers: 1, Env: []string{slots(work.InFlight)}})
	defer e.stop()
	inputs, subject := work.Inputs(tickets), report.Count(tickets, "tickets")
	var outputs []string
	cost := measure.Time(tb, func() { outputs = e.Batch(inputs) })
	rig.Must(tb, work.Check(inputs, outputs))
	figures.Add(report.BatchSeconds, subject, cost.Elapsed.Seconds())
	figures.Add(report.DispatcherMB, subject, measure.PeakMB(tb, e.Dispatchers[0].Process))
	figures.Add(report.WorkerMB, subject, measure.PeakMB(tb, e.Workers[0].Process))
}
