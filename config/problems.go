package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// Position is a place in a workspace file. File is never an absolute path, because API callers see the messages. Line
// is zero for the whole file, and File is empty for a problem that belongs to no file.
type Position struct {
	File string `json:"file,omitempty"`
	Line int    `json:"line,omitempty"`
}

// Problem is one thing wrong with the definitions.
type Problem struct {
	Position
	Message string `json:"message"`
}

// String returns "file:line: cause". It escapes control characters, so that a file's text cannot control a terminal.
func (p Problem) String() string {
	text := p.Message
	switch {
	case p.Line > 0:
		text = fmt.Sprintf("%s:%d: %s", p.File, p.Line, text)
	case p.File != "":
		text = p.File + ": " + text
	}
	var shown strings.Builder
	for _, r := range text {
		if unicode.IsControl(r) && r != '\n' {
			shown.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		} else {
			shown.WriteRune(r)
		}
	}
	return shown.String()
}

// Problems is the error for bad definitions. It lists everything that is wrong.
type Problems []Problem //nolint:errname // Notices use the same type.

// Add records a problem.
func (p *Problems) Add(at Position, format string, args ...any) {
	*p = append(*p, Problem{Position: at, Message: fmt.Sprintf(format, args...)})
}

// AddError records an error as a problem. If the error is itself Problems, each of them keeps its own position.
func (p *Problems) AddError(at Position, err error) {
	if problems, ok := errors.AsType[Problems](err); ok {
		*p = append(*p, problems...)
		return
	}
	p.Add(at, "%v", err)
}

// Sorted returns the problems without duplicates, ordered by file and line. Problems without a file come last.
func (p Problems) Sorted() Problems {
	sorted := append(Problems{}, p...)
	slices.SortFunc(sorted, func(a, b Problem) int {
		if (a.File == "") != (b.File == "") {
			return cmp.Compare(b.File, a.File)
		}
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Message, b.Message))
	})
	return slices.Compact(sorted)
}

// Error gives one problem to a line.
func (p Problems) Error() string {
	lines := make([]string, len(p))
	for i, problem := range p {
		lines[i] = problem.String()
	}
	return strings.Join(lines, "\n")
}
