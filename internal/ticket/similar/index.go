package similar

import (
	"cmp"
	"math"
	"math/bits"
	"slices"

	"agentfleet/internal/ticket"
	"agentfleet/protocol"
)

// An entry holds a term in its high bits, and the term's weight in the rest.
type entry uint32

const (
	weightBits = 32 - termBits
	fullWeight = 1<<weightBits - 1
)

func newEntry(t term, weight int) entry { return entry(t)<<weightBits | entry(min(weight, fullWeight)) }
func (e entry) term() term              { return term(e >> weightBits) }
func (e entry) weight() int             { return int(e & fullWeight) }

// A vector is a ticket's entries in the order of their terms.
type vector []entry

func (v vector) cosine(other vector) float64 {
	sum := 0
	for i, j := 0, 0; i < len(v) && j < len(other); {
		switch a, b := v[i].term(), other[j].term(); {
		case a < b:
			i++
		case a > b:
			j++
		default:
			sum += v[i].weight() * other[j].weight()
			i, j = i+1, j+1
		}
	}
	return min(float64(sum)/(fullWeight*fullWeight), 1)
}

// A posting holds a term, a ticket's place in the corpus and the term's weight there, from the high bits down.
type posting uint64

func newPosting(e entry, place int) posting {
	return posting(e.term())<<(32+weightBits) | posting(place)<<weightBits | posting(e.weight())
}
func (p posting) term() term  { return term(p >> (32 + weightBits)) }
func (p posting) place() int  { return int(uint32(p >> weightBits)) }
func (p posting) weight() int { return int(p & fullWeight) }

const (
	longestText  = 8 << 10
	titleWeight  = 3
	keyTerms     = 24
	postingsRead = 128
)

type index struct {
	vectors  []vector
	postings []posting
	sums     []int32
}

func newIndex(corpus []protocol.Ticket) *index {
	x := &index{vectors: make([]vector, len(corpus)), sums: make([]int32, len(corpus))}
	frequency := make([]int32, 1<<min(bits.Len(uint(len(corpus)))+12, 21))
	mask, total := term(len(frequency)-1), 0
	var s splitter
	var all, counted vector
	for i, t := range corpus {
		if ticket.Restriction(t) != "" {
			continue
		}
		total++
		all, counted = all[:0], counted[:0]
		for _, t := range s.split(t.Title[:min(len(t.Title), longestText)]) {
			all = append(all, newEntry(t, titleWeight))
		}
		for _, t := range s.split(t.Description[:min(len(t.Description), longestText)]) {
			all = append(all, newEntry(t, 1))
		}
		slices.Sort(all)
		for _, e := range all {
			if last := len(counted) - 1; last >= 0 && counted[last].term() == e.term() {
				counted[last] = newEntry(e.term(), counted[last].weight()+e.weight())
			} else {
				counted = append(counted, e)
				frequency[e.term()&mask]++
			}
		}
		x.vectors[i] = slices.Clone(counted)
	}
	var weights []float64
	for i, v := range x.vectors {
		weights, all = weights[:0], all[:0]
		length := 0.0
		for _, e := range v {
			w := (1 + math.Log(float64(e.weight()))) * math.Log(float64(total+1)/float64(min(max(int(frequency[e.term()&mask])-1, 1), total)))
			weights, length = append(weights, w), length+w*w
		}
		for j, e := range v {
			v[j] = newEntry(e.term(), int(math.Round(weights[j]/math.Sqrt(length)*fullWeight)))
			if frequency[e.term()&mask] > 1 {
				all = append(all, v[j])
			}
		}
		slices.SortFunc(all, func(a, b entry) int { return cmp.Or(b.weight()-a.weight(), cmp.Compare(a, b)) })
		for _, e := range all[:min(len(all), keyTerms)] {
			x.postings = append(x.postings, newPosting(e, i))
		}
	}
	slices.Sort(x.postings)
	return x
}

// candidates gives up to limit tickets that share the most weight with the query.
func (x *index) candidates(query, limit int) []int {
	var found []int
	for _, e := range x.vectors[query] {
		at, _ := slices.BinarySearch(x.postings, newPosting(e, query))
		for _, p := range x.postings[max(at-postingsRead, 0):min(at+postingsRead, len(x.postings))] {
			if p.term() == e.term() && p.place() != query {
				if x.sums[p.place()] == 0 {
					found = append(found, p.place())
				}
				x.sums[p.place()] += int32(1 + p.weight()*e.weight())
			}
		}
	}
	slices.SortFunc(found, func(a, b int) int { return cmp.Or(int(x.sums[b]-x.sums[a]), a-b) })
	for _, place := range found {
		x.sums[place] = 0
	}
	return found[:min(len(found), limit)]
}
