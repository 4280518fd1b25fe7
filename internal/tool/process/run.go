package process

import (
	"context"
	"fmt"
	"sync"
	"time"

	"agentfleet/internal/tool"
)

// Limits bounds one run.
type Limits struct {
	Timeout time.Duration
	// OutputBytes is how much is kept of each of the two outputs. The rest is read and dropped.
	OutputBytes int
}

// Result is a program's output and exit code.
type Result struct {
	Stdout, Stderr Output
	// ExitCode is -1 if a signal ended the program.
	ExitCode int
}

// LeastSignalCode is the lowest of the exit codes by which a shell reports that a signal ended its child.
const LeastSignalCode = 128

// Run starts a program and waits for its end. With an error that wraps tool.ErrCutOff the result has the output
// so far. Any other error means that the program did not run.
func Run(ctx context.Context, spec Spec, stdin []byte, limits Limits) (*Result, error) {
	if ctx.Err() != nil {
		return &Result{}, context.Cause(ctx)
	}
	result := &Result{Stdout: Output{Room: limits.OutputBytes}, Stderr: Output{Room: limits.OutputBytes}}
	child, err := Start(spec, &result.Stdout, &result.Stderr)
	if err != nil {
		return &Result{}, err
	}
	result.ExitCode, err = child.Finish(ctx, stdin, limits.Timeout)
	return result, err
}

// Finish gives the program all its input and waits for its end. An exit code other than 0 is no error.
// If the time runs out, ctx ends or a signal ends the program, the error wraps tool.ErrCutOff.
func (c *Child) Finish(ctx context.Context, stdin []byte, timeout time.Duration) (exitCode int, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("it reached its timeout of %s", timeout))
	defer cancel()
	defer context.AfterFunc(ctx, func() { c.Stop(0) })()
	_, _ = c.Stdin.Write(stdin) // A program need not read its input.
	_ = c.Stdin.Close()

	switch status := c.Wait(); {
	case !status.Success() && ctx.Err() != nil:
		return status.ExitCode(), fmt.Errorf("%w, as %w", tool.ErrCutOff, context.Cause(ctx))
	case status.ExitCode() < 0:
		return status.ExitCode(), fmt.Errorf("%w (%s)", tool.ErrCutOff, status)
	default:
		return status.ExitCode(), nil
	}
}

// endBytes is far more than an error shows, so the part of a secret that End has cut in two is never shown.
const endBytes = 64 << 10

// Output keeps the start and the end of a stream, which need not be valid UTF-8, and drops the rest without an error.
type Output struct {
	// Start holds the first Room bytes, and Cut is set when there were more. Read them once the program has ended.
	Room  int
	Start []byte
	Cut   bool

	mu  sync.Mutex
	end []byte
}

func (o *Output) Write(data []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	fits := min(len(data), o.Room-len(o.Start))
	o.Start, o.Cut = append(o.Start, data[:fits]...), o.Cut || fits < len(data)
	if o.end = append(o.end, data...); len(o.end) > 2*endBytes {
		o.end = o.end[:copy(o.end, o.end[len(o.end)-endBytes:])]
	}
	return len(data), nil
}

// End gives at least the last endBytes. It may be called while the program runs.
func (o *Output) End() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return string(o.end)
}
