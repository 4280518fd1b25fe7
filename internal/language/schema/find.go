package schema

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
)

// A JSON string cannot hold a line break, so backticks that open a line are never inside one.
var fence = regexp.MustCompile("(?m)^[ \t]*(```+|~~~+)[A-Za-z0-9]*")

// candidate is a part of a reply that is meant as JSON. It may still be malformed.
type candidate struct {
	text string
	// block is set if the candidate starts a line, and is not inside a sentence.
	block bool
}

// candidates finds the outermost JSON values in a reply, in one pass, and puts the likeliest answer first. It never returns a
// value from inside a malformed or unfinished one, because a fragment that happens to fit the schema would be a wrong answer.
func candidates(reply string) []candidate {
	reply = strings.TrimPrefix(reply, "\ufeff")
	if json.Valid([]byte(reply)) {
		return []candidate{{text: strings.TrimSpace(reply), block: true}}
	}
	var found []candidate
	for _, region := range fence.Split(reply, -1) {
		if region = strings.TrimSpace(region); json.Valid([]byte(region)) {
			found = append(found, candidate{text: region, block: true})
		} else {
			found = append(found, bracketed(region)...)
		}
	}
	// If a model answers twice, its last answer counts. Inside a sentence, text such as [1] or {} is probably not an answer.
	slices.Reverse(found)
	slices.SortStableFunc(found, func(a, b candidate) int { return cmp.Compare(a.rank(), b.rank()) })
	return found
}

// The ranks of candidates, likeliest first.
const (
	rankBlock = iota
	rankInline
	rankAside
)

func (c candidate) rank() int {
	switch {
	case c.block:
		return rankBlock
	case strings.Contains(c.text, `"`):
		return rankInline
	default:
		return rankAside
	}
}

// bracket is an opening bracket that has not been closed yet.
type bracket struct {
	at int
	// inside counts the candidates before the bracket. Later candidates are inside it.
	inside int
	// structured says that a key or a nested value follows, which prose rarely has.
	structured bool
}

func bracketed(region string) []candidate {
	var found []candidate
	var open []bracket
	for i := 0; i < len(region); i++ {
		switch c := region[i]; {
		case c == '{' || c == '[':
			next := strings.TrimLeft(region[i+1:], " \t\r\n")
			if c == '{' || len(open) > 0 || startsWith(next, `"{[]-0123456789tfn`) {
				structured := startsWith(next, `"`) || (c == '[' && startsWith(next, "{["))
				open = append(open, bracket{at: i, inside: len(found), structured: structured})
			}
		case len(open) == 0:
		case c == '"' && opensString(region[:i]):
			i = stringEnd(region, i)
		case c == '}' || c == ']':
			last := open[len(open)-1]
			open = open[:len(open)-1]
			found = append(found[:last.inside], newCandidate(region, last.at, i+1))
		}
	}
	for _, unclosed := range open {
		if unclosed.structured {
			return append(found[:unclosed.inside], newCandidate(region, unclosed.at, len(region)))
		}
	}
	return found
}

func newCandidate(region string, start, end int) candidate {
	before := strings.TrimRight(region[:start], " \t")
	return candidate{text: region[start:end], block: before == "" || strings.HasSuffix(before, "\n")}
}

func startsWith(text, anyOf string) bool {
	return text != "" && strings.IndexByte(anyOf, text[0]) >= 0
}

// opensString distinguishes a JSON string from a quotation mark in prose by what comes before it.
func opensString(before string) bool {
	before = strings.TrimRight(before, " \t\r\n")
	return startsWith(before[len(before)-1:], "{[,:")
}

func stringEnd(region string, quote int) int {
	for i := quote + 1; i < len(region); i++ {
		switch region[i] {
		case '\\':
			i++
		case '"':
			return i
		}
	}
	return len(region)
}
