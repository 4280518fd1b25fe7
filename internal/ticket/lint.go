package ticket

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"agentfleet/protocol"
)

// Problem is one rule that a ticket breaks.
type Problem struct {
	Rule    string `json:"rule"`
	Message string `json:"message"`
}

// linted is the ticket being linted, with its useful extra fields.
type linted struct {
	protocol.Ticket
	extra []field
}

// Each check returns a message, or nothing if the ticket passes. A check that is unsure returns nothing, because
// people stop reading a report that has false alarms.
var rules = []struct {
	name  string
	check func(linted) string
}{
	{"no_title", noTitle},
	{"vague_title", vagueTitle},
	{"no_description", noDescription},
	{"thin_description", thinDescription},
	{"no_acceptance_criteria", noAcceptanceCriteria},
	{"no_repro_steps", noReproSteps},
	{"no_owner", noOwner},
	{"unresolved_marker", unresolvedMarker},
	{"marked_blocked", markedBlocked},
	{"carried_over", carriedOver},
}

// LintRules names every rule, in the order that Lint reports them.
func LintRules() []string {
	names := make([]string, len(rules))
	for i, rule := range rules {
		names[i] = rule.name
	}
	return names
}

// Lint applies every rule not named in ignore. The result is never nil, so it is a list in JSON.
func Lint(t protocol.Ticket, ignore []string) []Problem {
	t.Comments = othersComments(t)
	s := linted{Ticket: t, extra: usefulFields(t)}
	problems := []Problem{}
	for _, rule := range rules {
		if slices.Contains(ignore, rule.name) {
			continue
		}
		if message := rule.check(s); message != "" {
			problems = append(problems, Problem{Rule: rule.name, Message: message})
		}
	}
	return problems
}

const (
	criteriaWords = `acceptance|success criteria|exit criteria|definition of done|conditions of satisfaction` +
		`|criterios? de aceptaci|crit[èe]res? d.accepta|crit[ée]rios? de aceit|akzeptanzkriteri|abnahmekriteri` +
		`|kryteria akceptacji|acceptatiecriteri`
	reproWords = `\brepro|\bto replicate|\bpasos\b|\bpassos\b|étapes|schritte|\bkroki\b|\bstappen\b`
	// lineStart is whatever Markdown or Jira's markup may put before a line's first word.
	lineStart = `(?:^|\n)(?:h[1-6]\.|[ \t#*_>+-])*`
	// headingEnd is what follows a heading's last word.
	headingEnd = `[*_ \t]*(?::|\r?\n)`
	// carriedOverSprints is 3 because it is normal for a ticket to be carried over once.
	carriedOverSprints = 3
)

var (
	criteriaField   = regexp.MustCompile(`(?i)` + criteriaWords + `|^(?:ACs?|DoD)$|checklist|^expected (?:result|behavio|outcome)`)
	criteriaHeading = regexp.MustCompile(`(?i)` + lineStart + `(?:acceptance|ACs?|DoD|requirements|expected|deliverables?|test plan)` + headingEnd +
		`|(?:` + strings.Replace(criteriaWords, "acceptance", "acceptance criteri", 1) + `)\pL*[*_ \t]*(?::|\r?\n| (?:are|is)\b| [-–—])` +
		`|\b(?:done when|done means|expected (?:results?|behaviou?r|outcome))\b|\b(?:AC ?\d*|expected)[*_]*:`)
	givenWhenThen = regexp.MustCompile(`(?is)(?:` + lineStart + `|[.:] +)given\b.+\bwhen\b.+\bthen\b`)
	checklist     = regexp.MustCompile(`(?m)^[ \t*+#-]*(?:\[[ xX]?\]|\([/x]\)|[☐☑✅])[ \t]*\S`)
	// unfilled matches the text after a heading that was left empty: nothing, a filler such as "TBD", or the next heading.
	unfilled = regexp.MustCompile(`(?i)^[^\pL\pN]*(?:$|(?:tbd|tbc|todo|n/a|none)[^\pL\pN\n]*(?:\n|$))` +
		`|^[*_:\s]*(?:h[1-3]\. |#{2,3} )(?:notes?|links?|context|background|out of scope|additional|technical|references?|actual)`)
	negation = regexp.MustCompile(`\b(?:no|without|needs?|missing|lacks?|add) $`)

	reproField   = regexp.MustCompile(`(?i)` + reproWords + `|\bsteps\b`)
	reproHeading = regexp.MustCompile(`(?i)(?:\brepro(?:du\pL+)?(?: steps| it| by| with)?|\bto replicate|\bsteps|\bSTR` +
		`|\bpasos|\bpassos|étapes|schritte|\bkroki|\bstappen)` + headingEnd + `|\b(?:to reproduce|reproduced? (?:it )?(?:by|with))\b`)
	numberedSteps = regexp.MustCompile(`(?m)^[ \t]*(?:\d+[.)]|#)[ \t]+\S.*\n\s*(?:\d+[.)]|#)[ \t]+\S|\b1[.)] \S.* 2[.)] \S`)

	// TODO matches only with a colon after it, because a ticket may well discuss a to-do list or TODO comments.
	marker = regexp.MustCompile(`\b(?:TB[DC]|tbd)\b|\b(?:TODO|FIXME):|\?\?\?|(?i:\bto be (?:decided|determined|defined)\b)`)

	bugTypes = []string{"bug", "defect", "error", "erro", "bogue", "anomalie", "fehler", "błąd"}
	// The acceptance criteria of an epic are in its children, and those of a sub-task are in its parent.
	typesWithoutCriteria = []string{
		"epic", "initiative", "sub-task", "subtask", "épica", "épico", "subtarea", "subtarefa", "sous-tâche", "unteraufgabe", "podzadanie",
	}
	unassignedNames = []string{
		"", "-", "unassigned", "none", "nobody", "tbd", "n/a", "sin asignar", "non assigné", "não atribuído", "nicht zugewiesen",
	}
	genericWords = strings.Fields(`a an the and of for to in on it this that some various misc miscellaneous other more new general
		fix fixes bug bugs issue issues problem problems error errors update updates change changes improve improvement improvements
		cleanup clean up refactor refactoring stuff thing things task ticket story todo tbd wip test untitled placeholder follow
		work works working not doesn t does is broken make better faster investigate look into check small minor tweaks code`)
)

