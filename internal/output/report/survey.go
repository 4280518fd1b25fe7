package report

import (
	"sync"

	"agentfleet/internal/output/report/meeting"
	"agentfleet/internal/output/spool"
	"agentfleet/protocol"
)

// survey is what one pass over a batch keeps of its tickets. It holds no ticket's text, so that a report has the memory for a
// batch of any size. The formats read a ticket again, by its place in the batch, when they show it.
type survey struct {
	rows    []row
	rules   ruleKeys
	failed  failureGroups
	changes changeTally
	// written has the tickets that have a write, by its status.
	written    map[protocol.WriteStatus]*failureGroups
	hasChanges bool
	corrected  []changeRow
	// skipped has the keys of the skipped tickets, by their reason.
	skipped                     map[string][]string
	withFailedCalls, unreadable []string
}

// row is what a survey keeps of every ticket.
type row struct {
	key                string
	status             protocol.Status
	cost               protocol.Money
	brokenRules        int32
	reused, hasContent bool
}

// takeSurvey also gives what only New needs: the vars that may be verdicts, and what ranks each ticket.
func (r Report) takeSurvey() (*survey, *verdictCandidates, []*meeting.Standing) {
	s := &survey{
		rows: make([]row, 0, r.Tickets.Len()), rules: ruleKeys{}, changes: newChangeTally(),
		written: map[protocol.WriteStatus]*failureGroups{}, skipped: map[string][]string{},
	}
	verdicts, standings := newVerdictCandidates(), make([]*meeting.Standing, r.Tickets.Len())
	for place := range standings {
		result := r.result(place)
		s.add(place, result)
		standings[place] = new(meeting.TicketOf(*result.TicketView, r.DryRun).Standing)
		if result.Status.Answered() {
			verdicts.add(place, result)
		}
	}
	return s, verdicts, standings
}

func (s *survey) add(place int, r result) {
	s.rows = append(s.rows, row{r.Key, r.Status, r.Cost, int32(r.brokenRules()), r.Reused(), r.hasContent()})
	s.rules.add(r)
	s.changes.add(place, r.TicketView)
	s.addWrite(r.TicketView)
	if r.Corrections != nil {
		s.corrected = append(s.corrected, changeRow{place, correctionTexts})
	}
	if r.Unreadable {
		s.unreadable = append(s.unreadable, r.Key)
	}
	switch {
	case r.Status == protocol.Failed:
		s.failed.add(r.TicketView, r.Error)
	case r.Status == protocol.Skipped:
		s.skipped[r.SkipReason] = append(s.skipped[r.SkipReason], r.Key)
	case r.Status.Answered() && r.ToolFailures.Failed > 0:
		s.withFailedCalls = append(s.withFailedCalls, r.Key)
	}
}

func (s *survey) placesWhere(match func(row) bool) (places []int) {
	for place, row := range s.rows {
		if match(row) {
			places = append(places, place)
		}
	}
	return places
}

func (s *survey) keysOf(places []int) []string {
	keys := make([]string, len(places))
	for i, place := range places {
		keys[i] = s.rows[place].key
	}
	return keys
}

// offersOf looks up the likely duplicates that were put to each ticket's judge. It is nil for a batch that has no facts.
func offersOf(batch *spool.Batch) func(key string) []string {
	if batch.Facts == nil {
		return nil
	}
	// Most judges confirm no duplicate, so most reports never need the index.
	places := sync.OnceValue(func() map[string]int {
		places := make(map[string]int, batch.Similar.Len())
		for place := range batch.Similar.Len() {
			places[batch.Similar.At(place).Key] = place
		}
		return places
	})
	return func(key string) (twins []string) {
		if place, found := places()[key]; found {
			for _, twin := range batch.Similar.At(place).Similar {
				twins = append(twins, twin.Key)
			}
		}
		return twins
	}
}
