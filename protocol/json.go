package protocol

import (
	"bytes"
	"encoding/json"
)

// ReadableJSON undoes the escapes that stored JSON has for HTML, which make a shell command hard to read. Text that
// is not JSON stays as it is.
func ReadableJSON(raw json.RawMessage) string {
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	var value any
	if decoder.Decode(&value) != nil {
		return string(raw)
	}
	text, _ := PlainJSON(value) // A decoded value always encodes.
	return string(text)
}

// PlainJSON is json.Marshal without the escapes that are meant for HTML, for text that a model, a tool or a
// person reads.
func PlainJSON[T any](value T) (json.RawMessage, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return nil, err
	}
	return bytes.TrimSuffix(out.Bytes(), []byte("\n")), nil
}
