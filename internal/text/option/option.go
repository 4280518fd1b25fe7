// Package option names the options of a submission as its sender knows them: as flags, or as the fields of a page.
package option

import (
	"strings"
)

// Option is something that a submission can be given. Its value is the name of its flag.
type Option string

// The options that messages name. A filter's option has the name of its ticket field, such as "sprint".
const (
	Map               Option = "map"
	Skip              Option = "skip"
	Limit             Option = "limit"
	Model             Option = "model"
	DryRun            Option = "dry-run"
	Economy           Option = "economy"
	IncludeRestricted Option = "include-restricted"
)

// folded has the labels of the fields that the New batch page keeps under More options.
var folded = map[Option]string{
	Map: "Columns", Skip: "Skip if", Model: "Model", IncludeRestricted: "Include restricted text",
	"assignee": "Assignees", "label": "Labels", "key": "Keys",
}

// Names is one way to name the options.
type Names int

// Flags, the zero value, also serves the API and saved batches, whose fields are named after the flags.
const (
	Flags Names = iota
	Fields
)

// Of reads "--map" or "Columns".
func (n Names) Of(o Option) string {
	if n == Flags {
		return "--" + string(o)
	}
	if label, ok := folded[o]; ok {
		return label
	}
	words := strings.ReplaceAll(string(o), "-", " ")
	return strings.ToUpper(words[:1]) + words[1:]
}

// Find is Of for advice, which must also say where a field is.
func (n Names) Find(o Option) string {
	if _, isFolded := folded[o]; isFolded && n == Fields {
		return n.Of(o) + " (under More options)"
	}
	return n.Of(o)
}

// Set reads "--map key=Ref" or "key=Ref in Columns (under More options)". A value comes with any quotes that a shell
// needs around it, which a field must not get.
func (n Names) Set(o Option, values ...string) string {
	parts := make([]string, len(values))
	for i, value := range values {
		parts[i] = n.Pick(n.Of(o)+" "+value, strings.Trim(value, `"'`))
	}
	return n.Pick(strings.Join(parts, " "), strings.Join(parts, " and ")+" in "+n.Find(o))
}

// Pick chooses between two wordings, for advice that differs in more than a name.
func (n Names) Pick(withFlags, withFields string) string {
	if n == Flags {
		return withFlags
	}
	return withFields
}
