package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"agentfleet/internal/output/terminal"
	"agentfleet/internal/text/humanize"
	"agentfleet/protocol"
)

const (
	// stdinTimeout is how long a silent pipe is waited for. A slow program looks the same as a pipe that CI or ssh
	// has left open, so the wait is a compromise, and a timeout is always reported.
	stdinTimeout = 5 * time.Second
	// stdinPeekTimeout is the shorter wait for a command that would refuse any text on standard input.
	stdinPeekTimeout = 200 * time.Millisecond
)

var errInputTooLarge = protocol.Refuse(protocol.TooLarge, "the input is larger than the limit of %d MiB", protocol.MaxInputBytes>>20)

// stdin reads the text for a single run from standard input.
type stdin struct {
	file     *os.File
	progress terminal.Screen
	timeout  time.Duration
	// late is set after the wait for a silent pipe has timed out, and is closed if text arrives after that.
	late <-chan struct{}
}

// read waits for all of the text, however long that takes.
func (s *stdin) read() (string, error) {
	if isTerminal(s.file) {
		s.progress.Say("Reading the input from the terminal; end it with Ctrl-D.")
		return readInput(s.file)
	}
	defer s.explainWait().Stop()
	return readInput(s.file)
}

// offered gives the text of a standard input that the user has not asked for, and that may be there by chance.
func (s *stdin) offered() (string, error) {
	source := s.begin(s.timeout)
	if s.late != nil {
		s.progress.Notices([]string{fmt.Sprintf("nothing came on standard input in %s, so the run goes on without it; "+
			"add --stdin to wait for a slow program, or < %s to start at once", s.timeout, os.DevNull)})
	}
	if source == nil {
		return "", nil
	}
	defer s.explainWait().Stop()
	return readInput(source)
}

// hasText reports whether text has already arrived. It does not wait for the end of the input.
func (s *stdin) hasText() bool {
	source := s.begin(stdinPeekTimeout)
	if source == nil {
		return false
	}
	start, _ := source.Peek(source.Buffered()) // These bytes have been read.
	return len(bytes.TrimSpace(start)) > 0
}

// begin gives nil if standard input has no text for this command, or none within the wait.
func (s *stdin) begin(wait time.Duration) *bufio.Reader {
	info, err := s.file.Stat()
	if err != nil || info.Mode()&(os.ModeCharDevice|os.ModeDir) != 0 {
		return nil
	}
	if at, err := s.file.Seek(0, io.SeekCurrent); err == nil && at > 0 && info.Mode().IsRegular() {
		if at < info.Size() {
			s.progress.Notices([]string{"standard input is not sent, since another program, such as a loop, has begun to read that file; --stdin sends the rest"})
		}
		return nil
	}
	source, begun, ended := bufio.NewReader(s.file), make(chan struct{}), make(chan struct{})
	go func() {
		// An error counts as the end, since nohup leaves a standard input that cannot be read.
		if _, err := source.Peek(1); err != nil {
			close(ended)
		} else {
			close(begun)
		}
	}()
	select {
	case <-begun:
		return source
	case <-ended:
	case <-time.After(wait):
		s.late = begun
	}
	return nil
}

func (s *stdin) explainWait() *time.Timer {
	return time.AfterFunc(s.timeout, func() { s.progress.Say("Waiting for standard input to end.") })
}

// missed turns a success into a failure if text came after the run had started without it.
func (s *stdin) missed(outcome error) error {
	select {
	case <-s.late:
	default:
		return outcome
	}
	const message = "text came on standard input after the run had started, and was not sent; a run on INPUT waits for it with --stdin"
	if outcome == nil {
		return exitError{exitFailed, errors.New(message)}
	}
	s.progress.Notices([]string{message})
	return outcome
}

// after gives an argument followed by the text on standard input, for which it waits only if told to.
func (s *stdin) after(argument string, wait bool) (string, error) {
	read := s.offered
	if wait {
		read = s.read
	}
	text, err := read()
	if err != nil || strings.TrimSpace(text) == "" {
		return argument, err
	}
	if !wait {
		s.progress.Notices([]string{fmt.Sprintf("sending %s from standard input after the argument; in a loop that reads it, add < %s",
			humanize.Count(len(text), "byte"), os.DevNull)})
	}
	if argument != "" {
		text = argument + "\n\n" + text
	}
	if len(text) > protocol.MaxInputBytes {
		return "", errInputTooLarge
	}
	return text, nil
}

func readInput(source io.Reader) (string, error) {
	input, err := io.ReadAll(io.LimitReader(source, protocol.MaxInputBytes+1))
	if len(input) > protocol.MaxInputBytes {
		return "", errInputTooLarge
	}
	return string(input), err
}

// is reports whether a source of tickets is standard input, by any name.
func (s *stdin) is(source string) bool {
	named, err := os.Stat(source)
	own, _ := s.file.Stat()
	return source == "-" || err == nil && os.SameFile(named, own)
}
