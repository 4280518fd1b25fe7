package report

import (
	"bufio"
	"cmp"
	"embed"
	"html/template"
	"io"
	"slices"
	"strings"

	"agentfleet/internal/output/report/meeting"
	"agentfleet/internal/text/humanize"
	"agentfleet/internal/text/sanitize"
)

// These are how many items of a long list are visible at first. The rest are in a collapsed section of the page.
const (
	cardsUnfolded = 50
	rowsUnfolded  = 25
	keysUnfolded  = 20
)

//go:embed page.html page.css briefing.html briefing.css
var pageFiles embed.FS

// BriefingCSS styles what Briefing.HTML gives.
//
//go:embed briefing.css
var BriefingCSS string

// HTML writes the whole report as one page, which has no script and fetches nothing.
func (r Report) HTML(w io.Writer) error {
	page := template.Must(template.New("page.html").Funcs(briefingFuncs(func(t *meeting.Ticket) string { return link(t.URL) })).Funcs(r.pageFuncs()).ParseFS(pageFiles, "*"))
	out := bufio.NewWriter(w)
	err := page.Execute(out, r)
	return cmp.Or(r.Err(), out.Flush(), err)
}

// HTML gives the first screen and the sections after it, for a server's page. Each ticket's key links to runPath
// followed by the id of its run.
func (b Briefing) HTML(runPath string) (firstScreen, agenda template.HTML, _ error) {
	funcs := briefingFuncs(func(t *meeting.Ticket) string { return runPath + t.Run })
	parts := template.Must(template.New("").Funcs(funcs).ParseFS(pageFiles, "briefing.html"))
	var first, rest strings.Builder
	err := cmp.Or(parts.ExecuteTemplate(&first, "first-screen", b), parts.ExecuteTemplate(&rest, "agenda", b))
	return template.HTML(first.String()), template.HTML(rest.String()), err //nolint:gosec // A template has just escaped them.
}

func briefingFuncs(href func(*meeting.Ticket) string) template.FuncMap {
	const titleWidth = 160
	return template.FuncMap{
		// html/template escapes markup. The text and line functions also spell out the characters that would reorder a line.
		"text": sanitize.Terminal, "line": func(title string) string { return sanitize.Line(title, titleWidth) },
		"number": humanize.Number[int], "trim": strings.TrimSpace, "href": href,
	}
}

// pageFuncs lets page.html call the same methods that the other formats are written from.
func (r Report) pageFuncs() template.FuncMap {
	urls := make(map[string]string, len(r.rows))
	for place, row := range r.rows {
		urls[row.key] = r.Tickets.At(place).URL
	}
	return template.FuncMap{
		"label": humanize.Label, "link": link, "briefing": func() Briefing { return r.briefing },

		"titleSuffix": r.titleSuffix, "facts": r.facts, "banners": r.fileBanners, "outcomeCharts": r.outcomeCharts,
		"compare": r.compare, "noFindings": r.noFindings, "groups": r.pageGroups,
		"corrections": func() []changeRow { return r.corrected }, "retryCommand": r.retryCommand, "writes": r.writes, "writesTitle": r.writesTitle, "applyCommand": r.applyCommand,
		"withoutResult": r.withoutResult, "cost": r.cost, "costliest": r.costliest,

		"ticket":    func(key string) linkedKey { return linkedKey{key, urls[key]} },
		"result":    r.result,
		"worded":    r.worded,
		"foldCards": foldAfter[int](cardsUnfolded),
		"foldRows":  foldAfter[changeRow](rowsUnfolded),
		"foldKeys":  foldAfter[string](keysUnfolded),
	}
}

type linkedKey struct{ Key, URL string }

// folded is a list whose first items are visible, and whose other items are collapsed.
type folded[Item any] struct{ Shown, Rest []Item }

func foldAfter[Item any](most int) func([]Item) folded[Item] {
	return func(items []Item) folded[Item] {
		shown := min(most, len(items))
		return folded[Item]{items[:shown], items[shown:]}
	}
}

type pageGroup struct {
	Label, Tone string
	// Results are places in the batch.
	Results []int
}

func (r Report) pageGroups() (groups []pageGroup) {
	for _, g := range r.groups {
		shown, quiet := r.splitQuiet(g)
		if r.DryRun {
			shown, quiet = g.places, nil
		}
		if r.groupedBy == "" && (!r.DryRun || r.Reused > 0) {
			g.label = "Results"
		}
		groups = append(groups, pageGroup{g.label, tone(g.urgency), shown}, pageGroup{"Nothing to report", "good", quiet})
	}
	return slices.DeleteFunc(groups, func(g pageGroup) bool { return len(g.Results) == 0 })
}
