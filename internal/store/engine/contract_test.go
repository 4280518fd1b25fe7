package engine_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	. "agentfleet/internal/store/engine" //nolint:revive // Nearly every line of the suite names an engine operation.
	"agentfleet/internal/store/engine/check"
)

func TestHashes(t *testing.T) {
	onEveryEngine(t, func(s subject) {
		s.expect(Hash{"h", nil}, fields())
		s.write(Set{"h", "text", "naïve\x00\xff\r\n"}, Set{"h", "empty", ""}, Set{"h", "gone", "x"}, Unset{"h", "gone"}, Set{"h2", "other", "y"})
		s.expect(Hash{"h", nil}, fields("text", "naïve\x00\xff\r\n", "empty", ""))
		s.expect(Hash{"h", []string{"empty", "gone"}}, fields("empty", ""))

		s.write(Increment{"n", "sum", 5}, Increment{"n", "sum", -7}, Raise{"n", "peak", 3}, Raise{"n", "peak", 2}, Raise{"n", "low", -1})
		s.expect(Hash{"n", nil}, fields("sum", "-2", "peak", "3"))
	})
}

func TestSortedSets(t *testing.T) {
	onEveryEngine(t, func(s subject) {
		s.write(Add{"s", "b", 1}, Add{"s", "a", 1}, Add{"s", "z", 9}, Add{"s", "z", -4}, Add{"s", "gone", 0}, Remove{"s", "gone"})
		a, b, z := Member{"a", 1}, Member{"b", 1}, Member{"z", -4}
		s.expect(Range{Key: "s", Limit: math.MaxInt}, members(z, a, b))
		s.expect(Range{Key: "s", Offset: 1, Limit: 1}, members(a))
		s.expect(Range{Key: "s", Limit: 2, Descending: true}, members(b, a))
		s.expect(Range{Key: "s"}, members())
		s.expect(Range{Key: "s", Offset: math.MaxInt, Limit: math.MaxInt}, members())
		s.expect(Score{"s", "z"}, members(z))
		s.expect(Score{"s", "gone"}, members())
		s.expect(Size{"s"}, Answer{Size: 3})

		if moved := s.write(Move{"s", "t", 2, 7}, Move{"s", "t", 0, 8}, Move{"s", "t", 5, 6}).Moved; !slices.Equal(moved, []string{"z", "a", "b"}) {
			s.Errorf("moved %q", moved)
		}
		s.expect(Size{"s"}, Answer{})
		s.expect(Range{Key: "t", Limit: 9}, members(Member{"b", 6}, Member{"a", 7}, Member{"z", 7}))
	})
}

func TestLists(t *testing.T) {
	onEveryEngine(t, func(s subject) {
		s.write(Append{"l", "a", 0}, Append{"l", "", 0}, Append{"l", "c", 0}, Append{"l", "d", 3})
		s.expect(List{"l", 0, -1}, items("", "c", "d"))
		s.expect(List{"l", -2, math.MaxInt}, items("c", "d"))
		s.expect(List{"l", -9, 0}, items(""))
		s.expect(List{"l", 2, 1}, items())
	})
}

func TestAnEmptiedKeyTakesAnotherKind(t *testing.T) {
	onEveryEngine(t, func(s subject) {
		s.write(Set{"k", "f", "v"}, Unset{"k", "f"})
		s.write(Add{"k", "m", 1}, Remove{"k", "m"})
		s.write(Append{"k", "item", 0}, Delete{"k"}, Set{"k", "f", "again"})
		s.expect(Hash{"k", nil}, fields("f", "again"))
	})
}

