package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// A collection is due when memory reaches leastGoal, or has grown by leastPercent, whichever is later.
const (
	leastGoal    = 64 << 20
	leastPercent = 25
	// Go's least goal is 4 MB for each 100 percent, so a higher figure would raise it above ours.
	mostPercent = 100 * leastGoal / (4 << 20)
)

// paceCollector replaces Go's rule of collecting when the heap has doubled, unless GOGC is set. That rule adds a third
// to the memory of a worker with thousands of calls in flight, and more to that of a large export or report. A small heap
// still gets leastGoal, so that it is not collected dozens of times a second.
func paceCollector() {
	if os.Getenv("GOGC") != "" {
		return
	}
	kept := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}, {Name: "/gc/scan/globals:bytes"}}
	metrics.Read(kept)
	live := 1 + int64(kept[0].Value.Uint64()+kept[1].Value.Uint64()+kept[2].Value.Uint64())
	debug.SetGCPercent(int(max(min(100*(leastGoal-live)/live, mostPercent), leastPercent)))
	// The next collection frees this pointer, and so calls again.
	runtime.AddCleanup(new(*int), func(struct{}) { paceCollector() }, struct{}{})
}
