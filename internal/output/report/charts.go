package report

import (
	"cmp"
	"slices"

	"agentfleet/internal/output/finding"
	"agentfleet/internal/text/humanize"
	"agentfleet/internal/text/sanitize"
	"agentfleet/protocol"
)

const (
	// barPitch is the height in pixels of a bar with its label.
	barPitch = 38
	// labelWidth is how many characters fit beside a bar's value on a phone.
	labelWidth = 28
	// thinnestBar, in percent, keeps one ticket in ten thousand visible.
	thinnestBar    = 0.8
	costliestShown = 5
)

// chart is a bar chart. Its widths are percentages, so that the chart fits any screen without scaling its text.
type chart struct {
	Title  string
	Height int
	Bars   []bar
}

type bar struct {
	Label, Value, Tone string
	Top                int
	Percent            float64
}

func (c *chart) add(label, value, tone string, part, whole int64) {
	b := bar{Label: sanitize.Line(label, labelWidth), Value: value, Tone: tone, Top: c.Height}
	if part > 0 {
		b.Percent = max(thinnestBar, float64(int64(1000*float64(part)/float64(max(part, whole))))/10)
	}
	c.Bars, c.Height = append(c.Bars, b), c.Height+barPitch
}

// tone gives the CSS class for an urgency.
func tone(urgency finding.Urgency) string {
	return [...]string{finding.Critical: "bad", finding.Serious: "bad", finding.Notable: "warn", finding.Neutral: "plain", finding.Calm: "good"}[urgency]
}

// share sums up the tickets that had one outcome. Each ticket is in exactly one share.
type share struct {
	label, tone string
	tickets     int
	cost        protocol.Money
}

func (r Report) shares() []share {
	var shares []share
	count := func(label, tone string, t row) {
		at := slices.IndexFunc(shares, func(s share) bool { return s.label == label && s.tone == tone })
		if at < 0 {
			at, shares = len(shares), append(shares, share{label: label, tone: tone})
		}
		shares[at].tickets++
		shares[at].cost += t.cost
	}
	for _, g := range r.groups {
		for _, place := range g.places {
			if t := r.rows[place]; r.groupedBy != "" || r.DryRun && !t.reused {
				count(g.label, tone(g.urgency), t)
			} else {
				count(humanize.Label(string(t.status)), "plain", t)
			}
		}
	}
	for _, status := range []protocol.Status{protocol.Failed, protocol.Pending, protocol.Cancelled, protocol.Skipped} {
		for _, t := range r.rows {
			switch {
			case status == protocol.Pending && !t.status.Ended():
				count("Still to do", "idle", t)
			case status != t.status:
			case status == protocol.Failed:
				count("Failed to run", "broken", t)
			default:
				count(humanize.Label(string(status)), "idle", t)
			}
		}
	}
	return shares
}

// outcomeCharts charts the outcomes, and what each of them cost.
func (r Report) outcomeCharts() []chart {
	outcomes, cost := chart{Title: "Outcomes"}, chart{Title: "Cost, and its share by outcome"}
	cost.add("Spent of the "+r.MaxCost.String()+" cap", r.Cost.String(), "ink", int64(r.Cost), int64(r.MaxCost))
	if r.EstimatedCost > 0 {
		cost.add("Of that, a worst case for calls cut off", r.EstimatedCost.String(), "idle", int64(r.EstimatedCost), int64(r.MaxCost))
	}
	for _, s := range r.shares() {
		outcomes.add(s.label, humanize.Number(s.tickets), s.tone, int64(s.tickets), int64(len(r.rows)))
		if s.cost > 0 {
			cost.add(s.label, s.cost.String(), s.tone, int64(s.cost), int64(r.Cost))
		}
	}
	if r.DryRun && r.Estimate != nil {
		most := int64(max(r.Estimate.High, r.MaxCost))
		cost = chart{Title: "Estimated cost of a real run"}
		cost.add("Low", r.Estimate.Low.String(), "plain", int64(r.Estimate.Low), most)
		cost.add("High", r.Estimate.High.String(), "plain", int64(r.Estimate.High), most)
		cost.add("Cap", r.MaxCost.String(), "ink", int64(r.MaxCost), most)
	}
	return []chart{outcomes, cost}
}

// costliest charts the tickets that cost most. The chart has no bars if all tickets cost the same.
func (r Report) costliest() chart {
	c := chart{Title: "Tickets that cost most"}
	paid := slices.DeleteFunc(slices.Clone(r.rows), func(t row) bool { return t.cost == 0 })
	slices.SortStableFunc(paid, func(a, b row) int { return cmp.Compare(b.cost, a.cost) })
	for _, t := range paid[:min(len(paid), costliestShown)] {
		if paid[0].cost > paid[len(paid)-1].cost {
			c.add(t.key, t.cost.String(), "plain", int64(t.cost), int64(paid[0].cost))
		}
	}
	return c
}
