package flow

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strings"

	"agentfleet/protocol"
)

var errTooLong = fmt.Errorf("its input is over the limit of %d MiB once its placeholders are filled; "+
	"pass single fields instead of whole outputs", protocol.MaxInputBytes>>20)

// Scope is what placeholders read.
type Scope struct {
	Plan  protocol.Plan
	State State
}

func (m *machine) scope() Scope { return Scope{Plan: m.plan, State: m.State} }

// Fill puts values into a template. They are only ever appended, so nothing in them is expanded.
func (s Scope) Fill(template protocol.Template) (string, error) {
	var filled strings.Builder
	for _, part := range template {
		text, _ := s.read(part)
		if filled.Len()+len(text) > protocol.MaxInputBytes {
			return "", errTooLong
		}
		filled.WriteString(text)
	}
	return filled.String(), nil
}

// Holds evaluates a step's condition; no condition always holds.
func (s Scope) Holds(condition *protocol.Condition) (bool, error) {
	if condition == nil {
		return true, nil
	}
	value, err := s.Fill(condition.Value)
	if err != nil {
		return false, err
	}
	operand, err := s.Fill(condition.Operand)
	if err != nil {
		return false, err
	}
	if condition.Operator == protocol.Contains {
		return strings.Contains(value, operand), nil
	}
	same := value == operand || (s.readsJSON(condition.Value) || s.readsJSON(condition.Operand)) && sameNumber(value, operand)
	return same == (condition.Operator == protocol.Equals), nil
}

// readsJSON reports whether a template is one placeholder whose value is not text.
func (s Scope) readsJSON(template protocol.Template) (isJSON bool) {
	if len(template) == 1 {
		_, isJSON = s.read(template[0])
	}
	return isJSON
}

// sameNumber compares by value, since a model may write the same number as 1 or as 1.0.
func sameNumber(a, b string) bool {
	number := func(text string) (*big.Rat, bool) {
		const longest = 400
		if len(text) > longest || !json.Valid([]byte(text)) {
			return nil, false
		}
		return new(big.Rat).SetString(text)
	}
	x, isX := number(a)
	y, isY := number(b)
	return isX && isY && x.Cmp(y) == 0
}

// params fills a tool's parameters. A string that is one placeholder and nothing else keeps the type
// of its value.
func (s Scope) params(value *protocol.Value) (json.RawMessage, error) {
	if value == nil {
		return nil, nil
	}
	return value.Fill(func(template protocol.Template) (json.RawMessage, error) {
		if len(template) != 1 {
			text, err := s.Fill(template)
			return encode(text), err
		}
		switch text, isJSON := s.read(template[0]); {
		case isJSON:
			return json.RawMessage(text), nil
		case len(text) > protocol.MaxInputBytes:
			return nil, errTooLong
		default:
			return encode(text), nil
		}
	})
}

// read gives a part's value: text as it is, anything else as JSON, and what is missing as empty text.
func (s Scope) read(part protocol.Part) (text string, isJSON bool) {
	var value json.RawMessage
	switch part.Source {
	case protocol.SourceInput:
		return s.State.inputText(), false
	case protocol.SourceStep:
		path := pathTo(s.Plan.Steps, part.Step)
		if path == nil {
			return "", false
		}
		output := s.State.Output(path[len(path)-1])
		if len(part.Path) == 0 {
			return output, output != "" && s.State.Steps[part.Step].Structured
		}
		value = field(json.RawMessage(output), part.Path)
	case protocol.SourceVars:
		vars, _ := s.State.Vars(s.Plan)
		value = field(encode(vars), part.Path)
	case protocol.SourceTicket:
		if text, ok := ticketText(s.State.Ticket, part.Path); ok {
			return text, false
		}
		value = ticketField(s.State.Ticket, part.Path)
	case protocol.SourceBatch:
		value = s.State.Batch.Field(part.Path)
	default:
		return part.Text, false
	}
	if len(value) == 0 || value[0] == '"' && json.Unmarshal(value, &text) == nil {
		return text, false
	}
	return string(value), true
}

// ticketText reads a ticket's text fields directly, so that each placeholder does not encode the whole ticket as JSON.
func ticketText(t *protocol.Ticket, path []string) (text string, found bool) {
	if t == nil || len(path) != 1 {
		return "", false
	}
	text, found = map[string]string{
		"key": t.Key, "title": t.Title, "description": t.Description, "status": t.Status,
		"type": t.Type, "project": t.Project, "assignee": t.Assignee, "priority": t.Priority,
	}[path[0]]
	return text, found
}

func ticketField(ticket *protocol.Ticket, path []string) json.RawMessage {
	if ticket != nil && len(path) > 0 && path[0] == protocol.RelatedField {
		// Every scan reads this field, which is a small part of a ticket.
		ticket = &protocol.Ticket{Related: ticket.Related}
	}
	if value := field(encode(ticket), path); value != nil || len(path) != 1 {
		return value
	}
	switch path[0] {
	case "sprints", "labels", "links", "attachments", "comments":
		return json.RawMessage("[]")
	case "fields", protocol.RelatedField:
		return json.RawMessage("{}")
	}
	return nil
}

// field follows a path into JSON. A name that differs only in letter case also matches, since exports vary in that.
func field(value json.RawMessage, path []string) json.RawMessage {
	for _, name := range path {
		var fields protocol.Vars
		if json.Unmarshal(value, &fields) != nil {
			return nil
		}
		if value = fields[name]; value != nil {
			continue
		}
		for _, other := range slices.Sorted(maps.Keys(fields)) {
			if strings.EqualFold(other, name) {
				value = fields[other]
				break
			}
		}
	}
	return value
}

// encode writes JSON for a model or a tool to read, so without the escapes that are meant for HTML.
func encode[T string | []string | []json.RawMessage | protocol.Vars | *protocol.Ticket](value T) json.RawMessage {
	text, _ := protocol.PlainJSON(value) // Every raw part came out of a JSON decoder.
	return text
}
