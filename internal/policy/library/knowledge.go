package library

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"
	"unicode"

	"agentfleet/protocol"
)

const (
	knowledgeHeading = "\n\n# Knowledge\n\nThese passages of the team's notes may bear on the task."
	// saturation and lengthWeight are BM25's usual k1 and b.
	saturation, lengthWeight = 1.2, 0.75
	// leastShare is the share of the best score that a passage needs, so that one chance word does not select it.
	leastShare = 0.25
)

var commonWords = strings.Fields(`a about after all also an and any are as at be been before but by can could do does for from
	get had has have how i if in into is it its may more must no not of on one only or our out should so some than that the their
	them then there these they this to up us was we were what when where which while who why will with would you your`)

type posting struct {
	passage int
	weight  float64
}

// passageIndex holds each term's BM25 weight in the passages that have it.
type passageIndex struct {
	all      []protocol.Passage
	postings map[string][]posting
}

func indexPassages(passages []protocol.Passage) passageIndex {
	x := passageIndex{all: passages, postings: map[string][]posting{}}
	lengths, total := make([]float64, len(passages)), 0.0
	for i, passage := range passages {
		_, about, _ := strings.Cut(passage.Source, "knowledge/")
		for term, count := range terms(strings.Replace(about, ".md", "", 1) + " " + passage.Text) {
			x.postings[term] = append(x.postings[term], posting{i, count})
			lengths[i] += count
		}
		total += lengths[i]
	}
	count := float64(len(passages))
	for _, postings := range x.postings {
		found := float64(len(postings))
		rarity := math.Log(1 + (count-found+0.5)/(found+0.5))
		for i, p := range postings {
			norm := 1 - lengthWeight + lengthWeight*lengths[p.passage]*count/total
			postings[i].weight = rarity * p.weight * (saturation + 1) / (p.weight + saturation*norm)
		}
	}
	return x
}

// terms counts a text's words. Scripts written without spaces count by pairs of characters.
func terms(text string) map[string]float64 {
	counts := map[string]float64{}
	for word := range strings.FieldsFuncSeq(strings.ToLower(text), func(r rune) bool { return !unicode.In(r, unicode.L, unicode.N, unicode.M) }) {
		switch {
		case strings.ContainsFunc(word, func(r rune) bool { return unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai) }):
			runes := []rune(word)
			for i := range len(runes) - 1 {
				counts[string(runes[i:i+2])]++
			}
		case len(word) > 1 && !slices.Contains(commonWords, word):
			counts[strings.TrimSuffix(word, "s")]++
		}
	}
	return counts
}

// Knowledge gives the passages most relevant to a subject, best first, as text of at most KnowledgeBytes
// that follows a system prompt.
func (x *Index) Knowledge(subject Subject) string {
	if len(x.passages.all) == 0 {
		return ""
	}
	scores, best := map[int]float64{}, 0.0
	// Sums are made in one order, so that the same subject always gives the same prompt.
	for _, term := range slices.Sorted(maps.Keys(terms(subject.headline + "\n" + subject.body))) {
		for _, p := range x.passages.postings[term] {
			scores[p.passage] += p.weight
			best = max(best, scores[p.passage])
		}
	}
	if best == 0 {
		return ""
	}
	maps.DeleteFunc(scores, func(_ int, score float64) bool { return score < best*leastShare })
	text := knowledgeHeading
	for _, i := range slices.SortedFunc(maps.Keys(scores), func(a, b int) int { return cmp.Or(cmp.Compare(scores[b], scores[a]), a-b) }) {
		passage := "\n\n## " + x.passages.all[i].Source + "\n\n" + x.passages.all[i].Text
		if len(text)+len(passage) > KnowledgeBytes {
			break
		}
		text += passage
	}
	return text
}
