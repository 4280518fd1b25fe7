// Package telemetry defines a fleet's metrics, and the events that traces record. It imports no exporter, so the
// packages that use it stay quick to build. Package monitor serves the metrics, and package tracing sends the traces.
package telemetry

import (
	"time"

	"agentfleet/protocol"
)

// Kind is a metric's type.
type Kind int

// The kinds.
const (
	Counter Kind = iota
	Gauge
	// Histogram counts durations, in milliseconds.
	Histogram
)

// Metric describes a family of series. Values are whole numbers, so that the store adds them exactly.
type Metric struct {
	Name, Help string
	Kind       Kind
	// Labels take their values from definitions, never from an id, a ticket or a model's reply.
	Labels []string
	// Last lists all values of the last label, if they are known in advance. Each of those series starts at zero.
	Last []string
	// Per is how many stored units make one reported unit; zero means one.
	Per     int64
	Buckets []time.Duration
}

// The states of a step that has not ended.
const (
	StepQueued    = "queued"
	StepRunning   = "running"
	StepReporting = "reporting"
	StepThrottled = "throttled"
	StepBudget    = "budget"
	StepBackoff   = "backoff"
	StepBatched   = "batched"
	StepSuspended = "suspended"
	StepApproval  = "approval"
	StepPaused    = "paused"
)

// The outcomes of a model call.
const (
	CallAnswered  = "answered"
	CallThrottled = "throttled"
	CallFailed    = "failed"
	CallLost      = "lost"
)

// What the sweeper repairs.
const (
	RepairSignal = "signal"
	RepairLease  = "lease"
	RepairResult = "result"
)

// Million is the stored value of a ratio of one.
const Million = 1_000_000

const dollar = int64(protocol.Dollar)

var (
	endings = texts(protocol.Completed, protocol.Partial, protocol.Failed, protocol.Skipped, protocol.Cancelled)

	shortTimes = seconds(0.01, 0.05, 0.25, 1, 2.5, 5, 10, 30, 60, 120, 300, 900)
	longTimes  = seconds(0.1, 0.5, 1, 2.5, 5, 10, 20, 40, 80, 160, 320, 640, 1800)
)

// Counters of the whole fleet. Each is incremented in the store, by the transaction that does what it counts.
var (
	Runs = fleet(Metric{
		Name: "agentfleet_runs_total", Help: "Runs that ended. A batch has one for each ticket.",
		Labels: []string{"pipeline", "dry_run", "status"}, Last: endings,
	})
	RunsReopened = fleet(Metric{
		Name: "agentfleet_runs_reopened_total", Help: "Ended runs that a person retried, by the status that they had.",
		Labels: Runs.Labels, Last: endings,
	})
	RunDuration = fleet(Metric{
		Name: "agentfleet_run_duration_seconds", Help: "Time from a run's start to its answer or failure, waits included.",
		Kind: Histogram, Labels: []string{"pipeline"}, Buckets: longTimes,
	})
	Steps = fleet(Metric{
		Name: "agentfleet_steps_total", Help: "Steps and groups that ended.",
		Labels: []string{"pipeline", "step", "status"}, Last: endings,
	})
	StepDuration = fleet(Metric{
		Name: "agentfleet_step_duration_seconds", Help: "Time that one attempt at a step spent in model and tool calls.",
		Kind: Histogram, Labels: []string{"pipeline", "step"}, Buckets: longTimes,
	})
	StepRetries = fleet(Metric{
		Name: "agentfleet_step_retries_total", Help: "Attempts that followed a failed one.",
		Labels: []string{"pipeline", "step", "kind"}, Last: []string{"retry", "fallback"},
	})
	QueueWait = fleet(Metric{
		Name: "agentfleet_queue_wait_seconds", Help: "Time from queueing a step until a worker took it.",
		Kind: Histogram, Labels: []string{"lane"}, Last: texts(protocol.LaneSingle, protocol.LaneBatch), Buckets: shortTimes,
	})
	Calls = fleet(Metric{
		Name: "agentfleet_model_calls_total", Help: "Requests to providers, by how they ended.",
		Labels: []string{"model", "outcome"}, Last: []string{CallAnswered, CallThrottled, CallFailed, CallLost},
	})
	CallDuration = fleet(Metric{
		Name: "agentfleet_model_call_duration_seconds", Help: "Time that answered model calls took.",
		Kind: Histogram, Labels: []string{"model"}, Buckets: longTimes,
	})
	ThrottleWaits = fleet(Metric{
		Name: "agentfleet_throttle_waits_total", Help: "Times that a step gave up its slot to wait for a model's rate limit.",
		Labels: []string{"model"},
	})
	Tokens = fleet(Metric{
		Name: "agentfleet_tokens_total", Help: "Tokens that providers reported. Each is of one kind.",
		Labels: []string{"model", "agent", "kind"}, Last: []string{"input", "cache_read", "cache_write", "output"},
	})
	Cost = fleet(Metric{
		Name: "agentfleet_cost_usd_total", Help: "Spend, as in the ledger.",
		Labels: []string{"model", "agent"}, Per: dollar,
	})
	EstimatedCost = fleet(Metric{
		Name: "agentfleet_estimated_cost_usd_total", Help: "The part of spend that was charged at its worst case, for want of a reply.",
		Labels: []string{"model"}, Per: dollar,
	})
	ToolCalls = fleet(Metric{
		Name: "agentfleet_tool_calls_total", Help: "Uses of tools, by outcome.",
		Labels: []string{"tool", "outcome"},
		Last:   texts(protocol.ToolSucceeded, protocol.ToolFailed, protocol.ToolUnknown, protocol.ToolReplayed),
	})
	ToolRefusals = fleet(Metric{
		Name: "agentfleet_tool_refusals_total", Help: "Tool calls that did not run: not granted, badly formed, or rejected by a person.",
	})
	ToolDuration = fleet(Metric{
		Name: "agentfleet_tool_call_duration_seconds", Help: "Time that tools ran for.",
		Kind: Histogram, Labels: []string{"tool"}, Buckets: shortTimes,
	})
	LeaseExpiries = fleet(Metric{
		Name: "agentfleet_lease_expiries_total", Help: "Steps taken from a worker that died or fell silent.",
	})
	Repairs = fleet(Metric{
		Name: "agentfleet_sweeper_repairs_total", Help: "Signals sent again, leases ended, and results applied late.",
		Labels: []string{"kind"}, Last: []string{RepairSignal, RepairLease, RepairResult},
	})
)

