// Package measure times a system and accounts for the processes behind it, by way of Linux's /proc.
package measure

import (
	"context"
	"errors"
	"fmt"
	"log"
	"runtime"
	"slices"

	"agentfleet/e2e/rig"
)

// Trial runs one measurement as go test runs a test: the first fatal error ends it, and all that it
// started is gone when Trial returns.
func Trial(ctx context.Context, body func(rig.TB)) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	t := &trial{ctx: ctx}
	survive(func() { body(t) })
	if ctx.Err() != nil {
		// An interruption is not a failure, so the logs of the processes are not printed.
		t.failures = nil
	}
	for _, cleanup := range slices.Backward(t.cleanups) {
		survive(cleanup)
	}
	return errors.Join(append(t.failures, context.Cause(ctx))...)
}

// survive returns even if the function ends its goroutine.
func survive(function func()) {
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		function()
	}()
	<-ended
}

type trial struct {
	ctx      context.Context
	cleanups []func()
	failures []error
}

func (t *trial) Cleanup(cleanup func())        { t.cleanups = append(t.cleanups, cleanup) }
func (t *trial) Context() context.Context      { return t.ctx }
func (t *trial) Failed() bool                  { return len(t.failures) > 0 }
func (t *trial) Fatal(args ...any)             { t.Fatalf("%s", fmt.Sprint(args...)) }
func (*trial) Helper()                         {}
func (*trial) Logf(format string, args ...any) { log.Printf(format, args...) }

func (t *trial) Errorf(format string, args ...any) {
	t.failures = append(t.failures, fmt.Errorf(format, args...))
}

func (t *trial) Fatalf(format string, args ...any) {
	t.Errorf(format, args...)
	runtime.Goexit()
}
