package protocol

import (
	"encoding/json"
	"regexp"
)

// Ticket is one work item. Its JSON form, one to a line, is the native ticket format.
type Ticket struct {
	Key         string    `json:"key"`
	Title       string    `json:"title"`
	Description string    `json:"description,omitempty"`
	Status      string    `json:"status,omitempty"`
	Type        string    `json:"type,omitempty"`
	Project     string    `json:"project,omitempty"`
	Sprints     []string  `json:"sprints,omitempty"`
	Assignee    string    `json:"assignee,omitempty"`
	Labels      []string  `json:"labels,omitempty"`
	Priority    string    `json:"priority,omitempty"`
	URL         string    `json:"url,omitempty"`
	Comments    []Comment `json:"comments,omitempty"`
	// Fields holds whatever else the source had, by the source's own names.
	Fields map[string]json.RawMessage `json:"fields,omitempty"`
}

// Comment is one comment on a ticket. Date is kept as the source spelled it.
type Comment struct {
	Author string `json:"author,omitempty"`
	Date   string `json:"date,omitempty"`
	Body   string `json:"body"`
}

// TicketFields lists the names that ${ticket.FIELD} and conditions may use.
func TicketFields() []string {
	return []string{
		"key", "title", "description", "status", "type", "project", "sprints",
		"assignee", "labels", "priority", "url", "comments", "fields",
	}
}

var markerPattern = regexp.MustCompile(`agentfleet:[0-9a-f]{16}`)

// OwnComment reports whether a comment carries the marker of one that agentfleet posted.
func OwnComment(body string) bool { return markerPattern.MatchString(body) }
