package wording

import (
	"regexp"
	"strings"
)

var (
	undecided      = gather(func(l language) string { return l.undecided })
	undecidedAtEnd = gather(func(l language) string { return l.undecidedAtEnd })
	mentions       = gather(func(l language) string { return l.mentions })
	questionMarks  = regexp.MustCompile(`(?:^|[ :(\[|])\?\?\?(?:$|[ .,;)\]|])`)
)

// Marker gives the first words that mark a point as still open, as they were written, or nothing. It passes over
// code, logs and quotations, and sentences that are about such words.
func (t Text) Marker() string {
	const reach = 4
	for _, l := range t.lines {
		if l.code {
			continue
		}
		for i, w := range l.words {
			if length := l.marker(i); length > 0 && !w.literal && !mentions.in(before(l.words, i, reach)) {
				return spell(l.words[i : i+length])
			}
		}
		// A text that was decoded wrongly shows as question marks too.
		if strings.Contains(l.raw, "???") && questionMarks.MatchString(l.raw) && !mentions.in(l.words) && !strings.ContainsAny(l.raw, "`{\"") {
			return "???"
		}
	}
	return ""
}

// marker gives the number of words in the marker that starts at words[i], or 0.
func (l line) marker(i int) int {
	w, rest := l.words[i], l.words[i:]
	gap := ""
	if i > 0 {
		gap = l.words[i-1].after
	}
	if w.raw == "TODO" || w.raw == "FIXME" {
		// In the middle of a sentence the word is "all" in Spanish and Portuguese, or a comment that the ticket is about.
		// With nothing after its colon it is the heading of a list of work.
		if strings.HasPrefix(strings.TrimLeft(w.after, "*_"), ":") && len(rest) > 1 &&
			(w.opens || strings.ContainsAny(gap, "([,")) && !strings.ContainsAny(gap, "/#") {
			return 1
		}
		return 0
	}
	if length := undecided.starts(rest); length > 0 {
		// A key such as TBD-12 and a path such as /tbd/ are names.
		if after := rest[length-1].after; len(rest) > length && len(after) == 1 && strings.ContainsAny(after, "-_./") || gap == "_" || gap == "." {
			return 0
		}
		return length
	}
	length := undecidedAtEnd.starts(rest)
	if length > 0 && (length == len(rest) || strings.ContainsAny(rest[length-1].after, ".,;:)]|") || w.opens && i > 0) {
		return length
	}
	return 0
}

func spell(words []word) string {
	raw := make([]string, len(words))
	for i, w := range words {
		raw[i] = w.raw
	}
	return strings.Join(raw, " ")
}
