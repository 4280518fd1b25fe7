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
	findings    int
	Rows        []changeRow
}

func (l changeList) Title() string { return withCount(l.label, l.findings) }

type changeRow struct {
	Ticket *protocol.TicketView
	Texts  []string
}

// comparison is how a batch's results differ from each ticket's previous result.
type comparison struct {
	Facts []string
	// Lists has the lists that are not empty, in reading order.
	Lists []changeList
}

func (r Report) compare() comparison {
	fresh := changeList{label: "New", Tone: "bad"}
	fixed := changeList{label: "Fixed", Tone: "good"}
	other := changeList{label: "Other changes", Tone: "plain"}
	redefined := changeList{label: "Different under other definitions"}
	open := changeList{label: stillOpen, Tone: "warn"}
	for i := range r.Tickets {
		if t := &r.Tickets[i]; t.Changes != nil {
			fresh.add(t, t.Changes.New)
			fixed.add(t, t.Changes.Fixed)
			open.add(t, t.Changes.Open)
			if t.Changes.Redefined {
				redefined.add(t, t.Changes.Other)
			} else {
				other.add(t, altered(t.Changes))
			}
		}
	}
	total := fmt.Sprintf("Findings: %s new, %s fixed, %s still open.", humanize.Number(fresh.findings), humanize.Number(fixed.findings), humanize.Number(open.findings))
	return comparison{
		Facts: append([]string{total}, r.reuseFacts()...),
		Lists: slices.DeleteFunc([]changeList{fresh, fixed, other, redefined, open}, func(l changeList) bool { return l.findings == 0 }),
	}
}

// altered gives the values that changed. A value that is seen for the first time is not a change.
func altered(changes *protocol.Changes) []protocol.Finding {
	return slices.DeleteFunc(slices.Clone(changes.Other), func(f protocol.Finding) bool { return f.Was == "" })
}

func (l *changeList) add(t *protocol.TicketView, findings []protocol.Finding) {
	if len(findings) > 0 {
		l.findings, l.Rows = l.findings+len(findings), append(l.Rows, changeRow{t, findingTexts(findings)})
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
	causes, uncompared, redefined := map[protocol.RerunCause]int{}, 0, 0
	for _, t := range r.Tickets {
		if t.Changes != nil && !t.Reused() {
			causes[t.Changes.Cause]++
		}
		if t.Changes != nil && t.Status != protocol.Completed {
			uncompared++
		} else if t.Changes != nil && t.Changes.Redefined {
			redefined++
		}
	}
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
			t.brief(1, 2, row.Ticket.Key+": "+strings.Join(row.Texts, "; "))
		}
		t.more(1, len(list.Rows), rowsShown)
	}
}
