package web

import "agentfleet/protocol"

func (v *visit) agents() error {
	agents, err := v.site.Service.Agents(v.Context(), v.who)
	if err != nil {
		return err
	}
	return v.render(frame{Template: "agents", Title: "Agents", Section: "agents"}, agents)
}

func (v *visit) pipelines() error {
	pipelines, err := v.site.Service.Pipelines(v.Context(), v.who)
	if err != nil {
		return err
	}
	return v.render(frame{Template: "pipelines", Title: "Pipelines", Section: "pipelines"}, pipelines)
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
	return v.render(frame{Template: "workers", Title: "Workers", Section: "workers", Refresh: slowRefresh}, rows)
}
