// Package library chooses the skills and the passages of knowledge that are added to an agent's prompt.
package library

import (
	"cmp"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"weak"

	"agentfleet/protocol"
)

const (
	mostSkills = 5
	// KnowledgeBytes bounds the passages that are added to one prompt.
	KnowledgeBytes = 6000
	// subjectBytes is how much of a ticket or an input is looked at.
	subjectBytes = 64 << 10
)

// Subject is the text that the choice is based on.
type Subject struct{ headline, body string }

// About gives the subject of a conversation: its ticket, or else its input.
func About(ticket *protocol.Ticket, input string) Subject {
	if ticket == nil {
		return Subject{body: input[:min(len(input), subjectBytes)]}
	}
	parts := []string{ticket.Description}
	for _, comment := range ticket.Comments {
		if !protocol.OwnComment(comment.Body) {
			parts = append(parts, comment.Body)
		}
	}
	headline := strings.Join(append([]string{ticket.Title, ticket.Key, ticket.Type}, ticket.Labels...), "\n")
	return Subject{headline: headline[:min(len(headline), subjectBytes)], body: About(nil, strings.Join(parts, "\n")).body}
}

// Index is a library made ready for choosing from. It is safe for concurrent use.
type Index struct {
	skills   []protocol.Skill
	triggers [][]*regexp.Regexp
	passages passageIndex
}

// indexes holds, by weak pointer, the function that builds each library's index. An entry is deleted with its snapshot.
var indexes sync.Map

// Of gives a library's index, which is built once. The library may be nil.
func Of(library *protocol.Library) *Index {
	if library == nil {
		return &Index{}
	}
	key, content := weak.Make(library), *library
	entry, known := indexes.LoadOrStore(key, sync.OnceValue(func() *Index { return newIndex(content) }))
	if !known {
		runtime.AddCleanup(library, func(key weak.Pointer[protocol.Library]) { indexes.Delete(key) }, key)
	}
	index, _ := entry.(func() *Index)
	return index()
}

func newIndex(library protocol.Library) *Index {
	x := &Index{skills: library.Skills, triggers: make([][]*regexp.Regexp, len(library.Skills)), passages: indexPassages(library.Passages)}
	for i, skill := range library.Skills {
		for _, trigger := range skill.Triggers {
			// Each pattern was checked when its skill was read.
			if pattern, err := regexp.Compile(trigger); err == nil {
				x.triggers[i] = append(x.triggers[i], pattern)
			}
		}
	}
	return x
}

// Match is a skill whose triggers match a subject.
type Match struct {
	protocol.Skill
	strength float64
}

// Matches counts each trigger once, and double if it is in the title, key, type or labels.
func (x *Index) Matches(subject Subject) (matches []Match) {
	for i, skill := range x.skills {
		match := Match{Skill: skill}
		for _, trigger := range x.triggers[i] {
			if trigger.MatchString(subject.headline) {
				match.strength += 2
			} else if trigger.MatchString(subject.body) {
				match.strength++
			}
		}
		if match.strength > 0 {
			matches = append(matches, match)
		}
	}
	return matches
}

// Choose gives the best of the enabled matches, as their names and the text that follows a system prompt.
func Choose(matches []Match, records map[string]protocol.SkillRecord) (names []string, text string) {
	// One success and one failure are assumed, so that a new skill starts in the middle.
	score := func(m Match) float64 {
		return m.strength * float64(records[m.Name].Successes+1) / float64(records[m.Name].Uses+2)
	}
	ranked := slices.DeleteFunc(slices.Clone(matches), func(m Match) bool { return records[m.Name].Disabled })
	slices.SortFunc(ranked, func(a, b Match) int { return cmp.Or(cmp.Compare(score(b), score(a)), cmp.Compare(a.Name, b.Name)) })
	for _, match := range ranked[:min(len(ranked), mostSkills)] {
		names, text = append(names, match.Name), text+skillText(match.Skill)
	}
	return names, text
}

func skillText(skill protocol.Skill) string {
	return "\n\n# Skill: " + skill.Name + "\n\n" + skill.Text
}

// MostBytes is the most that can be added to a prompt about a subject, whatever the skills' records are. A nil
// subject is one that is not yet known.
func (x *Index) MostBytes(subject *Subject) (most int) {
	var sizes []int
	if subject != nil {
		most = len(x.Knowledge(*subject))
		for _, match := range x.Matches(*subject) {
			sizes = append(sizes, len(skillText(match.Skill)))
		}
	} else {
		most = min(len(x.passages.all), 1) * KnowledgeBytes
		for _, skill := range x.skills {
			sizes = append(sizes, len(skillText(skill)))
		}
	}
	slices.Sort(sizes)
	for _, size := range sizes[max(len(sizes)-mostSkills, 0):] {
		most += size
	}
	return most
}
