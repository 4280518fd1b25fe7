// Package replace edits a text by one unique match. It allows for line endings, and for no other difference, since a
// looser match could land in the wrong place. Its errors tell a model how to correct its call.
package replace

import (
	"errors"
	"fmt"
	"sort"
	"strings"
)

// mostBytes bounds a result, since replacing every match multiplies the new text.
const mostBytes = 64 << 20

// Text replaces old, and keeps every other byte. It returns the line of each match.
func Text(text, old, replacement string, all bool) (edited string, lines []int, _ error) {
	old, replacement = withLineFeeds(old), withLineFeeds(replacement)
	if old == replacement {
		return "", nil, errors.New("old_string and new_string are the same")
	}
	d := read(text)
	starts := d.find(old, all)
	lines = d.linesOf(starts)
	switch {
	case len(starts) == 0:
		return "", nil, fmt.Errorf("old_string is not in the file.%s", nearest(d.plain, old))
	case len(starts) > 1 && !all:
		return "", nil, fmt.Errorf("old_string is in the file more than once. Add lines around it to make it unique, or set replace_all.%s", listed(d.plain, lines))
	case len(starts)*len(replacement) > mostBytes:
		return "", nil, fmt.Errorf("it would grow past %d MiB", mostBytes>>20)
	}
	// What old and replacement share at their ends is not rewritten, so those lines keep their endings in a file that mixes them.
	head, tail := shared(old, replacement)
	middle := replacement[head : len(replacement)-tail]
	var out strings.Builder
	copied, lineEnd := 0, -1
	for _, start := range starts {
		from, to := d.offset(start+head), d.offset(start+len(old)-tail)
		if lineEnd < from {
			lineEnd = endOfLine(text, from)
		}
		out.WriteString(text[copied:from])
		out.WriteString(strings.ReplaceAll(middle, "\n", d.endingBefore(lineEnd)))
		copied = to
	}
	return out.String() + text[copied:], lines, nil
}

func withLineFeeds(text string) string { return strings.ReplaceAll(text, "\r\n", "\n") }

// document is a text, and the same text with every line ending as a line feed.
type document struct {
	text, plain string
	// returns holds the offset in plain of each line feed that follows a carriage return in text.
	returns []int
}

func read(text string) document {
	d := document{text: text, plain: withLineFeeds(text)}
	for at := 1; at < len(text); at++ {
		if text[at] == '\n' && text[at-1] == '\r' {
			d.returns = append(d.returns, at-1-len(d.returns))
		}
	}
	return d
}

// offset converts an offset in plain to one in text. It never falls inside a line ending.
func (d document) offset(at int) int { return at + sort.SearchInts(d.returns, at) }

// find gives the offsets of the matches. Unless all are wanted, it counts those that overlap too, and stops once the answer is clear.
func (d document) find(old string, all bool) (starts []int) {
	step := 1
	if all {
		step = len(old)
	}
	for from := 0; all || len(starts) <= mostListed; {
		at := strings.Index(d.plain[from:], old)
		if at < 0 {
			break
		}
		starts, from = append(starts, from+at), from+at+step
	}
	return starts
}

func (d document) linesOf(starts []int) (lines []int) {
	line, counted := 1, 0
	for _, start := range starts {
		line, counted = line+strings.Count(d.plain[counted:start], "\n"), start
		lines = append(lines, line)
	}
	return lines
}

// endOfLine gives the offset after the line that holds an offset.
func endOfLine(text string, at int) int {
	line, _, ended := strings.Cut(text[at:], "\n")
	if ended {
		return at + len(line) + 1
	}
	return len(text)
}

// endingBefore gives the ending of the line that stops at an offset. A last line that has none follows the file's other lines.
func (d document) endingBefore(end int) string {
	if before := d.text[:end]; strings.HasSuffix(before, "\r\n") || !strings.HasSuffix(before, "\n") && len(d.returns) > 0 {
		return "\r\n"
	}
	return "\n"
}

// shared counts the bytes with which two texts both start, and those with which their rests both end.
func shared(a, b string) (head, tail int) {
	shortest := min(len(a), len(b))
	for head < shortest && a[head] == b[head] {
		head++
	}
	for tail < shortest-head && a[len(a)-1-tail] == b[len(b)-1-tail] {
		tail++
	}
	return head, tail
}
