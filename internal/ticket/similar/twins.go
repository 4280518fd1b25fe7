package similar

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"agentfleet/protocol"
)

const (
	mostTwins      = 3
	twinCandidates = 20
)

// Twins gives, for each query, at most three likely duplicates, the best first. Most tickets have none.
// Dates order the twins, and play no part in deciding what is one.
func (s Search) Twins() [][]protocol.Match { return s.each(s.index.twins) }

func (x *index) twins(query int) (twins []neighbour) {
	found := x.neighbours(query, twinCandidates)
	first, second, crowd := likenesses(found)
	// A match that is far ahead of all others needs less in common, since the judge can still drop it.
	leads := func(n neighbour) bool {
		return n.text == first && n.text >= 2.5*second && (n.text >= 0.6 && n.shared >= 2 || n.text >= 0.45 && n.shared >= 4)
	}
	// Most tickets are settled here, with no second look at their titles.
	found = slices.DeleteFunc(found, func(n neighbour) bool {
		return !n.closeEnough(crowd, true) && !leads(n) && x.documents[n.place].title != x.documents[query].title ||
			splitOnPurpose(&x.corpus[query], &x.corpus[n.place])
	})
	if len(found) == 0 {
		return nil
	}
	asked := x.corpus[query].Title
	terms, vector := slices.Clone(x.split(asked)), slices.Clone(x.weigh(x.count(asked, "")))
	series := x.hasSeries(terms, found)
	isTwin := func(n neighbour) bool {
		title := x.corpus[n.place].Title
		switch other := x.split(title); {
		case len(terms) > 0 && slices.Equal(terms, other):
			return true
		case series && isVariant(terms, other), differInNumbers(asked, title):
			return false
		}
		titles, shared := vector.compare(x.weigh(x.count(title, "")))
		// One shared word, such as "Add", makes two titles alike only if it is most of them.
		return n.closeEnough(crowd, titles >= 0.5 || titles >= 0.25 && shared > 1) || leads(n) && titles >= 0.2
	}
	for i := 0; i < len(found) && len(twins) < mostTwins; i++ {
		if isTwin(found[i]) {
			twins = append(twins, found[i])
		}
	}
	return twins
}

// closeEnough reports whether a neighbour's text is close enough for a twin, given the query's background.
func (n neighbour) closeEnough(background float64, titlesAlike bool) bool {
	// A few words are easily shared by chance. This bar is 0.75 for two shared terms, 0.48 for five and 0.35 for eighteen.
	beyondChance := 0.3 + 0.9/float64(max(n.shared, 1))
	// A subject with many tickets has many look-alikes, from which a twin must stand out.
	standsOut := 3 * background
	if titlesAlike {
		return n.text >= max(beyondChance, min(standsOut, 0.7))
	}
	// The tickets may share nothing but a template.
	return n.text >= max(beyondChance, standsOut, 0.6)
}

// likenesses gives those of the two closest texts, and the background: that of the closest text after the possible twins.
func likenesses(found []neighbour) (first, second, background float64) {
	var texts [twinCandidates]float64
	for i, n := range found {
		texts[i] = n.text
	}
	slices.Sort(texts[:])
	slices.Reverse(texts[:])
	return texts[0], texts[1], texts[mostTwins]
}

var subtaskType = regexp.MustCompile(`(?i)^(?:sub|sous|unter|podzad|подзад)`)

// splitOnPurpose reports whether one ticket is part of the other, or they are steps of different stories, such as two named "Code review".
func splitOnPurpose(a, b *protocol.Ticket) bool {
	return a.Parent == b.Key || b.Parent == a.Key ||
		a.Parent != b.Parent && subtaskType.MatchString(a.Type) && subtaskType.MatchString(b.Type)
}

// differInNumbers reports whether two titles that are not the same would be so without their numbers, as "Release 2" and "Release 2.1" would.
func differInNumbers(a, b string) bool {
	return strings.ContainsFunc(a, unicode.IsDigit) && strings.ContainsFunc(b, unicode.IsDigit) && strings.EqualFold(letters(a), letters(b))
}

func letters(title string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsLetter(r) {
			return -1
		}
		return r
	}, opening(title))
}

// hasSeries reports whether the neighbours have two different variants of a title, as with "Translate into French", "into German"
// and "into Polish". A single variant may well be a twin that uses a synonym.
func (x *index) hasSeries(title []term, found []neighbour) bool {
	var first term
	for _, n := range found {
		if other := x.documents[n.place].title; other != first && isVariant(title, x.split(x.corpus[n.place].Title)) {
			if first != 0 {
				return true
			}
			first = other
		}
	}
	return false
}

// isVariant reports whether two titles differ only in one stretch, which is at most half of each.
func isVariant(a, b []term) bool {
	whole := len(a)
	for len(a) > 0 && len(b) > 0 && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	for len(a) > 0 && len(b) > 0 && a[len(a)-1] == b[len(b)-1] {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	return min(len(a), len(b)) > 0 && max(len(a), len(b)) <= whole-len(a)
}
