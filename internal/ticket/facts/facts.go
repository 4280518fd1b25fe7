// Package facts works out a batch's facts from its tickets, as they arrive.
package facts

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"agentfleet/internal/ticket"
	"agentfleet/protocol"
)

// Collector gathers the facts of one batch.
type Collector struct {
	facts protocol.Facts
	today string
	// loads gives the place in Assignees of each folded name.
	loads map[string]int
	// selected holds the folded key of every ticket.
	selected map[string]bool
}

// NewCollector begins the facts of a batch. A ticket is overdue from the day after its due date, in the zone of now.
func NewCollector(now time.Time) *Collector {
	return &Collector{
		facts: protocol.Facts{
			Assignees: []protocol.Load{}, Waits: []protocol.Wait{}, Cycles: [][]string{}, Overdue: []string{}, Similar: []protocol.Similar{},
		},
		today: now.Format(time.DateOnly), loads: map[string]int{}, selected: map[string]bool{},
	}
}

// Add takes the batch's next ticket, which has been screened.
func (c *Collector) Add(next protocol.BatchTicket) {
	t := next.Ticket
	if c.selected[ticket.Fold(t.Key)] = true; next.Skip {
		return
	}
	c.addLoad(t)
	around := cmp.Or(t.Related, &protocol.Related{})
	if len(around.Twins) > 0 {
		similar := protocol.Similar{Key: t.Key}
		for _, twin := range around.Twins {
			similar.Similar = append(similar.Similar, protocol.Match{Key: twin.Key, Score: twin.Score, Title: twin.Title, Status: twin.Status, Done: twin.Done})
		}
		c.facts.Similar = append(c.facts.Similar, similar)
	}
	if t.Done {
		return
	}
	if _, err := time.Parse(time.DateOnly, t.Due); err == nil && t.Due < c.today {
		c.facts.Overdue = append(c.facts.Overdue, t.Key)
	}
	for _, blocker := range around.Blockers {
		if !blocker.Done {
			c.facts.Waits = append(c.facts.Waits, protocol.Wait{Key: t.Key, On: blocker.Key, OnStatus: blocker.Status, OnTitle: blocker.Title})
		}
	}
}

func (c *Collector) addLoad(t protocol.Ticket) {
	people := ticket.People(t)
	if len(people) == 0 {
		people = []string{""}
	}
	for _, name := range people {
		place, known := c.loads[ticket.Fold(name)]
		if !known {
			place, c.facts.Assignees = len(c.facts.Assignees), append(c.facts.Assignees, protocol.Load{Name: name})
			c.loads[ticket.Fold(name)] = place
		}
		load := &c.facts.Assignees[place]
		if load.Tickets++; t.Points != nil {
			load.Points += *t.Points / float64(len(people))
		}
	}
}

// Facts ends the collection. Of the survey's cycles it keeps those that a running ticket is in, or waits on.
func (c *Collector) Facts(survey protocol.Survey) protocol.Facts {
	c.facts.Limited = survey.Limited
	awaited := map[string]bool{}
	for i := range c.facts.Waits {
		wait := &c.facts.Waits[i]
		wait.Selected, awaited[wait.On] = c.selected[ticket.Fold(wait.On)], true
	}
	for _, cycle := range survey.Cycles {
		if slices.ContainsFunc(cycle, func(key string) bool { return awaited[key] }) {
			c.facts.Cycles = append(c.facts.Cycles, cycle)
		}
	}
	for i := range c.facts.Assignees {
		// Shares such as a third would otherwise add up to 2.9999999999999996.
		c.facts.Assignees[i].Points = math.Round(c.facts.Assignees[i].Points*100) / 100
	}
	slices.SortFunc(c.facts.Assignees, func(a, b protocol.Load) int {
		return cmp.Or(cmp.Compare(b.Points, a.Points), cmp.Compare(b.Tickets, a.Tickets), strings.Compare(a.Name, b.Name))
	})
	return c.facts
}
