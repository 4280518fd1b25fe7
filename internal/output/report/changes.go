package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"agentfleet/internal/text/humanize"
	"agentfleet/internal/text/sanitize"
	"agentfleet/protocol"
)

const changesTitle, stillOpen = "Since the last scan", "Still open"

// changeList holds the tickets with one kind of change, such as new findings or fixed ones.
type changeList struct {
	label, Tone string
	pick        func(*protocol.Changes) []protocol.Finding
	texts       func(*protocol.TicketView) []string
	findings    int
	Rows        []changeRow
}

func (l changeList) Title() string { return withCount(l.label, l.findings) }

// changeRow is a ticket in a table, and how to word what the table says of it.
type changeRow struct {
	place int
	texts func(*protocol.TicketView) []string
}

type wordedRow struct {
	Ticket *protocol.TicketView
	Texts  []string
}

func (r Report) worded(row changeRow) wordedRow {
	t := r.ticket(row.place)
	return wordedRow{t, row.texts(t)}
}

// changeTally gathers how each ticket's result differs from its previous one.
type changeTally struct {
	fresh, fixed, other, redefined, open changeList
	// causes counts the tickets that were not reused.
	causes                            map[protocol.RerunCause]int
	uncompared, underOtherDefinitions int
}

func newChangeTally() changeTally {
	return changeTally{
		fresh:     newChangeList("New", "bad", newFindings),
		fixed:     newChangeList("Fixed", "good", fixedFindings),
		other:     newChangeList("Other changes", "plain", altered),
		redefined: newChangeList("Different under other definitions", "", func(c *protocol.Changes) []protocol.Finding { return c.Other }),
		open:      newChangeList(stillOpen, "warn", openFindings),
		causes:    map[protocol.RerunCause]int{},
	}
}

func newChangeList(label, tone string, pick func(*protocol.Changes) []protocol.Finding) changeList {
	return changeList{label: label, Tone: tone, pick: pick, texts: changeTexts(pick)}
}

func changeTexts(pick func(*protocol.Changes) []protocol.Finding) func(*protocol.TicketView) []string {
	return func(t *protocol.TicketView) []string {
		return findingTexts(pick(cmp.Or(t.Changes, &protocol.Changes{})))
	}
}

func (c *changeTally) add(place int, t *protocol.TicketView) {
	if t.Changes == nil {
		return
	}
	c.fresh.add(place, t.Changes)
	c.fixed.add(place, t.Changes)
	c.open.add(place, t.Changes)
	if t.Changes.Redefined {
		c.redefined.add(place, t.Changes)
	} else {
		c.other.add(place, t.Changes)
	}
	if !t.Reused() {
		c.causes[t.Changes.Cause]++
	}
	if t.Status != protocol.Completed {
		c.uncompared++
	} else if t.Changes.Redefined {
		c.underOtherDefinitions++
	}
}

// comparison is how a batch's results differ from each ticket's previous result.
type comparison struct {
	Facts []string
	// Lists has the lists that are not empty, in reading order.
	Lists []changeList
}

func (r Report) compare() comparison {
	fresh, fixed, open := r.changes.fresh, r.changes.fixed, r.changes.open
	total := fmt.Sprintf("Findings: %s new, %s fixed, %s still open.", humanize.Number(fresh.findings), humanize.Number(fixed.findings), humanize.Number(open.findings))
	return comparison{
		Facts: append([]string{total}, r.reuseFacts()...),
		Lists: slices.DeleteFunc([]changeList{fresh, fixed, r.changes.other, r.changes.redefined, open}, func(l changeList) bool { return l.findings == 0 }),
	}
}

func newFindings(changes *protocol.Changes) []protocol.Finding   { return changes.New }
func fixedFindings(changes *protocol.Changes) []protocol.Finding { return changes.Fixed }
func openFindings(changes *protocol.Changes) []protocol.Finding  { return changes.Open }

// altered gives the values that changed. A value that is seen for the first time is not a change.
func altered(changes *protocol.Changes) []protocol.Finding {
	return slices.DeleteFunc(slices.Clone(changes.Other), func(f protocol.Finding) bool { return f.Was == "" })
}

