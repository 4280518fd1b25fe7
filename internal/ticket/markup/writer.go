// Package markup turns the rich text of trackers into plain text with Markdown's lists, headings and fences.
package markup

import (
	"strconv"
	"strings"
)

// maxIndent keeps the text proportional to its source, however deeply lists nest.
const maxIndent = 10

// writer delays line breaks until text follows, so that an empty block writes nothing.
type writer struct {
	text strings.Builder
	// The next text is preceded by this many line breaks, and then by the prefix.
	breaks int
	prefix string
	// lists has the next number of each open list, or zero for bullets.
	lists []int
	// cells counts the cells of the open table row.
	cells  int
	inCell bool
}

func (w *writer) write(text string) {
	if text == "" {
		return
	}
	if w.text.Len() > 0 {
		w.text.WriteString(strings.Repeat("\n", w.breaks))
	}
	w.text.WriteString(w.prefix + text)
	w.breaks, w.prefix = 0, ""
}

func (w *writer) atLineStart() bool { return w.breaks > 0 || w.prefix != "" || w.text.Len() == 0 }

func (w *writer) lineBreak() { w.breaks = min(w.breaks+1, 2) }

func (w *writer) endLine() { w.breaks = max(w.breaks, 1) }

func (w *writer) endBlock() {
	switch {
	case w.prefix != "":
	case w.inCell:
		w.prefix = " "
	case len(w.lists) > 0:
		w.endLine()
	default:
		w.breaks = 2
	}
}

func (w *writer) heading(level int) {
	w.endBlock()
	w.prefix += strings.Repeat("#", min(max(level, 1), 6)) + " "
}

func (w *writer) endHeading() {
	w.prefix = ""
	w.endBlock()
}

func (w *writer) openList(first int) { w.lists = append(w.lists, first) }

func (w *writer) closeList() {
	w.lists, w.prefix = w.lists[:max(len(w.lists)-1, 0)], ""
	w.endBlock()
}

func (w *writer) item() {
	w.endLine()
	depth := max(len(w.lists)-1, 0)
	marker := "- "
	if len(w.lists) > 0 && w.lists[depth] > 0 {
		marker = strconv.Itoa(w.lists[depth]) + ". "
		w.lists[depth]++
	}
	w.prefix = strings.Repeat("  ", min(depth, maxIndent)) + marker
}

func (w *writer) row() {
	w.cells, w.inCell, w.prefix = 0, false, ""
	w.endLine()
}

func (w *writer) cell() {
	w.prefix = ""
	if w.cells > 0 {
		w.write(" ")
	}
	w.write("|")
	w.cells, w.inCell, w.prefix = w.cells+1, true, " "
}

func (w *writer) endTable() {
	w.row()
	w.endBlock()
}

func (w *writer) openFence(language string) {
	w.endBlock()
	w.write("```" + language)
	w.endLine()
}

func (w *writer) closeFence() {
	w.endLine()
	w.write("```")
	w.endBlock()
}

func (w *writer) String() string { return strings.TrimSpace(w.text.String()) }
