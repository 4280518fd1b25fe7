package finding_test

import (
	"strings"
	"testing"

	"agentfleet/internal/output/finding"
)

func TestALabelIsUpToThreeShortWords(t *testing.T) {
	t.Parallel()
	first, later := strings.Repeat("é", 30), strings.Repeat("é", 20)
	for text, want := range map[string]bool{
		"needs_work": true, "P1 n/a go-live": true, first + " " + later + " " + later: true,
		"": false, "42": false, "ready ": false, "a  b": false, "a b c d": false, "Done.": false,
		first + "x": false, "a " + later + "x": false, "a b " + later + "x": false,
	} {
		if got := finding.IsLabel(text); got != want {
			t.Errorf("IsLabel(%q) is %t", text, got)
		}
	}
}