func noTitle(s linted) string {
	if blank(s.Title) {
		return "It has no title."
	}
	return ""
}

func vagueTitle(s linted) string {
	specific := func(word string) bool { return !slices.Contains(genericWords, word) }
	if blank(s.Title) || slices.ContainsFunc(Words(s.Title), specific) {
		return ""
	}
	return "The title does not say what the work is about."
}

func noDescription(s linted) string {
	if blank(s.Description) {
		return "It has no description."
	}
	return ""
}

func thinDescription(s linted) string {
	// The length is in bytes, which is fair to languages such as Chinese that need fewer characters.
	const enough = 20
	switch text := strings.TrimSpace(s.Description); {
	case text == "":
		return ""
	case len(text) < enough:
		return "The description is only a few words."
	case len(text) < 2*len(s.Title) && slices.Equal(Words(text), Words(s.Title)):
		return "The description only repeats the title."
	}
	return ""
}

func noAcceptanceCriteria(s linted) string {
	if oneOf(s.Type, typesWithoutCriteria) || s.hasField(criteriaField) || hasSection(s.Description, criteriaHeading) ||
		checklist.MatchString(s.Description) || givenWhenThen.MatchString(s.Description) || s.commentHas(criteriaHeading) {
		return ""
	}
	if s.isBug() {
		return "It has no acceptance criteria or expected result."
	}
	return "It has no acceptance criteria."
}

func noReproSteps(s linted) string {
	if !s.isBug() || s.hasField(reproField) || hasSection(s.Description, reproHeading) ||
		numberedSteps.MatchString(s.Description) || givenWhenThen.MatchString(s.Description) || s.commentHas(reproHeading) {
		return ""
	}
	return "It is a bug with no steps to reproduce it."
}

func noOwner(s linted) string {
	if oneOf(s.Assignee, unassignedNames) {
		return "Nobody is assigned to it."
	}
	return ""
}

func unresolvedMarker(s linted) string {
	places := []field{{"title", s.Title}, {"description", s.Description}}
	for _, f := range s.extra {
		if criteriaField.MatchString(f.name) {
			places = append(places, field{"acceptance criteria field", f.value})
		}
	}
	for _, place := range places {
		if found := marker.FindString(place.value); found != "" {
			return fmt.Sprintf("The %s still says %q.", place.name, strings.TrimSuffix(found, ":"))
		}
	}
	return ""
}

// markedBlocked ignores "is blocked by" links, because a link stays after the other ticket is done.
func markedBlocked(s linted) string {
	marks := []string{"blocked", "on hold", "on-hold", "impediment"}
	isMark := func(text string) bool { return oneOf(text, marks) }
	switch {
	case isMark(s.Status):
		return fmt.Sprintf("Its status is %s.", strings.TrimSpace(s.Status))
	case slices.ContainsFunc(s.Labels, isMark):
		return "It is labelled as blocked."
	case slices.ContainsFunc(s.extra, func(f field) bool { return strings.EqualFold(f.name, "flagged") && isMark(f.value) }):
		return "It is flagged as having an impediment."
	}
	return ""
}

func carriedOver(s linted) string {
	if len(s.Sprints) < carriedOverSprints {
		return ""
	}
	return fmt.Sprintf("It has been in %d sprints.", len(s.Sprints))
}

func (s linted) isBug() bool {
	if !blank(s.Type) {
		return oneOf(s.Type, bugTypes)
	}
	return slices.ContainsFunc(s.Labels, func(label string) bool { return oneOf(label, bugTypes) })
}

func (s linted) hasField(name *regexp.Regexp) bool {
	return slices.ContainsFunc(s.extra, func(f field) bool { return name.MatchString(f.name) && !unfilled.MatchString(f.value) })
}

func (s linted) commentHas(heading *regexp.Regexp) bool {
	return slices.ContainsFunc(s.Comments, func(c protocol.Comment) bool { return hasSection(c.Body, heading) })
}

// hasSection reports whether text has the heading with something written after it.
func hasSection(text string, heading *regexp.Regexp) bool {
	const headingsTried = 8
	for _, at := range heading.FindAllStringIndex(text, headingsTried) {
		before := strings.ToLower(text[max(0, at[0]-len("without ")):at[0]])
		if !unfilled.MatchString(text[at[1]:]) && !negation.MatchString(before) {
			return true
		}
	}
	return false
}

func oneOf(text string, options []string) bool {
	return slices.Contains(options, Fold(text))
}
