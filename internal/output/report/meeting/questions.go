package meeting

import (
	"slices"

	"agentfleet/internal/text/sanitize"
	"agentfleet/internal/ticket"
)

const (
	peopleShown = 15
	// These bound one person's list. A ticket that holds nothing up gets only its most pressing question.
	ticketsAsked, minorTicketsAsked = 6, 3
	questionsAsked                  = 3
)

// Person is an assignee with the questions to put to them, those with the most at stake first.
type Person struct {
	Name    string
	Tickets []Asked
	// More counts the questions that are left to the tickets' own sections.
	More int
}

// Asked holds the questions about one ticket.
type Asked struct {
	*Ticket
	Questions []string
	// minor marks a ticket that can start without the answers.
	minor bool
}

// questions orders the people by their most pressing ticket.
func questions(ranked []*entry) List[Person] {
	var people [][]*entry
	place := map[string]int{}
	// A ticket may rank high for a wait and still have only small gaps, so the gaps are sorted on here.
	asking := slices.DeleteFunc(slices.Clone(ranked), func(e *entry) bool { return len(e.questions) == 0 })
	slices.SortStableFunc(asking, func(a, b *entry) int { return int(b.verdictNeed() - a.verdictNeed()) })
	for _, e := range asking {
		name := ticket.Fold(e.Assignee)
		if _, seen := place[name]; !seen {
			place[name], people = len(people), append(people, nil)
		}
		people[place[name]] = append(people[place[name]], e)
	}
	return listOf(people, peopleShown, person)
}

func person(entries []*entry) Person {
	p, minors := Person{Name: entries[0].Owner()}, 0
	for _, e := range entries {
		most, minor := questionsAsked, e.verdictNeed() != serious
		if minor {
			most, minors = 1, minors+1
		}
		if len(p.Tickets) == ticketsAsked || minors > minorTicketsAsked {
			p.More += len(e.questions)
			continue
		}
		asked := listOf(e.questions, most, func(question string) string { return sanitize.Line(question, reasonWidth) })
		p.Tickets, p.More = append(p.Tickets, Asked{e.Ticket, asked.Shown, minor}), p.More+asked.More
	}
	return p
}

// Note follows the ticket's key. It is empty unless the questions are minor.
func (a Asked) Note() string {
	if a.minor {
		return " (minor)"
	}
	return ""
}
