package mcp

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestLargeRepliesAreReadOneAtATime(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		turn := make(chan struct{}, 1)
		read := func(size int, callLasts time.Duration) error {
			call, cancel := context.WithTimeout(t.Context(), callLasts)
			t.Cleanup(cancel)
			_, err := io.Copy(io.Discard, &queuedBody{ReadCloser: io.NopCloser(strings.NewReader(strings.Repeat("x", size))), call: call, turn: turn})
			return err
		}
		const large = 2 * largeReplyBytes
		if err := errors.Join(read(large, time.Minute), read(largeReplyBytes, time.Second)); err != nil {
			t.Errorf("the first large reply, or a small one beside it: %v", err)
		}
		if err := read(large, time.Second); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("a second large reply during the first call: %v", err)
		}
		if err := read(large, time.Hour); err != nil {
			t.Errorf("a large reply that outlasts the first call: %v", err)
		}
	})
}
