package report

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"agentfleet/internal/text/humanize"
	"agentfleet/internal/text/sanitize"
)

// keysInCell keeps the tables of keys readable. The sections below them still show every result.
const keysInCell = 30

// markdown writes blocks with a blank line before each. Write errors are ignored until Flush, which returns the first.
type markdown struct {
	*Report
	out *bufio.Writer
}

// Markdown writes the whole report.
func (r Report) Markdown(w io.Writer) error {
	m := markdown{&r, bufio.NewWriter(w)}
	m.writeHead()
	m.writeFirstScreen()
	m.writeChanges()
	m.writeAgenda()
	m.writeFindings()
	m.writeCorrections()
	m.writeFailures()
	m.writeWrites()
	m.writeTickets()
	m.block("## Cost")
	m.block("- %s", strings.Join(m.cost(), "\n- "))
	if len(m.Notices) > 0 {
		m.block("## Notices")
		m.list("", m.Notices)
	}
	return cmp.Or(m.Err(), m.out.Flush())
}

func (m markdown) block(format string, args ...any) { fmt.Fprintf(m.out, "\n"+format+"\n", args...) }

func (m markdown) list(indent string, items []string) {
	if indent == "" {
		fmt.Fprintln(m.out)
	}
	for _, item := range items {
		fmt.Fprintf(m.out, "%s- %s\n", indent, sanitize.Markdown(item))
	}
}

func (m markdown) writeHead() {
	fmt.Fprintf(m.out, "# %s%s\n", sanitize.Markdown(m.Pipeline), m.titleSuffix())
	for _, b := range m.fileBanners() {
		m.writeBanner(b)
	}
	m.writeAnswer()
	facts := m.facts()
	if m.briefing.Skipped != "" {
		facts = slices.Insert(facts, 1, m.briefing.Skipped)
	}
	m.list("", facts)
}

func (m markdown) writeBanner(b banner) {
	m.block("> %s", strings.TrimSpace("**"+b.Title+"** "+strings.TrimSpace(b.Text+" "+sanitize.Markdown(b.Quoted))))
	if b.Command != "" {
		fmt.Fprintf(m.out, "> Go on with %s.\n", sanitize.MarkdownCode(b.Command))
	}
}

func (m markdown) writeFindings() {
	m.block("## Findings")
	if none := m.noFindings(); none != "" {
		m.block("%s", none)
		return
	}
	if m.groupedBy != "" {
		m.block("| %s | Tickets | Which |\n|---|--:|---|", sanitize.Markdown(humanize.Label(m.groupedBy)))
		for _, g := range m.groups {
			m.keyRow(g.label, m.keysOf(g.places))
		}
	}
	if len(m.Rules) > 0 {
		m.block("| Rule check | Tickets | Which |\n|---|--:|---|")
		for _, rule := range m.Rules {
			m.keyRow(humanize.Label(rule.Rule), rule.Keys)
		}
	}
	for _, g := range m.groups {
		m.writeGroup(g)
	}
}

func (m markdown) keyRow(label string, keys []string) {
	fmt.Fprintf(m.out, "| %s | %s | %s |\n", sanitize.Markdown(label), humanize.Number(len(keys)), sanitize.Markdown(sanitize.List(keys, keysInCell)))
}

func (m markdown) writeGroup(g group) {
	heading := "###"
	if m.groupedBy != "" {
		m.block("### %s", withCount(sanitize.Markdown(g.label), len(g.places)))
		heading = "####"
	}
	shown, quiet := m.splitQuiet(g)
	for _, place := range shown {
		r := m.result(place)
		m.block("%s %s", heading, ticketName(r.Key, r.Title, r.URL))
		m.writeResult(r)
	}
	if len(quiet) > 0 && !m.DryRun {
		m.block("### %s", withCount("Nothing to report", len(quiet)))
		m.block("%s", allKeys(m.keysOf(quiet)))
	}
}

func ticketName(key, title, url string) string {
	return strings.TrimSuffix(sanitize.MarkdownLink(key, url)+": "+sanitize.Markdown(title), ": ")
}

func allKeys(keys []string) string { return sanitize.Markdown(strings.Join(keys, ", ")) }

func (m markdown) writeResult(r result) {
	if caveat := r.Caveat(); caveat != "" {
		m.block("**Note:** %s", sanitize.Markdown(caveat))
	}
	if lead := r.Lead(); lead != "" {
		m.block("%s", sanitize.Markdown(lead))
	}
	m.writeDetails(r.AfterLead(), r.Prose)
	if r.Parallel != "" {
		m.block("**%s:**", parallelLabel)
		m.block("%s", sanitize.MarkdownQuote(r.Parallel))
	}
	if source := r.Source(); source != "" {
		m.block("*%s*", sanitize.Markdown(source))
	}
}

func (m markdown) writeDetails(details []detail, prose string) {
	for i, d := range details {
		if i == 0 {
			fmt.Fprintln(m.out)
		}
		fmt.Fprintf(m.out, "- **%s:**", sanitize.Markdown(d.Label()))
		switch {
		case !d.isList && strings.Contains(d.Items[0], "\n"):
			fmt.Fprintf(m.out, "\n  %s\n", strings.ReplaceAll(sanitize.MarkdownQuote(d.Items[0]), "\n", "\n  "))
		case len(d.Items) == 1 || d.problems != nil:
			fmt.Fprintf(m.out, " %s\n", sanitize.Markdown(strings.Join(d.Items, " ")))
		default:
			fmt.Fprintln(m.out)
			m.list("  ", d.Items)
		}
	}
	if prose != "" {
		m.block("%s", sanitize.MarkdownQuote(prose))
	}
}

func (m markdown) writeFailures() {
	if len(m.Failures) == 0 {
		return
	}
	m.block("## Failures")
	for _, f := range m.Failures {
		m.block("**%s:** %s", humanize.Count(len(f.Keys), "ticket"), allKeys(f.Keys))
		m.block("%s", sanitize.MarkdownQuote(f.Error))
	}
	m.block("Run only these again with %s.", sanitize.MarkdownCode(m.retryCommand()))
}

// writeTickets lists the tickets that no earlier section shows.
func (m markdown) writeTickets() {
	if m.DryRun {
		m.block("## Tickets chosen\n")
		for _, place := range m.chosen() {
			t := m.Tickets.At(place)
			fmt.Fprintf(m.out, "- %s\n", ticketName(t.Key, t.Title, t.URL))
		}
	}
	for i, g := range m.withoutResult() {
		if i == 0 {
			m.block("## Without a result")
		}
		m.block("**%s:** %s", withCount(sanitize.Markdown(g.Label), len(g.Keys)), allKeys(g.Keys))
	}
}
