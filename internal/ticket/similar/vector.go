package similar

import (
	"math"
	"math/bits"
	"slices"

	"agentfleet/protocol"
)

// An entry holds a term in its high bits and the term's weight in the rest, so that a vector takes less room than its text.
type entry uint32

const (
	weightBits = 32 - termBits
	fullWeight = 1<<weightBits - 1
)

func newEntry(t term, weight int) entry { return entry(t)<<weightBits | entry(min(weight, fullWeight)) }
func (e entry) term() term              { return term(e >> weightBits) }
func (e entry) weight() int             { return int(e & fullWeight) }

// A vector has one entry for each term of a text, in the order of the terms.
type vector []entry

// compare gives the cosine of two vectors that a vocabulary has weighed, and the number of terms that they share.
func (v vector) compare(other vector) (cosine float64, shared int) {
	sum := 0
	for i, j := 0, 0; i < len(v) && j < len(other); {
		switch a, b := v[i].term(), other[j].term(); {
		case a < b:
			i++
		case a > b:
			j++
		default:
			sum += v[i].weight() * other[j].weight()
			i, j, shared = i+1, j+1, shared+1
		}
	}
	return min(float64(sum)/(fullWeight*fullWeight), 1), shared
}

const (
	// once is the weight of a description's first word. A word that has halfway terms before it weighs half as much.
	once    = 100
	halfway = 100
	inTitle = 2 * once
)

// A counter turns tickets into vectors of term frequencies, and reuses its buffers from one ticket to the next.
type counter struct {
	splitter
	uses, counted vector
}

// count gives a ticket's vector. Repeating a word in the description adds less and less, and in the title nothing.
// The result is valid until the next call.
func (c *counter) count(title, description string) vector {
	c.uses, c.counted = c.uses[:0], c.counted[:0]
	for _, t := range c.split(title) {
		c.uses = append(c.uses, newEntry(t, inTitle))
	}
	for i, t := range c.split(description) {
		c.uses = append(c.uses, newEntry(t, once*halfway/(halfway+i)))
	}
	slices.Sort(c.uses)
	for rest := c.uses; len(rest) > 0; {
		t, titled, described := rest[0].term(), 0, 0
		for ; len(rest) > 0 && rest[0].term() == t; rest = rest[1:] {
			if rest[0].weight() == inTitle {
				titled = inTitle
			} else {
				described += rest[0].weight()
			}
		}
		if described > once {
			described = int(once * (1 + math.Log(float64(described)/once)))
		}
		c.counted = append(c.counted, newEntry(t, titled+described))
	}
	return c.counted
}

// A vocabulary knows how many tickets use each term.
type vocabulary struct {
	tickets int
	// uses is indexed by a term's low bits. It is large enough that few terms share a count.
	uses    []int32
	weights []float64
}

func newVocabulary(corpus []protocol.Ticket) vocabulary {
	return vocabulary{uses: make([]int32, 1<<min(bits.Len(uint(len(corpus)))+14, termBits-1))}
}

func (v *vocabulary) usesOf(t term) *int32 { return &v.uses[int(t)&(len(v.uses)-1)] }

func (v *vocabulary) learn(counted vector) {
	v.tickets++
	for _, e := range counted {
		*v.usesOf(e.term())++
	}
}

// weigh turns term frequencies into TF-IDF weights of unit length, in place.
func (v *vocabulary) weigh(counted vector) vector {
	v.weights = v.weights[:0]
	squares := 0.0
	for _, e := range counted {
		// One use is not counted. Otherwise, among few tickets, a word would lose its weight just because two twins share it.
		others := min(max(int(*v.usesOf(e.term()))-1, 1), v.tickets)
		weight := float64(e.weight()) * math.Log(float64(v.tickets+1)/float64(others))
		v.weights, squares = append(v.weights, weight), squares+weight*weight
	}
	scale := fullWeight / math.Sqrt(squares)
	for i, e := range counted {
		counted[i] = newEntry(e.term(), int(math.Round(v.weights[i]*scale)))
	}
	return counted
}
