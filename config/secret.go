package config

import (
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Definitions are kept in git and stored with each run, so they name variables and never hold secrets.
var (
	variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	longRun      = regexp.MustCompile(`[A-Za-z0-9]{20,}`)
	twoDigits    = regexp.MustCompile(`\d.*\d`)
	namesASecret = regexp.MustCompile(`(?i)authorization|auth$|token|secret|key$|password|cookie|signature|credential`)
)

// resemblesSecret looks for a long run of letters and digits. A real name would consist of separate words.
func resemblesSecret(text string) bool {
	const longerThanWords = 32
	return strings.HasPrefix(text, "sk-") || slices.ContainsFunc(longRun.FindAllString(text, -1), func(run string) bool {
		return len(run) >= longerThanWords || twoDigits.MatchString(run)
	})
}

func holdsSecret(query url.Values) bool {
	for name, values := range query {
		if namesASecret.MatchString(name) || slices.ContainsFunc(values, resemblesSecret) {
			return true
		}
	}
	return false
}

// quoted quotes a word for a message, or hides the word if it looks like a secret.
func quoted(word string) string {
	if resemblesSecret(word) {
		return "(not shown, as it may be a secret)"
	}
	return strconv.Quote(word)
}

func (v value) variable() string {
	name := v.word()
	switch {
	case !name.Given():
	case strings.HasPrefix(name.Value, "$"):
		v.refuse("%s takes the variable's name alone, with no $ or braces", v.name)
	case !variableName.MatchString(name.Value) || resemblesSecret(name.Value):
		v.refuse("%s must name an environment variable, such as GATEWAY_KEY, and this looks like a key itself; "+
			"if it is one, take it out of the file and replace it", v.name)
	default:
		return name.Value
	}
	return ""
}
