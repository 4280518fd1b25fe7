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

// sources are what a step's references read. Values are only ever copied, so a reference inside a value is not expanded.
type sources struct {
	input, previous json.RawMessage
	// copied counts the bytes that references have read.
	copied int
}

// absentError is a reference to a field that is not there.
type absentError struct {
	reference protocol.Part
	hint      string
	// optional is set when the whole text is $input.FIELD. The parameter is then left out, as the caller left out the argument.
	optional bool
}

func (e *absentError) Error() string {
	return fmt.Sprintf("there is no $%s.%s%s", e.reference.Source, strings.Join(e.reference.Path, "."), e.hint)
}

func (e *absentError) Is(target error) bool { return e.optional && target == protocol.ErrOptional }

func (s *sources) arguments(params *protocol.Value) (json.RawMessage, error) {
	if params == nil {
		return json.RawMessage("{}"), nil
	}
	arguments, err := params.Fill(s.fill)
	if err == nil && arguments[0] != '{' {
		return nil, errors.New("its params must be an object, and the value that they name is not one")
	}
	return arguments, err
}

// fill keeps the type of a reference that is the whole of its text.
func (s *sources) fill(template protocol.Template) (json.RawMessage, error) {
	var filled strings.Builder
	for _, part := range template {
		value, err := s.read(part, len(template) == 1)
		if err != nil || len(template) == 1 {
			return value, err
		}
		text, _ := asText(value)
		filled.WriteString(text)
	}
	return protocol.PlainJSON(filled.String())
}

func (s *sources) read(part protocol.Part, alone bool) (json.RawMessage, error) {
	if part.Source == "" {
		return protocol.PlainJSON(part.Text)
	}
	value, isArgument := s.previous, part.Source == protocol.SourceInput
	if isArgument {
		value = s.input
	}
	for _, name := range part.Path {
		var hint string
		if value, hint = member(value, name); value == nil {
			return nil, &absentError{reference: part, hint: hint, optional: alone && isArgument && len(part.Path) == 1}
		}
	}
	if s.copied += len(value); s.copied > protocol.MaxInputBytes {
		return nil, errTooLong
	}
	return value, nil
}

// member reads an object's field or a list's item, or else gives a hint for the error message.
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
