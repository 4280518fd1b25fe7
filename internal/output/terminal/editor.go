package terminal

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"

	"agentfleet/internal/text/sanitize"
	"agentfleet/protocol"
)

// Input reads one line at a time. On a terminal, it offers editing and history.
type Input struct {
	file   *os.File
	screen Screen
	// Exactly one of editor and plain is set.
	editor *term.Terminal
	plain  *bufio.Scanner
	// reading holds a read that is still in progress after its context ended. The next call of Line uses its result.
	reading chan readResult
}

type readResult struct {
	line string
	err  error
}

const (
	// pastedBreak shows a line break inside a message, which the editor keeps on one line.
	pastedBreak = "␤"
	keyCtrlC    = 3
	// keyClear replaces Ctrl-C, which the editor would treat as the end of the input.
	keyClear = 7
)

// NewInput enables editing only if both the file and the screen are terminals, since the editor echoes to the screen.
func NewInput(file *os.File, screen Screen) *Input {
	in := &Input{file: file, screen: screen}
	if !in.Interactive() || screen.Columns() == 0 {
		in.plain = bufio.NewScanner(file)
		in.plain.Buffer(nil, protocol.MaxInputBytes)
		return in
	}
	in.editor = term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{&keyFilter{source: file}, screen}, "")
	in.editor.AutoCompleteCallback = func(line string, _ int, key rune) (string, int, bool) {
		if key == keyClear && line == "" {
			fmt.Fprintln(in.editor, "Ctrl-D leaves.")
		}
		return "", 0, key == keyClear
	}
	return in
}

// Interactive reports whether a person is typing.
func (in *Input) Interactive() bool { return term.IsTerminal(int(in.file.Fd())) }

// Remember adds a line to those that the up arrow brings back.
func (in *Input) Remember(line string) {
	if in.editor != nil {
		in.editor.History.Add(strings.ReplaceAll(sanitize.Terminal(line), "\n", pastedBreak))
	}
}

// Line reads a line, or gives io.EOF. The terminal is in raw mode only during the call, so Ctrl-C is a signal at other times.
func (in *Input) Line(ctx context.Context, prompt string) (string, error) {
	if in.editor != nil {
		cooked, err := term.MakeRaw(int(in.file.Fd()))
		if err != nil {
			return "", err
		}
		defer func() { _ = term.Restore(int(in.file.Fd()), cooked) }()
		in.editor.SetBracketedPasteMode(true)
		defer in.editor.SetBracketedPasteMode(false)
		in.editor.SetPrompt(prompt)
		if err := in.editor.SetSize(in.screen.Columns(), 1); err != nil {
			return "", err
		}
	} else if in.Interactive() {
		fmt.Fprint(in.screen, prompt)
	}
	if in.reading == nil {
		done := make(chan readResult, 1)
		in.reading = done
		go func() {
			line, err := in.read()
			done <- readResult{line, err}
		}()
	}
	select {
	case <-ctx.Done():
		return "", ctx.Err()
	case result := <-in.reading:
		in.reading = nil
		return strings.TrimSpace(strings.TrimPrefix(result.line, "\ufeff")), result.err
	}
}

func (in *Input) read() (string, error) {
	if in.editor != nil {
		line, err := in.editor.ReadLine()
		if errors.Is(err, term.ErrPasteIndicator) {
			err = nil
		}
		return strings.ReplaceAll(line, pastedBreak, "\n"), err
	}
	switch {
	case in.plain.Scan():
		return in.plain.Text(), nil
	case errors.Is(in.plain.Err(), bufio.ErrTooLong):
		return "", fmt.Errorf("a line of the input is over the limit of %d MiB", protocol.MaxInputBytes>>20)
	case in.plain.Err() != nil:
		return "", in.plain.Err()
	}
	return "", io.EOF
}

// keyFilter rewrites keys before the editor reads them, so that a multi-line paste stays one message and Ctrl-C does
// not end the input.
type keyFilter struct {
	source  io.Reader
	pending []byte
	// recent holds the last few bytes, enough to recognise pasteStart and pasteEnd.
	recent  string
	pasting bool
}

const pasteStart, pasteEnd = "\x1b[200~", "\x1b[201~"

func (k *keyFilter) Read(p []byte) (int, error) {
	for len(k.pending) == 0 {
		n, err := k.source.Read(p)
		if n == 0 {
			return 0, err
		}
		for _, key := range p[:n] {
			k.take(key)
		}
	}
	n := copy(p, k.pending)
	k.pending = k.pending[n:]
	return n, nil
}

func (k *keyFilter) take(key byte) {
	k.recent = k.recent[max(len(k.recent)+1-len(pasteStart), 0):] + string([]byte{key})
	k.pasting = k.recent == pasteStart || k.pasting && k.recent != pasteEnd
	switch {
	case k.pasting && strings.HasSuffix(k.recent, "\r\n"):
	case k.pasting && (key == '\r' || key == '\n'):
		k.pending = append(k.pending, pastedBreak...)
	case !k.pasting && key == keyCtrlC:
		k.pending = append(k.pending, keyClear)
	default:
		k.pending = append(k.pending, key)
	}
}