// Gauges of the whole fleet, read from the store at each scrape.
var (
	Demand = fleet(Metric{
		Name: "agentfleet_steps_demand", Help: "Steps that are running or queued for a worker, and one more while provider batches are out. Scale workers on this.", Kind: Gauge,
	})
	OpenSteps = fleet(Metric{
		Name: "agentfleet_steps_open", Help: "Steps that have begun and not ended, by what they wait for.", Kind: Gauge,
		Labels: []string{"state"},
		Last:   []string{StepQueued, StepRunning, StepReporting, StepThrottled, StepBudget, StepBackoff, StepBatched, StepSuspended, StepApproval, StepPaused},
	})
	QueueDepth = fleet(Metric{
		Name: "agentfleet_queue_depth", Help: "Steps that wait for a worker, and results that wait for a dispatcher.", Kind: Gauge,
		Labels: []string{"lane"}, Last: texts(protocol.LaneSingle, protocol.LaneBatch, protocol.LaneResult),
	})
	Workers = fleet(Metric{Name: "agentfleet_workers", Help: "Workers that have announced themselves lately.", Kind: Gauge})
	Batches = fleet(Metric{
		Name: "agentfleet_batches", Help: "Batches that have not finished.", Kind: Gauge,
		Labels: []string{"pipeline", "status"}, Last: texts(protocol.Running, protocol.Paused),
	})
	BatchTickets = fleet(Metric{
		Name: "agentfleet_batch_tickets", Help: "Tickets of the batches that have not finished.", Kind: Gauge,
		Labels: []string{"pipeline", "status"}, Last: append(texts(protocol.Pending), endings...),
	})
	BatchSpent = fleet(Metric{
		Name: "agentfleet_batch_spent_usd", Help: "Spend of the batches that have not finished.", Kind: Gauge,
		Labels: []string{"pipeline"}, Per: dollar,
	})
	BatchHeadroom = fleet(Metric{
		Name: "agentfleet_batch_headroom_usd", Help: "What unfinished batches may still reserve under their caps.", Kind: Gauge,
		Labels: []string{"pipeline"}, Per: dollar,
	})
	CapUsed = fleet(Metric{
		Name: "agentfleet_cap_used_ratio", Help: "The largest share of its cap that any unfinished batch or run has spent.", Kind: Gauge,
		Per: Million,
	})
	PausedWork = fleet(Metric{
		Name: "agentfleet_work_paused", Help: "Batches and single runs that are paused.", Kind: Gauge,
		Labels: []string{"cause"}, Last: texts(protocol.PauseCap, protocol.PauseDailyBudget, protocol.PauseMonthlyBudget,
			protocol.PauseProvider, protocol.PauseWorker, protocol.PauseApproval, protocol.PauseInterrupted, protocol.PauseUnserved, protocol.PauseRestored),
	})
	BudgetSpent = fleet(Metric{
		Name: "agentfleet_budget_spent_usd", Help: "Spend of this UTC day or month.", Kind: Gauge,
		Labels: []string{"period"}, Per: dollar,
	})
	BudgetLimit = fleet(Metric{
		Name: "agentfleet_budget_limit_usd", Help: "The daily or monthly budget, where one is set.", Kind: Gauge,
		Labels: []string{"period"}, Per: dollar,
	})
	BudgetHeadroom = fleet(Metric{
		Name: "agentfleet_budget_headroom_usd", Help: "A budget less what is spent and what is held for calls in flight.", Kind: Gauge,
		Labels: []string{"period"}, Per: dollar,
	})
)

// Gauges of one process.
var (
	BuildInfo = &Metric{
		Name: "agentfleet_build_info", Help: "Always 1.", Kind: Gauge, Labels: []string{"role", "version"},
	}
	DependencyUp = &Metric{
		Name: "agentfleet_dependency_up", Help: "Whether this process reaches the store and the queue.", Kind: Gauge,
		Labels: []string{"dependency"},
	}
	Slots      = &Metric{Name: "agentfleet_worker_slots", Help: "Steps that this worker may run at once.", Kind: Gauge}
	SlotsInUse = &Metric{Name: "agentfleet_worker_slots_in_use", Help: "Steps that this worker is running.", Kind: Gauge}
)

var fleetMetrics = map[string]*Metric{}

func fleet(metric Metric) *Metric {
	fleetMetrics[metric.Name] = &metric
	return &metric
}

func texts[Text ~string](values ...Text) []string {
	plain := make([]string, len(values))
	for i, value := range values {
		plain[i] = string(value)
	}
	return plain
}

func seconds(bounds ...float64) []time.Duration {
	durations := make([]time.Duration, len(bounds))
	for i, bound := range bounds {
		durations[i] = time.Duration(bound * float64(time.Second))
	}
	return durations
}
