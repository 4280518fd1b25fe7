package txn

import (
	"fmt"
	"strconv"
	"time"

	// This decoder takes less than half the time of the standard one. It lacks omitzero, so it never encodes.
	"github.com/segmentio/encoding/json"

	"agentfleet/internal/store/engine"
	"agentfleet/protocol"
)

// Fields is a hash as it was read. An absent field reads as the zero value.
type Fields struct {
	Values map[string]string
	// Err is the first failure of Decode.
	Err error
}

// FieldsOf takes the answer to an engine.Hash query.
func FieldsOf(answer engine.Answer) *Fields { return &Fields{Values: answer.Fields} }

// Text reads a field.
func (f *Fields) Text(name string) string { return f.Values[name] }

// Int reads a counter. Only numbers are ever written to a counter, so there is no error to report.
func (f *Fields) Int(name string) int64 {
	value, _ := strconv.ParseInt(f.Values[name], 10, 64)
	return value
}

// Money reads an amount.
func (f *Fields) Money(name string) protocol.Money { return protocol.Money(f.Int(name)) }

// Time reads a time.
func (f *Fields) Time(name string) time.Time {
	if micros := f.Int(name); micros != 0 {
		return time.UnixMicro(micros).UTC()
	}
	return time.Time{}
}

// Decode reads the JSON record in a field.
func Decode[Record any](f *Fields, name string) (record Record) {
	if text := f.Values[name]; text != "" {
		var err error
		if record, err = DecodeText[Record](text); err != nil && f.Err == nil {
			f.Err = fmt.Errorf("the stored %s is damaged (%w); restore the store from a backup", name, err)
		}
	}
	return record
}

// DecodeText reads one JSON record. Broken JSON gives the zero record, since the part before the break would pass for a whole one.
func DecodeText[Record any](text string) (record Record, err error) {
	if err = json.Unmarshal([]byte(text), &record); err != nil && !json.Valid([]byte(text)) {
		return *new(Record), err
	}
	return record, err
}

// DecodeList reads the JSON records in the items of a list.
func DecodeList[Record any](items []string) ([]Record, error) {
	records := make([]Record, len(items))
	for i, item := range items {
		if err := json.Unmarshal([]byte(item), &records[i]); err != nil {
			return nil, fmt.Errorf("a stored entry is damaged (%w); restore the store from a backup", err)
		}
	}
	return records, nil
}
