package source

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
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
	// offset and linesAbove say where it starts.
	offset, linesAbove int
}

func readCSV(in *input, head []byte, mapped mapping, into *collector) error {
	if err := refuseOtherFile(head); err != nil {
		return err
	}
	found := findHeader(head, mapped)
	if err := found.check(mapped); err != nil {
		return found.explain(head, mapped, err)
	}
	if _, err := in.text.Discard(found.offset); err != nil {
		return err
	}
	return found.readRows(in, mapped, into)
}

// findHeader gives the first line that names a key and a title, or else the likeliest one.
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

func (h header) likelihood() []int { return []int{len(h.fields), min(len(h.headers), 3)} }

var jsonLine = regexp.MustCompile(`\A(?:.*\n){1,5}\{"`)

// explain looks for the cause behind a header that lacks a column.
func (h header) explain(head []byte, mapped mapping, lack error) error {
	switch {
	case bytes.Count(head, []byte{0}) > len(head)/20:
		return errors.New("this is binary data, or UTF-16 with no byte-order mark; save the tickets as CSV in UTF-8")
	case !utf8.ValidString(strings.Join(h.headers, ",")):
		return &lineError{h.linesAbove + 1, errNotUTF8}
	case jsonLine.Match(head):
		return &lineError{1, errors.New("text stands above the JSON, such as a comment or a code fence; delete it")}
	case len(h.headers) < 2:
		return errors.New("this is not a format that can be read; " + supported)
	}
	if err := refuseOtherCSV(h.layout); err != nil && len(mapped) == 0 {
		return err
	}
	return &lineError{h.linesAbove + 1, lack}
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
	current := h.layout
	for line := h.linesAbove; ; {
		in.startRecord()
		row, err := rows.Read()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if syntax, ok := errors.AsType[*csv.ParseError](err); ok {
			return &lineError{h.linesAbove + syntax.StartLine, quoteError(syntax)}
		}
		if line++; len(row) > 0 {
			start, _ := rows.FieldPos(0)
			line = h.linesAbove + start
		}
		if err == nil {
			current, err = readRow(current, row, line, mapped, into)
		}
		if err != nil {
			return &lineError{line, err}
		}
		line += strings.Count(strings.Join(row, ""), "\n")
	}
}

// readRow gives the layout for the rows that follow. Jira exports a limited number of tickets at a
// time, so people join files, and each part has its own header and its own number of columns.
func readRow(current layout, row []string, line int, mapped mapping, into *collector) (layout, error) {
	if len(row) > maxColumns {
		return current, fmt.Errorf("the row has more than the limit of %d columns; export fewer fields", maxColumns)
	}
	if err := into.checkText(line, row...); err != nil {
		return current, err
	}
	for i, cell := range row {
		row[i] = strings.TrimSpace(cell)
	}
	if allEmpty(row) {
		return current, nil
	}
	if into.file.Format == "" || current.namesKeyColumn(row) {
		if next := newLayout(row, mapped); next.usable() {
			next.describe(into)
			return next, next.check(mapped)
		}
	}
	t, err := current.ticket(row)
	if err != nil {
		return current, err
	}
	return current, into.add(line, t)
}

// namesKeyColumn is a cheap first test for a header.
func (l layout) namesKeyColumn(row []string) bool {
	name := l.headers[l.fields["key"][0]]
	return slices.ContainsFunc(row, func(cell string) bool {
		return strings.EqualFold(strings.TrimPrefix(cell, "\ufeff"), name)
	})
}

func quoteError(syntax *csv.ParseError) error {
	if errors.Is(syntax.Err, csv.ErrBareQuote) {
		return errors.New(`a cell holds a quote mark but is not in quotes; write it like "a 5"" screen"`)
	}
	return errors.New(`a quoted cell is not closed where it should be; the file may be cut short, or a quote inside the cell needs doubling ("")`)
}
