package memo

import (
	"sync"
	"sync/atomic"
	"testing"
)

func TestAResultIsComputedOncePerLifetime(t *testing.T) {
	t.Parallel()
	var computed atomic.Int64
	double := Of(func(n int) (int, error) { computed.Add(1); return 2 * n, nil })
	var callers sync.WaitGroup
	for i := range lifetime - 1 {
		callers.Go(func() {
			if got, _ := double(i % 3); got != i%3*2 {
				t.Errorf("twice %d is %d", i%3, got)
			}
		})
	}
	if callers.Wait(); computed.Load() != 3 {
		t.Errorf("3 results were computed %d times", computed.Load())
	}
	if _, _ = double(0); computed.Load() != 4 {
		t.Error("a result outlived its lifetime")
	}
}
