package monitor

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"

	"agentfleet/internal/telemetry"
)

// collector keeps no counts: it reads them from the store at each scrape.
type collector struct{ *Monitor }

// Describe sends nothing, which tells the registry that the series vary.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(into chan<- prometheus.Metric) {
	for series := range c.scrape().All() {
		description := prometheus.NewDesc(series.Metric.Name, series.Metric.Help, series.Metric.Labels, nil)
		sample, err := sampleOf(description, series)
		if err != nil {
			sample = prometheus.NewInvalidMetric(description, err)
		}
		into <- sample
	}
}

func sampleOf(description *prometheus.Desc, series *telemetry.Series) (prometheus.Metric, error) {
	switch series.Metric.Kind {
	case telemetry.Histogram:
		count, atMost := series.Counts()
		return prometheus.NewConstHistogram(description, count, series.Value(), atMost, series.Labels...)
	case telemetry.Counter:
		return prometheus.NewConstMetric(description, prometheus.CounterValue, series.Value(), series.Labels...)
	default:
		return prometheus.NewConstMetric(description, prometheus.GaugeValue, series.Value(), series.Labels...)
	}
}

// scrape leaves out the fleet's series while the store is unreachable. Zeros would look like a counter reset, and
// would scale the workers down.
func (c collector) scrape() telemetry.Scrape {
	scrape := telemetry.Scrape{}
	if process := c.process.Load(); process != nil {
		if process.Fleet != nil {
			ctx, cancel := context.WithTimeout(context.Background(), scrapeTimeout)
			defer cancel()
			if fleet, err := process.Fleet(ctx); err == nil {
				scrape = fleet
			} else {
				c.log.Debug("a scrape goes without the fleet's metrics", "error", err)
			}
		}
		process.describe(scrape)
	}
	scrape.Add(telemetry.BuildInfo, 1, c.role, c.version)
	return scrape
}

func (p *Process) describe(scrape telemetry.Scrape) {
	for _, dependency := range p.check(context.Background()) {
		var up int64
		if dependency.up {
			up = 1
		}
		scrape.Add(telemetry.DependencyUp, up, dependency.name)
	}
	if p.Slots != nil {
		all, inUse := p.Slots()
		scrape.Add(telemetry.Slots, int64(all))
		scrape.Add(telemetry.SlotsInUse, int64(inUse))
	}
}
