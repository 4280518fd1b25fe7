package terminal

import (
	"bufio"
	"fmt"
	"slices"
	"strings"

	"github.com/mattn/go-runewidth"

	"agentfleet/internal/text/sanitize"
)

const (
	gutter = "  "
	// widestCell keeps one long value from pushing a column off the screen.
	widestCell = 48
	// The last column shrinks to fit the terminal, but not below narrowestLast.
	narrowestLast = 24
	widestLast    = 200
)

// table aligns columns by their width on screen, which text/tabwriter does not know for wide characters.
type table struct {
	rows [][]string
	// rightAligned lists the columns that align to the right.
	rightAligned []int
}

func newTable(headers ...string) *table { return &table{rows: [][]string{headers}} }

func (t *table) alignRight(columns ...int) *table {
	t.rightAligned = columns
	return t
}

func (t *table) add(cells ...string) {
	for i, cell := range cells {
		width := widestCell
		if i == 0 || i == len(cells)-1 {
			width = widestLast
		}
		cells[i] = sanitize.Line(cell, width)
	}
	t.rows = append(t.rows, cells)
}

// print leaves out the columns in which no row has anything.
func (t *table) print(s Screen) {
	widths := make([]int, len(t.rows[0]))
	var shown []int
	for column := range widths {
		for _, row := range t.rows {
			widths[column] = max(widths[column], runewidth.StringWidth(row[column]))
		}
		if slices.ContainsFunc(t.rows[1:], func(row []string) bool { return row[column] != "" }) {
			shown = append(shown, column)
		}
	}
	screen, out := s.Columns(), bufio.NewWriter(s)
	defer out.Flush()
	for _, row := range t.rows {
		var line strings.Builder
		for _, column := range shown {
			switch cell := row[column]; {
			case slices.Contains(t.rightAligned, column):
				line.WriteString(runewidth.FillLeft(cell, widths[column]))
			case column == len(widths)-1 && screen > 0:
				line.WriteString(sanitize.Line(cell, max(screen-runewidth.StringWidth(line.String()), narrowestLast)))
			default:
				line.WriteString(runewidth.FillRight(cell, widths[column]))
			}
			line.WriteString(gutter)
		}
		fmt.Fprintln(out, strings.TrimRight(line.String(), " "))
	}
}
