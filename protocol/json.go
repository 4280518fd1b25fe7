package protocol

import (
	"bytes"
	"encoding/json"
)

// ReadableJSON undoes the escapes that stored JSON has for HTML, which make a shell command hard to read. Text that
// is not JSON stays as it is.
func ReadableJSON(raw json.RawMessage) string {
	value, err := DecodeJSON(raw)
	if err != nil {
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

// QuoteJSON is PlainJSON for a string, which always encodes.
func QuoteJSON(text string) string {
	quoted, _ := PlainJSON(text)
	return string(quoted)
}

// DecodeJSON reads any value. Numbers keep their digits, because an id can be too long for a float.
func DecodeJSON(data []byte) (value any, err error) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	err = decoder.Decode(&value)
	return value, err
}
