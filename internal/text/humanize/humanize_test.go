package humanize_test

import (
	"testing"

	"agentfleet/internal/text/humanize"
	"agentfleet/protocol"
)

func TestFormats(t *testing.T) {
	for want, got := range map[string]string{
		"1 ticket":      humanize.Count(1, "ticket"),
		"0 tickets":     humanize.Count(0, "ticket"),
		"1,200 tickets": humanize.Count(1200, "ticket"),
		"Été de test":   humanize.Label("été_de_test"),
		"":              humanize.Label(""),
		"30ms":          humanize.Milliseconds(30),
		"1.5s":          humanize.Milliseconds(1520),
		"2m5s":          humanize.Milliseconds(125_400),

		"1,000 completed, 3 failed": humanize.StatusCounts(protocol.Counts{Total: 1003, Completed: 1000, Failed: 3}),
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
