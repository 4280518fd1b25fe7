package transform

import (
	"context"
	"fmt"
	"runtime/metrics"
	"time"
)

const (
	timeLimit   = 10 * time.Second
	memoryLimit = 512 << 20
	// checkEvery is longer than nearly every transform, so most are never checked.
	checkEvery = 10 * time.Millisecond
)

// watch returns a context that ends when a transform has run too long or taken too much memory.
//
// gojq does not count what it allocates, so the measure is the growth of the whole process's live heap. That is known
// only after a collection, so a transform can use a few times the limit before it stops.
func watch(parent context.Context, memoryLimit uint64) (_ context.Context, release func()) {
	ctx, cancel := context.WithCancelCause(parent)
	firstCheck := time.AfterFunc(checkEvery, func() {
		ceiling, checks, late := liveHeap()+memoryLimit, time.Tick(checkEvery), time.After(timeLimit)
		for ctx.Err() == nil {
			select {
			case <-late:
				cancel(fmt.Errorf("it ran for more than %s", timeLimit))
			case <-checks:
				if liveHeap() > ceiling {
					cancel(fmt.Errorf("the worker's memory grew by more than %d MiB while it ran", memoryLimit>>20))
				}
			}
		}
	})
	return ctx, func() {
		firstCheck.Stop()
		cancel(nil)
	}
}

func liveHeap() uint64 {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(samples)
	return samples[0].Value.Uint64()
}
