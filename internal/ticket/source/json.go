package source

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"agentfleet/config/suggest"
	"agentfleet/internal/inert"
	"agentfleet/internal/ticket"
	"agentfleet/protocol"
)

// A title above a CSV header may start with a bracket too, so the next character counts.
var jsonStart = regexp.MustCompile(`^\s*(?:\{|\[\s*[{\]])`)

// member is one name and value of a JSON object.
type member struct {
	name  string
	value json.RawMessage
}

// jsonReader reads native tickets, as a stream of objects or as one array of them.
type jsonReader struct {
	into *collector
	// fields gives the ticket field for each folded name.
	fields map[string]string
	// names holds every name met, and strays those that are no ticket field, in order.
	names  map[string]bool
	strays []string
}

func readJSON(in *input, head []byte, mapped mapping, into *collector) error {
	first := members(bytes.TrimLeft(head, "[ \t\n"))
	if err := refuseOtherJSON(first); err != nil && mapped["title"] == nil && mapped["key"] == nil {
		return err
	}
	into.file.Format = "JSON Lines"
	r := jsonReader{into: into, fields: jsonFields(mapped), names: map[string]bool{}}
	if err := eachValue(in, bytes.TrimSpace(head)[0] == '[', r.read); err != nil {
		return err
	}
	for _, field := range mappable {
		for _, name := range mapped[field] {
			if !r.names[ticket.Fold(name)] {
				return fmt.Errorf("--map %s: no ticket has %q%s", field, name, inert.Line(suggest.Hint(name, r.strays), 0))
			}
		}
	}
	into.noticeAbout(r.strays, "some names are not ticket fields and were kept under fields (--map FIELD=NAME reads one as a field)")
	return nil
}

func jsonFields(mapped mapping) map[string]string {
	fields := map[string]string{}
	for _, field := range protocol.TicketFields() {
		if mapped[field] == nil {
			fields[field] = field
		}
		if mapped[field] == nil && isList(field) {
			fields[strings.TrimSuffix(field, "s")] = field
		}
	}
	for _, field := range mappable {
		for _, name := range mapped[field] {
			fields[ticket.Fold(name)] = field
		}
	}
	return fields
}

// eachValue visits the values of a stream or of an array, with the line that each starts on.
func eachValue(in *input, inArray bool, visit func(line int, value json.RawMessage) error) error {
	// unread holds what the decoder has taken in and not yet given out, for counting lines.
	var unread bytes.Buffer
	decoder := json.NewDecoder(io.TeeReader(in, &unread))
	line, offset := 1, int64(0)
	nextLine := func() int {
		line += bytes.Count(unread.Next(int(decoder.InputOffset()-offset)), []byte("\n"))
		offset = decoder.InputOffset()
		rest := unread.Bytes()
		return line + bytes.Count(rest[:len(rest)-len(bytes.TrimLeft(rest, ", \t\n"))], []byte("\n"))
	}
	if inArray {
		if _, err := decoder.Token(); err != nil {
			return err
		}
	}
	for {
		in.startRecord()
		if inArray && !decoder.More() {
			if _, err := decoder.Token(); err != nil {
				return &lineError{nextLine(), errors.New("the list of tickets is never closed; the file may be cut short")}
			}
			inArray = false
		}
		var value json.RawMessage
		err := decoder.Decode(&value)
		switch {
		case errors.Is(err, io.EOF) && !inArray:
			return nil
		case errors.Is(err, errRecordTooLarge):
			return &lineError{nextLine(), err}
		case err != nil:
			return &lineError{nextLine(), fmt.Errorf("the ticket is not valid JSON: %w", err)}
		}
		nextLine()
		start := line - bytes.Count(value, []byte("\n"))
		if err := visit(start, value); err != nil {
			return &lineError{start, err}
		}
	}
}

// members lists an object's members in order, repeated names included, as far as the text goes.
func members(object []byte) (all []member) {
	decoder := json.NewDecoder(bytes.NewReader(object))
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

func (r *jsonReader) read(line int, object json.RawMessage) error {
	if err := r.into.checkText(line, string(object)); err != nil {
		return err
	}
	if object[0] != '{' {
		return errors.New(`this is not a ticket; write each like {"key": "APP-1", "title": "Export to CSV"}`)
	}
	var t protocol.Ticket
	var given []string
	for _, m := range members(object) {
		name := ticket.Fold(m.name)
		field, known := r.fields[name]
		if !known && !r.names[name] {
			r.strays = append(r.strays, m.name)
		}
		r.names[name] = true
		switch {
		case !known:
			setExtra(&t, m)
		case slices.Contains(given, field) && !isList(field):
			return fmt.Errorf("the ticket gives its %s twice", field)
		default:
			given = append(given, field)
			if err := setJSON(&t, field, m.value); err != nil {
				return fmt.Errorf("%q %w", m.name, err)
			}
		}
	}
	if t.Key == "" {
		return errors.New(`the ticket has no "key"; add one, or name it with --map key=NAME`)
	}
	complete(&t)
	return r.into.add(line, t)
}

func setExtra(t *protocol.Ticket, m member) {
	if t.Fields == nil {
		t.Fields = map[string]json.RawMessage{}
	}
	t.Fields[m.name] = m.value
}

// setJSON takes a number for a text and one value for a list, which can mean only one thing.
func setJSON(t *protocol.Ticket, field string, value json.RawMessage) error {
	if field == "fields" {
		if value[0] != '{' && string(value) != "null" {
			return errors.New("must be an object")
		}
		for _, m := range members(value) {
			setExtra(t, m)
		}
		return nil
	}
	items := []json.RawMessage{value}
	if isList(field) && value[0] == '[' {
		items = nil
		if err := json.Unmarshal(value, &items); err != nil {
			return err
		}
	}
	for _, item := range items {
		if err := setItem(t, field, item); err != nil {
			return err
		}
	}
	return nil
}

func setItem(t *protocol.Ticket, field string, item json.RawMessage) error {
	nested := item[0] == '{' || item[0] == '['
	switch {
	case nested && field == "comments":
		var comment protocol.Comment
		if json.Unmarshal(item, &comment) != nil || comment.Body == "" && !bytes.Contains(item, []byte(`"body"`)) {
			return errors.New(`must be a list of texts, or of objects with the texts "body", "author" and "date"`)
		}
		t.Comments = append(t.Comments, comment)
	case nested && isList(field):
		return errors.New("must be a list of texts")
	case nested:
		return errors.New("must be text")
	case item[0] == '"':
		var text string
		if err := json.Unmarshal(item, &text); err != nil {
			return err
		}
		setText(t, field, text)
	case string(item) != "null":
		setText(t, field, string(item))
	}
	return nil
}
