package github

import (
	"cmp"
	"encoding/json"
)

// name is a user, label, milestone, type or repository. The JSON is an object, or a string that gh --jq picked from one.
type name string

func (n *name) UnmarshalJSON(raw []byte) error {
	if raw[0] != '{' {
		return json.Unmarshal(raw, (*string)(n))
	}
	var object struct {
		Login         string `json:"login"`
		NameWithOwner string `json:"nameWithOwner"`
		FullName      string `json:"full_name"`
		Title         string `json:"title"`
		Name          string `json:"name"`
	}
	err := json.Unmarshal(raw, &object)
	*n = name(cmp.Or(object.Login, object.NameWithOwner, object.FullName, object.Title, object.Name))
	return err
}

func texts(names []name) (all []string) {
	for _, n := range names {
		if n != "" {
			all = append(all, string(n))
		}
	}
	return all
}

// list is an array or a GraphQL connection. The REST API sends a number for the comments, which decodes as an empty list.
type list[T any] []T

func (l *list[T]) UnmarshalJSON(raw []byte) error {
	switch raw[0] {
	case '[':
		return json.Unmarshal(raw, (*[]T)(l))
	case '{':
		var connection struct {
			Nodes []T `json:"nodes"`
		}
		err := json.Unmarshal(raw, &connection)
		*l = connection.Nodes
		return err
	case '"':
		*l = make([]T, 1)
		return json.Unmarshal(raw, &(*l)[0])
	}
	return nil
}
