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

func hash(word []rune) term {
	sum := uint64(14695981039346656037)
	for _, r := range word {
		sum = (sum ^ uint64(r)) * 1099511628211
	}
	return term(sum * 0x9E3779B97F4A7C15 >> (64 - termBits))
}

type class uint8

const (
	separator class = iota
	lower
	upper
	digit
	// unspaced is for the letters of scripts that put no spaces between words, or that join particles to them.
	unspaced
	accent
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
	case 0x300 <= r && r <= 0x36F:
		return accent
	case !unicode.IsLetter(r) && !unicode.IsMark(r):
		return separator
	case r == 'ー' || r >= 0xE00 && unicode.In(r, unspacedScripts...):
		return unspaced
	}
	return lower
}

// A splitter cuts texts into terms, and reuses its buffers from one text to the next.
type splitter struct {
	terms []term
	// word is the run of letters being read, in lower case. Its last part, as of camelCase, starts at part.
	word []rune
	part int
}

// split gives the terms of a text, in order. The result is valid until the next call.
func (s *splitter) split(text string) []term {
	s.terms = s.terms[:0]
	before := separator
	text = norm.NFKD.String(text)
	for i, r := range text {
		now := classOf(r)
		switch {
		case now == accent:
			continue
		case now == separator || (now == unspaced) != (before == unspaced):
			s.endWord(before)
		case (now == digit) != (before == digit), now == upper && (before == lower || before == upper && startsLower(text[i+1:])):
			s.endPart()
		}
		if before = now; now != separator {
			s.word = append(s.word, unicode.ToLower(r))
		}
	}
	s.endWord(before)
	return s.terms
}

func startsLower(text string) bool {
	return len(text) > 1 && 'a' <= min(text[0], text[1]) && max(text[0], text[1]) <= 'z'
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
		for i := range max(len(s.word)-1, 1) {
			s.terms = append(s.terms, hash(s.word[i:min(i+2, len(s.word))]))
		}
	case s.part > 0:
		s.endPart()
		s.terms = append(s.terms, hash(s.word))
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

var suffixes = [][]rune{[]rune("ing"), []rune("ed"), []rune("es"), []rune("s"), []rune("e")}

func stem(word []rune) []rune {
	for _, suffix := range suffixes {
		if rest := len(word) - len(suffix); rest >= 3 && slices.Equal(word[rest:], suffix) {
			word = word[:rest]
			break
		}
	}
	return word
}

var stopWords = func() map[term]bool {
	set := map[term]bool{}
	for word := range strings.FieldsSeq(`a an the and or of to in on at for from by with as is are be was were it its this that i we you so if when`) {
		set[hash([]rune(word))] = true
	}
	return set
}()
