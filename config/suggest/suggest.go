// Package suggest finds the spelling that a user probably meant.
package suggest

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
)

const (
	// Edit distance is quadratic, and a longer text is not a mistyped name.
	longestWord = 200
	// A hint lists no more options than one can read in a line or two.
	longestList = 15
	// A shorter prefix or suffix matches too many words to identify one.
	shortestStem = 3
)

var separators = strings.NewReplacer("_", "", "-", "", " ", "")

// Nearest gives the option closest to word, and false if none is close enough to be what was meant. Letter case,
// spaces, hyphens and underscores are ignored. A tie goes to the earlier option.
func Nearest(word string, options []string) (string, bool) {
	if len(word) > longestWord {
		return "", false
	}
	typed := fold(word)
	best, least, found := "", 0, false
	for _, option := range options {
		if len(option) > longestWord {
			continue
		}
		if cost, near := distance(typed, fold(option)); near && (!found || cost < least) {
			best, least, found = option, cost, true
		}
	}
	return best, found
}

// Hint returns the end of a message about an unknown word: the nearest option, or else a list of the options. It
// starts with "; ", and is empty when there are no options.
func Hint(word string, options []string) string {
	if nearest, ok := Nearest(word, options); ok {
		return fmt.Sprintf("; did you mean %q?", nearest)
	}
	if len(options) == 0 {
		return ""
	}
	list := strings.Join(options[:min(len(options), longestList)], ", ")
	if more := len(options) - longestList; more > 0 {
		list += fmt.Sprintf(" and %d more", more)
	}
	return "; choose from: " + list
}

func fold(word string) string { return separators.Replace(strings.ToLower(word)) }

func distance(a, b string) (cost int, near bool) {
	if len(a) > len(b) {
		a, b = b, a
	}
	if swapped(a, b) {
		return 1, true
	}
	cost = levenshtein.ComputeDistance(a, b)
	stem := len(a) >= shortestStem && (strings.HasPrefix(b, a) || strings.HasSuffix(b, a))
	return cost, stem || cost <= max(utf8.RuneCountInString(a), utf8.RuneCountInString(b))/3
}

// swapped reports whether two neighbouring letters changed places, which Levenshtein counts twice.
func swapped(a, b string) bool {
	if len(a) != len(b) {
		return false
	}
	for i := range len(a) - 1 {
		if a[i] != b[i] {
			return a[i] == b[i+1] && a[i+1] == b[i] && a[i+2:] == b[i+2:]
		}
	}
	return false
}
