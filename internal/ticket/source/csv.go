package source

import (
	"bytes"
	"encoding/csv"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"
)

const (
	// linesAboveHeader is how many lines of titles and export details may stand above the header.
	linesAboveHeader = 50
	// maxColumns is the widest sheet that Excel opens. The widest Jira exports have a few thousand.
	maxColumns = 16_384
)

// header is a line that may be the header, read with one separator.
type header struct {
	layout
	separator rune
	// offset and linesAbove say where the header starts, in bytes and in lines.
	offset, linesAbove int
}

func readCSV(in *input, head []byte, mapped mapping, into *collector) error {
	found := findHeader(head, mapped)
	if err := found.check(mapped, into.names); err != nil {
		return found.explain(head, err)
	}
	if _, err := in.text.Discard(found.offset); err != nil {
		return err
	}
	return found.readRows(in, mapped, into)
}

// findHeader gives the first line that names a key column and a title column, or else the likeliest line.
func findHeader(head []byte, mapped mapping) (best header) {
	offset, above, tried := 0, 0, 0
	for line := range bytes.Lines(head) {
		if len(bytes.Trim(line, ",; \t\n")) > 0 {
			for _, separator := range ",;\t" {
				// A line that does not parse with this separator is simply not the header.
				row, _ := newCSVReader(bytes.NewReader(head[offset:]), separator).Read()
				next := header{newLayout(row[:min(len(row), maxColumns)], mapped), separator, offset, above}
				if next.usable() {
					return next
				}
				if slices.Compare(next.likelihood(), best.likelihood()) > 0 {
					best = next
				}
			}
			if tried++; tried > linesAboveHeader {
				break
			}
		}
		offset, above = offset+len(line), above+1
	}
	return best
}

func (l layout) likelihood() []int { return []int{len(l.fields), min(len(l.headers), 3)} }

var jsonLine = regexp.MustCompile(`\A(?:.*\n){1,5}(?:\[\s*)?\{\s*"`)

// explain gives the most helpful error for a header that lacks a needed column.
func (h header) explain(head []byte, missing error) error {
	switch {
	case jsonLine.Match(head):
		return onLine(1).wrap(errors.New("text stands above the JSON, such as a comment or a code fence; delete it"))
	case len(h.headers) < 2:
		return errors.New("this is not a format that can be read; " + supported)
	}
	return onLine(h.linesAbove + 1).wrap(missing)
}

// newCSVReader is strict about quotes: a lenient reader lets one stray quote swallow the rows after it.
func newCSVReader(r io.Reader, separator rune) *csv.Reader {
	reader := csv.NewReader(r)
	reader.Comma = separator
	reader.FieldsPerRecord = -1
	// With tabs, trimming would eat the separators of empty cells.
	reader.TrimLeadingSpace = separator != '\t'
	return reader
}

func (h header) readRows(in *input, mapped mapping, into *collector) error {
	rows := newCSVReader(in, h.separator)
	parts := table{container: "CSV", mapped: mapped, into: into}
	for line := h.linesAbove; ; {
		in.startRecord()
		row, err := rows.Read()
		if errors.Is(err, io.EOF) {
			parts.end()
			return nil
		}
		if syntax, ok := errors.AsType[*csv.ParseError](err); ok {
			return onLine(h.linesAbove + syntax.StartLine).wrap(quoteError(syntax))
		}
		if line++; len(row) > 0 {
			start, _ := rows.FieldPos(0)
			line = h.linesAbove + start
		}
		if err != nil {
			return onLine(line).wrap(err)
		}
		if err := parts.read(onLine(line), row); err != nil {
			return err
		}
		line += strings.Count(strings.Join(row, ""), "\n")
	}
}

func quoteError(syntax *csv.ParseError) error {
	if errors.Is(syntax.Err, csv.ErrBareQuote) {
		return errors.New(`a cell holds a quote mark but is not in quotes; write it like "a 5"" screen"`)
	}
	return errors.New(`a quoted cell is not closed where it should be; the file may be cut short, or a quote inside the cell needs doubling ("")`)
}
