package ticket

import "agentfleet/protocol"

// TextField points to the standard field with that name. The result is nil unless the field holds one free text.
func TextField(t *protocol.Ticket, field string) *string {
	switch field {
	case "key":
		return &t.Key
	case "title":
		return &t.Title
	case "description":
		return &t.Description
	case "status":
		return &t.Status
	case "type":
		return &t.Type
	case "project":
		return &t.Project
	case "assignee":
		return &t.Assignee
	case "priority":
		return &t.Priority
	case "url":
		return &t.URL
	}
	return nil
}

// ClearField empties the standard field with that name, if there is one.
func ClearField(t *protocol.Ticket, field string) {
	switch text := TextField(t, field); {
	case text != nil:
		*text = ""
	case field == "sprints":
		t.Sprints = nil
	case field == "labels":
		t.Labels = nil
	case field == "comments":
		t.Comments = nil
	case field == "done":
		t.Done = false
	case field == "points":
		t.Points = nil
	case field == "created":
		t.Created = ""
	case field == "due":
		t.Due = ""
	case field == "parent":
		t.Parent = ""
	case field == "links":
		t.Links = nil
	case field == "attachments":
		t.Attachments = nil
	}
}
