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
