package redact

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	ahocorasick "github.com/BobuSumisu/aho-corasick"
)

// rule finds one kind of credential. A regular expression takes far longer than a search for keywords, so a rule is
// compiled and run only near one of its keywords.
type rule struct {
	kind string
	// keywords are in lower case.
	keywords []string
	// follows, if set, must match the lower-cased text after a keyword. It avoids a search at each use of a common word.
	follows *regexp.Regexp
	// before and after are how many bytes from a keyword a secret may begin.
	before, after int
	// random is set if every secret of this kind passes looksRandom.
	random  bool
	pattern func() *regexp.Regexp
	// group is the part of the pattern that is the secret. Zero means the first that matched, or else the whole.
	group int
	// accept, if set, makes the final decision on a match.
	accept func(match) bool
}

// match is a possible secret, with the text on its line that leads up to it.
type match struct{ lead, secret string }

// nearby covers the name of a setting, and the quotes and spaces up to its value.
const nearby = 64

func lazily(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

// ruleIndex finds the keywords of all rules in one pass.
type ruleIndex struct {
	rules []rule
	trie  *ahocorasick.Trie
	// users lists, for each keyword, the rules that use it.
	users map[string][]int
}

// index is built at the first use, so a command that reads no ticket or file does not pay for it.
var index = sync.OnceValue(func() ruleIndex {
	specific, generic := gitleaksRules()
	// Of two rules that find one secret, the earlier gives the marker its kind.
	x := ruleIndex{rules: slices.Concat(specific, ownRules(), generic), users: map[string][]int{}}
	for i, r := range x.rules {
		for _, keyword := range r.keywords {
			x.users[keyword] = append(x.users[keyword], i)
		}
	}
	x.trie = ahocorasick.NewTrieBuilder().AddStrings(slices.Sorted(maps.Keys(x.users))).Build()
	return x
})

// credentials finds keys, tokens and passwords. The markers of an earlier pass come first, so they keep their kinds.
func credentials(text string) []span {
	x, found := index(), markers(text)
	windows := x.windows(text)
	for _, i := range slices.Sorted(maps.Keys(windows)) {
		for _, w := range windows[i] {
			if r := x.rules[i]; !r.random || looksRandom(text[w.start:w.end]) {
				found = append(found, r.find(text, w)...)
			}
		}
	}
	return found
}

// window is a part of a text that a rule must search.
type window struct{ start, end int }

// windows returns each rule's windows, by the rule's number. One rule's windows do not overlap, so the time is linear.
func (x ruleIndex) windows(text string) map[int][]window {
	lower := []byte(text)
	for i, c := range lower {
		if isUpper(c) {
			lower[i] = c + 'a' - 'A'
		}
	}
	windows := map[int][]window{}
	x.trie.Walk(lower, func(last, length, _ int64) bool {
		for _, i := range x.users[string(lower[last-length+1:last+1])] {
			if follows := x.rules[i].follows; follows != nil && !follows.Match(lower[last+1:min(int(last)+1+nearby, len(lower))]) {
				continue
			}
			start, end := max(int(last-length)+1-x.rules[i].before, 0), min(int(last)+1+x.rules[i].after, len(text))
			own := windows[i]
			if len(own) == 0 || own[len(own)-1].end < start {
				own = append(own, window{start, start})
				windows[i] = own
			}
			if w := &own[len(own)-1]; w.end < end {
				w.end = wordEnd(text, end)
			}
		}
		return true
	})
	return windows
}

func wordEnd(text string, at int) int {
	for at < len(text) && text[at] > ' ' {
		at++
	}
	return at
}

func (r rule) find(text string, w window) (found []span) {
	reached := 0
	for _, groups := range r.pattern().FindAllStringSubmatchIndex(text[w.start:w.end], -1) {
		start, end := r.secretOf(groups)
		start, end = start+w.start, end+w.start
		if end <= reached {
			// The last match was extended over this one.
			continue
		}
		// A token may be longer now than when its rule was written. A final full stop belongs to the sentence.
		for end < w.end && isAlphanumeric(text[end-1]) && isAlphanumeric(text[end]) {
			end++
		}
		reached = end
		secret := strings.TrimRight(text[start:end], ".")
		lead := text[max(start-nearby, 0):start]
		lead = lead[strings.LastIndexByte(strings.TrimRight(lead, " \t\r\n"), '\n')+1:]
		if secret != "" && (!r.random || looksRandom(secret)) && (r.accept == nil || r.accept(match{lead, secret})) {
			found = append(found, span{start, start + len(secret), r.kind})
		}
	}
	return found
}

func (r rule) secretOf(groups []int) (start, end int) {
	for i := max(r.group, 1); 2*i < len(groups); i++ {
		if groups[2*i] < groups[2*i+1] {
			return groups[2*i], groups[2*i+1]
		}
	}
	return groups[0], groups[1]
}
