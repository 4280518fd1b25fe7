package pipeline

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"agentfleet/config/suggest"
	"agentfleet/protocol"
)

var errTooLong = fmt.Errorf("its params are over the limit of %d MiB once filled in", protocol.MaxInputBytes>>20)

// sources are what a step's references read. Values are only ever copied, so nothing in them is expanded.
type sources struct{ input, previous json.RawMessage }

// absentError is a reference to a field that is not there.
type absentError struct {
	reference protocol.Part
	hint      string
}

func (e *absentError) Error() string {
	return fmt.Sprintf("there is no $%s.%s%s", e.reference.Source, strings.Join(e.reference.Path, "."), e.hint)
}

func (s sources) arguments(params *protocol.Value) (json.RawMessage, error) {
	if params == nil {
		return json.RawMessage("{}"), nil
	}
	arguments, err := s.fill(*params, new(protocol.MaxInputBytes))
	if err == nil && arguments[0] != '{' {
		return nil, errors.New("its params must be an object, and the value that they name is not one")
	}
	return arguments, err
}

// fill takes what it copies from room.
func (s sources) fill(value protocol.Value, room *int) (json.RawMessage, error) {
	switch {
	case value.Literal != nil:
		return value.Literal, nil
	case value.List != nil:
		items := make([]json.RawMessage, len(value.List))
		for i, item := range value.List {
			var err error
			if items[i], err = s.fill(item, room); err != nil {
				return nil, err
			}
		}
		return json.Marshal(items)
	case value.Object != nil:
		return s.fillObject(value.Object, room)
	case len(value.Text) == 1:
		return s.read(value.Text[0], room)
	}
	var filled strings.Builder
	for _, part := range value.Text {
		read, err := s.read(part, room)
		if err != nil {
			return nil, err
		}
		text, _ := asText(read)
		filled.WriteString(text)
	}
	return json.Marshal(filled.String())
}

// fillObject leaves out a field that is just an optional argument which the caller left out.
func (s sources) fillObject(object map[string]protocol.Value, room *int) (json.RawMessage, error) {
	fields := map[string]json.RawMessage{}
	for _, name := range slices.Sorted(maps.Keys(object)) {
		filled, err := s.fill(object[name], room)
		absent, isAbsent := errors.AsType[*absentError](err)
		if isAbsent && len(object[name].Text) == 1 && absent.reference.Source == protocol.SourceInput && len(absent.reference.Path) == 1 {
			continue
		}
		if err != nil {
			return nil, err
		}
		fields[name] = filled
	}
	return json.Marshal(fields)
}

func (s sources) read(part protocol.Part, room *int) (json.RawMessage, error) {
	value := s.input
	switch part.Source {
	case "":
		return json.Marshal(part.Text)
	case protocol.SourcePrevious:
		value = s.previous
	default:
	}
	for _, name := range part.Path {
		var hint string
		if value, hint = member(value, name); value == nil {
			return nil, &absentError{part, hint}
		}
	}
	if *room -= len(value); *room < 0 {
		return nil, errTooLong
	}
	return value, nil
}

// member reads an object's field or a list's item, or else says what there is.
func member(value json.RawMessage, name string) (found json.RawMessage, hint string) {
	var fields map[string]json.RawMessage
	if json.Unmarshal(value, &fields) == nil && fields != nil {
		if found = fields[name]; found == nil {
			hint = suggest.Hint(name, slices.Sorted(maps.Keys(fields)))
		}
		return found, hint
	}
	var items []json.RawMessage
	if json.Unmarshal(value, &items) != nil || items == nil {
		return nil, fmt.Sprintf("; %q was looked for in a value that is not an object", name)
	}
	if i, err := strconv.Atoi(name); err == nil && i < len(items) {
		return items[i], ""
	}
	return nil, fmt.Sprintf("; %q was looked for in a list of %d items, which are numbered from 0", name, len(items))
}
