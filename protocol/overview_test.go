package protocol_test

import (
	"slices"
	"testing"

	"agentfleet/protocol"
)

func TestAnOverviewsHashFollowsContentAndNotOrderOrScores(t *testing.T) {
	t.Parallel()
	hash := func(edit func(*protocol.BatchInput)) string {
		input := &protocol.BatchInput{Results: []protocol.TicketResult{{Key: "AB-1"}, {Key: "AB-2"}}, Facts: protocol.Facts{
			Cycles: [][]string{{"AB-1", "AB-2"}}, Waits: []protocol.Wait{{Key: "AB-1", On: "AB-2"}},
			Similar: []protocol.Similar{{Key: "AB-1", Similar: []protocol.Match{{Key: "OLD-1", Score: 0.8}}}},
		}}
		edit(input)
		return input.Hash("scan")
	}
	usual := hash(func(*protocol.BatchInput) {})
	for name, c := range map[string]struct {
		edit func(*protocol.BatchInput)
		same bool
	}{
		"order":   {func(b *protocol.BatchInput) { slices.Reverse(b.Results); slices.Reverse(b.Facts.Cycles[0]) }, true},
		"score":   {func(b *protocol.BatchInput) { b.Facts.Similar[0].Similar[0].Score = 0.7 }, true},
		"twin":    {func(b *protocol.BatchInput) { b.Facts.Similar[0].Similar[0].Status = "Done" }, false},
		"result":  {func(b *protocol.BatchInput) { b.Results[1].Output = "New." }, false},
		"blocker": {func(b *protocol.BatchInput) { b.Facts.Waits[0].OnStatus = "Open" }, false},
		"cycle":   {func(b *protocol.BatchInput) { b.Facts.Cycles = nil }, false},
		"load":    {func(b *protocol.BatchInput) { b.Facts.Assignees = []protocol.Load{{Tickets: 2}} }, false},
		"overdue": {func(b *protocol.BatchInput) { b.Facts.Overdue = []string{"AB-1"} }, false},
	} {
		if same := hash(c.edit) == usual; same != c.same {
			t.Errorf("after a change of %s, the hash is the same: %t", name, same)
		}
	}
}
