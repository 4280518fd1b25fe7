package similar

import (
	"cmp"
	"math"
	"slices"
	"time"

	"agentfleet/internal/ticket"
	"agentfleet/protocol"
)

// A posting holds a term, a ticket's place in the corpus and the term's weight in that ticket, from the high bits down.
type posting uint64

func newPosting(e entry, place int) posting {
	return posting(e.term())<<(32+weightBits) | posting(place)<<weightBits | posting(e.weight())
}
func (p posting) term() term  { return term(p >> (32 + weightBits)) }
func (p posting) place() int  { return int(uint32(p >> weightBits)) }
func (p posting) weight() int { return int(p & fullWeight) }

const (
	// keyTerms is the number of terms by which a ticket is indexed and looked up.
	keyTerms = 24
	// A search reads leastReach postings on each side of the query's own, for each key term, and a share of spareReads more.
	// So a sprint is compared with every ticket that shares a key term, while a whole export still takes linear time.
	leastReach = 32
	spareReads = 100_000_000
)

// A document is what the index keeps of a ticket. That of a restricted ticket is empty.
type document struct {
	vector vector
	// title is the hash of all the title's terms, or zero if it has none.
	title term
	// day counts from 1970, and is zero if the ticket has no date.
	day int32
}

// An index finds the neighbours of tickets, one query at a time.
type index struct {
	corpus    []protocol.Ticket
	documents []document
	// postings is sorted.
	postings []posting
	reach    int
	counter
	vocabulary

	// The other fields are buffers. sums is indexed by place, and is all zeros between searches.
	keys    vector
	sums    []int32
	touched []int32
	found   []neighbour
}

func newIndex(corpus []protocol.Ticket, queries int) *index {
	x := &index{
		corpus: corpus, documents: make([]document, len(corpus)), vocabulary: newVocabulary(corpus), sums: make([]int32, len(corpus)),
		reach: leastReach + spareReads/(2*keyTerms*max(queries, 1)),
	}
	postings := 0
	for place, t := range corpus {
		if ticket.Restriction(t) != "" {
			continue
		}
		d := &x.documents[place]
		d.vector = slices.Clone(x.count(t.Title, t.Description))
		if terms := x.split(t.Title); len(terms) > 0 {
			d.title = hash(terms)
		}
		if created, err := time.Parse(time.DateOnly, t.Created); err == nil {
			d.day = int32(created.Unix() / (24 * 60 * 60))
		}
		x.learn(d.vector)
		postings += min(len(d.vector)+1, keyTerms)
	}
	x.postings = make([]posting, 0, postings)
	for place, d := range x.documents {
		x.weigh(d.vector)
		for _, e := range x.keysOf(d) {
			x.postings = append(x.postings, newPosting(e, place))
		}
	}
	slices.Sort(x.postings)
	return x
}

// keysOf gives the heaviest terms that a ticket shares with any other. The whole title is one of them, so that tickets
// with the same title always meet. The result is valid until the next call.
func (x *index) keysOf(d document) vector {
	x.keys = x.keys[:0]
	if d.title != 0 {
		x.keys = append(x.keys, newEntry(d.title, fullWeight))
	}
	for _, e := range d.vector {
		if *x.usesOf(e.term()) > 1 {
			x.keys = append(x.keys, e)
		}
	}
	if len(x.keys) > keyTerms {
		slices.SortFunc(x.keys, func(a, b entry) int { return cmp.Or(b.weight()-a.weight(), int(a.term())-int(b.term())) })
	}
	return x.keys[:min(len(x.keys), keyTerms)]
}

// A neighbour is a ticket that shares words with a query.
type neighbour struct {
	place int
	// text is the cosine of the two tickets' vectors, and score also takes their dates into account.
	text, score float64
	// shared counts the terms that both have.
	shared int
}

// neighbours picks up to limit tickets by their key terms, and then compares them in full. The best score comes first.
// The result is valid until the next call.
func (x *index) neighbours(query, limit int) []neighbour {
	asked := x.documents[query]
	x.touched, x.found = x.touched[:0], x.found[:0]
	for _, e := range x.keysOf(asked) {
		for _, p := range x.around(newPosting(e, query)) {
			if x.sums[p.place()] == 0 {
				x.touched = append(x.touched, int32(p.place()))
			}
			x.sums[p.place()] += int32(1 + p.weight()*e.weight())
		}
	}
	// A candidate's score is at first its sum. Those that cannot make the limit are dropped whenever the buffer is full.
	least := 0.0
	for _, place := range x.touched {
		if sum := float64(x.sums[place]); sum >= least && int(place) != query {
			if x.found = append(x.found, neighbour{place: int(place), score: sum}); len(x.found) == 2*limit {
				x.found = best(x.found, limit)
				least = x.found[limit-1].score + 1
			}
		}
		x.sums[place] = 0
	}
	x.found = best(x.found, limit)
	for i, n := range x.found {
		other := x.documents[n.place]
		text, shared := asked.vector.compare(other.vector)
		x.found[i] = neighbour{n.place, text, score(text, asked.day, other.day), shared}
	}
	return best(x.found, limit)
}

// around gives the postings of the same term that are within reach. Exports are mostly in order of date, so these are of the same period.
func (x *index) around(own posting) []posting {
	at, _ := slices.BinarySearch(x.postings, own)
	near := x.postings[max(at-x.reach, 0):min(at+x.reach, len(x.postings))]
	first, _ := slices.BinarySearch(near, newPosting(newEntry(own.term(), 0), 0))
	end, _ := slices.BinarySearch(near, newPosting(newEntry(own.term(), 0), len(x.corpus)))
	return near[first:end]
}

func best(found []neighbour, limit int) []neighbour {
	slices.SortFunc(found, func(a, b neighbour) int { return cmp.Or(cmp.Compare(b.score, a.score), a.place-b.place) })
	return found[:min(len(found), limit)]
}

// score lowers the likeness of two texts by the time between their tickets, since most duplicates are filed within months. A gap of
// a year about halves a weak likeness. The closer the texts are, the less the dates matter.
func score(text float64, day, otherDay int32) float64 {
	if day == 0 || otherDay == 0 {
		return text
	}
	months := math.Abs(float64(day-otherDay)) / 30
	recency := 1 / math.Sqrt(math.Sqrt(1+months))
	return text * (recency + (1-recency)*text*text)
}
