package report

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/mattn/go-runewidth"

	"agentfleet/internal/output/finding"
	"agentfleet/internal/text/humanize"
	"agentfleet/internal/text/option"
	"agentfleet/internal/text/sanitize"
)

// These limits keep the text to a screen or two, whatever the batch's size.
const (
	textWidth = 100
	// A batch with up to fewResults results shows every detail. A larger batch shows only each ticket's first detail.
	fewResults = 5
	// resultsShown is shared among the groups that need attention.
	resultsShown = 15
	itemsShown   = 5
	keysShown    = 8
	rowsShown    = 10
	chosenShown  = 30
)

// text writes for a terminal. Write errors are ignored until Flush, which returns the first.
type text struct {
	*Report
	out *bufio.Writer
}

// Text writes a short report for a terminal.
func (r Report) Text(w io.Writer) error {
	t := text{&r, bufio.NewWriter(w)}
	t.writeHead()
	t.writeFirstScreen()
	t.writeChanges()
	t.writeAgenda()
	t.writeFindings()
	t.writeCorrections()
	t.writeFailures()
	t.writeWrites()
	t.writeTickets()
	t.heading("Cost")
	for _, line := range t.cost() {
		t.whole(1, line)
	}
	t.heading("Whole report: " + t.command("batch", "report", t.ID))
	return cmp.Or(t.Err(), t.out.Flush())
}

func (t text) heading(title string) { fmt.Fprintf(t.out, "\n%s\n", sanitize.Line(title, 0)) }

// whole writes a line without shortening it.
func (t text) whole(depth int, line string) { t.indented(depth, sanitize.Line(line, 0)) }

// brief writes a line, shortened to about the given number of terminal lines.
func (t text) brief(depth, lines int, line string) {
	t.indented(depth, sanitize.Line(line, lines*textWidth-2*depth))
}

// wrapped breaks a text into a few lines. It writes nothing for an empty text.
func (t text) wrapped(depth int, text string) { t.hanging(depth, "", text) }

func (t text) item(text string) { t.hanging(1, "- ", text) }

// hanging breaks a text between words, and lines the rest up with what follows the marker.
func (t text) hanging(depth int, marker, text string) {
	const mostLines = 8
	width, line := textWidth-2*depth-len(marker), ""
	for word := range strings.FieldsSeq(sanitize.Line(text, mostLines*width)) {
		if line != "" && runewidth.StringWidth(line+word) > width {
			t.indented(depth, marker+strings.TrimSpace(line))
			marker, line = strings.Repeat(" ", len(marker)), ""
		}
		line += word + " "
	}
	if line != "" {
		t.indented(depth, marker+strings.TrimSpace(line))
	}
}

func (t text) indented(depth int, line string) {
	fmt.Fprintf(t.out, "%s%s\n", strings.Repeat("  ", depth), line)
}

func (t text) more(depth, total, shown int) {
	if total > shown {
		t.whole(depth, andMore(total-shown))
	}
}

func (t text) writeHead() {
	for _, b := range t.banners() {
		t.writeBanner(0, b)
		fmt.Fprintln(t.out)
	}
	t.whole(0, t.Pipeline+" on "+t.statusCounts())
	t.wrapped(0, t.briefing.Skipped)
	if t.Selection != "" {
		t.brief(0, 2, "From "+t.Selection)
	}
	t.whole(0, t.origin())
	for _, sentence := range humanize.Screening(t.Redacted, option.Flags) {
		t.whole(0, sentence)
	}
}

func (t text) writeBanner(depth int, b banner) {
	t.whole(depth, b.Title+" "+b.Text+" "+b.Quoted)
	if b.Command != "" {
		t.whole(depth, "Go on with: "+b.Command)
	}
}

func (t text) results() (count int) {
	for _, g := range t.groups {
		count += len(g.places)
	}
	return count
}

func (t text) writeFindings() {
	if none := t.noFindings(); none != "" {
		t.heading("Findings")
		t.whole(1, none)
		return
	}
	results, needingAttention := t.results(), 0
	for _, g := range t.groups {
		if g.urgency != finding.Calm {
			needingAttention++
		}
	}
	for _, g := range t.groups {
		switch {
		case results <= fewResults:
			t.writeGroup(g, fewResults, t.writeDetails)
		case g.urgency == finding.Calm || len(t.briefing.First.Shown) > 0:
			// The tickets that matter most have been described already.
			t.heading(withCount(g.label, len(g.places)))
			t.whole(1, sanitize.List(t.keysOf(g.places), keysShown))
		default:
			t.writeGroup(g, max(1, resultsShown/needingAttention), t.writeGist)
		}
	}
	t.writeRules()
}

