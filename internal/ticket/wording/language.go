package wording

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// languageSet has a bit for each of the known languages, in their order.
type languageSet uint16

const everyLanguage = languageSet(1)<<len(languages) - 1

// commonWords gives the known languages that use a word. A word that only other languages use has the empty set.
var commonWords = func() map[string]languageSet {
	words := map[string]languageSet{}
	for w := range strings.FieldsSeq(plain(otherCommon)) {
		words[w] = 0
	}
	separators := strings.NewReplacer(",", " ", "|", " ", "?", " ")
	for i, l := range languages {
		lists := []string{l.common, l.generic, l.actions, l.criteriaNames, l.stepsNames, l.otherHeadings, l.expectations, l.given, l.when, l.then}
		for w := range strings.FieldsSeq(separators.Replace(plain(strings.Join(lists, " ")))) {
			words[w] |= 1 << i
		}
	}
	return words
}()

// Known reports whether a ticket is in languages whose wording this package knows. One line in another language is
// enough to say no, because that line may be what a rule looks for.
func Known(title, description Text) bool {
	var all, body evidence
	for n, l := range slices.Concat(title.lines, description.lines) {
		e := weigh(l)
		if e.foreign() > 1 && e.foreign() > e.best() {
			return false
		}
		all.add(e)
		if n >= len(title.lines) {
			body.add(e)
		}
	}
	return all.known() && body.known()
}

// evidence counts the words of some prose by what they say about its language.
type evidence struct {
	words int
	// common counts each known language's common words, and misspelled the words that it has no letters for.
	common, misspelled [len(languages)]int
	// other counts the words that are common only in other languages, or that end as theirs do.
	other int
}

func (e *evidence) add(more evidence) {
	e.words += more.words
	e.other += more.other
	for i := range languages {
		e.common[i] += more.common[i]
		e.misspelled[i] += more.misspelled[i]
	}
}

func (e *evidence) best() int { return slices.Max(e.common[:]) }

// foreign counts the words that belong to none of the languages that the prose seems to be in.
func (e *evidence) foreign() int {
	fewest := e.words
	for i, count := range e.common {
		if count == e.best() || count > 1 && 2*count >= e.best() {
			fewest = min(fewest, e.misspelled[i])
		}
	}
	return e.other + fewest
}

func (e *evidence) known() bool {
	// Terse prose may have no common word at all. It also has no room to hide criteria in.
	const terse = 5
	return 4*e.foreign() <= e.best() && 4*e.best() >= e.words-terse
}

func weigh(l line) (e evidence) {
	if l.code {
		return e
	}
	for i, w := range l.words {
		spelled := spelledIn(w)
		if w.literal || spelled != 0 && l.identifier(i) {
			continue
		}
		users, listed := commonWords[w.plain]
		weight := 1
		switch first, size := utf8.DecodeRuneInString(w.raw); {
		case users&spelled != 0:
		case unicode.IsUpper(first) && !w.opens && unicode.Is(unicode.Latin, first):
			// The word may be the name of a person or a place.
			continue
		case size > 2:
			// The scripts of East Asia put few spaces between their words, which are about two characters long.
			weight = (utf8.RuneCountInString(w.raw) + 1) / 2
		case spelled != 0 && (listed && users == 0 || !listed && hasOtherEnding(w.plain)):
			e.other++
			spelled = everyLanguage
		}
		e.count(weight, users&spelled, spelled)
	}
	return e
}

func (e *evidence) count(weight int, users, spelled languageSet) {
	e.words += weight
	for i := range languages {
		if users&(1<<i) != 0 {
			e.common[i]++
		} else if users == 0 && spelled&(1<<i) == 0 {
			e.misspelled[i] += weight
		}
	}
}

// identifier reports whether words[i] is a number, an acronym or part of a name in code, which any language may hold.
func (l line) identifier(i int) bool {
	w := l.words[i]
	joins := func(gap string) bool { return len(gap) == 1 && strings.Contains("./_=@:\\", gap) }
	if strings.ContainsAny(w.raw, digits) || i > 0 && joins(l.words[i-1].after) || i+1 < len(l.words) && joins(w.after) {
		return true
	}
	const longestAcronym = 5
	if w.shouted() {
		return len(w.raw) <= longestAcronym && commonWords[w.plain] == 0
	}
	return strings.ContainsFunc(w.raw[1:], unicode.IsUpper) && ascii(w.raw)
}

// spelledIn gives the known languages that have all of the word's letters.
func spelledIn(w word) languageSet {
	set := everyLanguage
	for _, r := range w.raw {
		if r < utf8.RuneSelf {
			continue
		}
		for i := range languages {
			if !strings.ContainsRune(languages[i].letters, unicode.ToLower(r)) {
				set &^= 1 << i
			}
		}
	}
	return set
}

func hasOtherEnding(plain string) bool {
	return slices.ContainsFunc(otherEndings, func(ending string) bool { return len(plain) > len(ending)+1 && strings.HasSuffix(plain, ending) })
}
