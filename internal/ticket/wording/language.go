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

// commonWords gives the known languages that use a word, by its plain form.
var commonWords = func() map[string]languageSet {
	words := map[string]languageSet{}
	separators := strings.NewReplacer(",", " ", "|", " ", "?", " ")
	for i, l := range languages {
		lists := []string{l.common, l.generic, l.actions, l.criteriaNames, l.stepsNames, l.otherHeadings, l.expectations, l.given, l.when, l.then}
		for w := range strings.FieldsSeq(separators.Replace(Plain(strings.Join(lists, " ")))) {
			words[w] |= 1 << i
		}
	}
	return words
}()

var otherWords, otherEndings = setOf(otherCommon), setOf(otherCommonEndings)

// endings gives the known languages in which an ending is typical.
var endings = func() map[string]languageSet {
	sets := map[string]languageSet{}
	for i, l := range languages {
		for ending := range strings.FieldsSeq(l.endings) {
			sets[ending] |= 1 << i
		}
	}
	return sets
}()

func setOf(list string) map[string]bool {
	set := map[string]bool{}
	for w := range strings.FieldsSeq(list) {
		set[w] = true
	}
	return set
}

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
	// A word or two, such as a product's name, may belong to no language.
	return (all.best() > 0 || all.words <= 2) && all.known() && body.known()
}

// evidence counts the words of some prose by what they say about its language.
type evidence struct {
	words int
	// typical and strange count the words that speak for each known language, and against it.
	typical, strange [len(languages)]int
}

func (e *evidence) add(more evidence) {
	e.words += more.words
	for i := range languages {
		e.typical[i] += more.typical[i]
		e.strange[i] += more.strange[i]
	}
}

func (e *evidence) best() int { return slices.Max(e.typical[:]) }

// foreign counts the words that are strange to the known language that the prose is most like.
func (e *evidence) foreign() int {
	fewest := e.words
	for i, count := range e.typical {
		if count == e.best() || count > 1 && 3*count >= 2*e.best() {
			fewest = min(fewest, e.strange[i])
		}
	}
	return fewest
}

// known asks that one word in four is typical of a known language, and that few are foreign.
func (e *evidence) known() bool {
	// Terse prose may have no typical word at all. It also has no room to hide criteria in.
	const terse = 5
	return 4*e.foreign() <= e.best() && 4*e.best() >= e.words-terse
}

func weigh(l line) (e evidence) {
	if l.code {
		return e
	}
	for i, w := range l.words {
		if w.literal || l.identifier(i) {
			continue
		}
		typical, strange := judge(w)
		weight := 1
		switch first, size := utf8.DecodeRuneInString(w.raw); {
		case typical == 0 && unicode.IsUpper(first) && !w.opens && unicode.Is(unicode.Latin, first):
			// The word may be the name of a person or a place.
			continue
		case size > 2:
			// The scripts of East Asia put few spaces between their words, which are about two characters long.
			weight = (utf8.RuneCountInString(w.raw) + 1) / 2
		}
		e.words += weight
		for n := range languages {
			e.typical[n] += int(typical >> n & 1)
			e.strange[n] += int(strange>>n&1) * weight
		}
	}
	return e
}

// judge gives the known languages that a word speaks for, and those that it speaks against. A word of one known
// language does not speak against the rest, because teams mix them.
func judge(w word) (typical, strange languageSet) {
	lower, spelled := strings.ToLower(w.raw), spelledIn(w)
	typical = commonWords[w.plain] & spelled
	if otherWords[lower] {
		if lower != w.plain {
			// Catalan's "és" is not Spanish's "es".
			typical = 0
		}
		return typical, everyLanguage &^ typical
	}
	const longestEnding, shortestStem = 6, 3
	for from := max(shortestStem, len(lower)-longestEnding); typical == 0 && from < len(lower); from++ {
		if otherEndings[lower[from:]] {
			return 0, everyLanguage
		}
		typical = endings[lower[from:]] & spelled
	}
	if typical != 0 {
		return typical, 0
	}
	return 0, everyLanguage &^ spelled
}

// identifier reports whether words[i] is a number, an acronym or part of a name in code, which any language may hold.
func (l line) identifier(i int) bool {
	w := l.words[i]
	if len(w.raw) == 1 && w.after == "-" {
		return true
	}
	if !ascii(w.raw) {
		return false
	}
	joins := func(gap string) bool { return len(gap) == 1 && strings.ContainsAny(gap, `./_=@:\`) }
	if strings.ContainsAny(w.raw, digits) || i > 0 && joins(l.words[i-1].after) || i+1 < len(l.words) && joins(w.after) {
		return true
	}
	const longestAcronym = 5
	if w.shouted() {
		return len(w.raw) <= longestAcronym && commonWords[w.plain] == 0
	}
	return strings.ContainsFunc(w.raw[1:], unicode.IsUpper)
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
