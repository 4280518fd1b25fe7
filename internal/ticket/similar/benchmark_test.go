package similar

import (
	"fmt"
	"slices"
	"testing"

	"agentfleet/protocol"
)

func BenchmarkTwins(b *testing.B) {
	for _, kind := range []struct {
		name string
		make func(int) []protocol.Ticket
	}{
		{"varied", madeUp},
		{"alike", alike},
		{"identical", func(count int) []protocol.Ticket { return slices.Repeat(madeUp(1), count) }},
	} {
		for _, size := range []struct{ queries, tickets int }{{500, 100_000}, {10_000, 10_000}, {100_000, 100_000}} {
			b.Run(fmt.Sprintf("%s/%d_of_%d", kind.name, size.queries, size.tickets), func(b *testing.B) {
				corpus := kind.make(size.tickets)
				queries := everyPlace(corpus)[:size.queries]
				b.ReportAllocs()
				for b.Loop() {
					New(corpus, queries).Twins()
				}
			})
		}
	}
}
