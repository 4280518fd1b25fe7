// Package report collects what was measured, and prints it beside the targets.
package report

import (
	"fmt"
	"log"
	"math"
	"slices"
)

// Metric is a kind of figure. Its value is the heading that it is printed under.
type Metric string

// The metrics.
const (
	CPUPerTicket     Metric = "CPU ms a ticket of the real job, over agentfleet, Redis and NATS"
	ProviderCPU      Metric = "CPU ms a ticket of the provider, not counted above"
	TicketsPerSecond Metric = "Tickets a second of the real job"
	NightBytes       Metric = "Stored bytes a ticket, for a night with no change"
	StagedPerTicket  Metric = "Staged writes a ticket, after the last night"
	NightSeconds     Metric = "Seconds for a night of 1,000 tickets, a twentieth of them edited"
	NightMB          Metric = "Peak MB of that night's command"
	YearMB           Metric = "MB of the store after a year of such nights"
	StepsPerSecond   Metric = "Steps a second"
	CPUPerStep       Metric = "CPU ms a step, over all processes"
	IdleDelay        Metric = "Idle step-to-step delay, median ms"
	TicketBytes      Metric = "Redis bytes a finished ticket"
	WorkerThroughput Metric = "Steps a second, with a provider that answers in 1 s"
	BatchSeconds     Metric = "Seconds for a batch"
	DispatcherMB     Metric = "Peak MB of the dispatcher"
	WorkerMB         Metric = "Peak MB of the worker"
	AgentBytes       Metric = "Redis bytes of an agent's conversation with a tool"
	ChatBytes        Metric = "Redis bytes of a chat"
)

// The subjects that targets refer to.
const (
	ScanEmbedded  = "scan_embedded"
	ScanOnRedis   = "scan_redis"
	Agentfleet    = "agentfleet"
	Embedded      = "agentfleet_embedded"
	DBOSQueued    = "dbos_queued"
	DBOSInProcess = "dbos_in_process"
	Temporal      = "temporal_dev"
)

// Baseline is the subject for the same work done by the older build.
func Baseline(subject string) string { return subject + "_baseline" }

// Count is a subject such as "workers=8".
func Count(count int, unit string) string { return fmt.Sprint(unit, "=", count) }

// Label is a subject as people are shown it.
func Label(subject string) string {
	if subject == Temporal {
		return subject + " (not its production set-up)"
	}
	return subject
}

// Figures hold a value from each round. The zero value is empty.
type Figures struct {
	rows []row
}

type row struct {
	metric  Metric
	subject string
	values  []float64
}

// Add records a value, and logs it as progress.
func (f *Figures) Add(metric Metric, subject string, value float64) {
	log.Printf("%s: %s: %s", Label(subject), metric, number(value))
	at := f.find(metric, subject)
	if at < 0 {
		at, f.rows = len(f.rows), append(f.rows, row{metric: metric, subject: subject})
	}
	f.rows[at].values = append(f.rows[at].values, value)
}

// Median returns the median of a figure's rounds, or NaN for a figure that was not measured.
func (f *Figures) Median(metric Metric, subject string) float64 {
	at := f.find(metric, subject)
	if at < 0 {
		return math.NaN()
	}
	return Median(f.rows[at].values)
}

func (f *Figures) find(metric Metric, subject string) int {
	return slices.IndexFunc(f.rows, func(r row) bool { return r.metric == metric && r.subject == subject })
}

// Median is the middle one of some values, or the mean of the middle two.
func Median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// number keeps at least three digits.
func number(value float64) string {
	switch {
	case value >= 100:
		return fmt.Sprintf("%.0f", value)
	case value >= 10:
		return fmt.Sprintf("%.1f", value)
	case value >= 1:
		return fmt.Sprintf("%.2f", value)
	}
	return fmt.Sprintf("%.3f", value)
}