func TestGuards(t *testing.T) {
	const exact = 1 << 53
	onEveryEngine(t, func(s subject) {
		s.write(Set{"h", "empty", ""}, Increment{"h", "big", exact}, Increment{"h", "one", 1}, Increment{"h", "debt", -exact})
		for i, test := range []struct {
			guard Guard
			holds bool
		}{
			{Equal{"h", "empty", ""}, true},
			{Equal{"h", "missing", ""}, false},
			{Equal{"h", "one", "1.0"}, false},
			{Absent{"h", "empty"}, false},
			{Absent{"nowhere", "empty"}, true},
			{SumAtMost{"h", []string{"big", "missing"}, exact}, true},
			{SumAtMost{"h", []string{"big", "one"}, exact}, false},
			{SumAtMost{"h", []string{"big", "one", "debt"}, 0}, false},
			{SumAtMost{"h", []string{"big", "one", "debt"}, 1}, true},
			{SumAtMost{"h", nil, -1}, false},
		} {
			witness := "witness" + strconv.Itoa(i)
			outcome := s.commit(Txn{Guards: []Guard{Absent{"h", "missing"}, test.guard}, Writes: []Write{Add{witness, "m", 0}}})
			if written := s.ask(Size{witness}).Size == 1; outcome.Applied != test.holds || written != test.holds {
				s.Errorf("%#v: applied %t and written %t, want %t", test.guard, outcome.Applied, written, test.holds)
			}
		}
	})
}

func TestIntegersAreExact(t *testing.T) {
	const odd = 1<<53 - 1
	onEveryEngine(t, func(s subject) {
		s.write(Raise{"h", "peak", odd - 1}, Raise{"h", "peak", odd}, Increment{"h", "sum", -odd}, Add{"s", "m", odd}, Add{"s", "n", -1e15})
		s.expect(Hash{"h", nil}, fields("peak", "9007199254740991", "sum", "-9007199254740991"))
		s.write(Move{"s", "t", 1, -odd})
		s.expect(Score{"s", "m"}, members(Member{"m", odd}))
		s.expect(Range{Key: "t", Limit: 1}, members(Member{"n", -odd}))
	})
}

func TestAMistakeWritesNothing(t *testing.T) {
	onEveryEngine(t, func(s subject) {
		s.write(Set{"hash", "text", "007"}, Append{"list", "item", 0})
		for i, mistake := range []Write{
			Add{"hash", "m", 1},
			Move{"nowhere", "list", 1, 0},
			Increment{"hash", "text", 1},
			Raise{"hash", "text", 1},
			Add{"set", "m", 1<<53 + 1},
			Set{"hash", strings.Repeat("f", check.MaxNameBytes+1), ""},
			Delete{"hash\x00"},
			nil,
		} {
			_, err := s.Commit(s.Context(), Txn{ID: strconv.Itoa(i), Writes: []Write{Set{"witness", "f", "v"}, mistake}})
			if !errors.Is(err, check.ErrInvalid) || errors.Is(err, ErrUnavailable) {
				s.Errorf("%.80v: got %v, want a refusal for good", mistake, err)
			}
		}
		s.expect(Hash{"witness", nil}, fields())
		for _, mistake := range []Query{Size{"hash"}, Range{Key: "list"}, Hash{"list", nil}, Range{Key: "set", Offset: -1}, Size{"set\x00"}} {
			if _, err := s.Read(s.Context(), mistake); !errors.Is(err, check.ErrInvalid) {
				s.Errorf("%+v: got %v, want a refusal", mistake, err)
			}
		}
	})
}

func TestARepeatReturnsTheFirstOutcome(t *testing.T) {
	onEveryEngine(t, func(s subject) {
		s.write(Add{"line", "first", 1}, Add{"line", "second", 2})
		txn := Txn{ID: "once", Guards: []Guard{Absent{"h", "n"}}, Writes: []Write{Increment{"h", "n", 1}, Move{"line", "taken", 1, 0}}}
		var senders sync.WaitGroup
		for range 20 {
			senders.Go(func() {
				if outcome := s.commit(txn); !outcome.Applied || !slices.Equal(outcome.Moved, []string{"first"}) {
					s.Errorf("got %+v", outcome)
				}
			})
		}
		senders.Wait()
		s.expect(Hash{"h", nil}, fields("n", "1"))
		s.expect(Size{"line"}, Answer{Size: 1})
	})
}

