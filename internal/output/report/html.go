package report

import (
	"bufio"
	"cmp"
	"embed"
	"html/template"
	"io"
	"strings"
	"sync"

	"agentfleet/internal/text/humanize"
	"agentfleet/internal/text/sanitize"
	"agentfleet/protocol"
)

// These are how many items of a long list are visible at first. The rest are in a collapsed section of the page.
const (
	cardsUnfolded = 50
	rowsUnfolded  = 25
	keysUnfolded  = 20
)

//go:embed page.html page.css
var pageFiles embed.FS

var pageTemplate = sync.OnceValue(func() *template.Template {
	// html/template escapes markup. The text function also spells out the characters that would reorder a line.
	funcs := template.FuncMap{"text": sanitize.Terminal, "number": humanize.Number[int]}
	return template.Must(template.New("page.html").Funcs(funcs).ParseFS(pageFiles, "*"))
})

// page is a report as page.html reads it.
type page struct {
	Title         string
	Facts         []string
	Banners       []pageBanner
	Overview      []chart
	ChangeFacts   []string
	Changes       []pageChanges
	NoFindings    string
	Rules         []keyRow
	Groups        []pageGroup
	Failures      []keyRow
	Retry         string
	Writes        []pageWrites
	Apply         string
	WithoutResult []keyRow
	Cost          []string
	Costliest     chart
	Notices       []string
}

type pageBanner struct{ Title, Text, Command string }

// folded is a list whose first items are visible, and whose other items are collapsed.
type folded[Item any] struct{ Shown, Rest []Item }

func fold[Item any](items []Item, shown int) folded[Item] {
	shown = min(shown, len(items))
	return folded[Item]{items[:shown], items[shown:]}
}

// ticketLink names a ticket. URL is set only if the address is safe to follow.
type ticketLink struct{ Key, Title, URL string }

func linkTo(t protocol.TicketView) ticketLink { return ticketLink{t.Key, t.Title, link(t.URL)} }

// keyRow is a label with the tickets that it applies to.
type keyRow struct {
	Label   string
	Count   int
	Tickets folded[ticketLink]
}

type pageWrites struct {
	Title string
	keyRow
}

type pageChanges struct {
	Title, Tone string
	Rows        folded[changeRow]
}

type pageGroup struct {
	Label, Tone string
	Count       int
	Cards       folded[card]
}

type card struct {
	Ticket                      ticketLink
	IsNew                       bool
	Caveat, Lead, Prose, Source string
	Details                     []Section
	Parallel                    string
}

// HTML writes the whole report as one page, which has no script and fetches nothing.
func (r Report) HTML(w io.Writer) error {
	out := bufio.NewWriter(w)
	err := pageTemplate().Execute(out, newPage(r))
	return cmp.Or(out.Flush(), err)
}

func newPage(r Report) page {
	p := page{
		Title: r.Pipeline + r.titleSuffix(), Facts: r.facts(), Overview: r.overview(), NoFindings: r.noFindings(),
		Retry: r.retryCommand(), Apply: r.applyCommand(), Cost: r.cost(), Costliest: r.costliest(), Notices: r.Notices,
	}
	for _, b := range r.banners() {
		p.Banners = append(p.Banners, pageBanner{b.title, strings.TrimSpace(b.text + " " + b.quoted), b.command})
	}
	if r.Changed {
		c := r.compare()
		p.ChangeFacts = r.changeFacts(c)
		for _, list := range c.lists() {
			p.Changes = append(p.Changes, pageChanges{withCount(list.label, list.findings), list.tone, fold(list.rows, rowsUnfolded)})
		}
	}
	links := make(map[string]ticketLink, len(r.Tickets))
	for _, t := range r.Tickets {
		links[t.Key] = linkTo(t)
	}
	row := func(label string, keys []string) keyRow {
		tickets := make([]ticketLink, len(keys))
		for i, key := range keys {
			tickets[i] = links[key]
		}
		return keyRow{label, len(keys), fold(tickets, keysUnfolded)}
	}
	for _, rule := range r.rules {
		p.Rules = append(p.Rules, row(humanize.Label(rule.Rule), rule.Keys))
	}
	for _, f := range r.failures {
		p.Failures = append(p.Failures, row(f.Error, f.Keys))
	}
	for _, g := range r.writes() {
		p.Writes = append(p.Writes, pageWrites{g.title(), row(g.cause, g.keys)})
	}
	for _, g := range r.withoutResult() {
		p.WithoutResult = append(p.WithoutResult, row(g.Label, g.Keys))
	}
	for _, g := range r.groups {
		p.addGroup(r, g)
	}
	return p
}

func (p *page) addGroup(r Report, g group) {
	add := func(label, tone string, cards []card) {
		if len(cards) > 0 {
			p.Groups = append(p.Groups, pageGroup{label, tone, len(cards), fold(cards, cardsUnfolded)})
		}
	}
	var cards, quiet []card
	for _, result := range g.results {
		if r.groupedBy != "" || r.DryRun || result.hasContent() {
			cards = append(cards, newCard(result))
		} else {
			quiet = append(quiet, newCard(result))
		}
	}
	if r.groupedBy == "" && (!r.DryRun || r.Reused > 0) {
		g.label = "Results"
	}
	add(g.label, tone(g.urgency), cards)
	add("Nothing to report", "good", quiet)
}

func newCard(r result) card {
	c := card{Ticket: linkTo(*r.TicketView), Caveat: r.caveat(), Prose: r.prose, Parallel: r.parallel, Source: r.source()}
	c.IsNew = r.Changes != nil && len(r.Changes.New) > 0
	for i, d := range r.details {
		if i == 0 && d.isLead() {
			c.Lead = d.items[0]
		} else {
			c.Details = append(c.Details, Section{Label: d.label(), Items: d.items})
		}
	}
	return c
}
