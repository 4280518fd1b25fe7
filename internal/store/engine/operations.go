package engine

// Query is one read.
type Query interface{ query() }

// Hash reads the named fields of a hash, or all of them when none is named, into Fields.
type Hash struct {
	Key    string
	Fields []string
}

// Range reads up to Limit members of a sorted set into Members, skipping the first Offset.
type Range struct {
	Key           string
	Offset, Limit int
	Descending    bool
}

// Score reads one member of a sorted set into Members, which stays empty if it is absent.
type Score struct{ Key, Member string }

// Size reads the number of members of a sorted set into Size.
type Size struct{ Key string }

// List reads the items from Start to Stop, both included, into Items. Negative positions count from
// the end, and positions past either end are clamped, as in Redis's LRANGE.
type List struct {
	Key         string
	Start, Stop int
}

func (Hash) query()  {}
func (Range) query() {}
func (Score) query() {}
func (Size) query()  {}
func (List) query()  {}

// Guard is a condition on hash fields, checked before any write.
type Guard interface{ guard() }

// Equal holds when the field exists and has the value.
type Equal struct{ Key, Field, Value string }

// Absent holds when the field does not exist.
type Absent struct{ Key, Field string }

// SumAtMost holds when the integer fields add up to at most Limit. An absent field counts as zero.
type SumAtMost struct {
	Key    string
	Fields []string
	Limit  int64
}

func (Equal) guard()     {}
func (Absent) guard()    {}
func (SumAtMost) guard() {}

// Write is one change. It sees the earlier writes of its transaction.
type Write interface{ write() }

// Set sets a hash field.
type Set struct{ Key, Field, Value string }

// Unset removes a hash field.
type Unset struct{ Key, Field string }

// Increment adds to an integer field. An absent field counts as zero.
type Increment struct {
	Key, Field string
	By         int64
}

// Raise sets an integer field to To, unless it is already higher. An absent field counts as zero.
type Raise struct {
	Key, Field string
	To         int64
}

// Add puts a member in a sorted set, or gives it a new score.
type Add struct {
	Key, Member string
	Score       int64
}

// Remove takes a member out of a sorted set.
type Remove struct{ Key, Member string }

// Move takes up to Limit of the lowest members out of one sorted set and adds them to another with Score. It lets many
// transactions each take the next member of a queue without conflicting.
type Move struct {
	From, To string
	Limit    int
	Score    int64
}

// Append adds an item to the end of a list. When Keep is above zero, only the last Keep items stay.
type Append struct {
	Key, Item string
	Keep      int
}

// Delete removes a key of any kind.
type Delete struct{ Key string }

func (Set) write()       {}
func (Unset) write()     {}
func (Increment) write() {}
func (Raise) write()     {}
func (Add) write()       {}
func (Remove) write()    {}
func (Move) write()      {}
func (Append) write()    {}
func (Delete) write()    {}
