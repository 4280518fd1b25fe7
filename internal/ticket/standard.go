package ticket

import "agentfleet/protocol"

// TextField points to the standard field with that name. The result is nil unless the field holds one free text.
func TextField(t *protocol.Ticket, field string) *string {
	return map[string]*string{
		"key": &t.Key, "title": &t.Title, "description": &t.Description, "status": &t.Status, "type": &t.Type,
		"project": &t.Project, "assignee": &t.Assignee, "priority": &t.Priority, "url": &t.URL,
	}[field]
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
