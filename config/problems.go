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

// Position is a place in a workspace file. File is never an absolute path, since messages travel to
// API callers. Line is zero for the whole file, and File is empty for what stands in none.
type Position struct {
	File string `json:"file,omitempty"`
	Line int    `json:"line,omitempty"`
}

// Problem is one thing wrong with the definitions.
type Problem struct {
	Position
	Message string `json:"message"`
}

// String gives "file:line: cause", with control characters spelled out so that a file's text cannot
// steer a terminal.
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

// Problems is the error for bad definitions: all that is wrong, at once.
type Problems []Problem //nolint:errname // It is a list first, which is also shown as notices.

// Add records a problem.
func (p *Problems) Add(at Position, format string, args ...any) {
	*p = append(*p, Problem{Position: at, Message: fmt.Sprintf(format, args...)})
}

// AddError records an error as a problem, or as several if it is itself Problems, which keep their places.
func (p *Problems) AddError(at Position, err error) {
	if problems, ok := errors.AsType[Problems](err); ok {
		*p = append(*p, problems...)
		return
	}
	p.Add(at, "%v", err)
}

// Sorted gives the problems once each, by file and line, with those that stand in no file last.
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
