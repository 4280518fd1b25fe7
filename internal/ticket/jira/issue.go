// Package jira decodes issues as Jira's REST API and its XML export write them.
package jira

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"agentfleet/internal/ticket"
	"agentfleet/protocol"
)

// Issue decodes one issue of API version 2 or 3, or of the agile API. The names map gives each field's name by its
// id, as expand=names does. If the map is nil, extra fields are named by their ids.
func Issue(raw json.RawMessage, names map[string]string) (protocol.Ticket, error) {
	var in struct {
		Key    string                     `json:"key"`
		Self   string                     `json:"self"`
		Fields map[string]json.RawMessage `json:"fields"`
		Names  map[string]string          `json:"names"`
	}
	if err := json.Unmarshal(raw, &in); err != nil {
		return protocol.Ticket{}, fmt.Errorf("not a Jira issue: %w", err)
	}
	if in.Key == "" || in.Fields == nil {
		return protocol.Ticket{}, errors.New("the Jira issue lacks its key or its fields; search again with fields=*all")
	}
	t := protocol.Ticket{Key: in.Key, URL: BrowseURL(in.Self, in.Key)}
	var sprints []sprint
	var p plan
	for _, id := range slices.Sorted(maps.Keys(in.Fields)) {
		value, name := in.Fields[id], cmp.Or(names[id], in.Names[id], id)
		if string(value) == "null" {
			continue
		}
		if found := sprintsIn(name, value); len(found) > 0 {
			sprints = append(sprints, found...)
		} else if err := setField(&t, &p, id, name, value); err != nil {
			return protocol.Ticket{}, fmt.Errorf("the field %s of %s: %w", id, in.Key, err)
		}
	}
	t.Sprints = sprintNames(sprints)
	p.apply(&t)
	if project, _, found := strings.Cut(t.Key, "-"); found && t.Project == "" {
		t.Project = project
	}
	return t, nil
}

var siteAddress = regexp.MustCompile(`^(https?://([^/\s]+)\S*?)/(?:rest/(?:api|agile)|secure/attachment)/`)

// BrowseURL gives the address of an issue's page, from the address of any API resource or attachment on its site. The
// result is empty for Atlassian's API gateway, which has no pages.
func BrowseURL(resource, key string) string {
	parts := siteAddress.FindStringSubmatch(resource)
	if parts == nil || parts[2] == "api.atlassian.com" {
		return ""
	}
	return parts[1] + "/browse/" + key
}

func setField(t *protocol.Ticket, p *plan, id, name string, raw json.RawMessage) error {
	if id == "comment" {
		return setComments(t, raw)
	}
	var v value
	if err := v.decode(raw); err != nil {
		return err
	}
	p.read(t, id, name, raw, v)
	switch id {
	case "summary":
		t.Title = strings.TrimSpace(v.text())
	case "description":
		t.Description = v.text()
	case "status":
		t.Status = v.text()
		ticket.SetExtra(t, ticket.StatusCategory, v.object.StatusCategory.Name)
	case "issuetype":
		t.Type = v.text()
	case "project":
		t.Project = cmp.Or(v.object.Key, v.text())
		ticket.SetExtra(t, ticket.ProjectName, v.object.Name)
	case "assignee":
		t.Assignee = v.text()
		ticket.SetExtra(t, "Assignee Id", cmp.Or(v.object.AccountID, v.object.Name))
		ticket.SetExtra(t, "Assignee Email", v.object.EmailAddress)
	case "labels":
		t.Labels = v.texts
	case "priority":
		t.Priority = v.text()
	case "statusCategory":
		ticket.SetExtra(t, ticket.StatusCategory, v.text())
	default:
		t.Restricted = t.Restricted || id == "security" && string(raw) != "{}"
		// A site can give two fields the same name.
		if _, taken := t.Fields[name]; taken {
			name += " (" + id + ")"
		}
		v.setExtra(t, name, raw)
	}
	return nil
}

func setComments(t *protocol.Ticket, raw json.RawMessage) error {
	var page struct {
		Comments []json.RawMessage `json:"comments"`
	}
	if json.Unmarshal(raw, &page.Comments) != nil {
		if err := json.Unmarshal(raw, &page); err != nil {
			return err
		}
	}
	for _, one := range page.Comments {
		comment, err := Comment(one)
		if err != nil {
			return err
		}
		t.Comments = append(t.Comments, comment)
	}
	return nil
}

// Comment decodes one comment, whose body is wiki markup or an Atlassian document.
func Comment(raw json.RawMessage) (protocol.Comment, error) {
	var in struct {
		ticket.CommentAccess
		Author  json.RawMessage `json:"author"`
		Created string          `json:"created"`
		Body    json.RawMessage `json:"body"`
	}
	var author, body value
	if err := json.Unmarshal(raw, &in); err != nil {
		return protocol.Comment{}, fmt.Errorf("not a Jira comment: %w", err)
	}
	err := errors.Join(author.decode(in.Author), body.decode(in.Body))
	return protocol.Comment{Author: author.text(), Date: in.Created, Body: body.text(), Restricted: in.Restricted()}, err
}
