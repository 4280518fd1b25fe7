package ticket

import (
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// Fold gives the form in which names and values are compared. The form ignores letter case, spacing and the way an
// accent is encoded.
func Fold(text string) string {
	// Converting to upper case first unifies letters that have two lower-case forms, such as the Greek sigma.
	return strings.Join(strings.Fields(strings.ToLower(strings.ToUpper(norm.NFKC.String(text)))), " ")
}

// Words splits the folded text into runs of letters and digits.
func Words(text string) []string {
	return strings.FieldsFunc(Fold(text), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

// Distinct removes repeated values in place, and keeps the order.
func Distinct(values []string) []string {
	seen := map[string]bool{}
	return slices.DeleteFunc(values, func(value string) bool {
		repeat := seen[value]
		seen[value] = true
		return repeat
	})
}
