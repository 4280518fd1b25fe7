package wording

import "strings"

// phrases is a set of phrases, held as a tree of their words so that a look-up costs the same however many there are.
type phrases struct {
	next map[string]*phrases
	ends bool
}

// gather makes one set of the same list of every language.
func gather(list func(language) string) *phrases {
	set := &phrases{}
	for _, l := range languages {
		set.addList(list(l))
	}
	return set
}

func (p *phrases) addList(list string) *phrases {
	for phrase := range strings.SplitSeq(list, ",") {
		if parts := strings.Fields(Plain(phrase)); len(parts) > 0 {
			p.add(parts)
		}
	}
	return p
}

func (p *phrases) add(parts []string) {
	if len(parts) == 0 {
		p.ends = true
		return
	}
	choices, optional := strings.CutSuffix(parts[0], "?")
	if optional {
		p.add(parts[1:])
	}
	if p.next == nil {
		p.next = map[string]*phrases{}
	}
	for choice := range strings.SplitSeq(choices, "|") {
		if p.next[choice] == nil {
			p.next[choice] = &phrases{}
		}
		p.next[choice].add(parts[1:])
	}
}

// starts gives the number of words in the longest phrase that the words start with, or 0.
func (p *phrases) starts(words []word) (length int) {
	for i, w := range words {
		if p = p.next[w.plain]; p == nil {
			break
		}
		if p.ends {
			length = i + 1
		}
	}
	return length
}

// is reports whether the words are one phrase and no more.
func (p *phrases) is(words []word) bool { return len(words) > 0 && p.starts(words) == len(words) }

// in reports whether a phrase stands anywhere among the words.
func (p *phrases) in(words []word) bool {
	for i := range words {
		if p.starts(words[i:]) > 0 {
			return true
		}
	}
	return false
}

// covers reports whether the words hold nothing but phrases and numbers.
func (p *phrases) covers(words []word) bool {
	for len(words) > 0 {
		length := p.starts(words)
		if length == 0 && !words[0].number() {
			return false
		}
		words = words[max(1, length):]
	}
	return true
}

// before gives the last few words of the clause that come before words[i].
func before(words []word, i, most int) []word {
	from := i
	for from > max(0, i-most) && !words[from].opens && !strings.Contains(words[from-1].after, ",") {
		from--
	}
	return words[from:i]
}