func (t text) writeGroup(g group, most int, writeResult func(result)) {
	worthShowing, _ := t.splitQuiet(g)
	if len(worthShowing) == 0 {
		return
	}
	if t.groupedBy == "" {
		g.label = "Tickets with findings"
	}
	t.heading(withCount(g.label, len(worthShowing)))
	for _, place := range worthShowing[:min(len(worthShowing), most)] {
		r := t.result(place)
		t.writeName(r.Key, r.Title)
		if caveat := r.Caveat(); caveat != "" {
			t.brief(2, 1, caveat)
		}
		writeResult(r)
	}
	t.more(1, len(worthShowing), most)
}

func (t text) writeName(key, title string) {
	key = sanitize.Line(key, 0)
	title = sanitize.Line(title, max(textWidth/4, textWidth-4-runewidth.StringWidth(key)))
	t.indented(1, strings.TrimSpace(key+"  "+title))
}

func (t text) writeGist(r result) {
	switch {
	case r.Prose != "" && r.Lead() == "":
		t.brief(2, 1, r.Prose)
	case len(r.details) > 0:
		t.brief(2, 2, r.details[0].line())
	default:
		t.writeParallel(r)
	}
}

func (t text) writeDetails(r result) {
	t.writeVars(2, r.details)
	if r.Prose != "" {
		t.brief(2, 4, r.Prose)
	}
	t.writeParallel(r)
}

func (t text) writeVars(depth int, details []detail) {
	for _, d := range details {
		if len(d.Items) == 1 || d.problems != nil {
			t.brief(depth, 3, d.line())
			continue
		}
		t.whole(depth, d.Label()+":")
		for _, item := range d.Items[:min(len(d.Items), itemsShown)] {
			t.brief(depth+1, 2, "- "+item)
		}
		t.more(depth+1, len(d.Items), itemsShown)
	}
}

func (t text) writeParallel(r result) {
	if r.Parallel != "" {
		t.brief(2, 3, parallelLabel+": "+r.Parallel)
	}
}

// line is a detail on one line. Broken rules are whole sentences and need no label.
func (d detail) line() string {
	if d.isLead() || d.problems != nil {
		return strings.Join(d.Items, " ")
	}
	return d.Label() + ": " + strings.Join(d.Items, "; ")
}

func (t text) writeRules() {
	if len(t.Rules) == 0 {
		return
	}
	const keysInRow = 5
	t.heading("Rule checks")
	rules, width := t.Rules[:min(len(t.Rules), rowsShown)], 0
	labels := make([]string, len(rules))
	for i, rule := range rules {
		labels[i] = sanitize.Line(humanize.Label(rule.Rule), textWidth/3)
		width = max(width, runewidth.StringWidth(labels[i]))
	}
	digits := len(humanize.Number(len(rules[0].Keys)))
	for i, rule := range rules {
		t.indented(1, fmt.Sprintf("%s  %*s  %s", runewidth.FillRight(labels[i], width), digits, humanize.Number(len(rule.Keys)), sanitize.List(rule.Keys, keysInRow)))
	}
	t.more(1, len(t.Rules), rowsShown)
}

func (t text) writeFailures() {
	if len(t.Failures) == 0 {
		return
	}
	t.heading(withCount("Failures", t.failed.tickets))
	for _, f := range t.Failures[:min(len(t.Failures), rowsShown)] {
		t.whole(1, sanitize.List(f.Keys, keysShown))
		t.brief(2, 4, f.Error)
	}
	if others := len(t.Failures) - rowsShown; others > 0 {
		t.whole(1, "and "+humanize.Count(others, "other error"))
	}
	t.whole(1, "Run only these again: "+t.retryCommand())
}

func (t text) writeTickets() {
	if t.DryRun {
		t.writeChosen()
	}
	for _, g := range t.withoutResult() {
		t.heading(withCount(g.Label, len(g.Keys)))
		t.whole(1, sanitize.List(g.Keys, keysShown))
	}
}

func (t text) writeChosen() {
	keys := t.keysOf(t.chosen())
	t.heading(withCount("Tickets chosen", len(keys)))
	const perLine = 10
	for line := range slices.Chunk(keys[:min(len(keys), chosenShown)], perLine) {
		t.whole(1, strings.Join(line, " "))
	}
	t.more(1, len(keys), chosenShown)
}
