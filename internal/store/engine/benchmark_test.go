package engine_test

import (
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	. "agentfleet/internal/store/engine" //nolint:revive // Nearly every line of the suite names an engine operation.
)

// BenchmarkCommit measures durable, guarded commits of 1 KB from 128 callers a core.
func BenchmarkCommit(b *testing.B) {
	value := strings.Repeat("v", 1<<10)
	for _, e := range engines {
		b.Run(e.name, func(b *testing.B) {
			s := newSubject(b, e.open)
			var runs atomic.Int64
			b.SetParallelism(128)
			b.ResetTimer()
			b.RunParallel(func(pb *testing.PB) {
				for pb.Next() {
					run := "run:" + strconv.FormatInt(runs.Add(1), 10)
					s.commit(Txn{Guards: []Guard{Absent{run, "output"}}, Writes: []Write{Set{run, "output", value}, Increment{"counts", "done", 1}}})
				}
			})
		})
	}
}

// BenchmarkTakeFromFront shows that taking from the front of a set does not get slower as the set grows.
func BenchmarkTakeFromFront(b *testing.B) {
	const chunk = 1000
	for _, e := range engines {
		for _, size := range []int{chunk, 250 * chunk} {
			b.Run(fmt.Sprintf("%s/%d", e.name, size), func(b *testing.B) {
				s := newSubject(b, e.open)
				var writes []Write
				for i := range size {
					if writes = append(writes, Add{"line", fmt.Sprintf("%07d", i), int64(i)}); len(writes) == chunk {
						s.write(writes...)
						writes = nil
					}
				}
				for last := int64(size); b.Loop(); last++ {
					s.ask(Range{Key: "line", Limit: 16})
					s.write(Move{"line", "line", 1, last})
				}
			})
		}
	}
}
