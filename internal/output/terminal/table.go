package terminal

import (
	"bufio"
	"fmt"
	"iter"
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
	headers []string
	rows    [][]string
	// rightAligned lists the columns that align to the right.
	rightAligned []int
}

func newTable(headers ...string) *table { return &table{headers: headers} }

func (t *table) alignRight(columns ...int) *table {
	t.rightAligned = columns
	return t
}

func (t *table) add(cells ...string) { t.rows = append(t.rows, cells) }

func (t *table) print(s Screen) {
	printRows(s, t, slices.Values(t.rows), slices.Clone)
}

// printRows prints a row for each item in place of the table's own, and leaves out the columns in which no row has anything.
// It passes over the items twice, and so holds none of them.
func printRows[Item any](s Screen, t *table, items iter.Seq[Item], cellsOf func(Item) []string) {
	widths, used := make([]int, len(t.headers)), make([]bool, len(t.headers))
	for column, header := range t.headers {
		widths[column] = runewidth.StringWidth(header)
	}
	for item := range items {
		for column, cell := range fitted(cellsOf(item)) {
			widths[column], used[column] = max(widths[column], runewidth.StringWidth(cell)), used[column] || cell != ""
		}
	}
	screen, out := s.Columns(), bufio.NewWriter(s)
	defer out.Flush()
	printRow := func(row []string) {
		var line strings.Builder
		for column, cell := range row {
			switch {
			case !used[column]:
				continue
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
	printRow(t.headers)
	for item := range items {
		printRow(fitted(cellsOf(item)))
	}
}

func fitted(cells []string) []string {
	for i, cell := range cells {
		width := widestCell
		if i == 0 || i == len(cells)-1 {
			width = widestLast
		}
		cells[i] = sanitize.Line(cell, width)
	}
	return cells
}
