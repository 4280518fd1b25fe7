package similar

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// A term is the hash of a word. Hashes need no dictionary, which would outgrow the index in an export full of ids.
type term uint32

const termBits = 22

// hash is FNV-1a, with a last multiplication that spreads the final letter over the high bits.
func hash[T rune | term](parts []T) term {
	sum := uint64(14695981039346656037)
	for _, part := range parts {
		sum = (sum ^ uint64(part)) * 1099511628211
	}
	return term(sum * 0x9E3779B97F4A7C15 >> (64 - termBits))
}

// A class says what part a character plays in a word.
type class uint8

const (
	separator class = iota
	lower
	upper
	digit
	// unspaced is for the scripts that put no spaces between words, or that join particles to their words.
	unspaced
)

var unspacedScripts = []*unicode.RangeTable{
	unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul, unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar,
}

func classOf(r rune) class {
	switch {
	case 'a' <= r && r <= 'z':
		return lower
	case unicode.IsUpper(r):
		return upper
	case unicode.IsDigit(r):
		return digit
	case r < utf8.RuneSelf:
		return separator
	case r == 'ー' || r >= 'ก' && unicode.In(r, unspacedScripts...):
		return unspaced
	case unicode.IsLetter(r) || unicode.IsMark(r):
		return lower
	}
	return separator
}

// A splitter cuts texts into terms, and reuses its buffers from one text to the next.
type splitter struct {
	terms []term
	// word is the word being read, in lower case. If it is an identifier such as readFile2, its last part starts at part.
	word []rune
	part int
}

// Only the start of a text is read. People say what a ticket is about first, and paste their logs afterwards.
const (
	bytesRead = 4 << 10
	termsRead = 256
)

func opening(text string) string { return text[:min(len(text), bytesRead)] }

// split gives the first terms of a text, in order. The result is valid until the next call.
func (s *splitter) split(text string) []term {
	s.terms = s.terms[:0]
	before := separator
	text = norm.NFKC.String(opening(text))
	for i, r := range text {
		now := classOf(r)
		switch {
		case now == separator || (now == unspaced) != (before == unspaced):
			s.endWord(before)
		case (now == digit) != (before == digit), now == upper && (before == lower || startsLower(text[i+1:])):
			s.endPart()
		}
		if r >= utf8.RuneSelf && (now == lower || now == upper) {
			r = withoutAccent(r, text[i:])
		}
		if before = now; now != separator {
			s.word = append(s.word, unicode.ToLower(r))
		}
	}
	s.endWord(before)
	return s.terms[:min(len(s.terms), termsRead)]
}

// startsLower asks for two small letters, so that HTTPServer is split and URLs is not.
func startsLower(text string) bool {
	return len(text) > 1 && 'a' <= min(text[0], text[1]) && max(text[0], text[1]) <= 'z'
}

// withoutAccent gives the base letter of r, with which the text starts.
func withoutAccent(r rune, text string) rune {
	if parts := norm.NFD.PropertiesString(text).Decomposition(); parts != nil {
		r, _ = utf8.DecodeRune(parts)
	}
	return r
}

func (s *splitter) endPart() {
	if len(s.word) > s.part {
		s.add(s.word[s.part:])
	}
	s.part = len(s.word)
}

func (s *splitter) endWord(last class) {
	switch {
	case len(s.word) == 0:
	case last == unspaced:
		// Pairs of characters stand in for words. A Chinese character also has a meaning of its own.
		for i, r := range s.word {
			if len(s.word) == 1 || unicode.Is(unicode.Han, r) {
				s.terms = append(s.terms, hash(s.word[i:i+1]))
			}
			if i > 0 {
				s.terms = append(s.terms, hash(s.word[i-1:i+1]))
			}
		}
	case s.part > 0:
		s.endPart()
		s.add(s.word)
	default:
		s.add(s.word)
	}
	s.word, s.part = s.word[:0], 0
}

func (s *splitter) add(word []rune) {
	if !stopWords[hash(word)] {
		s.terms = append(s.terms, hash(stem(word)))
	}
}

const (
	shortestStem = 3
	// foreignStem is the length to which a word outside the Latin alphabet is cut, for want of a list of its endings.
	foreignStem = 5
)

// The endings, of English, German and Spanish, are dropped in this order.
var endings = [][]rune{[]rune("ing"), []rune("ed"), []rune("ly"), []rune("ieren"), []rune("en"), []rune("acion"), []rune("ion")}

// stem drops what most often differs between the forms of a word: a plural s, an ending, last vowels and a doubled letter.
func stem(word []rune) []rune {
	switch last := word[len(word)-1]; {
	case unicode.IsDigit(last):
		return word
	case word[0] >= utf8.RuneSelf && !unicode.Is(unicode.Latin, word[0]):
		return word[:min(len(word), foreignStem)]
	case last == 's' && len(word) > shortestStem:
		word = word[:len(word)-1]
	}
	for _, ending := range endings {
		if rest := len(word) - len(ending); rest >= shortestStem && slices.Equal(word[rest:], ending) {
			word = word[:rest]
		}
	}
	for last := len(word) - 1; last >= shortestStem && (strings.ContainsRune("aeiouy", word[last]) || word[last] == word[last-1]); last-- {
		word = word[:last]
	}
	return word
}

// stopWords has the commonest words of some languages, and those of the usual templates. A large export shows by itself which
// words are common, but a few tickets do not.
var stopWords = func() map[term]bool {
	set := map[term]bool{}
	for word := range strings.FieldsSeq(`
		a an the and or but of to in on at for from by with as into is are be been was were it its this that these there i we you they
		my our their so if when then while which can should would will do does has have s t
		want given steps reproduce expected actual acceptance criteria
		el la los las un una y o de del al en con por para que se es como quiero
		um uma e da na em com ao quero
		le les l d une et du des au dans sur pour est je tant veux afin
		der das den dem ein eine und im mit von zu auf fur bei beim ist wird ich als mochte damit
		het een van ik wil dat die voor op bij zijn kan kunnen
		w z sie jako chce aby
		и в на с по для при что как`) {
		set[hash([]rune(word))] = true
	}
	return set
}()
