package replace

import (
	"fmt"
	"slices"
	"strings"
)

const (
	mostListed = 10
	// mostShownLines and mostShownLetters bound the text that an error quotes.
	mostShownLines   = 30
	mostShownLetters = 300
)

// listed shows the lines of several matches.
func listed(text string, numbers []int) string {
	lines, out := strings.Split(text, "\n"), " It is at:"
	for _, number := range slices.Compact(slices.Clone(numbers[:min(len(numbers), mostListed)])) {
		out += numbered(lines, number)
	}
	if len(numbers) > mostListed {
		out += "\n…"
	}
	return out
}

func numbered(lines []string, number int) string {
	return fmt.Sprintf("\n%d\t%.*s", number, mostShownLetters, lines[number-1])
}

// nearest shows the lines that share the most words, line by line, with the text that was not found.
func nearest(text, old string) string {
	lines, wanted := strings.Split(text, "\n"), strings.Split(strings.Trim(old, "\n"), "\n")
	wanted = wanted[:min(len(wanted), mostShownLines)]
	// rows has the lines of wanted in which each word is.
	rows := map[string][]int{}
	for row, line := range wanted {
		for _, word := range words(line) {
			rows[word] = append(rows[word], row)
		}
	}
	scores := make([]int, len(lines))
	for at, line := range lines {
		for _, word := range words(line) {
			for _, row := range rows[word] {
				scores[max(at-row, 0)] += len(word)
			}
		}
	}
	best := slices.Index(scores, slices.Max(scores))
	if scores[best] == 0 {
		return " Nothing like it is there; read the file again."
	}
	found, out := lines[best:min(best+len(wanted), len(lines))], " The nearest text is:"
	if slices.Equal(strings.Fields(strings.Join(found, " ")), strings.Fields(strings.Join(wanted, " "))) {
		out = " This text differs from it only in spaces or tabs:"
	}
	for i := range found {
		out += numbered(lines, best+i+1)
	}
	return out
}

// words gives a line's distinct words.
func words(line string) []string {
	found := strings.FieldsFunc(line, func(r rune) bool { return strings.ContainsRune(" \t()[]{}.,;:=\"'", r) })
	slices.Sort(found)
	return slices.Compact(found)
}
