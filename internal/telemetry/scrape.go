package telemetry

import (
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"agentfleet/protocol"
)

// A histogram is stored as counters with one more label: a bucket's bound in milliseconds, or one of these.
const (
	// SumPart adds up the durations.
	SumPart = "sum"
	// overflowPart counts the durations above the last bound.
	overflowPart = "over"
)

// BucketPart names the counter of a histogram that a duration goes to.
func (m *Metric) BucketPart(took time.Duration) string {
	if at, _ := slices.BinarySearch(m.Buckets, took); at < len(m.Buckets) {
		return strconv.FormatInt(m.Buckets[at].Milliseconds(), 10)
	}
	return overflowPart
}

// Series is a metric's value for one set of labels.
type Series struct {
	Metric *Metric
	Labels []string
	// value is a histogram's sum, and parts its counts by BucketPart.
	value int64
	parts map[string]int64
}

// Value is in the unit of the metric's name. A histogram's is its sum.
func (s *Series) Value() float64 {
	if s.Metric.Kind == Histogram {
		return float64(s.value) / 1000
	}
	return float64(s.value) / float64(max(s.Metric.Per, 1))
}

// Counts gives a histogram's count, and how many were at most each bound in seconds.
func (s *Series) Counts() (count uint64, atMost map[float64]uint64) {
	atMost = map[float64]uint64{}
	for _, bound := range s.Metric.Buckets {
		count += uint64(s.parts[s.Metric.BucketPart(bound)])
		atMost[bound.Seconds()] = count
	}
	return count + uint64(s.parts[overflowPart]), atMost
}

// Scrape is the series that one request for metrics returns.
type Scrape map[string]*Series

// FleetScrape returns a Scrape with a zero for each fleet series whose labels do not depend on definitions.
func FleetScrape() Scrape {
	scrape := Scrape{}
	for _, metric := range fleetMetrics {
		if metric.named() == 0 {
			scrape.declare(metric)
		}
	}
	return scrape
}

// named counts the labels whose values are not known in advance.
func (m *Metric) named() int { return len(m.Labels) - min(len(m.Last), 1) }

// All yields the series in no order.
func (s Scrape) All() iter.Seq[*Series] { return maps.Values(s) }

// Add adds to a series. It also creates, at zero, the series for the other known values of the last label.
func (s Scrape) Add(metric *Metric, value int64, labels ...string) {
	s.declare(metric, labels[:metric.named()]...)
	s.series(metric, labels).value += value
}

// AddStored adds a counter from the store, given as a metric's name and its labels. It ignores unknown counters, which
// another release may have written.
func (s Scrape) AddStored(name []string, value int64) {
	metric := fleetMetrics[name[0]]
	switch labels := name[1:]; {
	case metric == nil:
	case metric.Kind == Counter && len(labels) == len(metric.Labels):
		s.Add(metric, value, labels...)
	case metric.Kind == Histogram && len(labels) == len(metric.Labels)+1:
		series, part := s.series(metric, labels[:len(metric.Labels)]), labels[len(metric.Labels)]
		if part == SumPart {
			series.value += value
		} else {
			series.parts[part] += value
		}
	}
}

// Group names the stored counters that come and go together: those of one metric with the same names from definitions.
// It is empty for a metric with no such names, whose series are few. A counter that another release wrote is a group by itself.
func Group(name []string) string {
	if metric := fleetMetrics[name[0]]; metric != nil {
		if metric.named() == 0 {
			return ""
		}
		name = name[:min(1+metric.named(), len(name))]
	}
	return strings.Join(name, "\x00")
}

// Expect adds a zero for each counter and gauge that running these definitions would change. Without an earlier zero,
// Prometheus's increase() misses a series' first increment.
func (s Scrape) Expect(definitions *protocol.Snapshot) {
	pipeline := definitions.Plan.Name
	s.declare(Runs, pipeline, "false")
	for _, metric := range []*Metric{Batches, BatchTickets, BatchSpent, BatchHeadroom} {
		s.declare(metric, pipeline)
	}
	expectTool := func(name string) {
		if name != "" && !strings.HasSuffix(name, "*") {
			s.declare(ToolCalls, name)
		}
	}
	for step := range definitions.Plan.AllSteps() {
		s.declare(Steps, pipeline, step.Name)
		s.declare(StepRetries, pipeline, step.Name)
		expectTool(step.Tool)
	}
	for name, agent := range definitions.Agents {
		model := agent.Model.Name()
		for _, metric := range []*Metric{Calls, ThrottleWaits, EstimatedCost} {
			s.declare(metric, model)
		}
		s.declare(Tokens, model, name)
		s.declare(Cost, model, name)
		for _, tool := range agent.Grant.Tools {
			expectTool(tool)
		}
	}
}

func (s Scrape) declare(metric *Metric, named ...string) {
	if len(metric.Last) == 0 {
		s.series(metric, named)
	}
	for _, last := range metric.Last {
		s.series(metric, append(slices.Clip(named), last))
	}
}

func (s Scrape) series(metric *Metric, labels []string) *Series {
	key := metric.Name + "\x00" + strings.Join(labels, "\x00")
	if s[key] == nil {
		s[key] = &Series{Metric: metric, Labels: labels, parts: map[string]int64{}}
	}
	return s[key]
}
