package similar

import (
	"testing"

	"agentfleet/protocol"
)

func TestTwins(t *testing.T) {
	got := Twins([]protocol.Ticket{{Key: "A", Title: "Export fails for large files"}, {Key: "B", Title: "Add dark mode"}, {Key: "C", Title: "Large file export failing"}}, []int{0, 1})
	if len(got[0]) != 1 || got[0][0].Key != "C" || len(got[1]) != 0 {
		t.Errorf("got %v", got)
	}
}