func TestARefusedTransactionMayBeSentAgain(t *testing.T) {
	onEveryEngine(t, func(s subject) {
		txn := Txn{ID: "patient", Guards: []Guard{Equal{"h", "door", "open"}}, Replicated: true, NewWork: true}
		before := s.commit(txn)
		s.write(Set{"h", "door", "open"})
		if after := s.commit(txn); before.Applied || !after.Applied {
			s.Errorf("applied %t, then %t", before.Applied, after.Applied)
		}
	})
}

func TestConcurrentHoldsStopAtTheLimit(t *testing.T) {
	const limit = 100
	onEveryEngine(t, func(s subject) {
		var granted atomic.Int64
		var callers sync.WaitGroup
		for i := range 3 * limit {
			callers.Go(func() {
				hold := Txn{
					Guards: []Guard{SumAtMost{"cap", []string{"held"}, limit - 1}}, Replicated: i%2 == 0,
					Writes: []Write{Increment{"cap", "held", 1}, Add{"holds", strconv.Itoa(i), 0}},
				}
				if s.commit(hold).Applied {
					granted.Add(1)
				}
				reading, err := s.Read(s.Context(), Hash{"cap", nil}, Size{"holds"})
				if err != nil || reading.Answers[0].Fields["held"] != strconv.FormatInt(reading.Answers[1].Size, 10) {
					s.Errorf("a read saw half a transaction: %+v, %v", reading, err)
				}
			})
		}
		callers.Wait()
		if granted.Load() != limit {
			s.Errorf("granted %d holds, want %d", granted.Load(), limit)
		}
	})
}

func TestManyWritesInOneTransaction(t *testing.T) {
	const count = 9000 // more than Lua can pass to one call
	onEveryEngine(t, func(s subject) {
		var writes []Write
		var names []string
		want := fields()
		for i := range count {
			name := fmt.Sprintf("n%04d", i)
			writes, names = append(writes, Increment{"h", name, 1}, Add{"s", name, int64(i)}), append(names, name)
			want.Fields[name] = "1"
		}
		s.write(writes...)
		s.expect(Hash{"h", append(names, "missing")}, want)
		s.expect(Range{Key: "s", Offset: 7000, Limit: 1}, members(Member{"n7000", 7000}))
		move := Txn{ID: "all", Guards: []Guard{SumAtMost{"h", names, count}}, Writes: []Write{Move{"s", "t", count, 0}}}
		for range 2 {
			if moved := s.commit(move).Moved; !slices.Equal(moved, names) {
				s.Errorf("moved %d members, want all %d in order", len(moved), count)
			}
		}
	})
}

func TestLargeValues(t *testing.T) {
	large := strings.Repeat("0123456789abcde\x00", 1<<20)
	onEveryEngine(t, func(s subject) {
		s.write(Set{"h", "large", "small at first"}, Set{"h", "large", large}, Append{"l", large, 0}, Append{"l", "small", 0})
		s.expect(Hash{"h", nil}, fields("large", large))
		s.expect(List{"l", 0, -1}, items(large, "small"))
		s.write(Set{"h", "large", "small again"}, Delete{"l"})
		s.expect(Hash{"h", nil}, fields("large", "small again"))
		s.expect(List{"l", 0, -1}, items())
	})
}

func TestTheClock(t *testing.T) {
	onEveryEngine(t, func(s subject) {
		before := time.Now().Truncate(time.Microsecond)
		reading, err := s.Read(s.Context())
		if after := time.Now(); err != nil || reading.Now.Before(before) || reading.Now.After(after) {
			s.Errorf("got %v, %v; want a time from %v to %v", reading.Now, err, before, after)
		}
	})
}

func TestACancelledCallDoesNothing(t *testing.T) {
	onEveryEngine(t, func(s subject) {
		ctx, cancel := context.WithCancel(s.Context())
		cancel()
		_, readErr := s.Read(ctx)
		_, commitErr := s.Commit(ctx, Txn{ID: "late", Writes: []Write{Set{"h", "f", "v"}}})
		if !errors.Is(readErr, context.Canceled) || !errors.Is(commitErr, context.Canceled) {
			s.Errorf("got %v and %v", readErr, commitErr)
		}
		s.expect(Hash{"h", nil}, fields())
	})
}
