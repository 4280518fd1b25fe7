package source

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"agentfleet/config/suggest"
	"agentfleet/internal/text/option"
	"agentfleet/internal/text/sanitize"
	"agentfleet/internal/ticket"
	"agentfleet/internal/ticket/planning"
	"agentfleet/protocol"
)

// textFields lists the fields that take a column for themselves. The other columns become extra fields, and the
// planning fields are derived from those.
var textFields = slices.DeleteFunc(protocol.TicketFields(), func(field string) bool { return field == "fields" || isPlanning(field) })

// mappable lists the names that --map takes.
var mappable = func() []string {
	names := slices.Clone(textFields)
	for _, role := range planning.Mappable() {
		names = append(names, string(role))
	}
	return names
}()

func isPlanning(field string) bool { return slices.Contains(planning.Mappable(), planning.Role(field)) }

// mapping gives the columns that the user named for each field.
type mapping map[string][]string

func parseMap(pairs []string, names option.Names) (mapping, error) {
	mapped := mapping{}
	for _, pair := range pairs {
		typed, column, _ := strings.Cut(pair, "=")
		field := ticket.Fold(typed)
		if isList(field + "s") {
			field += "s"
		} else if role := string(planning.RoleOf(field)); isPlanning(role) {
			field = role
		}
		switch {
		case strings.TrimSpace(column) == "":
			return nil, fmt.Errorf("%s %q names no column; write it like %s", names.Of(option.Map), pair, names.Set(option.Map, `"title=Short name"`))
		case !slices.Contains(mappable, field):
			return nil, fmt.Errorf("%s: a ticket has no field %q%s", names.Of(option.Map), typed, suggest.Hint(field, mappable))
		case len(mapped[field]) > 0 && !takesSeveral(field):
			return nil, fmt.Errorf("%s names two columns for %s, which holds one value", names.Of(option.Map), field)
		}
		mapped[field] = append(mapped[field], strings.TrimSpace(column))
	}
	return mapped, nil
}

// roles gives the columns that the user named for the planning fields.
func (m mapping) roles() map[planning.Role][]string {
	roles := map[planning.Role][]string{}
	for field, names := range m {
		if isPlanning(field) {
			roles[planning.Role(field)] = names
		}
	}
	return roles
}

// check refuses a mapped name that the file does not have. The error puts the words of missing before the name.
func (m mapping) check(existing []string, missing string, names option.Names) error {
	for _, field := range mappable {
		for _, name := range m[field] {
			folded := ticket.Fold(name)
			if !slices.ContainsFunc(existing, func(own string) bool { return ticket.Fold(own) == folded }) {
				return fmt.Errorf("%s %s: %s %q%s", names.Of(option.Map), field, missing, name, sanitize.Line(suggest.Hint(name, existing), 0))
			}
		}
	}
	return nil
}

func isList(field string) bool { return field == "sprints" || field == "labels" || field == "comments" }

func takesSeveral(field string) bool {
	return isList(field) || field == "attachments" || isPlanning(field) && planning.Role(field).Field() == "links"
}

// setText fills a field that holds text, or adds to one that holds a list of texts.
func setText(t *protocol.Ticket, field, text string) {
	if field != "description" {
		text = strings.TrimSpace(text)
	}
	if strings.TrimSpace(text) == "" {
		return
	}
	switch field {
	case "sprints":
		t.Sprints = append(t.Sprints, text)
	case "labels":
		t.Labels = append(t.Labels, text)
	case "comments":
		t.Comments = append(t.Comments, parseComment(text))
	default:
		*ticket.TextField(t, field) = text
	}
}

// Jira writes a comment as DATE;AUTHOR;BODY. The date's format depends on the site, but always includes a time.
var jiraComment = regexp.MustCompile(`^([^;\n]{0,20}\d[^;\n]{0,20}\d:\d\d[^;\n]{0,20});([^;\n]*);`)

func parseComment(cell string) protocol.Comment {
	parts := jiraComment.FindStringSubmatch(cell)
	if parts == nil {
		return protocol.Comment{Body: cell}
	}
	return protocol.Comment{Date: parts[1], Author: strings.TrimSpace(parts[2]), Body: strings.TrimSpace(cell[len(parts[0]):])}
}

var projectKey = regexp.MustCompile(`^(\pL[\pL\d_]*)-\d+$`)

// complete derives a missing project from the key, and removes repeated sprints and labels.
func complete(t *protocol.Ticket) {
	if t.Project == "" {
		if parts := projectKey.FindStringSubmatch(t.Key); parts != nil {
			t.Project = parts[1]
		}
	}
	t.Sprints, t.Labels = ticket.Distinct(t.Sprints), ticket.Distinct(t.Labels)
}