func (l *changeList) add(place int, changes *protocol.Changes) {
	if findings := l.pick(changes); len(findings) > 0 {
		l.findings, l.Rows = l.findings+len(findings), append(l.Rows, changeRow{place, l.texts})
	}
}

// findingTexts gives "Verdict: ready (was needs work)" and "No owner", with the rule checks last.
func findingTexts(findings []protocol.Finding) []string {
	var texts, rules []string
	for _, f := range findings {
		text := strings.TrimSuffix(humanize.Label(f.Field+": "+f.Value), ": ")
		switch {
		case f.Value == "" && f.Was != "":
			texts = append(texts, text+": no longer "+strings.ReplaceAll(f.Was, "_", " "))
		case f.Field == "lint" && f.Value != "":
			rules = append(rules, humanize.Label(f.Value))
		case f.Was != "":
			texts = append(texts, text+" (was "+strings.ReplaceAll(f.Was, "_", " ")+")")
		default:
			texts = append(texts, text)
		}
	}
	return append(texts, rules...)
}

var causeWords = []struct {
	cause protocol.RerunCause
	words string
}{
	{protocol.RerunTicket, "edited"},
	{protocol.RerunFirst, "with no earlier result"},
	{protocol.RerunDefinitions, "under changed definitions or models"},
	{protocol.RerunOutside, "whose tools reach outside the ticket"},
	{protocol.RerunIncomplete, "whose last result lacked a step"},
	{"", "retried"},
}

// reuseFacts says which tickets were reused, run again or not compared.
func (r Report) reuseFacts() (facts []string) {
	causes, uncompared, redefined := r.changes.causes, r.changes.uncompared, r.changes.underOtherDefinitions
	var reasons []string
	for _, known := range causeWords {
		if causes[known.cause] > 0 {
			reasons = append(reasons, humanize.Number(causes[known.cause])+" "+known.words)
		}
	}
	facts = append(facts, fmt.Sprintf("Reused: %s. Not reused: %s.", humanize.Count(r.Reused, "unchanged ticket"), cmp.Or(strings.Join(reasons, ", "), "none")))
	if redefined > 0 {
		facts = append(facts, fmt.Sprintf("Last scanned under other definitions or models: %s. Nothing counts as fixed there, and only an edited ticket has new findings.",
			humanize.Count(redefined, "ticket")))
	}
	if uncompared > 0 {
		facts = append(facts, fmt.Sprintf("Not compared: %s without a complete result.", humanize.Count(uncompared, "ticket")))
	}
	return facts
}

// Source says where a reused result came from.
func (r result) Source() string {
	if !r.Reused() {
		return ""
	}
	return fmt.Sprintf("Reused from batch %s of %s.", r.ReusedFrom.Batch, r.ReusedFrom.At.UTC().Format("2006-01-02"))
}

func (m markdown) writeChanges() {
	if !m.Changed {
		return
	}
	c := m.compare()
	m.block("## " + changesTitle)
	m.list("", c.Facts)
	for _, list := range c.Lists {
		m.block("### %s", list.Title())
		m.block("| Ticket | Findings |\n|---|---|")
		for _, row := range list.Rows {
			row := m.worded(row)
			fmt.Fprintf(m.out, "| %s | %s |\n", ticketName(row.Ticket.Key, row.Ticket.Title, row.Ticket.URL), sanitize.Markdown(strings.Join(row.Texts, "; ")))
		}
	}
}

func (t text) writeChanges() {
	if !t.Changed {
		return
	}
	c := t.compare()
	t.heading(changesTitle)
	for _, fact := range c.Facts {
		t.whole(1, fact)
	}
	// Findings that are still open are left out here, because the next section shows them.
	for _, list := range slices.DeleteFunc(c.Lists, func(l changeList) bool { return l.label == stillOpen }) {
		t.heading(list.Title())
		for _, row := range list.Rows[:min(len(list.Rows), rowsShown)] {
			row := t.worded(row)
			t.brief(1, 2, row.Ticket.Key+": "+strings.Join(row.Texts, "; "))
		}
		t.more(1, len(list.Rows), rowsShown)
	}
}
