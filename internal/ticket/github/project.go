package github

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"agentfleet/internal/ticket"
	"agentfleet/internal/ticket/planning"
	"agentfleet/protocol"
)

// ProjectItem decodes an item of a GitHub project, as gh project item-list or the GraphQL API writes it. The project's
// fields are added to those of the issue. A draft has no number, so its key is the item's id.
func ProjectItem(raw json.RawMessage) (t protocol.Ticket, isPullRequest bool, err error) {
	var fields map[string]json.RawMessage
	var content struct {
		Type     name `json:"type"`
		TypeName name `json:"__typename"`
	}
	var in issue
	if err := errors.Join(json.Unmarshal(raw, &fields), json.Unmarshal(fields["content"], &content), json.Unmarshal(fields["content"], &in)); err != nil {
		return t, false, fmt.Errorf("not an item of a GitHub project: %w", err)
	}
	// Here "type" says whether the item is an issue, a draft or a pull request.
	in.Type = ""
	t, isPullRequest = in.ticket()
	if in.locate().number <= 0 {
		t.Key = cmp.Or(valueTexts(fields["id"])...)
	}
	maps.Copy(fields, graphQLFields(fields["fieldValues"]))
	for _, field := range slices.Sorted(maps.Keys(fields)) {
		setProjectField(&t, field, fields[field])
	}
	t.Type = cmp.Or(t.Type, cmp.Or(ticket.LabelTypes(t.Labels)...))
	return t, isPullRequest || cmp.Or(content.Type, content.TypeName) == "PullRequest", nil
}

// graphQLFields gives the values that the GraphQL API lists under fieldValues, by the names of their fields.
func graphQLFields(raw json.RawMessage) map[string]json.RawMessage {
	var values ticket.Connection[map[string]json.RawMessage]
	// gh writes no such list.
	_ = json.Unmarshal(raw, &values)
	fields := map[string]json.RawMessage{}
	for _, value := range values {
		for _, member := range []string{"name", "text", "number", "date", "title"} {
			if field := cmp.Or(valueTexts(value["field"])...); field != "" && value[member] != nil {
				fields[field] = value[member]
			}
		}
	}
	return fields
}

// valueTexts gives a field's text or number, or the names in it.
func valueTexts(raw json.RawMessage) (all []string) {
	for _, item := range ticket.Items(raw) {
		var n name
		if json.Unmarshal(item, &n) != nil {
			n = name(item)
		}
		all = append(all, texts([]name{n})...)
	}
	return all
}

func setProjectField(t *protocol.Ticket, field string, raw json.RawMessage) {
	values := valueTexts(raw)
	if values == nil {
		return
	}
	switch text := strings.Join(values, ", "); ticket.Fold(field) {
	case "content", "fieldvalues", "repository", "type":
	case "title":
		t.Title = cmp.Or(t.Title, text)
	case "status":
		t.Status, t.Done = text, t.Done || planning.Progress{Status: text}.Done()
	case "priority":
		t.Priority = text
	case "assignees":
		ticket.Assign(t, values)
	case "labels":
		t.Labels = values
	case "milestone":
		var m milestone
		// The title is known by now, and a milestone that cannot be read has no date.
		_ = json.Unmarshal(raw, &m)
		t.Sprints, t.Due = append(t.Sprints, text), cmp.Or(t.Due, planning.Day(m.due))
	case "sprint", "iteration":
		t.Sprints = append(t.Sprints, text)
	default:
		ticket.SetExtra(t, field, text)
		setProjectPlan(t, field, text, raw)
	}
}

func setProjectPlan(t *protocol.Ticket, field, text string, raw json.RawMessage) {
	var parent reference
	switch role := planning.RoleOf(field); {
	case role == planning.Estimate:
		t.Points = cmp.Or(planning.Points(text), t.Points)
	case strings.EqualFold(field, "estimate"):
		t.Points = cmp.Or(t.Points, planning.Points(text))
	case role == planning.Due || strings.EqualFold(field, "target date"):
		t.Due = cmp.Or(planning.Day(text), t.Due)
	case role == planning.Parent && json.Unmarshal(raw, &parent) == nil:
		t.Parent = cmp.Or(t.Parent, parent.key(t.Project))
	}
}
