package phrase_test

import (
	"testing"

	"agentfleet/internal/phrase"
	"agentfleet/protocol"
)

func TestPhrases(t *testing.T) {
	for want, got := range map[string]string{
		"1 ticket":      phrase.Count(1, "ticket"),
		"0 tickets":     phrase.Count(0, "ticket"),
		"1,200 tickets": phrase.Count(1200, "ticket"),
		"Été de test":   phrase.Label("été_de_test"),
		"":              phrase.Label(""),
		"30ms":          phrase.Milliseconds(30),
		"1.5s":          phrase.Milliseconds(1520),
		"2m5s":          phrase.Milliseconds(125_400),

		"1,000 completed, 3 failed": phrase.Tally(protocol.Counts{Total: 1003, Completed: 1000, Failed: 3}),
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
