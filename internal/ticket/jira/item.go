package jira

import (
	"cmp"
	"encoding/xml"
	"slices"
	"strings"

	"agentfleet/internal/ticket"
	"agentfleet/internal/ticket/markup"
	"agentfleet/protocol"
)

// Item is an issue of Jira's XML export, for encoding/xml to fill.
type Item struct {
	Key            string    `xml:"key"`
	Title          string    `xml:"title"`
	Summary        string    `xml:"summary"`
	Link           string    `xml:"link"`
	Description    *string   `xml:"description"`
	Environment    string    `xml:"environment"`
	Status         string    `xml:"status"`
	StatusCategory element   `xml:"statusCategory"`
	Type           string    `xml:"type"`
	Priority       string    `xml:"priority"`
	Project        element   `xml:"project"`
	Assignee       element   `xml:"assignee"`
	Labels         []string  `xml:"labels>label"`
	Comments       []element `xml:"comments>comment"`
	Subtasks       []string  `xml:"subtasks>subtask"`
	Attachments    []element `xml:"attachments>attachment"`
	Outward        []links   `xml:"issuelinks>issuelinktype>outwardlinks"`
	Inward         []links   `xml:"issuelinks>issuelinktype>inwardlinks"`
	Custom         []custom  `xml:"customfields>customfield"`
	Others         []element `xml:",any"`
}

type element struct {
	XMLName   xml.Name `xml:""`
	Text      string   `xml:",chardata"`
	Key       string   `xml:"key,attr"`
	Name      string   `xml:"name,attr"`
	AccountID string   `xml:"accountid,attr"`
	Username  string   `xml:"username,attr"`
	Author    string   `xml:"author,attr"`
	Created   string   `xml:"created,attr"`
	// A restricted comment names a role or a group. Older versions of Jira write the group as "level".
	RoleLevel  string `xml:"rolelevel,attr"`
	GroupLevel string `xml:"grouplevel,attr"`
	Level      string `xml:"level,attr"`
}

type links struct {
	Description string   `xml:"description,attr"`
	Keys        []string `xml:"issuelink>issuekey"`
}

type custom struct {
	ID     string   `xml:"id,attr"`
	Kind   string   `xml:"key,attr"`
	Name   string   `xml:"customfieldname"`
	Values []string `xml:"customfieldvalues>customfieldvalue"`
	Labels []string `xml:"customfieldvalues>label"`
}

// Ticket converts the item, and turns its HTML into text.
func (in Item) Ticket() protocol.Ticket {
	key := strings.TrimSpace(in.Key)
	t := protocol.Ticket{
		Key: key, Title: strings.TrimSpace(cmp.Or(in.Summary, strings.TrimPrefix(strings.TrimSpace(in.Title), "["+key+"]"))),
		URL: strings.TrimSpace(in.Link), Status: strings.TrimSpace(in.Status), Type: strings.TrimSpace(in.Type),
		Priority: strings.TrimSpace(in.Priority), Project: in.Project.Key, Labels: plainTexts(in.Labels),
	}
	if in.Description != nil {
		t.Description = markup.HTML(*in.Description)
	}
	// The word for "Unassigned" is translated, but its id is not.
	if id := cmp.Or(in.Assignee.AccountID, in.Assignee.Username); id != "-1" {
		t.Assignee = strings.TrimSpace(in.Assignee.Text)
		ticket.SetExtra(&t, "Assignee Id", id)
	}
	for _, c := range in.Comments {
		t.Comments = append(t.Comments, protocol.Comment{
			Author: c.Author, Date: c.Created, Body: markup.HTML(c.Text), Restricted: c.RoleLevel+c.GroupLevel+c.Level != "",
		})
	}
	in.addExtras(&t)
	for _, field := range in.Custom {
		field.addTo(&t)
	}
	return t
}

func (in Item) addExtras(t *protocol.Ticket) {
	categories := map[string]string{"new": "To Do", "indeterminate": "In Progress", "done": "Done"}
	ticket.SetExtra(t, ticket.StatusCategory, categories[in.StatusCategory.Key])
	ticket.SetExtra(t, ticket.ProjectName, strings.TrimSpace(in.Project.Text))
	ticket.SetExtra(t, "environment", markup.HTML(in.Environment))
	lists := map[string][]string{"subtasks": in.Subtasks}
	for _, file := range in.Attachments {
		lists["attachments"] = append(lists["attachments"], file.Name)
	}
	for _, group := range slices.Concat(in.Outward, in.Inward) {
		for _, key := range group.Keys {
			lists["issuelinks"] = append(lists["issuelinks"], group.Description+" "+strings.TrimSpace(key))
		}
	}
	for _, other := range in.Others {
		switch name := other.XMLName.Local; name {
		case "component", "version", "fixVersion":
			lists[name] = append(lists[name], other.Text)
		default:
			ticket.SetExtra(t, name, strings.TrimSpace(other.Text))
		}
	}
	for name, values := range lists {
		ticket.SetExtra(t, name, plainTexts(values))
	}
}

func (c custom) addTo(t *protocol.Ticket) {
	name, values := cmp.Or(strings.TrimSpace(c.Name), c.ID), plainTexts(slices.Concat(c.Values, c.Labels))
	if strings.HasSuffix(c.Kind, ":gh-sprint") || strings.EqualFold(name, "sprint") {
		t.Sprints = append(t.Sprints, values...)
		return
	}
	if _, taken := t.Fields[name]; taken {
		name += " (" + c.ID + ")"
	}
	if len(values) == 1 {
		ticket.SetExtra(t, name, values[0])
	} else {
		ticket.SetExtra(t, name, values)
	}
}

func plainTexts(values []string) (texts []string) {
	for _, text := range values {
		if markup.IsHTML(text) {
			text = markup.HTML(text)
		}
		if text = strings.TrimSpace(text); text != "" {
			texts = append(texts, text)
		}
	}
	return texts
}
