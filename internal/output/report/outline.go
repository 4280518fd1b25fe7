package report

import (
	"cmp"

	"agentfleet/internal/text/humanize"
	"agentfleet/protocol"
)

// Outline is one ticket's result in reading order, for a page that has only that ticket.
type Outline struct {
	// Verdict is the value that a report would group the ticket by, with its name, if there is one.
	Verdict string
	// Corrected says who changed the result, and from what, if someone has.
	Corrected string
	Sections  []Section
	// Prose is the output, unless that only repeats the sections.
	Prose string
	// Parallel is the output of the parallel agents.
	Parallel string
}

// Section is one var as text. The lead sentence has no Label.
type Section struct {
	Label  string
	Items  []string
	IsList bool
}

// OutlineOf puts a ticket's result into words as the reports do.
func OutlineOf(t protocol.TicketView) Outline { return newResult(&t).outline() }

// OutlineAmong is OutlineOf for a ticket whose related tickets are known, and may be nil. It names no duplicate that
// is not among them.
func OutlineAmong(t protocol.TicketView, related *protocol.Related) Outline {
	var twins []string
	for _, twin := range cmp.Or(related, &protocol.Related{}).Twins {
		twins = append(twins, twin.Key)
	}
	return newResult(&t).amongTwins(func(string) []string { return twins }).outline()
}

func (r result) outline() Outline {
	outline, verdict := Outline{Corrected: humanize.Corrections(r.Corrections.Overruling()), Prose: r.Prose, Parallel: r.Parallel}, groupingVar(r)
	for _, d := range r.details {
		section := Section{Items: d.Items, IsList: d.isList}
		if !d.isLead() {
			section.Label = d.Label()
		}
		if d.name == verdict {
			outline.Verdict = section.Label + ": " + humanize.Label(d.Items[0])
		} else {
			outline.Sections = append(outline.Sections, section)
		}
	}
	return outline
}
