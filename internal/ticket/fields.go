package ticket

import (
	"bytes"
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"agentfleet/protocol"
)

// field is one of a ticket's extra fields, as people see it in the tracker.
type field struct{ name, value string }

var (
	// bookkeeping matches the names of fields that say nothing about the work.
	bookkeeping = regexp.MustCompile(`(?i)(?:^|[ _.-])(?:ids?|uuid|rank|watchers?|votes|colou?r|avatar)$|(?-i:[a-z]Ids?$)|^(?:Σ|\[chart\]|id d[aeou] )` +
		`|^(?:self|creator|updated|last viewed|work ratio|log work|security level|development|status category changed` +
		`|project (?:name|type|lead|description|url)|observadores|observateurs|obserwatorzy|beobachter)$`)
	// telling matches the names of fields that must not be crowded out of a very wide export.
	telling = regexp.MustCompile(`(?i)` + criteriaWords + `|` + reproWords +
		`|expected|actual|environment|points|estimate|\bdue\b|parent|epic|link|block|flagged|component|version|severity`)
)

// usefulFields lists the extra fields that have a value and bear on the work: the telling ones first,
// each group by name.
func usefulFields(t protocol.Ticket) []field {
	var first, rest []field
	for name, raw := range t.Fields {
		f := field{name: displayName(name), value: displayValue(raw)}
		switch {
		case blank(f.value) || bookkeeping.MatchString(f.name):
		case strings.EqualFold(f.name, "parent") && strings.Trim(f.value, "0123456789") == "":
			// Jira's Parent column is a database id; the key and the summary have their own.
		case telling.MatchString(f.name):
			first = append(first, f)
		default:
			rest = append(rest, f)
		}
	}
	byName := func(a, b field) int {
		return cmp.Or(cmp.Compare(strings.ToLower(a.name), strings.ToLower(b.name)), cmp.Compare(a.value, b.value), cmp.Compare(a.name, b.name))
	}
	slices.SortFunc(first, byName)
	slices.SortFunc(rest, byName)
	return slices.Concat(first, rest)
}

// displayName takes "Story Points" out of Jira's "Custom field (Story Points)".
func displayName(name string) string {
	prefix, inner, found := strings.Cut(name, " (")
	wrappers := []string{
		"custom field", "campo personalizado", "champ personnalisé", "pole niestandardowe", "benutzerdefiniertes feld",
	}
	if found && slices.Contains(wrappers, strings.ToLower(prefix)) {
		return strings.TrimSuffix(inner, ")")
	}
	return name
}

func displayValue(raw json.RawMessage) string {
	var text string
	if json.Unmarshal(raw, &text) == nil {
		return text
	}
	var list []string
	if json.Unmarshal(raw, &list) == nil {
		return strings.Join(list, ", ")
	}
	var compact bytes.Buffer
	if json.Compact(&compact, raw) != nil || compact.String() == "{}" {
		return ""
	}
	return compact.String()
}
