package source

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"agentfleet/protocol"
)

const (
	// headBytes is how much of a file is examined to detect its format. The longest real headers are a tenth of this size.
	headBytes = 1 << 20
	// maxRecordBytes is the longest record that could still hold a ticket within the limit, since JSON may use six
	// bytes for one character.
	maxRecordBytes = 6 * protocol.MaxTicketBytes
)

var errRecordTooLarge = fmt.Errorf("the ticket is above the limit of %d MiB for one ticket; shorten it, or look for a quote that is never closed",
	protocol.MaxTicketBytes>>20)

// input is a file's text, with every line ending turned into a newline. Reads fail once a record passes maxRecordBytes.
type input struct {
	text *bufio.Reader
	left int
}

func newInput(r io.Reader) *input {
	decoded := transform.NewReader(r, transform.Chain(unicode.BOMOverride(transform.Nop), encoding.UTF8Validator))
	return &input{text: bufio.NewReaderSize(&newlines{from: decoded}, headBytes), left: maxRecordBytes}
}

// head gives the start of the text without consuming it. The slice is valid until the next read.
func (in *input) head() ([]byte, error) {
	head, err := in.text.Peek(headBytes)
	if err == nil || errors.Is(err, io.EOF) {
		return head, nil
	}
	return nil, onLine(1 + bytes.Count(head, []byte("\n"))).wrap(err)
}

func (in *input) startRecord() { in.left = maxRecordBytes }

func (in *input) Read(p []byte) (int, error) {
	if in.left == 0 {
		return 0, errRecordTooLarge
	}
	n, err := in.text.Read(p[:min(len(p), in.left)])
	in.left -= n
	return n, err
}

// newlines turns CRLF and CR into LF. encoding/csv would take a file with bare CRs for one row.
type newlines struct {
	from    io.Reader
	afterCR bool
}

func (r *newlines) Read(p []byte) (int, error) {
	n, err := r.from.Read(p)
	kept := p[:0]
	for _, b := range p[:n] {
		switch {
		case b == '\r':
			kept = append(kept, '\n')
		case b != '\n' || !r.afterCR:
			kept = append(kept, b)
		}
		r.afterCR = b == '\r'
	}
	return len(kept), err
}
