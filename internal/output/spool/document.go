package spool

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"strings"
)

const indent = "  "

// Document writes an indented JSON value whose long lists are encoded an item at a time. Each write holds whole characters, so
// that a writer can escape some of them. Like protocol.PlainJSON, it leaves HTML's characters as they are.
type Document struct {
	out io.Writer
	// rest is the part of the outline that is still to be written.
	rest []byte
	err  error
}

// NewDocument takes the value's outline, in which each list to fill is empty.
func NewDocument[T any](out io.Writer, outline T) *Document {
	var text bytes.Buffer
	err := newEncoder(&text, "").Encode(outline)
	return &Document{out: out, rest: text.Bytes(), err: err}
}

func newEncoder(text *bytes.Buffer, margin string) *json.Encoder {
	encoder := json.NewEncoder(text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent(margin, indent)
	return encoder
}

// Fill writes the document up to the end of the list that a path of fields leads to. Lists are filled in the outline's order.
// An error of the list cuts the document short, so that one with an item missing is never valid JSON.
func Fill[T any](d *Document, list *List[T], path ...string) {
	fill(d, list.All(), path...)
	d.err = cmp.Or(d.err, list.Err())
}

func fill[T any](d *Document, items iter.Seq[T], path ...string) {
	var text bytes.Buffer
	margin := strings.Repeat(indent, len(path))
	encoder, started := newEncoder(&text, margin+indent), false
	for item := range items {
		if text.Reset(); started {
			text.WriteByte(',')
		} else {
			d.enter(path)
		}
		started = true
		text.WriteString("\n" + margin + indent)
		if d.err = cmp.Or(d.err, encoder.Encode(item)); d.err != nil {
			return
		}
		d.write(bytes.TrimSuffix(text.Bytes(), []byte("\n")))
	}
	if started {
		d.write([]byte("\n" + margin))
	}
}

// enter writes the outline up to the inside of a list. A field is known by its margin, since no JSON string holds a line break.
func (d *Document) enter(path []string) {
	for depth, field := range path {
		d.writeThrough(fmt.Sprintf("\n%s%q: ", strings.Repeat(indent, depth+1), field))
	}
	d.writeThrough("[")
}

func (d *Document) writeThrough(mark string) {
	before, after, found := bytes.Cut(d.rest, []byte(mark))
	if !found {
		d.err = cmp.Or(d.err, fmt.Errorf("the outline of a JSON document lacks %q", mark))
		return
	}
	d.write(d.rest[:len(before)+len(mark)])
	d.rest = after
}

func (d *Document) write(text []byte) {
	if d.err == nil {
		_, d.err = d.out.Write(text)
	}
}

// End writes the rest of the outline, and returns the first error.
func (d *Document) End() error {
	d.write(d.rest)
	return d.err
}
