package protocol

import (
	"bytes"
	"encoding/json"
)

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
