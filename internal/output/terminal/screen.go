// Package terminal lays out what the commands print. All text from tickets, models and servers is sanitized, even
// when the output is not a terminal, because a log may be read on a terminal later.
package terminal

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/term"

	"agentfleet/internal/text/sanitize"
)

// Screen is standard output or standard error.
type Screen struct {
	io.Writer
	// Columns gives the present width, or zero where the output is not a terminal.
	Columns func() int
}

// On makes a Screen of a standard stream.
func On(file *os.File) Screen {
	return Screen{Writer: file, Columns: func() int {
		width, _, err := term.GetSize(int(file.Fd()))
		if err != nil || os.Getenv("TERM") == "dumb" {
			return 0
		}
		return width
	}}
}

// Say prints a line, or several.
func (s Screen) Say(format string, args ...any) {
	fmt.Fprintln(s, sanitize.Terminal(fmt.Sprintf(format, args...)))
}

// Notices prints what the user should know, one to a line.
func (s Screen) Notices(notices []string) {
	for _, notice := range notices {
		s.Say("note: %s", notice)
	}
}

// quote indents untrusted text, so that none of its lines can look like agentfleet's own output.
func (s Screen) quote(text string) {
	for line := range strings.Lines(sanitize.Terminal(text)) {
		fmt.Fprintln(s, "    "+strings.TrimSuffix(line, "\n"))
	}
}

// onlyIf gives the text if the condition holds, and the empty text otherwise.
func onlyIf(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}

func when(t time.Time) string { return t.Local().Format("2006-01-02 15:04") }

func (s Screen) detail(indent, label, value string) {
	if value != "" {
		s.Say("%s%-9s %s", indent, label+":", sanitize.Line(value, 0))
	}
}
