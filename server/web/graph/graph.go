// Package graph lays a flow of steps out from top to bottom, for drawing as SVG.
package graph

import (
	"fmt"
	"slices"

	"agentfleet/protocol"
)

// Node is a step, or a parallel group if it has Members.
type Node struct {
	Name string
	// Detail names the step's agent or tool, and Note holds any other facts.
	Detail, Note string
	Mode         protocol.Mode
	// Status is empty in a pipeline that is only being read.
	Status protocol.Status
	// Optional marks a step that the flow may pass by.
	Optional bool
	Link     string
	Selected bool
	Members  []Node
}

// Drawing has groups before their members, so that painting in order is right.
type Drawing struct {
	Width, Height int
	Boxes         []Box
	Edges         []Edge
	// Ends are the points where the flow starts and finishes.
	Ends []Point
}

// Point is a position in pixels.
type Point struct{ X, Y int }

// Box is a node with its position and size.
type Box struct {
	Node
	Point
	Width, Height int
}

// Edge is an SVG path. An untaken edge is a route that the flow did not take, or may not take.
type Edge struct {
	Path    string
	Untaken bool
}

const (
	nodeWidth  = 208
	nodeHeight = 66
	gap        = 28
	// detour is the room beside a step for the edge that passes it by.
	detour      = 18
	groupHead   = 40
	groupMargin = 12
	// groupColumns keeps a wide group from making the whole drawing wide.
	groupColumns = 2
	margin       = 10
)

// Draw lays out the main execution in one lane. Agents that take the ticket or run beside it get a lane each.
func Draw(nodes []Node) Drawing {
	lanes := [][]Node{nil}
	for _, node := range nodes {
		if node.Mode == "" || node.Mode == protocol.ModeHook {
			lanes[0] = append(lanes[0], node)
		} else {
			lanes = append(lanes, []Node{node})
		}
	}
	lanes = slices.DeleteFunc(lanes, func(lane []Node) bool { return lane == nil })
	if len(lanes) == 0 {
		return Drawing{}
	}
	d := Drawing{Width: margin}
	var start Point
	var exits []Point
	for i, lane := range lanes {
		width := 0
		for _, node := range lane {
			w, _ := size(node)
			width = max(width, w+2*detour)
		}
		centre := d.Width + width/2
		if d.Width += width; i == 0 {
			start = Point{centre, margin}
		}
		exit := d.lane(lane, start, centre)
		exits, d.Height = append(exits, exit), max(d.Height, exit.Y)
	}
	finish := Point{start.X, d.Height + gap}
	for _, exit := range exits {
		d.Edges = append(d.Edges, Edge{Path: elbow(exit, finish, finish.Y-gap/2)})
	}
	d.Ends, d.Width, d.Height = []Point{start, finish}, d.Width+margin, finish.Y+margin
	return d
}

// lane places nodes one below the other, and returns where the flow leaves the last.
func (d *Drawing) lane(nodes []Node, from Point, centre int) Point {
	for _, node := range nodes {
		width, height := size(node)
		top := Point{centre, from.Y + gap}
		d.Edges = append(d.Edges, Edge{Path: elbow(from, top, top.Y-gap/2)})
		d.place(node, Point{centre - width/2, top.Y})
		from = Point{centre, top.Y + height}
		if skipped := node.Status == protocol.Skipped; skipped || node.Optional {
			d.Edges = append(d.Edges, Edge{Untaken: !skipped, Path: fmt.Sprintf("M%d %dH%dq-8 0-8 8V%dq0 8 8 8H%[1]d",
				centre, top.Y-gap/3, centre-width/2-detour+12, from.Y+gap/3-8)})
		}
	}
	return from
}

// elbow goes down, across at the height turn, and down again.
func elbow(from, to Point, turn int) string {
	return fmt.Sprintf("M%d %dV%dH%dV%d", from.X, from.Y, turn, to.X, to.Y)
}

func size(node Node) (width, height int) {
	if len(node.Members) == 0 {
		return nodeWidth, nodeHeight
	}
	height = groupHead
	for row := range slices.Chunk(node.Members, groupColumns) {
		w, h := rowSize(row)
		width, height = max(width, w), height+h+groupMargin
	}
	return width + 2*groupMargin, height
}

func rowSize(row []Node) (width, height int) {
	for _, member := range row {
		w, h := size(member)
		width, height = width+w+groupMargin, max(height, h)
	}
	return width - groupMargin, height
}

func (d *Drawing) place(node Node, corner Point) {
	width, height := size(node)
	d.Boxes = append(d.Boxes, Box{Node: node, Point: corner, Width: width, Height: height})
	y := corner.Y + groupHead
	for row := range slices.Chunk(node.Members, groupColumns) {
		rowWidth, rowHeight := rowSize(row)
		x := corner.X + (width-rowWidth)/2
		for _, member := range row {
			d.place(member, Point{x, y})
			w, _ := size(member)
			x += w + groupMargin
		}
		y += rowHeight + groupMargin
	}
}
