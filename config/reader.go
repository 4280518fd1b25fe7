package config

import (
	"math"
	"slices"
	"strings"
	"time"

	"agentfleet/config/suggest"
	"agentfleet/config/yamltree"
	"agentfleet/protocol"
)

// Text is a string from a file. Its zero value means a key that was left out.
type Text struct {
	Position
	Value string
	// source holds the file's lines, starting at the text's first line.
	source []string
}

// Given reports whether the file has the key.
func (t Text) Given() bool { return t.Line > 0 }

// Locate returns the position of the line that contains part, in a text of several lines.
func (t Text) Locate(part string) Position {
	holds := func(line string) bool { return strings.Contains(line, part) }
	return Position{File: t.File, Line: t.Line + max(slices.IndexFunc(t.source, holds), 0)}
}

// reader reads typed values from one file. It records each problem and continues, so that all problems are reported
// together. Its messages never quote a value of the wrong type, which may be a misplaced secret.
type reader struct {
	file     string
	lines    []string
	problems Problems
	// unreadable is set if the problems left nothing to read. Missing keys are then not reported.
	unreadable bool
	// unopened is set if the file could not be read as text.
	unopened bool
}

func (r *reader) at(line int) Position { return Position{File: r.file, Line: line} }

// from returns the file's lines from a line on. It clamps the number, because YAML counts more characters as line ends.
func (r *reader) from(line int) []string { return r.lines[min(max(line, 1), len(r.lines))-1:] }

func (r *reader) parse(text, holds string) value {
	node, faults := yamltree.Parse(text)
	for _, fault := range faults {
		r.problems.Add(r.at(fault.Line), "%s", fault.Message)
	}
	r.unreadable = node == nil
	return r.value(holds, 1, node)
}

// value is a key's value or a list's item. Its node is nil when it is left out or left empty.
type value struct {
	*reader
	name string
	line int
	node *yamltree.Node
}

func (r *reader) value(name string, line int, node *yamltree.Node) value {
	if node != nil && node.Kind == yamltree.Null {
		node = nil
	}
	return value{reader: r, name: name, line: line, node: node}
}

func (v value) given() bool        { return v.node != nil }
func (v value) position() Position { return v.at(v.line) }

func (v value) refuse(format string, args ...any) { v.problems.Add(v.position(), format, args...) }

func (v value) is(kind yamltree.Kind, expected string) bool {
	if v.given() && v.node.Kind != kind {
		v.refuse("%s must be %s", v.name, expected)
	}
	return v.given() && v.node.Kind == kind
}

func (v value) text() Text {
	if !v.given() {
		return Text{}
	}
	if v.node.Kind == yamltree.List || v.node.Kind == yamltree.Mapping {
		v.refuse(`%s must be text; put it in quotes if it starts with { or [ or holds ": "`, v.name)
		return Text{}
	}
	return Text{Position: v.at(v.node.Line), Value: v.node.Text, source: v.from(v.node.Line)}
}

// word reads a text that names something, and trims the space around it.
func (v value) word() Text {
	text := v.text()
	text.Value = strings.TrimSpace(text.Value)
	return text
}

// filled is like word, but refuses an empty text.
func (v value) filled() Text {
	word := v.word()
	if word.Given() && word.Value == "" {
		v.refuse("%s is empty", v.name)
		return Text{}
	}
	return word
}

func (v value) choice(options ...string) string {
	word := v.word()
	if word.Given() && !slices.Contains(options, word.Value) {
		v.refuse("%s cannot be %s%s", v.name, quoted(word.Value), suggest.Hint(word.Value, options))
	}
	return word.Value
}

func (v value) flag(otherwise bool) bool {
	if !v.given() {
		return otherwise
	}
	switch strings.ToLower(v.node.Text) {
	case "true", "yes", "on":
		return true
	case "false", "no", "off":
		return false
	}
	v.refuse("%s must be true or false", v.name)
	return otherwise
}

// count reads a whole number. It returns zero if the value is left out.
func (v value) count(least, most int64) int64 {
	if !v.given() {
		return 0
	}
	number, ok := v.node.Float()
	if !ok || number != math.Trunc(number) || number < float64(least) || number > float64(most) {
		v.refuse("%s must be a whole number from %d to %d", v.name, least, most)
		return 0
	}
	return int64(number)
}

func (v value) seconds(least, most time.Duration) time.Duration {
	if !v.given() {
		return 0
	}
	number, ok := v.node.Float()
	if !ok || number < least.Seconds() || number > most.Seconds() {
		v.refuse("%s must be a number of seconds from %g to %.0f, with no unit", v.name, least.Seconds(), most.Seconds())
		return 0
	}
	return time.Duration(math.Round(number * float64(time.Second)))
}

// money reports false for an amount that is left out or wrong.
func (v value) money() (protocol.Money, bool) {
	if !v.given() {
		return 0, false
	}
	amount, err := protocol.ParseMoney(strings.ReplaceAll(v.node.Text, "_", ""))
	if err != nil {
		v.refuse("%s must be US dollars, written like 10 or 0.25, and at most %s", v.name, protocol.MaxMoney.Decimal())
	}
	return amount, err == nil
}

func (v value) items(each string) []value {
	if !v.is(yamltree.List, "a list") {
		return nil
	}
	items := make([]value, len(v.node.Items))
	for i, item := range v.node.Items {
		items[i] = v.value(each, item.Line, item)
	}
	return items
}

// names reads a list of names. A single name counts as a list of one.
func (v value) names(each string) []Text {
	var names []Text
	for _, item := range v.oneOrMore(each) {
		if !item.given() {
			item.refuse("%s has an empty item", v.name)
		}
		if name := item.filled(); strings.ContainsAny(name.Value, ", ") {
			item.refuse("%s must be a list of names, written like [first, second]", v.name)
		} else if name.Given() {
			names = append(names, name)
		}
	}
	return names
}

func (v value) oneOrMore(each string) []value {
	if v.given() && v.node.Kind == yamltree.String {
		return []value{v}
	}
	return v.items(each)
}

// entries returns the values of a mapping whose keys the author chooses. Each value's name is its key.
func (v value) entries() []value {
	if !v.is(yamltree.Mapping, `a mapping of "key: value" pairs`) {
		return nil
	}
	entries := make([]value, len(v.node.Entries))
	for i, entry := range v.node.Entries {
		entries[i] = v.value(entry.Key, entry.Line, entry.Value)
	}
	return entries
}

// isolated gives a value its own reader, so that its problems stop only the runs that need the value.
func (v value) isolated() value {
	v.reader = &reader{file: v.file, lines: v.lines}
	return v
}

// entry isolates one of a file's named entries. Messages then refer to the entry by its kind and name.
func (v value) entry(kind string) value {
	v.name = kind + " " + quoted(v.name)
	return v.isolated()
}
