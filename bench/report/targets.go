package report

// The sizes that the targets are stated for.
const (
	CallsInFlight = 2000
	SmallBatch    = 10_000
	LargeBatch    = 100_000
	LastNight     = 365
)

var (
	// WorkerCounts start with the one worker that the others are compared with.
	WorkerCounts = []int{1, 2, 4, 8}
	// TurnCounts are the lengths of conversation whose stored size is measured.
	TurnCounts = [3]int{50, 100, 200}
)

type relation string

const (
	atLeast relation = "at least"
	atMost  relation = "at most"
	under   relation = "under"
)

type target struct {
	what     string
	figure   float64
	relation relation
	bound    float64
}

func (t target) met() bool {
	switch t.relation {
	case atLeast:
		return t.figure >= t.bound
	case atMost:
		return t.figure <= t.bound
	default:
		return t.figure < t.bound
	}
}

func (f *Figures) targets() []target {
	compare := func(what string, metric Metric, subject, other string, relation relation, bound float64) target {
		ratio := f.Median(metric, subject) / f.Median(metric, other)
		return target{what + ", " + subject + " to " + Label(other), ratio, relation, bound}
	}
	small, large, last := Count(SmallBatch, "tickets"), Count(LargeBatch, "tickets"), Count(LastNight, "night")
	targets := []target{
		compare("CPU a ticket", CPUPerTicket, ScanEmbedded, Baseline(ScanEmbedded), atMost, 0.5),
		compare("CPU a ticket", CPUPerTicket, ScanOnRedis, Baseline(ScanOnRedis), atMost, 0.5),
		{"Bytes a ticket and night, " + ScanEmbedded, f.Median(NightBytes, ScanEmbedded), atMost, 500},
		{"Bytes a ticket and night, " + ScanOnRedis, f.Median(NightBytes, ScanOnRedis), atMost, 500},
		{"Staged writes a ticket, " + last, f.Median(StagedPerTicket, last), atMost, 1},
		compare("Time", NightSeconds, last, Count(2, "night"), atMost, 1.2),
		compare("Memory", NightMB, last, Count(2, "night"), atMost, 1.2),
		compare("Steps a second", StepsPerSecond, Agentfleet, DBOSQueued, atLeast, 3),
		compare("Steps a second", StepsPerSecond, Agentfleet, DBOSInProcess, atLeast, 2),
		compare("Steps a second", StepsPerSecond, Embedded, DBOSInProcess, atLeast, 1),
		compare("Idle delay", IdleDelay, Agentfleet, Temporal, atMost, 0.2),
	}
	for _, count := range WorkerCounts[1:] {
		workers := Count(count, "workers")
		linear := float64(count) * f.Median(WorkerThroughput, Count(1, "workers"))
		targets = append(targets, target{"Share of linear, " + workers, f.Median(WorkerThroughput, workers) / linear, atLeast, 0.9})
	}
	calls := Count(CallsInFlight, "calls")
	// Linear growth gives 1, and growth with the square of the length gives 2. A tenth is left because
	// Redis allocates memory in steps.
	const linear = 1.1
	return append(targets,
		target{"Worker's MB, " + calls, f.Median(WorkerMB, calls), under, 300},
		compare("Time", BatchSeconds, large, small, atMost, 12),
		compare("Dispatcher's memory", DispatcherMB, large, small, atMost, 1.5),
		compare("Worker's memory", WorkerMB, large, small, atMost, 1.5),
		target{"Bytes of a late turn to an earlier one, agent", f.growth(AgentBytes), atMost, linear},
		target{"Bytes of a late turn to an earlier one, chat", f.growth(ChatBytes), atMost, linear},
	)
}

// growth compares what a turn adds between the last two TurnCounts with what it adds between the first two.
func (f *Figures) growth(metric Metric) float64 {
	perTurn := func(from, to int) float64 {
		return (f.Median(metric, Count(to, "turns")) - f.Median(metric, Count(from, "turns"))) / float64(to-from)
	}
	return perTurn(TurnCounts[1], TurnCounts[2]) / perTurn(TurnCounts[0], TurnCounts[1])
}
