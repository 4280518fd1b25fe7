package ticket

import (
	"fmt"
	"slices"
	"strings"

	"agentfleet/internal/ticket/wording"
	"agentfleet/protocol"
)

// Problem is one rule that a ticket breaks.
type Problem struct {
	Rule    string `json:"rule"`
	Message string `json:"message"`
}

// linted is the ticket being linted, with its useful extra fields and its texts split into words.
type linted struct {
	protocol.Ticket
	extra              []field
	title, description wording.Text
	// known is false for a ticket in a language that the rules have no words for.
	known bool
}

// Each check returns a message, or nothing if the ticket passes. A check that is unsure returns nothing, because
// people stop reading a report that has false alarms.
var rules = []struct {
	name  string
	check func(linted) string
}{
	{"no_title", noTitle},
	{"vague_title", byWording(vagueTitle)},
	{"no_description", noDescription},
	{"thin_description", thinDescription},
	{"no_acceptance_criteria", byWording(noAcceptanceCriteria)},
	{"no_repro_steps", byWording(noReproSteps)},
	{"no_owner", noOwner},
	{"unresolved_marker", byWording(unresolvedMarker)},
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
	s := linted{Ticket: t, extra: usefulFields(t), title: wording.Read(t.Title), description: wording.Read(t.Description)}
	s.known = wording.Known(s.title, s.description)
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

// byWording silences a check on a ticket whose language is not known.
func byWording(check func(linted) string) func(linted) string {
	return func(s linted) string {
		if !s.known {
			return ""
		}
		return check(s)
	}
}

func noTitle(s linted) string {
	if blank(s.Title) {
		return "It has no title."
	}
	return ""
}

func vagueTitle(s linted) string {
	if blank(s.Title) || !s.title.Generic() {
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
	switch {
	case wording.MayBeEpicOrSubtask(s.Type):
		// The acceptance criteria of an epic are in its children, and those of a sub-task are in its parent.
		return ""
	case s.description.HasChecklist() || s.has(wording.Criteria):
		return ""
	case !s.isBug():
		return "It has no acceptance criteria."
	case s.title.SaysExpected() || s.description.SaysExpected() || wording.NameFailingTest(s.title, s.description):
		return ""
	}
	return "It has no acceptance criteria or expected result."
}

func noReproSteps(s linted) string {
	if !s.isBug() || s.description.ShowsSteps() || wording.NameFailingTest(s.title, s.description) || s.has(wording.Steps) {
		return ""
	}
	return "It is a bug with no steps to reproduce it."
}

func noOwner(s linted) string {
	if wording.IsNobody(s.Assignee) {
		return "Nobody is assigned to it."
	}
	return ""
}

func unresolvedMarker(s linted) string {
	const message = "The %s still says %q."
	if found := s.title.Marker(); found != "" {
		return fmt.Sprintf(message, "title", found)
	}
	if found := s.description.Marker(); found != "" {
		return fmt.Sprintf(message, "description", found)
	}
	for _, f := range s.extra {
		if !meaningOf(f.name).criteria {
			continue
		}
		if found := wording.Read(f.value).Marker(); found != "" {
			return fmt.Sprintf(message, "acceptance criteria field", found)
		}
	}
	return ""
}

// markedBlocked ignores "is blocked by" links, because a link stays after the other ticket is done.
func markedBlocked(s linted) string {
	switch {
	case wording.IsBlocked(s.Status):
		return fmt.Sprintf("Its status is %s.", strings.TrimSpace(s.Status))
	case slices.ContainsFunc(s.Labels, wording.IsBlocked):
		return "It is labelled as blocked."
	case slices.ContainsFunc(s.extra, func(f field) bool { return wording.IsFlag(f.name, f.value) }):
		return "It is flagged as having an impediment."
	}
	return ""
}

func carriedOver(s linted) string {
	// It is normal for a ticket to be carried over once.
	const tooMany = 3
	if len(s.Sprints) < tooMany {
		return ""
	}
	return fmt.Sprintf("It has been in %d sprints.", len(s.Sprints))
}

func (s linted) isBug() bool {
	if !blank(s.Type) {
		return wording.IsBug(s.Type)
	}
	return slices.ContainsFunc(s.Labels, wording.IsBug)
}

// has looks for a section in the description, the fields and the comments. A scenario gives both criteria and steps.
func (s linted) has(section wording.Section) bool {
	in := func(text wording.Text) bool { return text.Has(section) || text.HasScenario() }
	inField := func(f field) bool {
		value := wording.Read(f.value)
		return in(value) || value.Filled() && section.IsField(f.name)
	}
	return in(s.description) || slices.ContainsFunc(s.extra, inField) ||
		slices.ContainsFunc(s.Comments, func(c protocol.Comment) bool { return in(wording.Read(c.Body)) })
}
