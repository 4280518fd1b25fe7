package main

import (
	"errors"
	"os"
	"sync/atomic"
	"syscall"

	"golang.org/x/term"

	"agentfleet/internal/output/terminal"
)

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

// canAsk reports whether a person can answer a question. A pipe is never asked, so that its text cannot approve anything.
func canAsk() bool { return isTerminal(os.Stdin) && isTerminal(os.Stderr) }

// stream is standard output or standard error. What is written after its reader has gone is dropped without an
// error, so that the exit code still tells how the work went.
type stream struct {
	file *os.File
	// isTerminal is noted at the start, since a terminal that has closed no longer says that it is one.
	isTerminal bool
	// broken is called when a write finds that the pipe has no reader.
	broken  func()
	written atomic.Bool
}

func newStream(file *os.File, broken func()) *stream {
	return &stream{file: file, isTerminal: isTerminal(file), broken: broken}
}

func (s *stream) Write(p []byte) (int, error) {
	s.written.Store(true)
	n, err := s.file.Write(p)
	switch {
	case errors.Is(err, syscall.EPIPE):
		s.broken()
	case errors.Is(err, syscall.EIO) && s.isTerminal:
		// Only SIGHUP stops the work, so a job that was disowned goes on.
	default:
		return n, err
	}
	return len(p), nil
}

func (s *stream) screen() terminal.Screen {
	screen := terminal.On(s.file)
	screen.Writer = s
	return screen
}
