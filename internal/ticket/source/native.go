package source

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"agentfleet/internal/text/option"
	"agentfleet/internal/ticket"
	"agentfleet/internal/ticket/planning"
	"agentfleet/protocol"
)

// nativeReader reads objects whose names are the ticket fields, or are mapped to them.
type nativeReader struct {
	// fields gives the ticket field for each folded name.
	fields map[string]string
	scheme planning.Scheme
	// names holds every name seen, folded. unknownNames lists, in order, the names that are not ticket fields.
	names        map[string]bool
	unknownNames []string
}

func jsonFields(mapped mapping) map[string]string {
	fields := map[string]string{}
	for _, field := range append([]string{"fields"}, textFields...) {
		if mapped[field] == nil {
			fields[field] = field
		}
		if mapped[field] == nil && isList(field) {
			fields[strings.TrimSuffix(field, "s")] = field
		}
	}
	for _, field := range textFields {
		for _, name := range mapped[field] {
			fields[ticket.Fold(name)] = field
		}
	}
	return fields
}

func (r *nativeReader) end(mapped mapping, into *collector) error {
	if err := mapped.check(slices.Sorted(maps.Keys(r.names)), "no ticket has", into.names); err != nil {
		return err
	}
	into.noticeAbout(r.unknownNames, "some names are not ticket fields and were kept under fields ("+
		into.names.Set(option.Map, "FIELD=NAME")+" reads one as a field)")
	return nil
}

func (r *nativeReader) isPlanning(name string) bool {
	columns := r.scheme.Columns([]string{name})
	return columns != nil && columns[0].Role.Field() != ""
}

func (r *nativeReader) read(object []member, names option.Names) (t protocol.Ticket, given planning.Given, err error) {
	var filled []string
	ours := statesDone(object)
	if ours {
		given = planning.GivenAll
	}
	for _, m := range object {
		name := ticket.Fold(m.name)
		if name == "url_inferred" {
			// agentfleet writes url_inferred beside the url, and it must not become an extra field.
			t.URLInferred = string(m.value) == "true"
			continue
		}
		if name == "restricted" && (string(m.value) == "true" || string(m.value) == "false") {
			t.Restricted = string(m.value) == "true"
			continue
		}
		field, known := r.fields[name]
		if !known && !r.names[name] && !r.isPlanning(m.name) {
			r.unknownNames = append(r.unknownNames, m.name)
		}
		r.names[name] = true
		switch {
		case !known:
			// What agentfleet wrote must read back the same, so its planning fields are not repeated as extra fields.
			if exact := setPlanning(&t, name, m.value); !exact || !ours {
				ticket.SetRawExtra(&t, m.name, m.value)
				given = min(given, planning.GivenDone)
			}
		case slices.Contains(filled, field) && !isList(field):
			return t, given, fmt.Errorf("the ticket gives its %s twice", field)
		default:
			filled = append(filled, field)
			if err := setJSON(&t, field, m.value); err != nil {
				return t, given, fmt.Errorf("%q %w", m.name, err)
			}
		}
	}
	if t.Key == "" {
		return t, given, fmt.Errorf(`the ticket has no "key"; add one, or name it with %s`, names.Set(option.Map, "key=NAME"))
	}
	return t, given, nil
}

// setJSON accepts a number in place of a text, and a single value in place of a list, since neither is ambiguous.
func setJSON(t *protocol.Ticket, field string, value json.RawMessage) error {
	if field == "fields" {
		if value[0] != '{' && string(value) != "null" {
			return errors.New("must be an object")
		}
		for _, m := range members(value) {
			ticket.SetRawExtra(t, m.name, m.value)
		}
		return nil
	}
	var people []string
	if field == "assignee" && json.Unmarshal(value, &people) == nil {
		ticket.Assign(t, people)
		return nil
	}
	items := []json.RawMessage{value}
	if isList(field) {
		items = ticket.Items(value)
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
		var access ticket.CommentAccess
		if json.Unmarshal(item, &comment) != nil || json.Unmarshal(item, &access) != nil || comment.Body == "" && !bytes.Contains(item, []byte(`"body"`)) {
			return errors.New(`must be a list of texts, or of objects with the texts "body", "author" and "date"`)
		}
		comment.Restricted = comment.Restricted || access.Restricted()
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
