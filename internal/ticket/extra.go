package ticket

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"agentfleet/internal/ticket/wording"
	"agentfleet/protocol"
)

// The extra fields that importers add for filters to use.
const (
	StatusCategory = "Status Category"
	ProjectName    = "Project name"
	// Assignees lists the people of a ticket that has more than one.
	Assignees = "Assignees"
)

// SetExtra stores a value among the ticket's extra fields, unless the value is empty.
func SetExtra[V string | []string](t *protocol.Ticket, name string, value V) {
	if len(value) == 0 {
		return
	}
	raw, _ := protocol.PlainJSON(value) // Strings always encode.
	// The encoder's buffer is several times the size of most values.
	SetRawExtra(t, name, slices.Clone(raw))
}

// SetRawExtra stores a JSON value among the ticket's extra fields.
func SetRawExtra(t *protocol.Ticket, name string, value json.RawMessage) {
	if t.Fields == nil {
		t.Fields = map[string]json.RawMessage{}
	}
	t.Fields[name] = value
}

// Extra gives the texts of the first of the named extra fields that the ticket has, in any letter case.
func Extra(t protocol.Ticket, names ...string) []string {
	for _, name := range names {
		if raw, has := t.Fields[ownSpelling(t, name)]; has {
			return Texts(raw)
		}
	}
	return nil
}

// Texts gives the text of an extra field, or of each item if the field is a list.
func Texts(raw json.RawMessage) (texts []string) {
	if len(raw) == 0 || string(raw) == "null" {
		return nil
	}
	for _, item := range Items(raw) {
		texts = append(texts, displayValue(item))
	}
	return texts
}

// ownSpelling gives a field's name as the ticket spells it. An exact match wins, or else the first in sort order.
func ownSpelling(t protocol.Ticket, name string) (found string) {
	if _, exact := t.Fields[name]; exact {
		return name
	}
	for own := range t.Fields {
		if strings.EqualFold(own, name) && (found == "" || own < found) {
			found = own
		}
	}
	return cmp.Or(found, name)
}

// Assign sets the ticket's assignee to one person or several.
func Assign(t *protocol.Ticket, people []string) {
	t.Assignee = strings.Join(people, ", ")
	if len(people) > 1 {
		SetExtra(t, Assignees, people)
	}
}

var typeLabel = regexp.MustCompile(`(?i)^(?:(?:type|kind) ?(?:::?|/) ?(.+)` +
	`|(bug|defect|feature|feature request|enhancement|improvement|story|user story|epic|task|chore|spike|question|documentation))$`)

// LabelTypes lists the types that labels such as "bug" and "type::feature" name, for trackers that have no types of
// their own. A bug type comes first, because lint has stricter rules for bugs.
func LabelTypes(labels []string) (types []string) {
	for _, label := range labels {
		if parts := typeLabel.FindStringSubmatch(label); parts != nil {
			types = append(types, parts[1]+parts[2])
		}
	}
	if i := slices.IndexFunc(types, wording.IsBug); i > 0 {
		types[0], types[i] = types[i], types[0]
	}
	return types
}
