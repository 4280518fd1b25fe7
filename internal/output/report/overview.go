package report

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"agentfleet/internal/output/report/meeting"
	"agentfleet/internal/text/sanitize"
	"agentfleet/protocol"
)

const (
	risksShown = 10
	// summaryWidth and riskWidth, in columns, keep a model that rambles from filling the first screen. The JSON has it all.
	summaryWidth, riskWidth = 1000, 600
)

// overview is the result of a pipeline's after_batch steps, arranged for reading.
type overview struct {
	// Trouble is set if the overview is missing or incomplete.
	Trouble *banner
	Summary string
	Risks   meeting.List[risk]
	// Details and Prose hold whatever else the steps gave.
	Details []detail
	Prose   string
}

type risk struct {
	Text string   `json:"risk"`
	Keys []string `json:"keys"`
}

// Line reads "The provider may be late. (APP-3, APP-4)"
func (r risk) Line() string {
	return strings.TrimSuffix(sanitize.Line(r.Text, riskWidth)+" ("+sanitize.List(r.Keys, keysShown)+")", " ()")
}

// realOverview leaves out what a dry run made up.
func realOverview(batch protocol.BatchView) *protocol.Overview {
	if batch.Overview == nil {
		return nil
	}
	o := *batch.Overview
	t := withoutPlaceholders(protocol.TicketView{Output: o.Output, Vars: o.Vars, Placeholders: o.Placeholders, ReusedFrom: o.ReusedFrom}, batch.DryRun)
	o.Output, o.Vars = t.Output, t.Vars
	return &o
}

func newOverview(batch protocol.BatchView, program string) overview {
	source := realOverview(batch)
	if source == nil {
		return overview{}
	}
	o := overview{Trouble: overviewTrouble(batch, program)}
	// A later step's failure leaves the vars of the earlier steps, which have been paid for.
	r := newResult(&protocol.TicketView{Output: source.Output, Vars: source.Vars})
	o.Summary, o.Details, o.Prose = sanitize.Line(r.Lead(), summaryWidth), r.AfterLead(), r.Prose
	if risks := risksOf(source.Vars["risks"]); risks != nil {
		risks = slices.DeleteFunc(risks, func(r risk) bool { return strings.TrimSpace(r.Text) == "" })
		o.Risks = meeting.List[risk]{Shown: risks}.Cut(risksShown)
		o.Details = slices.DeleteFunc(o.Details, func(d detail) bool { return d.name == "risks" })
	}
	return o
}

// risksOf reads a list whose items all have a risk and its keys, and nothing else.
func risksOf(raw json.RawMessage) (risks []risk) {
	var items []protocol.Vars
	if json.Unmarshal(raw, &items) != nil || json.Unmarshal(raw, &risks) != nil {
		return nil
	}
	for _, item := range items {
		if !slices.Equal(slices.Sorted(maps.Keys(item)), []string{"keys", "risk"}) {
			return nil
		}
	}
	return risks
}

func overviewTrouble(batch protocol.BatchView, program string) *banner {
	status := batch.Overview.Status
	b := &banner{Quoted: batch.Overview.Error}
	if program != "" {
		b.Command = program + " batch retry " + batch.ID
	}
	switch {
	case status.Succeeded():
		return nil
	case status == protocol.Failed:
		b.Title = "The overview failed."
	case status == protocol.Partial:
		b.Title = "The overview was cut short."
	case status == protocol.Cancelled || batch.Status.Ended():
		b.Title = "The overview was not made."
	default:
		// The banner of the paused or running batch has the command that goes on with it.
		b.Title, b.Command = "The overview is still to come.", ""
	}
	return b
}
