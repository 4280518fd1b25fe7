// Package source reads tickets from a tracker's export, whose format it recognises by the content.
package source

import (
	"bytes"
	"errors"
	"fmt"
	"io"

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
	// Columns says where each ticket field came from. It is empty for JSON Lines.
	Columns []Column
	// Notices are things the user should know that did not stop the reading.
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
	if err := read(newInput(r), mapped, tickets); err != nil {
		if _, located := errors.AsType[*lineError](err); located {
			return File{}, fmt.Errorf("%s, %w", name, err)
		}
		return File{}, fmt.Errorf("%s: %w", name, err)
	}
	return tickets.finish(name), nil
}

func read(in *input, mapped mapping, into *collector) error {
	head, err := in.head()
	switch {
	case err != nil:
		return err
	case len(bytes.TrimSpace(head)) == 0:
		return errors.New("the file is empty; export the tickets again")
	case jsonStart.Match(head):
		err = readJSON(in, head, mapped, into)
	default:
		err = readCSV(in, head, mapped, into)
	}
	if err == nil && len(into.file.Tickets) == 0 {
		return errors.New("the file holds no tickets; check the search that it was exported from")
	}
	return err
}

// lineError is a fault in the ticket that starts on a line.
type lineError struct {
	line  int
	cause error
}

func (e *lineError) Error() string { return fmt.Sprintf("line %d: %v", e.line, e.cause) }

func (e *lineError) Unwrap() error { return e.cause }
