package web

import (
	"net/url"
	"slices"
	"strings"

	"golang.org/x/text/cases"

	"agentfleet/internal/text/humanize"
	"agentfleet/internal/text/sanitize"
	"agentfleet/internal/ticket"
	"agentfleet/internal/ticket/wording"
	"agentfleet/protocol"
)

// ticketFilter keeps the tickets that meet all of its fields that are set.
type ticketFilter struct{ Status, Finding, Search string }

func (v *visit) ticketFilter() ticketFilter {
	return ticketFilter{Status: v.FormValue("status"), Finding: v.FormValue("finding"), Search: strings.TrimSpace(v.FormValue("q"))}
}

// link leads to a batch's tickets under the filter.
func (f ticketFilter) link(batch string) string {
	query := url.Values{}
	for name, value := range map[string]string{"status": f.Status, "finding": f.Finding, "q": f.Search} {
		if value != "" {
			query.Set(name, value)
		}
	}
	return (&url.URL{Path: "/batches/" + batch, RawQuery: query.Encode(), Fragment: "filters"}).String()
}

// searchable gives a text in the form in which it is searched, which ignores accents and letter case.
func searchable(text string) string { return wording.Plain(cases.Fold().String(ticket.Fold(text))) }

// finding is the zero value for an id that no finding has.
func (d *digest) finding(id string) finding {
	for _, kind := range d.kinds {
		if i := slices.IndexFunc(kind.Findings, func(f finding) bool { return f.ID == id }); i >= 0 {
			return kind.Findings[i]
		}
	}
	return finding{}
}

// matching gives the positions of tickets in their batch, from 0.
func (d *digest) matching(filter ticketFilter) (positions []int) {
	found, words := map[string]bool{}, strings.Fields(searchable(filter.Search))
	for _, key := range d.finding(filter.Finding).Keys {
		found[key] = true
	}
	for i, row := range d.rows {
		lacks := func(word string) bool { return !strings.Contains(row.searched, word) }
		if (filter.Status == "" || filter.Status == string(row.status)) && (filter.Finding == "" || found[row.key]) &&
			!slices.ContainsFunc(words, lacks) {
			positions = append(positions, i)
		}
	}
	return positions
}

// counts counts the tickets that pass a filter, whatever its status.
func (d *digest) counts(filter ticketFilter) protocol.Counts {
	filter.Status = ""
	positions, with := d.matching(filter), map[protocol.Status]int{}
	for _, position := range positions {
		with[d.rows[position].status]++
	}
	return protocol.Counts{
		Total: len(positions), Completed: with[protocol.Completed], Partial: with[protocol.Partial], Failed: with[protocol.Failed],
		Skipped: with[protocol.Skipped], Cancelled: with[protocol.Cancelled], Pending: with[protocol.Pending],
	}
}

// statusTabs includes a tab for the chosen status, even if no ticket has that status any more.
func statusTabs(batch string, counts protocol.Counts, filter ticketFilter) []choice {
	tab := func(label, status string, count int) choice {
		next := filter
		next.Status = status
		return choice{Label: label, Count: count, Link: next.link(batch), Current: status == filter.Status}
	}
	tabs := []choice{tab("all", "", counts.Total)}
	for _, part := range humanize.Shares(counts) {
		tabs = append(tabs, tab(string(part.Status), string(part.Status), part.Tickets))
	}
	if !slices.ContainsFunc(tabs, func(tab choice) bool { return tab.Current }) {
		tabs = append(tabs, tab(sanitize.Line(filter.Status, 20), filter.Status, 0))
	}
	return tabs
}
