package meeting

import (
	"fmt"
	"slices"

	"agentfleet/internal/text/sanitize"
	"agentfleet/protocol"
)

const (
	diagramsShown, boxesShown = 6, 7
	// These measures are in pixels. The arrows curve through the gutter, on the left of a column of boxes, so that no
	// arrow crosses a box however the tickets wait on each other.
	gutter, boxHeight, boxPitch = 44, 54, 62
	boxColumns                  = 34
)

// Graph draws the most pressing waits, as a diagram for each group of tickets that are linked.
type Graph struct {
	Diagrams []Diagram
	// More counts the waits that are not drawn.
	More int
}

// Diagram is a column of tickets, with blockers above the tickets that wait on them.
type Diagram struct {
	Height int
	Boxes  []Box
	Arrows []Arrow
}

// Box is a ticket in a diagram.
type Box struct {
	Key, Title, State string
	Left, Top, Height int
	// Tone is bad in a cycle, warn outside the batch, idle if the ticket was not found, and otherwise plain.
	Tone    string
	Outside bool
}

// Arrow leads from a blocker to a ticket that waits on it. Line and Head are SVG paths.
type Arrow struct {
	Line, Head string
	InCycle    bool
}

func (s *sprint) draw(blockers [][]*protocol.Wait) Graph {
	graph, drawn := Graph{More: len(s.Waits)}, map[string]bool{}
	for _, waits := range blockers {
		if len(graph.Diagrams) == diagramsShown {
			break
		}
		if first := waits[0]; !drawn[first.On] && !drawn[first.Key] {
			diagram := s.diagram(s.waits.around(first.On, drawn))
			graph.Diagrams, graph.More = append(graph.Diagrams, diagram), graph.More-len(diagram.Arrows)
		}
	}
	return graph
}

// around takes the tickets nearest to one that are not yet drawn, and orders them with the blockers first.
func (g waitGraph) around(start string, drawn map[string]bool) (ordered []string) {
	near := []string{start}
	drawn[start] = true
	for i := 0; i < len(near); i++ {
		for _, w := range slices.Concat(g.on[near[i]], g.of[near[i]]) {
			for _, key := range []string{w.Key, w.On} {
				if !drawn[key] && len(near) < boxesShown {
					drawn[key], near = true, append(near, key)
				}
			}
		}
	}
	var place func(string)
	place = func(key string) {
		if i := slices.Index(near, key); i >= 0 {
			near = slices.Delete(near, i, i+1)
			for _, w := range g.of[key] {
				place(w.On)
			}
			ordered = append(ordered, key)
		}
	}
	for len(near) > 0 {
		place(near[0])
	}
	return ordered
}

func (s *sprint) diagram(keys []string) Diagram {
	d := Diagram{Height: len(keys) * boxPitch}
	for to, key := range keys {
		d.Boxes = append(d.Boxes, s.box(key, to))
		for from, blocker := range keys {
			if i := slices.IndexFunc(s.waits.of[key], func(w *protocol.Wait) bool { return w.On == blocker }); i >= 0 {
				d.Arrows = append(d.Arrows, arrow(from, to, s.waits.inCycle(s.waits.of[key][i])))
			}
		}
	}
	return d
}

func (s *sprint) box(key string, row int) Box {
	t := s.ticketWith(key)
	b := Box{Title: t.Title, State: join(", ", short(t.TicketStatus), t.Owner()), Left: gutter, Top: row*boxPitch + 1, Height: boxHeight, Tone: "plain"}
	if waits := s.waits.on[key]; waits != nil && !waits[0].Selected {
		b.Title, b.State, b.Tone, b.Outside = s.blockerTitle(waits[0]), "Outside the "+s.noun+": "+waits[0].OnStatus, "warn", true
		if notFound(waits[0]) {
			b.State, b.Tone = "Not found, so it may be finished", "idle"
		}
	}
	if s.waits.cycle[key] != 0 {
		b.Tone = "bad"
	}
	b.Key, b.Title, b.State = sanitize.Line(key, boxColumns-6), sanitize.Line(b.Title, boxColumns), sanitize.Line(b.State, boxColumns)
	return b
}

// arrow leaves the lower part of one box and enters the upper part of another. A longer arrow swings out further.
func arrow(from, to int, inCycle bool) Arrow {
	const head = 7
	start, end := from*boxPitch+boxHeight-14, to*boxPitch+16
	swing := gutter - 12 - 6*max(to-from, from-to+1)
	return Arrow{
		Line:    fmt.Sprintf("M%d %dC%d %d %d %d %d %d", gutter, start, swing, start, swing, end, gutter-head, end),
		Head:    fmt.Sprintf("M%d %dl-%d -4v8z", gutter, end, head),
		InCycle: inCycle,
	}
}
