package web

import (
	"agentfleet/dispatcher/plan"
	"agentfleet/protocol"
)

func (v *visit) agents() error {
	return v.render(frame{Template: "agents", Title: "Agents", Section: "agents"}, plan.Agents(v.site.Workspace(), v.site.Plan))
}

func (v *visit) pipelines() error {
	return v.render(frame{Template: "pipelines", Title: "Pipelines", Section: "pipelines"}, plan.Pipelines(v.site.Workspace()))
}

type workerRow struct {
	protocol.WorkerInfo
	Bar []segment
}

func (v *visit) workers() error {
	workers, err := v.site.Service.Workers(v.Context(), v.who)
	if err != nil {
		return err
	}
	var rows []workerRow
	for _, w := range workers {
		rows = append(rows, workerRow{w, []segment{{Class: "running", Width: percent(w.SlotsInUse, w.Slots)}}})
	}
	return v.render(frame{Template: "workers", Title: "Workers", Section: "workers", Refresh: watchLoosely}, rows)
}
