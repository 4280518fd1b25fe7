package protocol

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"
)

// ErrOptional makes Fill leave out an object's field, if that field is a single text and filling the text returns this error.
var ErrOptional = errors.New("an optional value is absent")

// Fill returns the value as JSON, calling fill for each text that has placeholders.
func (v Value) Fill(fill func(Template) (json.RawMessage, error)) (json.RawMessage, error) {
	switch {
	case v.Literal != nil:
		return v.Literal, nil
	case v.List != nil:
		items := make([]json.RawMessage, len(v.List))
		for i, item := range v.List {
			var err error
			if items[i], err = item.Fill(fill); err != nil {
				return nil, err
			}
		}
		return PlainJSON(items)
	case v.Object != nil:
		fields := make(map[string]json.RawMessage, len(v.Object))
		for _, name := range slices.Sorted(maps.Keys(v.Object)) {
			switch filled, err := v.Object[name].Fill(fill); {
			case err == nil:
				fields[name] = filled
			case v.Object[name].Text == nil || !errors.Is(err, ErrOptional):
				return nil, err
			}
		}
		return PlainJSON(fields)
	}
	return fill(v.Text)
}
