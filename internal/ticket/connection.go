package ticket

import "encoding/json"

// Connection is a JSON array, or the object in which a GraphQL API wraps one. A REST API may send a count in its place,
// which decodes as an empty list.
type Connection[T any] []T

// UnmarshalJSON also takes a single text for a list of one.
func (c *Connection[T]) UnmarshalJSON(raw []byte) error {
	switch raw[0] {
	case '[':
		return json.Unmarshal(raw, (*[]T)(c))
	case '{':
		var wrapper struct {
			Nodes []T `json:"nodes"`
		}
		err := json.Unmarshal(raw, &wrapper)
		*c = wrapper.Nodes
		return err
	case '"':
		*c = make([]T, 1)
		return json.Unmarshal(raw, &(*c)[0])
	}
	return nil
}
