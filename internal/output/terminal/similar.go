package terminal

import (
	"cmp"
	"fmt"
	"slices"

	"agentfleet/internal/text/humanize"
	"agentfleet/internal/ticket"
	"agentfleet/protocol"
)

// Similar prints each ticket with its matches below it. twins[i] has the likely duplicates of results[i], which are
// listed even if they are not among its matches. The function screened gives a ticket as it may be shown.
func (s Screen) Similar(results []protocol.Similar, twins [][]protocol.Match, screened func(key string) protocol.Ticket) {
	t := newTable("KEY", "SCORE", "DUPLICATE", "STATUS", "TITLE")
	withTwins := 0
	for i, result := range results {
		asked := screened(result.Key)
		t.add(asked.Key, "", "", asked.Status, cmp.Or(asked.Title, ticket.Restriction(asked)))
		for _, match := range slices.Concat(twins[i], without(result.Similar, twins[i])) {
			other := screened(match.Key)
			t.add("↳ "+match.Key, fmt.Sprintf("%.2f", match.Score), onlyIf(slices.Contains(twins[i], match), "likely"), other.Status, other.Title)
		}
		if len(twins[i]) > 0 {
			withTwins++
		}
	}
	t.print(s)
	s.Say("\n%s, %d with a likely duplicate", humanize.Count(len(results), "ticket"), withTwins)
}

func without(matches, others []protocol.Match) []protocol.Match {
	return slices.DeleteFunc(slices.Clone(matches), func(match protocol.Match) bool { return slices.Contains(others, match) })
}
