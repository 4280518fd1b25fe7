package local

import (
	"hash/crc32"
	"iter"
	"math/bits"
	"slices"

	"agentfleet/internal/store/engine"
)

// set is a sorted set, kept as a counted skip list so that its size and the member at any offset are found without walking it.
//
// Level 0 has a row for each member, named by its sort key: score, then name. About one sort key in 32 is also on the level
// above. There, a row is the last member of a span, and holds the span's size. A row at endSortKey ends the last span.
type set struct {
	rows Rows
	key  string
}

const (
	levelTags = "0123"
	topLevel  = len(levelTags) - 1
	levelBits = 5
	// endSortKey sorts after every sort key, because scores are far from filling 64 bits.
	endSortKey = "\xff"
)

func levelTag(level int) string { return levelTags[level : level+1] }

// height is the highest level that a sort key is on. It is derived from the key, so it need not be stored.
func height(sortKey string) int {
	return min(bits.TrailingZeros32(crc32.ChecksumIEEE([]byte(sortKey)))/levelBits, topLevel)
}

// after is the lowest name above sortKey.
func after(sortKey string) string { return sortKey + "\x00" }

// spans yields a level's sort keys, starting at from, each with the number of members in its span.
func (s set) spans(level int, from string) iter.Seq2[string, int64] {
	return func(yield func(string, int64) bool) {
		for sortKey, value := range tagged(s.rows, s.key, levelTag(level), from) {
			count := int64(1)
			if level > 0 {
				count = decode(value)
			}
			if !yield(sortKey, count) {
				return
			}
		}
	}
}

// spanAt returns the span that contains a sort key.
func (s set) spanAt(level int, sortKey string) (last string, count int64) {
	for last, count := range s.spans(level, sortKey) {
		return last, count
	}
	return endSortKey, 0
}

// setSpan keeps no empty span, so an empty set has no rows.
func (s set) setSpan(level int, last string, count int64) {
	if count == 0 {
		s.rows.Delete(s.key, levelTag(level)+last)
		return
	}
	s.rows.Put(s.key, levelTag(level)+last, encode(count))
}

func (s set) score(member string) (int64, bool) {
	value, ok := s.rows.Get(s.key, tagMember+member)
	if !ok {
		return 0, false
	}
	return decode(value), true
}

func (s set) size() (total int64) {
	for _, count := range s.spans(topLevel, "") {
		total += count
	}
	return total
}

func (s set) add(member string, score int64) {
	s.remove(member)
	sortKey := encode(score) + member
	s.rows.Put(s.key, tagMember+member, encode(score))
	s.rows.Put(s.key, levelTag(0)+sortKey, "")
	for level, tall := 1, height(sortKey); level <= topLevel; level++ {
		last, count := s.spanAt(level, sortKey)
		if level > tall {
			s.setSpan(level, last, count+1)
			continue
		}
		var behind int64
		for lower, n := range s.spans(level-1, after(sortKey)) {
			if lower > last {
				break
			}
			behind += n
		}
		s.setSpan(level, sortKey, count+1-behind)
		s.setSpan(level, last, behind)
	}
}

func (s set) remove(member string) {
	score, ok := s.score(member)
	if !ok {
		return
	}
	sortKey := encode(score) + member
	s.rows.Delete(s.key, tagMember+member)
	s.rows.Delete(s.key, levelTag(0)+sortKey)
	for level := 1; level <= topLevel; level++ {
		last, count := s.spanAt(level, sortKey)
		if last == sortKey {
			s.setSpan(level, sortKey, 0)
			next, behind := s.spanAt(level, sortKey)
			last, count = next, count+behind
		}
		s.setSpan(level, last, count-1)
	}
}

func (s set) ascending(offset, limit int64) []engine.Member {
	if limit <= 0 {
		return nil
	}
	from := ""
	for level := topLevel; level >= 0 && offset > 0; level-- {
		for last, count := range s.spans(level, from) {
			if count > offset {
				break
			}
			from, offset = after(last), offset-count
		}
	}
	var members []engine.Member
	for sortKey := range s.spans(0, from) {
		members = append(members, engine.Member{Name: sortKey[numberBytes:], Score: decode(sortKey)})
		if int64(len(members)) == limit {
			break
		}
	}
	return members
}

func (s set) descending(offset, limit int64) []engine.Member {
	end := s.size() - offset
	limit = min(limit, end)
	members := s.ascending(end-limit, limit)
	slices.Reverse(members)
	return members
}
