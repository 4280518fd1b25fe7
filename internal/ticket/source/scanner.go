package source

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"agentfleet/protocol"
)

// member is one name and value of a JSON object.
type member struct {
	name  string
	value json.RawMessage
}

type object []member

// get gives a member's value, or nil. A name matches in any letter case.
func (o object) get(name string) json.RawMessage {
	for _, m := range o {
		if strings.EqualFold(m.name, name) {
			return m.value
		}
	}
	return nil
}

func (o object) has(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return o.get(name) != nil })
}

// members lists an object's members in order, repeated names included. Any other value has none.
func members(value []byte) (all object) {
	decoder := json.NewDecoder(bytes.NewReader(value))
	if open, err := decoder.Token(); err != nil || open != json.Delim('{') {
		return nil
	}
	for {
		token, _ := decoder.Token()
		name, ok := token.(string)
		if !ok {
			return all
		}
		all = append(all, member{name: name})
		if decoder.Decode(&all[len(all)-1].value) != nil {
			return all
		}
	}
}

// record is the text of one JSON value.
type record struct {
	at  position
	raw json.RawMessage
}

// document is an object at the top level or in a top-level array: one ticket, or a page of tickets.
type document struct {
	record
	// In members, a member that can hold a page's tickets has an empty value.
	members object
	// listed holds the tickets of a page. The slice is nil if the object has no list of tickets.
	listed []record
}

// pageMembers are the names under which a tracker's API or a script nests a page's tickets.
var pageMembers = []string{"issues", "items", "tickets", "data", "repository", "search", "nodes", "organization", "user", "node", "projectV2", "project", "group", "cards", "tasks"}

// maxPageDepth bounds the arrays and page members around a ticket.
const maxPageDepth = 10

var (
	errNotATicket = errors.New(`this is not a ticket; write each like {"key": "APP-1", "title": "Export to CSV"}`)
	errTooDeep    = fmt.Errorf("the tickets are nested deeper than the limit of %d levels", maxPageDepth)
)

// scanner walks a stream of JSON values. It splits a page into tickets as it reads, so that the size limit applies to
// each ticket and not to the page.
type scanner struct {
	in      *input
	decoder *json.Decoder
	// text holds the bytes that the decoder has read, starting at the offset base.
	text bytes.Buffer
	base int64
	// line is the line number at the offset in counted.
	line    int
	counted int64
	// at is where the value being read starts.
	at position
}

func scan(in *input, visit func(document) error) error {
	s := &scanner{in: in, line: 1}
	s.decoder = json.NewDecoder(io.TeeReader(in, &s.text))
	for depth := 0; ; {
		in.startRecord()
		token, err := s.decoder.Token()
		s.at = s.here()
		switch {
		case errors.Is(err, io.EOF) && depth == 0:
			return nil
		case err != nil:
			return s.explain(err)
		case token == json.Delim('[') && depth == maxPageDepth:
			return s.at.wrap(errTooDeep)
		case token == json.Delim('['):
			depth++
		case token == json.Delim(']'):
			depth--
		case token != json.Delim('{'):
			return s.at.wrap(errNotATicket)
		default:
			next, err := s.document()
			if err != nil {
				return s.explain(err)
			}
			if err := visit(next); err != nil {
				return err
			}
		}
	}
}

func (s *scanner) explain(err error) error {
	if _, invalid := errors.AsType[*json.SyntaxError](err); invalid {
		return s.at.wrap(fmt.Errorf("the ticket is not valid JSON: %w", err))
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return s.at.wrap(errors.New("the JSON is never closed; the file may be cut short"))
	}
	return s.at.wrap(err)
}

// here gives the line that the decoder has reached.
func (s *scanner) here() position {
	offset := s.decoder.InputOffset()
	s.line += bytes.Count(s.text.Bytes()[s.counted-s.base:offset-s.base], []byte("\n"))
	s.counted = offset
	return onLine(s.line)
}

// document reads an object whose opening brace was just read. The document's raw text is valid until the next call,
// and is nil for a large page.
func (s *scanner) document() (document, error) {
	start := s.decoder.InputOffset() - 1
	s.text.Next(int(start - s.base))
	s.base = start
	d := document{record: record{at: s.at}}
	err := s.object(&d, 0)
	if s.base == start {
		d.raw = s.text.Bytes()[:s.decoder.InputOffset()-start]
	}
	return d, err
}

// forget drops the text of a document that has grown too large to be one ticket, and so must be a page.
func (s *scanner) forget() {
	if s.counted-s.base > maxRecordBytes {
		s.text.Next(int(s.counted - s.base))
		s.base = s.counted
	}
}

func (s *scanner) object(d *document, depth int) error {
	for {
		token, err := s.decoder.Token()
		name, ok := token.(string)
		if !ok {
			return err
		}
		m := member{name: name, value: json.RawMessage{}}
		// In a ticket these names are fields like any other.
		if depth < maxPageDepth && slices.Contains(pageMembers, name) && !d.members.has("key", "title", "number") {
			err = s.pageMember(d, depth)
		} else {
			err = s.decoder.Decode(&m.value)
		}
		if err != nil {
			return err
		}
		if depth == 0 || name == "pageInfo" || name == "totalCount" {
			d.members = append(d.members, m)
		}
	}
}

func (s *scanner) pageMember(d *document, depth int) error {
	token, err := s.decoder.Token()
	if token == json.Delim('{') {
		return s.object(d, depth+1)
	}
	if token != json.Delim('[') {
		return err
	}
	if d.listed == nil {
		d.listed = []record{}
	}
	for s.decoder.More() {
		if len(d.listed) > protocol.MaxBatchTickets {
			return errTooManyTickets
		}
		s.in.startRecord()
		s.at = s.here()
		var raw json.RawMessage
		if err := s.decoder.Decode(&raw); err != nil {
			return err
		}
		d.listed = append(d.listed, record{onLine(s.here().number - bytes.Count(raw, []byte("\n"))), raw})
		s.forget()
	}
	s.in.startRecord()
	_, err = s.decoder.Token()
	return err
}
