// Package source reads tickets from a tracker's export, whose format it recognises by the content.
package source

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding"

	"agentfleet/protocol"
)

// Options adjusts how a file is read.
type Options struct {
	// Map holds FIELD=COLUMN pairs as the user typed them. Each replaces the field's usual columns.
	Map []string
}

// File is what was read.
type File struct {
	Tickets []protocol.Ticket
	// Format names the format for people, such as "Jira CSV".
	Format string
	// Columns says where each ticket field came from. The list is empty for JSON and XML.
	Columns []Column
	// Notices are warnings for the user that did not stop the reading.
	Notices []string
}

// Column is a header that a ticket field was read from.
type Column struct {
	Field  string `json:"field"`
	Header string `json:"header"`
}

// Read reads every ticket of a file, or none. Errors and notices start with name.
func Read(r io.Reader, name string, options Options) (File, error) {
	mapped, err := parseMap(options.Map)
	if err != nil {
		return File{}, err
	}
	tickets := newCollector()
	if err := read(r, mapped, tickets); err != nil {
		if _, located := errors.AsType[*recordError](err); located {
			return File{}, fmt.Errorf("%s, %w", name, err)
		}
		return File{}, fmt.Errorf("%s: %w", name, err)
	}
	return tickets.finish(name), nil
}

func read(r io.Reader, mapped mapping, into *collector) error {
	switch err := readFormat(r, mapped, into); {
	case err != nil || len(into.file.Tickets) > 0:
		return err
	case into.pullRequests > 0:
		return errors.New("the file holds only pull requests; export issues")
	}
	return errors.New("the file holds no tickets; check the search that it was exported from")
}

func readFormat(r io.Reader, mapped mapping, into *collector) error {
	raw := bufio.NewReader(r)
	start, err := raw.Peek(signatureBytes)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if bytes.HasPrefix(start, []byte(zipSignature)) {
		return readWorkbook(raw, mapped, into)
	}
	if err := refuseBinary(start); err != nil {
		return err
	}
	return readText(newInput(raw), mapped, into)
}

func readText(in *input, mapped mapping, into *collector) error {
	head, err := in.head()
	if err != nil {
		return err
	}
	const enough = 4096
	start := bytes.TrimSpace(head)
	start = start[:min(len(start), enough)]
	switch {
	case len(start) == 0:
		return errors.New("the file is empty; export the tickets again")
	case nulInFirstLine.Match(start):
		return unsupported("binary data, or UTF-16 with no byte-order mark", "save the tickets as CSV in UTF-8")
	case jsonStart.Match(start):
		return readJSON(in, mapped, into)
	case rssStart.Match(start):
		return readXML(in, mapped, into)
	case htmlStart.Match(start):
		return unsupported("a web page (HTML)", supported)
	case xmlStart.Match(start):
		return unsupported("XML other than Jira's RSS export", supported)
	}
	return readCSV(in, head, mapped, into)
}

// position is where a record starts: a line of text, or a row of a sheet.
type position struct {
	sheet  string
	number int
}

func onLine(number int) position { return position{number: number} }

func (p position) String() string {
	if p.sheet != "" {
		return fmt.Sprintf("sheet %q, row %d", p.sheet, p.number)
	}
	return fmt.Sprintf("line %d", p.number)
}

func (p position) wrap(cause error) error {
	switch {
	case cause == nil:
		return nil
	case errors.Is(cause, encoding.ErrInvalidUTF8):
		cause = errors.New(`the text is not valid UTF-8; save the file again as UTF-8 (in Excel, "CSV UTF-8")`)
	}
	return &recordError{p, cause}
}

// recordError is an error in one record.
type recordError struct {
	at    position
	cause error
}

func (e *recordError) Error() string { return fmt.Sprintf("%s: %v", e.at, e.cause) }

func (e *recordError) Unwrap() error { return e.cause }
