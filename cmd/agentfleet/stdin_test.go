package main

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"agentfleet/internal/output/terminal"
	"agentfleet/protocol"
)

// said receives each line that is printed.
type said chan string

func (s said) Write(p []byte) (int, error) {
	s <- string(p)
	return len(p), nil
}

func (s said) want(t *testing.T, text string) {
	t.Helper()
	if line := <-s; !strings.Contains(line, text) {
		t.Errorf("got %q, want %q", line, text)
	}
}

func stdinOf(t *testing.T, file *os.File, err error, timeout time.Duration) (*stdin, said) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { file.Close() })
	lines := make(said, 8)
	return &stdin{file: file, progress: terminal.Screen{Writer: lines}, timeout: timeout}, lines
}

func TestAnArgumentIsFollowedByARedirectedFile(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		text       string
		offset     int64
		wait       bool
		want, note string
		err        error
	}{
		"text":                {text: "one\ntwo\n", want: "Ask\n\none\ntwo\n", note: "sending 8 bytes"},
		"a blank line":        {text: "\n", want: "Ask"},
		"a loop's list":       {text: "one\ntwo\n", offset: 4, want: "Ask", note: "has begun to read that file"},
		"the rest, if asked":  {text: "one\ntwo\n", offset: 4, wait: true, want: "Ask\n\ntwo\n"},
		"too large with both": {text: strings.Repeat("x", protocol.MaxInputBytes-2), err: errInputTooLarge},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			path := filepath.Join(t.TempDir(), "input")
			err := os.WriteFile(path, []byte(c.text), 0o600)
			file, openErr := os.Open(path)
			_, seekErr := file.Seek(c.offset, io.SeekStart)
			in, lines := stdinOf(t, file, errors.Join(err, openErr, seekErr), time.Minute)
			if got, err := in.after("Ask", c.wait); got != c.want || !errors.Is(err, c.err) {
				t.Errorf("got %.80q, %v; want %q, %v", got, err, c.want, c.err)
			}
			if c.note != "" {
				lines.want(t, c.note)
			}
		})
	}
}

func TestASilentPipeIsLeftAndLateTextFailsTheCommand(t *testing.T) {
	t.Parallel()
	file, producer, err := os.Pipe()
	in, lines := stdinOf(t, file, err, time.Millisecond)
	defer producer.Close()
	if got, err := in.after("Ask", false); got != "Ask" || in.missed(err) != nil {
		t.Fatalf("got %q, %v", got, in.missed(err))
	}
	lines.want(t, "add --stdin")
	_, _ = producer.WriteString("late")
	<-in.late
	if exit, _ := errors.AsType[exitError](in.missed(nil)); exit.code != exitFailed {
		t.Errorf("got %v", exit)
	}
}

func TestASlowProgramIsWaitedForIfAsked(t *testing.T) {
	t.Parallel()
	file, producer, err := os.Pipe()
	in, lines := stdinOf(t, file, err, time.Millisecond)
	go func() {
		defer producer.Close()
		lines.want(t, "Waiting for standard input")
		_, _ = producer.WriteString("at last")
	}()
	if got, err := in.after("Ask", true); got != "Ask\n\nat last" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestARunOnATicketWaitsForNoPipe(t *testing.T) {
	t.Parallel()
	for written, want := range map[string]bool{"": false, "\n": false, "OPS-2\n": true} {
		file, producer, err := os.Pipe()
		in, lines := stdinOf(t, file, err, time.Hour)
		_, _ = producer.WriteString(written)
		if got := in.hasText(); got != want || len(lines) > 0 {
			t.Errorf("an open pipe with %q gave %v and %d notices", written, got, len(lines))
		}
		producer.Close()
	}
}
