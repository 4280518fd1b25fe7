package jira

import (
	"cmp"
	"encoding/xml"
	"slices"
	"strings"

	"agentfleet/internal/ticket"
	"agentfleet/internal/ticket/markup"
	"agentfleet/internal/ticket/planning"
	"agentfleet/protocol"
)

// Item is an issue of Jira's XML export, for encoding/xml to fill.
type Item struct {
	Key            string     `xml:"key"`
	Title          string     `xml:"title"`
	Summary        string     `xml:"summary"`
	Link           string     `xml:"link"`
	Description    *string    `xml:"description"`
	Environment    string     `xml:"environment"`
	Status         string     `xml:"status"`
	StatusCategory element    `xml:"statusCategory"`
	Type           string     `xml:"type"`
	Priority       string     `xml:"priority"`
	Project        element    `xml:"project"`
	Assignee       element    `xml:"assignee"`
	Labels         []string   `xml:"labels>label"`
	Comments       []element  `xml:"comments>comment"`
	Subtasks       []string   `xml:"subtasks>subtask"`
	Attachments    []element  `xml:"attachments>attachment"`
	LinkTypes      []linkType `xml:"issuelinks>issuelinktype"`
	Custom         []custom   `xml:"customfields>customfield"`
	Others         []element  `xml:",any"`
}

type element struct {
	XMLName   xml.Name `xml:""`
	Text      string   `xml:",chardata"`
	ID        string   `xml:"id,attr"`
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

type linkType struct {
	Name    string    `xml:"name"`
	Outward linkGroup `xml:"outwardlinks"`
	Inward  linkGroup `xml:"inwardlinks"`
}

type linkGroup struct {
	Description string   `xml:"description,attr"`
	Keys        []string `xml:"issuelink>issuekey"`
}

type custom struct {
	ID     string    `xml:"id,attr"`
	Kind   string    `xml:"key,attr"`
	Name   string    `xml:"customfieldname"`
	Values []element `xml:"customfieldvalues>customfieldvalue"`
	Labels []string  `xml:"customfieldvalues>label"`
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
	in.setPlan(&t)
	return t
}

func (in Item) setPlan(t *protocol.Ticket) {
	p := plan{progress: planning.Progress{Status: t.Status, Category: in.StatusCategory.Key}}
	for _, other := range in.Others {
		switch name, text := other.XMLName.Local, strings.TrimSpace(other.Text); {
		// The word for "Unresolved" is translated, but its id is not.
		case name == "resolution" && other.ID != "-1":
			p.progress.Resolution = text
		case name == "created":
			t.Created = planning.Day(text)
		case name == "due":
			t.Due = planning.Day(text)
		case name == "parent":
			t.Parent = text
		}
	}
	for _, field := range in.Custom {
		if len(field.Values) == 1 {
			// An epic link may show the epic's name, and have its key in an attribute.
			name, text := cmp.Or(planningKinds[field.Kind], field.Name), strings.TrimSpace(field.Values[0].Text)
			p.custom = append(p.custom, planning.CustomField{Name: name, Text: text})
			if name == epicLink {
				p.custom = append(p.custom, planning.CustomField{Name: name, Text: field.Values[0].Key})
			}
		}
	}
	p.apply(t)
	for _, file := range in.Attachments {
		t.Attachments = append(t.Attachments, file.Name)
	}
	for _, kind := range in.LinkTypes {
		link := planning.JiraLink{Name: kind.Name, Inward: kind.Inward.Description, Outward: kind.Outward.Description}
		for i, key := range slices.Concat(kind.Inward.Keys, kind.Outward.Keys) {
			t.Links = append(t.Links, protocol.Link{Type: link.Type(i < len(kind.Inward.Keys)), Key: strings.TrimSpace(key)})
		}
	}
	t.Links = planning.DistinctLinks(t.Key, t.Links)
}

const epicLink = "Epic Link"

// planningKinds gives the usual names of the custom fields that the export marks by their kind, whatever a site calls them.
var planningKinds = map[string]string{
	"com.pyxis.greenhopper.jira:gh-epic-link": epicLink, "com.pyxis.greenhopper.jira:jsw-story-points": "Story point estimate",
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
	var outward, inward []linkGroup
	for _, kind := range in.LinkTypes {
		outward, inward = append(outward, kind.Outward), append(inward, kind.Inward)
	}
	for _, group := range slices.Concat(outward, inward) {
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
	var texts []string
	for _, value := range c.Values {
		texts = append(texts, value.Text)
	}
	name, values := cmp.Or(strings.TrimSpace(c.Name), c.ID), plainTexts(append(texts, c.Labels...))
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
