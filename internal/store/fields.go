package store

import (
	"fmt"
	"strconv"
	"time"

	// It reads what encoding/json writes, in a seventh of the time, and reading records is much of a step's cost.
	"github.com/segmentio/encoding/json"

	"agentfleet/internal/store/engine"
	"agentfleet/protocol"
)

// fields is a hash as it was read. Decoding keeps the first failure in err.
type fields struct {
	values map[string]string
	err    error
}

func fieldsOf(answer engine.Answer) *fields { return &fields{values: answer.Fields} }

func (f *fields) text(name string) string { return f.values[name] }

// int reads a counter. Only the engine's arithmetic writes those, so it is a number or absent.
func (f *fields) int(name string) int64 {
	value, _ := strconv.ParseInt(f.values[name], 10, 64)
	return value
}

func (f *fields) money(name string) protocol.Money { return protocol.Money(f.int(name)) }

func (f *fields) time(name string) time.Time {
	if micros := f.int(name); micros != 0 {
		return time.UnixMicro(micros).UTC()
	}
	return time.Time{}
}

// decode gives the record in a field, or the zero value if there is none.
func decode[Record any](f *fields, name string) (record Record) {
	if text := f.values[name]; text != "" {
		if err := json.Unmarshal([]byte(text), &record); err != nil && f.err == nil {
			f.err = fmt.Errorf("the stored %s is damaged: %w", name, err)
		}
	}
	return record
}

func decodeList[Record any](items []string) ([]Record, error) {
	records := make([]Record, len(items))
	for i, item := range items {
		if err := json.Unmarshal([]byte(item), &records[i]); err != nil {
			return nil, fmt.Errorf("a stored entry is damaged: %w", err)
		}
	}
	return records, nil
}
