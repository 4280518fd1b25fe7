package protocol

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"
)

// ErrOptional makes Fill leave out an object's field, when it is in the error for a text that is all of that field.
var ErrOptional = errors.New("an optional value is absent")

// Fill gives the value as JSON, with what fill gives for each of its texts.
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
