package process

import (
	"context"
	"fmt"
	"time"

	"agentfleet/worker/tool"
)

// Limits bounds one run.
type Limits struct {
	Timeout time.Duration
	// OutputBytes is how much is kept of each of the two outputs. The rest is read and dropped.
	OutputBytes int
}

// Result is what a program left. Its outputs need not be valid UTF-8.
type Result struct {
	Stdout, Stderr []byte
	// StdoutCut and StderrCut are set when there was more than Limits.OutputBytes.
	StdoutCut, StderrCut bool
	// ExitCode is -1 if a signal ended the program.
	ExitCode int
}

// Run runs a program to its end. An exit code other than 0 is no error. If the time runs out, ctx ends or
// a signal ends the program, the error wraps tool.ErrCutOff and the result has the output so far. Any other
// error means that the program did not run.
func Run(ctx context.Context, spec Spec, stdin []byte, limits Limits) (Result, error) {
	if ctx.Err() != nil {
		return Result{}, fmt.Errorf("%w: %w", ErrNotStarted, context.Cause(ctx))
	}
	ctx, cancel := context.WithTimeoutCause(ctx, limits.Timeout, fmt.Errorf("it timed out after %s", limits.Timeout))
	defer cancel()
	stdout, stderr := &head{room: limits.OutputBytes}, &head{room: limits.OutputBytes}
	child, err := Start(spec, stdout, stderr)
	if err != nil {
		return Result{}, err
	}
	defer context.AfterFunc(ctx, child.kill)()
	_, _ = child.Stdin.Write(stdin) // A program need not read its input.
	_ = child.Stdin.Close()

	status := child.Wait()
	result := Result{Stdout: stdout.kept, Stderr: stderr.kept, StdoutCut: stdout.cut, StderrCut: stderr.cut, ExitCode: status.ExitCode()}
	switch {
	case result.ExitCode != 0 && ctx.Err() != nil:
		return result, fmt.Errorf("%w: %w", tool.ErrCutOff, context.Cause(ctx))
	case result.ExitCode < 0:
		return result, fmt.Errorf("%w: %s", tool.ErrCutOff, status)
	}
	return result, nil
}

// head keeps the start of what is written to it.
type head struct {
	kept []byte
	room int
	cut  bool
}

func (h *head) Write(data []byte) (int, error) {
	fits := min(len(data), h.room-len(h.kept))
	h.kept, h.cut = append(h.kept, data[:fits]...), h.cut || fits < len(data)
	return len(data), nil
}
