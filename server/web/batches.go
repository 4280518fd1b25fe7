package web

import (
	"context"
	"slices"

	"agentfleet/internal/output/report"
	"agentfleet/internal/text/humanize"
	"agentfleet/internal/text/sanitize"
	"agentfleet/protocol"
	"agentfleet/server/service"
)

type list[Item any] struct {
	Items []Item
	Pager pager
}

func showList[Item any](v *visit, f frame, read func(context.Context, service.Principal, protocol.Page) ([]Item, error)) error {
	items, err := read(v.Context(), v.who, v.page())
	if err != nil {
		return err
	}
	var page list[Item]
	page.Items, page.Pager = paged(v, items)
	return v.render(f, page)
}

func (v *visit) batches() error {
	return showList(v, frame{Template: "batches", Title: "Batches", Section: "batches", Refresh: slowRefresh}, v.site.Service.ListBatches)
}

type batchPage struct {
	protocol.BatchView
	PauseForm pauseForm
	Done      int
	Statuses  []choice
	Filter    ticketFilter
	// Query is passed on when the script fetches the findings.
	Query string
	// Findings is left for the script to fetch if the batch is large, since it takes reading every ticket.
	Findings *findingsPart
	Rows     []ticketRow
	Pager    pager
	// HasWrites is set if a ticket on this page has a write.
	HasWrites bool
}

type ticketRow struct {
	protocol.TicketView
	report.Gist
}

func (v *visit) batch() error {
	batch, err := v.site.Service.GetBatch(v.Context(), v.who, v.PathValue("id"))
	if err != nil {
		return err
	}
	page := batchPage{
		BatchView: batch, PauseForm: pauseFormOf(batch.Summary, "/batches/"+batch.ID+"/resume"), Done: batch.Counts.Total - batch.Counts.Pending,
		Filter: v.ticketFilter(), Query: v.URL.Query().Encode(),
	}
	page.Statuses = v.statusTabs(batch.Counts, page.Filter.Status)
	if batch.Counts.Total <= smallBatch {
		if page.Findings, err = v.findingsOf(batch); err != nil {
			return err
		}
	}
	tickets, total, err := v.chosenTickets(batch, page.Filter)
	if err != nil {
		return err
	}
	tickets, page.Pager = paged(v, tickets)
	page.Pager.Total = total
	for _, t := range tickets {
		page.Rows = append(page.Rows, ticketRow{t, report.GistOf(t, batch.DryRun)})
		page.HasWrites = page.HasWrites || t.Write != nil
	}
	return v.render(frame{Template: "batch", Title: batch.Pipeline + " " + batch.ID, Section: "batches", Refresh: fastRefresh}, page)
}

// statusTabs includes a tab for the chosen status, even if no ticket has that status any more.
func (v *visit) statusTabs(counts protocol.Counts, chosen string) []choice {
	tabs := []choice{{Label: "all", Count: counts.Total, Link: v.with("status", ""), Current: chosen == ""}}
	for _, part := range humanize.Shares(counts) {
		status := string(part.Status)
		tabs = append(tabs, choice{Label: status, Count: part.Tickets, Link: v.with("status", status), Current: status == chosen})
	}
	if !slices.ContainsFunc(tabs, func(tab choice) bool { return tab.Current }) {
		tabs = append(tabs, choice{Label: sanitize.Line(chosen, 20), Link: v.with("status", chosen), Current: true})
	}
	return tabs
}

// chosenTickets reads a page of the tickets that pass a filter, and counts all that do.
func (v *visit) chosenTickets(batch protocol.BatchView, filter ticketFilter) (tickets []protocol.TicketView, total int, _ error) {
	page := v.page()
	if filter == (ticketFilter{}) {
		tickets, err := v.site.Service.BatchTickets(v.Context(), v.who, batch.ID, page)
		return tickets, batch.Counts.Total, err
	}
	digest, err := v.site.digestOf(v.Context(), v.who, batch)
	if err != nil {
		return nil, 0, err
	}
	positions := digest.matching(filter)
	for i := page.Offset; i < min(len(positions), page.Offset+page.Limit); i++ {
		one, err := v.site.Service.BatchTickets(v.Context(), v.who, batch.ID, protocol.Page{Offset: positions[i], Limit: 1})
		if err != nil {
			return nil, 0, err
		}
		tickets = append(tickets, one...)
	}
	return tickets, len(positions), nil
}

func (v *visit) report() error {
	batch, err := v.site.Service.DescribeBatch(v.Context(), v.who, v.PathValue("id"))
	if err != nil {
		return err
	}
	name := batch.ID + "." + v.PathValue("format")
	write, err := report.ForFile(name)
	if err != nil {
		return invalid(err)
	}
	if batch.Tickets, err = v.site.Service.BatchTickets(v.Context(), v.who, batch.ID, protocol.Page{Limit: batch.Counts.Total}); err != nil {
		return err
	}
	v.download(name)
	return write(report.New(batch, report.Program), v.w)
}
