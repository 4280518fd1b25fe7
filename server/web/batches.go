package web

import (
	"cmp"
	"context"
	"net/http"

	"agentfleet/internal/output/report"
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
	Statuses  []choice
	Filter    ticketFilter
	// Finding names the filter's finding, and links to the page without it.
	Finding choice
	// Query is passed on when the script fetches the findings.
	Query string
	// Findings is left for the script to fetch if the batch is large, since it takes reading every ticket.
	Findings *findingsPart
	Rows     []ticketRow
	Pager    pager
	// HasWrites is set if a ticket on this page has a write.
	HasWrites bool
}

// HasRest reports whether a retry would take up work that was cancelled.
func (p batchPage) HasRest() bool {
	return p.Status == protocol.Cancelled || p.WasCancelled && p.Counts.Cancelled > 0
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
		BatchView: batch, PauseForm: pauseFormOf(batch.Summary, "/batches/"+batch.ID+"/resume"),
		Filter: v.ticketFilter(), Query: v.URL.Query().Encode(),
	}
	if batch.Counts.Total <= smallBatch {
		if page.Findings, err = v.findingsOf(batch); err != nil {
			return err
		}
	}
	if page.Filter == (ticketFilter{}) {
		err = v.listTickets(&page)
	} else {
		err = v.filterTickets(&page)
	}
	if err != nil {
		return err
	}
	return v.render(frame{Template: "batch", Title: batch.Pipeline + " " + batch.ID, Section: "batches", Refresh: fastRefresh}, page)
}

// listTickets needs no digest, so that a large batch opens at once.
func (v *visit) listTickets(page *batchPage) error {
	tickets, err := v.site.Service.BatchTickets(v.Context(), v.who, page.ID, v.page())
	v.showTickets(page, tickets, page.Counts, page.Counts.Total)
	return err
}

func (v *visit) filterTickets(page *batchPage) error {
	digest, err := v.site.digestOf(v.Context(), v.who, page.BatchView)
	if err != nil {
		return err
	}
	var tickets []protocol.TicketView
	positions, wanted := digest.matching(page.Filter), v.page()
	for i := wanted.Offset; i < min(len(positions), wanted.Offset+wanted.Limit); i++ {
		one, err := v.site.Service.BatchTickets(v.Context(), v.who, page.ID, protocol.Page{Offset: positions[i], Limit: 1})
		if err != nil {
			return err
		}
		tickets = append(tickets, one...)
	}
	if rest := page.Filter; rest.Finding != "" {
		label := cmp.Or(errorText(digest.finding(rest.Finding).Label), "A finding that no ticket has any more")
		rest.Finding = ""
		page.Finding = choice{Label: label, Link: rest.link(page.ID)}
	}
	v.showTickets(page, tickets, digest.counts(page.Filter), len(positions))
	return nil
}

// showTickets takes the counts of all the tabs, and the total of the current tab.
func (v *visit) showTickets(page *batchPage, tickets []protocol.TicketView, tabs protocol.Counts, total int) {
	tickets, page.Pager = paged(v, tickets)
	page.Statuses, page.Pager.Total = statusTabs(page.ID, tabs, page.Filter), total
	for _, t := range tickets {
		page.Rows = append(page.Rows, ticketRow{t, report.GistOf(t, page.DryRun)})
		page.HasWrites = page.HasWrites || t.Write != nil
	}
}

func (v *visit) report() error {
	id, format := v.PathValue("id"), v.PathValue("format")
	write, err := report.ForFile(id + "." + format)
	if err != nil {
		return invalid(err)
	}
	batch, err := v.site.Service.SpoolBatch(v.Context(), v.who, id)
	if err != nil {
		return err
	}
	defer batch.Close()
	v.download(batch.ID + "." + format)
	if err := write(report.New(batch, report.Program), v.w); err != nil {
		if v.Context().Err() == nil {
			v.site.Log.Warn("page failed", "route", v.Pattern, "error", err)
		}
		// The status may be sent already. Only a broken connection can now show the browser that the file is incomplete.
		panic(http.ErrAbortHandler)
	}
	return nil
}
