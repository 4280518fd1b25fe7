// Package source reads tickets from a tracker's export, whose format it recognises by the content.
package source

import (
	"errors"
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
	return File{}, errors.ErrUnsupported
}
