package contain_test

import (
	"errors"
	"io"
	"strings"
	"sync/atomic"
	"testing"

	"agentfleet/internal/contain"
)

func TestAPanicSaysWhereButNotWhat(t *testing.T) {
	err := contain.Run(func() error { panic("a secret") })
	if _, ok := errors.AsType[*contain.PanicError](err); !ok || !strings.Contains(err.Error(), "(string at contain/contain_test.go:") || strings.Contains(err.Error(), "secret") {
		t.Errorf("got %v", err)
	}
	if err := contain.Run(func() error { return io.EOF }); !errors.Is(err, io.EOF) {
		t.Errorf("an error came back as %v", err)
	}
}

func TestAPanicStopsNoOtherItem(t *testing.T) {
	var sum atomic.Int64
	err := contain.Each([]int64{0, 1, 2}, 1, func(divisor int64) error {
		sum.Add(10 / divisor)
		return nil
	})
	if _, ok := errors.AsType[*contain.PanicError](err); !ok || sum.Load() != 15 {
		t.Errorf("got %v and a sum of %d", err, sum.Load())
	}
}
