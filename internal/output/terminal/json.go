package terminal

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"

	"agentfleet/internal/output/spool"
	"agentfleet/internal/text/sanitize"
)

// activeInJSON matches the unsafe characters that encoding/json does not escape: terminal controls, and marks that
// reorder a line.
func activeInJSON(r rune) bool { return '\x7f' <= r && r <= '\u009f' || sanitize.Reorders(r) }

// JSON prints a value for programs, indented for people.
func JSON[T any](s Screen, value T) error {
	return JSONInParts(s, value, func(*spool.Document) {})
}

// JSONList is JSON for a list of any length.
func JSONList[T any](s Screen, list *spool.List[T]) error {
	return JSONInParts(s, []T{}, func(d *spool.Document) { spool.Fill(d, list) })
}

// JSONInParts is JSON for the outline of a value, whose long lists a function fills in.
func JSONInParts[T any](s Screen, outline T, fill func(*spool.Document)) error {
	out := jsonEscaper{bufio.NewWriter(s)}
	document := spool.NewDocument(out, outline)
	fill(document)
	return cmp.Or(document.End(), out.buffer.Flush())
}

// JSONLines prints each value on a line of its own.
func JSONLines[T any](s Screen, values []T) error {
	out := jsonEscaper{bufio.NewWriter(s)}
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	for _, value := range values {
		if err := encoder.Encode(value); err != nil {
			return err
		}
	}
	return out.buffer.Flush()
}

// jsonEscaper must be given whole characters. Its buffer keeps the first error for Flush.
type jsonEscaper struct{ buffer *bufio.Writer }

func (e jsonEscaper) Write(text []byte) (int, error) {
	for _, r := range string(text) {
		if activeInJSON(r) {
			fmt.Fprintf(e.buffer, `\u%04x`, r)
		} else {
			_, _ = e.buffer.WriteRune(r)
		}
	}
	return len(text), nil
}
