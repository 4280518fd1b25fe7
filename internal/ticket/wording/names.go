package wording

import (
	"regexp"
	"slices"
	"strings"
)

var (
	bugTypes         = gather(func(l language) string { return l.bugTypes })
	epicsAndSubtasks = gather(func(l language) string { return l.epicTypes + "," + l.subtaskTypes }).addList(otherEpicsAndSubtasks)
	nobody           = gather(func(l language) string { return l.nobody })
	blocked          = gather(func(l language) string { return l.blocked + "," + l.impediment })
	impediments      = gather(func(l language) string { return l.impediment })
	flagFields       = gather(func(l language) string { return l.flagFields })
	yes              = gather(func(l language) string { return l.yes })
	generic          = gather(func(l language) string { return strings.Join(strings.Fields(l.generic), ",") })
	progressFields   = gather(func(l language) string { return l.progressFields })
	checklists       = gather(func(l language) string { return l.checklists })

	labelScope = regexp.MustCompile(`(?i)^[^\pL]*(?:type|kind|status|state|workflow|tipo|estado|typ|statut|état) ?[:/-]+`)
	camelCase  = regexp.MustCompile(`(\p{Ll})(\p{Lu})`)
)

func name(text string) []word {
	return Read(labelScope.ReplaceAllString(text, "")).words()
}

func (t Text) words() (words []word) {
	for _, l := range t.lines {
		words = append(words, l.words...)
	}
	return words
}

// IsBug reports whether a type or a label names a bug.
func IsBug(typeName string) bool { return bugTypes.is(name(typeName)) }

// MayBeEpicOrSubtask reports whether a type names an epic or a sub-task, or is in an unknown language and so might.
func MayBeEpicOrSubtask(typeName string) bool {
	words := name(typeName)
	return epicsAndSubtasks.in(words) || slices.ContainsFunc(words, func(w word) bool { return spelledIn(w) == 0 })
}

// IsNobody reports whether an assignee is empty, or is a tracker's word for that.
func IsNobody(assignee string) bool {
	words := name(assignee)
	return nobody.is(words) || strings.Trim(assignee, " \t\r\n\u00a0-–—?") == ""
}

// IsBlocked reports whether a status or a label says that work cannot go on.
func IsBlocked(status string) bool {
	words := name(status)
	length := blocked.starts(words)
	// "Blocked / waiting" is a status, but a label such as "blocked-users" names a feature.
	return length > 0 && (length == len(words) || strings.ContainsAny(words[length-1].after, "/(:") || words[length-1].labels())
}

// IsFlag reports whether a field is Jira's flag, and is set. The value is enough, since an export may not name its fields.
func IsFlag(field, value string) bool {
	const longest = 40
	if len(value) > longest {
		return false
	}
	words := name(value)
	return impediments.is(words) || (blocked.is(words) || yes.is(words)) && slices.ContainsFunc(fieldParts(field), flagFields.is)
}

// Generic reports whether the text has only words such as "fix" and "stuff".
func (t Text) Generic() bool {
	words := t.words()
	return generic.covers(words) && !slices.ContainsFunc(words, func(w word) bool { return strings.ContainsAny(w.raw, digits) })
}

// IsField reports whether a field of this name holds the section, and not a figure or a date about it.
func (s Section) IsField(field string) bool {
	parts := fieldParts(field)
	return !slices.ContainsFunc(parts, progressFields.in) && slices.ContainsFunc(parts, func(part []word) bool {
		return s.names.in(part) || s.headings.is(part) || s == Criteria && checklists.in(part)
	})
}

// fieldParts gives the words of a field's name, with those in brackets as a part of their own. Each part is also
// given with its joined words apart, for names such as AcceptanceCriteria.
func fieldParts(field string) (parts [][]word) {
	for part := range strings.SplitSeq(field, "(") {
		parts = append(parts, split(part), split(camelCase.ReplaceAllString(part, "$1 $2")))
	}
	return parts
}
