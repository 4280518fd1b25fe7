package finding

import (
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// Urgency is how serious a var's value is. The most serious sorts first.
type Urgency int

// The urgencies. Neutral is any word that is not known.
const (
	Critical Urgency = iota
	Serious
	Notable
	Neutral
	Calm
)

var urgencyWords = [...][]string{
	Critical: {"blocked", "blocker", "critical", "urgent", "highest", "p0"},
	Serious:  {"high", "major", "fail", "failed", "error", "reject", "rejected", "red", "not ready", "unsafe", "p1", "incident"},
	Notable: {
		"needs work", "needs changes", "request changes", "changes requested", "needs info", "unclear", "at risk", "risky",
		"medium", "moderate", "warning", "warn", "amber", "yellow", "bug", "defect", "p2",
	},
	Calm: {"ready", "ok", "pass", "passed", "approve", "approved", "clean", "clear", "good", "green", "low", "lowest", "minor", "none", "safe", "done", "valid"},
}

var (
	usualNames = []string{"verdict", "decision", "severity", "outcome", "risk", "kind", "category", "status", "priority", "type"}
	// classNames are the names of vars that classify a ticket without judging it.
	classNames = []string{"kind", "category", "priority", "type"}
	// label allows up to three words, and no bare number.
	label = regexp.MustCompile(`^\pL[\pL\pN_/-]*(?: [\pL\pN_/-]+){0,2}$`)
	// higherIsBetter matches the names of vars for which "low" is the bad value.
	higherIsBetter = regexp.MustCompile(`confidence|quality|readiness|clarity|coverage`)
	spaced         = strings.NewReplacer("_", " ", "-", " ")
)

// UsualNames lists the usual names of vars that have few values. The names most like a verdict come first.
func UsualNames() []string { return slices.Clone(usualNames) }

// IsLabel reports whether a text is short enough to be one of a few values.
// Lengths are checked outside the pattern, since a counted repeat of a Unicode class is slow to compile.
func IsLabel(text string) bool {
	first, rest, _ := strings.Cut(text, " ")
	second, third, _ := strings.Cut(rest, " ")
	return utf8.RuneCountInString(first) <= 30 && max(utf8.RuneCountInString(second), utf8.RuneCountInString(third)) <= 20 &&
		label.MatchString(text)
}

// UrgencyOf rates a var's value. The value must be in lower case, with true and false written as yes and no.
func UrgencyOf(field, value string) Urgency {
	if value == "yes" || value == "no" {
		return urgencyOfAnswer(field, value == "yes")
	}
	if level := slices.Index([]string{"low", "medium", "high"}, value); level >= 0 && higherIsBetter.MatchString(field) {
		return []Urgency{Serious, Notable, Calm}[level]
	}
	return urgencyOfWord(value)
}

// urgencyOfAnswer rates a yes or no by the var's name: "ready: no" is bad, and "blocked: no" is good.
func urgencyOfAnswer(question string, yes bool) Urgency {
	asked := urgencyOfWord(strings.TrimPrefix(question, "is_"))
	switch {
	case asked == Neutral:
		return Neutral
	case (asked == Calm) == yes:
		return Calm
	}
	return Notable
}

func urgencyOfWord(word string) Urgency {
	word = spaced.Replace(word)
	for level, known := range urgencyWords {
		if slices.Contains(known, word) {
			return Urgency(level)
		}
	}
	if strings.HasPrefix(word, "needs ") {
		return Notable
	}
	return Neutral
}
