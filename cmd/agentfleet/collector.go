package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// The heap may grow between two collections by leastGrowth or by leastPercent of what is live, whichever is more.
const (
	leastGrowth  = 48 << 20
	leastPercent = 50
	// Go's least heap is 4 MB for each 100 percent, so a higher figure would raise the floor above leastGrowth.
	mostPercent = 100 * leastGrowth / (4 << 20)
)

// paceCollector replaces Go's rule of collecting when the heap has doubled, unless GOGC is set. A busy fleet keeps
// so little that it would collect dozens of times a second, for a quarter of its CPU time. A worker with
// thousands of calls in flight keeps so much that doubling it wastes over 100 MB.
func paceCollector() {
	if os.Getenv("GOGC") != "" {
		return
	}
	kept := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}, {Name: "/gc/scan/globals:bytes"}}
	metrics.Read(kept)
	live := 1 + kept[0].Value.Uint64() + kept[1].Value.Uint64() + kept[2].Value.Uint64()
	debug.SetGCPercent(int(max(min(100*leastGrowth/live, mostPercent), leastPercent)))
	// The next collection frees this pointer, and so calls again.
	runtime.AddCleanup(new(*int), func(struct{}) { paceCollector() }, struct{}{})
}
