package source

import (
	"slices"

	"agentfleet/internal/text/option"
)

// foreignFormats gives the members by which the JSON of a tracker that has no reader is recognised.
var foreignFormats = []struct {
	tracker string
	members []string
}{
	{"Trello", []string{"idList"}},
	{"Asana", []string{"gid"}},
	{"ClickUp", []string{"orderindex", "date_created"}},
	{"Redmine", []string{"tracker", "subject"}},
	{"Shortcut", []string{"story_type"}},
	{"YouTrack", []string{"idReadable"}},
	{"Linear", []string{"identifier", "title"}},
	{"Azure DevOps", []string{"rev", "fields"}},
	{"Azure DevOps", []string{"count", "value"}},
}

// foreignJSON explains an object that cannot be read as a ticket, if it is another tracker's. Otherwise the result is nil.
func foreignJSON(o object, names option.Names) error {
	for _, format := range foreignFormats {
		if !o.has("key") && !slices.ContainsFunc(format.members, func(name string) bool { return !o.has(name) }) {
			return unsupported("the JSON of "+format.tracker, "export the tickets as CSV, and name any unknown columns with "+names.Set(option.Map, "FIELD=COLUMN"))
		}
	}
	return nil
}
