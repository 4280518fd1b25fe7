package wording

import (
	"regexp"
	"slices"
	"strings"
)

// Section is a part that a ticket should have.
type Section struct {
	// names mean the section wherever they label something, and headings only when they are the whole label.
	names, headings *phrases
	// leads bring in the section's content in the middle of a sentence.
	leads *phrases
}

// The sections that the rules look for.
var (
	Criteria = Section{
		names:    gather(func(l language) string { return l.criteriaNames }).addList(otherCriteriaNames),
		headings: gather(func(l language) string { return l.criteriaHeadings }),
		leads:    gather(func(l language) string { return l.criteriaLeads }),
	}
	Steps = Section{
		names:    gather(func(l language) string { return l.stepsNames }),
		headings: gather(func(l language) string { return l.stepsHeadings }),
		leads:    gather(func(l language) string { return l.stepsLeads }),
	}
)

var (
	otherHeadings = gather(func(l language) string { return l.otherHeadings })
	negations     = gather(func(l language) string { return l.negations })
	fillers       = gather(func(l language) string {
		return strings.Join([]string{l.fillers, l.undecided, l.undecidedAtEnd, l.given, l.when, l.then, l.criteriaHeadings, l.stepsHeadings}, ",")
	})
	// placeholder matches a line of a template that says in brackets what to write there.
	placeholder = regexp.MustCompile(`^[^\pL<\[]*(?:\[ ?\] *)?(?:\pL+[*_:]* +){0,2}(?:<[^<>:]*>|\[[^\[\]|:]{4,}\])[^\pL\pN]*$`)
	// bareValue matches a result such as "Expected: 200", which has no word but is no empty template.
	bareValue = regexp.MustCompile(`(?:^\d\d+|:[*_ ]*(?:-?\d(?:[\d.,-]*\d)?|true|false))$`)
	checkbox  = regexp.MustCompile(`^[ \t*+#>-]*(?:(?:\d+[.)] )?\[[ xX]?\]|\([/x]\)|[☐☑☒✅✔⬜])`)
)

// Has reports whether the text has the section's heading with something written under it.
func (t Text) Has(s Section) bool {
	open, level := false, 0
	for _, l := range t.lines {
		content, found := s.cut(l)
		switch {
		case found:
			open, level = true, l.level
		case open && l.endsSection(level):
			open = false
		}
		if open && (l.says(content) || len(content) > 0 && bareValue.MatchString(l.raw)) {
			return true
		}
	}
	return false
}

// Filled reports whether the text says more than an empty template, "TBD" or a figure such as "0/3" does.
func (t Text) Filled() bool {
	return slices.ContainsFunc(t.lines, func(l line) bool { return l.says(l.words) })
}

// HasChecklist reports whether the text has a checkbox with something written after it.
func (t Text) HasChecklist() bool {
	return slices.ContainsFunc(t.lines, func(l line) bool { return checkbox.MatchString(l.raw) && l.says(l.words) })
}

// cut gives the words of the line that follow the section's heading, or all of them if it has none.
func (s Section) cut(l line) (content []word, found bool) {
	for i, w := range l.words {
		rest := l.words[i:]
		if w.opens {
			if length := labelEnd(rest, s.headings.starts(rest)); length > 0 {
				return rest[length:], true
			}
		}
		length := s.leads.starts(rest)
		if named := s.names.starts(rest); named > 0 {
			if end := labelEnd(rest, named); end > 0 {
				length = end
			} else if w.opens && !negations.in(rest[named:min(len(rest), named+3)]) {
				length = named
			}
		}
		if length > 0 && !negations.in(before(l.words, i, 4)) {
			return rest[length:], true
		}
	}
	return l.words, false
}

// labelEnd gives the length of the label that starts with a phrase of the given length, or 0 if the phrase is part of
// a sentence. A label may end with a number or with a few words in brackets.
func labelEnd(words []word, length int) int {
	const longestAside = 8
	if length == 0 {
		return 0
	}
	if strings.Contains(words[length-1].after, "(") && !words[length-1].labels() {
		aside := words[length:min(len(words), length+longestAside)]
		length += 1 + slices.IndexFunc(aside, func(w word) bool { return strings.Contains(w.after, ")") })
	} else if length < len(words) && words[length].number() && !strings.Contains(words[length-1].after, ":") {
		length++
	}
	last := words[length-1]
	if last.labels() || length == len(words) && !strings.ContainsAny(last.after, ".?") || strings.HasPrefix(last.after, "*") {
		return length
	}
	return 0
}

// endsSection reports whether the line is the heading that follows a section of the given level.
func (l line) endsSection(level int) bool {
	if len(l.words) == 0 {
		return false
	}
	words := l.words
	if len(words) > 1 && words[0].number() {
		words = words[1:]
	}
	switch {
	case labelEnd(words, max(otherHeadings.starts(words), Criteria.names.starts(words), Steps.names.starts(words))) > 0:
		return l.level <= level || level == 0
	case fillers.starts(words) > 0:
		// Teams give each scenario a heading of the same level as the section's own.
		return false
	}
	return l.level > 0 && l.level <= level
}

// says reports whether the words, which end the line, are real content.
func (l line) says(words []word) bool {
	_, value, _ := strings.Cut(l.raw, ":")
	return !fillers.covers(words) && !placeholder.MatchString(l.raw) && !placeholder.MatchString(value)
}
