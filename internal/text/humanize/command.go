package humanize

import (
	"regexp"
	"slices"
	"strings"
)

var plainWord = regexp.MustCompile(`^[\w@+=:,./-]+$`)

// IsPlain reports whether a word needs no quotes in any shell.
func IsPlain(word string) bool { return plainWord.MatchString(word) }

// Command writes a program and its arguments as sh reads them.
func Command(words []string) string {
	quoted := slices.Clone(words)
	for i, word := range words {
		if !IsPlain(word) {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}
