package meeting

import (
	"slices"

	"agentfleet/internal/text/sanitize"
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
func (s *sprint) questions(ranked []*entry) List[Person] {
	var people [][]*entry
	place := map[string]int{}
	// A ticket may rank high for a wait and still have only small gaps, so the gaps are sorted on here.
	asking := slices.DeleteFunc(slices.Clone(ranked), func(e *entry) bool { return e.asks == 0 })
	slices.SortStableFunc(asking, func(a, b *entry) int { return int(b.verdictNeed() - a.verdictNeed()) })
	for _, e := range asking {
		name := e.person
		if _, seen := place[name]; !seen {
			place[name], people = len(people), append(people, nil)
		}
		people[place[name]] = append(people[place[name]], e)
	}
	return listOf(people, peopleShown, s.person)
}

func (s *sprint) person(entries []*entry) Person {
	p, minors := Person{Name: s.ticket(entries[0].Standing).Owner()}, 0
	for _, e := range entries {
		most, minor := questionsAsked, e.verdictNeed() != serious
		if minor {
			most, minors = 1, minors+1
		}
		if len(p.Tickets) == ticketsAsked || minors > minorTicketsAsked {
			p.More += e.asks
			continue
		}
		t := s.ticket(e.Standing)
		asked := listOf(t.questions, most, func(question string) string { return sanitize.Line(question, reasonWidth) })
		// A ticket that cannot be read again has no questions.
		if len(asked.Shown) > 0 {
			p.Tickets, p.More = append(p.Tickets, Asked{t, asked.Shown, minor}), p.More+asked.More
		}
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
