package graph_test

import (
	"image"
	"strings"
	"testing"

	"agentfleet/protocol"
	"agentfleet/server/web/graph"
)

func TestOnlyAGroupOverlapsItsMembers(t *testing.T) {
	d := graph.Draw([]graph.Node{
		{Name: "takeover", Mode: protocol.ModeStandalone},
		{Name: "hook", Mode: protocol.ModeHook},
		{Name: "g", Optional: true, Members: []graph.Node{
			{Name: "g/a"}, {Name: "g/b", Members: []graph.Node{{Name: "g/b/a"}, {Name: "g/b/b"}}}, {Name: "g/c"},
		}},
		{Name: "last"},
		{Name: "beside", Mode: protocol.ModeParallel},
	})
	if len(d.Boxes) != 10 {
		t.Fatalf("got %d boxes, want 10", len(d.Boxes))
	}
	area := func(b graph.Box) image.Rectangle { return image.Rect(b.X, b.Y, b.X+b.Width, b.Y+b.Height) }
	for i, a := range d.Boxes {
		if !area(a).In(image.Rect(0, 0, d.Width, d.Height)) {
			t.Errorf("%s is outside the drawing", a.Name)
		}
		for _, b := range d.Boxes[i+1:] {
			if member := strings.HasPrefix(b.Name, a.Name+"/"); member != area(b).In(area(a)) || member != area(b).Overlaps(area(a)) {
				t.Errorf("%s is at %v and %s at %v", a.Name, area(a), b.Name, area(b))
			}
		}
	}
}
