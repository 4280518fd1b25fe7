package process

import (
	"context"
	"fmt"
	"io"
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

// Result is a program's output and exit code. Its outputs need not be valid UTF-8.
type Result struct {
	Stdout, Stderr []byte
	// StdoutCut and StderrCut are set when there was more than Limits.OutputBytes.
	StdoutCut, StderrCut bool
	// StdoutEnd and StderrEnd are the last bytes of each output, even of one that was cut.
	StdoutEnd, StderrEnd string
	// ExitCode is -1 if a signal ended the program.
	ExitCode int
}

// LeastSignalCode is the lowest of the exit codes by which a shell reports that a signal ended its child.
const LeastSignalCode = 128

// Run starts a program and waits for its end. With an error that wraps tool.ErrCutOff the result has the output
// so far. Any other error means that the program did not run.
func Run(ctx context.Context, spec Spec, stdin []byte, limits Limits) (Result, error) {
	if ctx.Err() != nil {
		return Result{}, context.Cause(ctx)
	}
	stdout, stderr := &Head{Room: limits.OutputBytes}, &Head{Room: limits.OutputBytes}
	var stdoutEnd, stderrEnd Tail
	child, err := Start(spec, io.MultiWriter(stdout, &stdoutEnd), io.MultiWriter(stderr, &stderrEnd))
	if err != nil {
		return Result{}, err
	}
	code, err := child.Finish(ctx, stdin, limits.Timeout)
	return Result{
		Stdout: stdout.Kept, Stderr: stderr.Kept, StdoutCut: stdout.Cut, StderrCut: stderr.Cut,
		StdoutEnd: stdoutEnd.String(), StderrEnd: stderrEnd.String(), ExitCode: code,
	}, err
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

// Head keeps the first Room bytes that are written to it, and drops the rest without an error.
type Head struct {
	Room int
	Kept []byte
	// Cut is set when there was more.
	Cut bool
}

func (h *Head) Write(data []byte) (int, error) {
	fits := min(len(data), h.Room-len(h.Kept))
	h.Kept, h.Cut = append(h.Kept, data[:fits]...), h.Cut || fits < len(data)
	return len(data), nil
}

// tailBytes is far more than an error shows, so the part of a secret that a Tail has cut in two is never shown.
const tailBytes = 64 << 10

// Tail keeps at least the last tailBytes of a stream. It is safe for concurrent use.
type Tail struct {
	mu   sync.Mutex
	kept []byte
}

func (t *Tail) Write(data []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.kept = append(t.kept, data...); len(t.kept) > 2*tailBytes {
		t.kept = t.kept[:copy(t.kept, t.kept[len(t.kept)-tailBytes:])]
	}
	return len(data), nil
}

func (t *Tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return string(t.kept)
}
