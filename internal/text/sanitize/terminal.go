// Package sanitize escapes text from tickets, models and tools, so that the text cannot control whatever displays it.
package sanitize

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/mattn/go-runewidth"
)

// Terminal escapes the characters that would move the cursor, start an escape sequence or reorder a line. Tabs are
// kept, and every kind of line ending becomes a newline.
func Terminal(s string) string {
	var out strings.Builder
	out.Grow(len(s))
	for _, r := range strings.ReplaceAll(s, "\r\n", "\n") {
		switch {
		case r == '\n' || r == '\r' || r == '\u2028' || r == '\u2029':
			out.WriteByte('\n')
		case r != '\t' && unicode.IsControl(r):
			fmt.Fprintf(&out, `\x%02x`, r)
		case Reorders(r):
			fmt.Fprintf(&out, `\u%04x`, r)
		default:
			out.WriteRune(r)
		}
	}
	return out.String()
}

// Reorders reports whether r is a bidirectional embedding, override or isolate. It leaves out the plain direction
// marks, which ordinary Arabic and Hebrew text needs.
func Reorders(r rune) bool {
	return '\u202a' <= r && r <= '\u202e' || '\u2066' <= r && r <= '\u2069'
}

// Line is Terminal on one line, with each run of white space made one space. It is cut to width
// columns, ellipsis included; a width of zero leaves it whole.
func Line(s string, width int) string {
	line := strings.Join(strings.Fields(Terminal(s)), " ")
	if width <= 0 {
		return line
	}
	return runewidth.Truncate(line, width, "…")
}

// List joins the first most items on one line, and counts the rest. An item with a comma is put in quotes.
func List(items []string, most int) string {
	const itemWidth = 120
	shown := make([]string, min(len(items), most))
	for i := range shown {
		shown[i] = Line(items[i], itemWidth)
		if strings.Contains(shown[i], ",") {
			shown[i] = `"` + shown[i] + `"`
		}
	}
	list := strings.Join(shown, ", ")
	if more := len(items) - most; more > 0 {
		list += fmt.Sprintf(" and %d more", more)
	}
	return list
}
