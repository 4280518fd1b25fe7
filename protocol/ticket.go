package protocol

import (
	"encoding/json"
	"regexp"
)

// Ticket is one work item. Its JSON form, one to a line, is the native ticket format.
type Ticket struct {
	Key         string   `json:"key"`
	Title       string   `json:"title"`
	Description string   `json:"description,omitempty"`
	Status      string   `json:"status,omitempty"`
	Type        string   `json:"type,omitempty"`
	Project     string   `json:"project,omitempty"`
	Sprints     []string `json:"sprints,omitempty"`
	Assignee    string   `json:"assignee,omitempty"`
	Labels      []string `json:"labels,omitempty"`
	Priority    string   `json:"priority,omitempty"`
	URL         string   `json:"url,omitempty"`
	// URLInferred marks a URL that the source did not give, and that was derived from other data in the file.
	URLInferred bool `json:"url_inferred,omitempty"`
	// Done says that the work is finished, whatever the team calls that status.
	Done bool `json:"done"`
	// Points is nil for a ticket with no estimate.
	Points *float64 `json:"points,omitempty"`
	// Created and Due are days, written as 2026-03-31.
	Created string `json:"created,omitempty"`
	Due     string `json:"due,omitempty"`
	// Parent is the key of the epic or story that the ticket is part of.
	Parent string `json:"parent,omitempty"`
	Links  []Link `json:"links,omitempty"`
	// Attachments holds the names of the attached files.
	Attachments []string  `json:"attachments,omitempty"`
	Comments    []Comment `json:"comments,omitempty"`
	// Fields holds whatever else the source had, by the source's own names.
	Fields map[string]json.RawMessage `json:"fields,omitempty"`
	// Restricted marks a ticket that only some of its project's members may read. A field such as Security Level has the same effect.
	Restricted bool `json:"restricted,omitempty"`
	// Related is added at submission, and is read from no file but one of cases. It is stored only if a placeholder reads it.
	Related *Related `json:"related,omitempty"`
}

// Link ties a ticket to the ticket Key.
type Link struct {
	Type LinkType `json:"type"`
	Key  string   `json:"key"`
	// Status and Done describe the other ticket, if the source gives them with the link.
	Status string `json:"status,omitempty"`
	Done   bool   `json:"done,omitempty"`
}

// LinkType reads from the ticket that has the link to the other ticket, as in "this ticket is blocked by that one".
type LinkType string

// The types of link. Every type that a tracker or a team adds is RelatesTo.
const (
	BlockedBy    LinkType = "blocked_by"
	Blocks       LinkType = "blocks"
	Duplicates   LinkType = "duplicates"
	DuplicatedBy LinkType = "duplicated_by"
	RelatesTo    LinkType = "relates_to"
)

// Comment is one comment on a ticket. Date is kept as the source spelled it.
type Comment struct {
	Author string `json:"author,omitempty"`
	Date   string `json:"date,omitempty"`
	Body   string `json:"body"`
	// Restricted marks a comment that only some of the ticket's readers may see.
	Restricted bool `json:"restricted,omitempty"`
}

// Screening counts what was taken out of a submission's tickets before they were stored.
type Screening struct {
	// Secrets counts the redaction markers in the tickets, and Kinds counts them by the kind of secret.
	Secrets int            `json:"secrets"`
	Kinds   map[string]int `json:"kinds,omitempty"`
	// RestrictedTickets were skipped, and RestrictedComments were left out of the others.
	RestrictedTickets  int `json:"restricted_tickets"`
	RestrictedComments int `json:"restricted_comments"`
}

// TicketFields lists the names that ${ticket.FIELD} and conditions may use.
func TicketFields() []string {
	return []string{
		"key", "title", "description", "status", "type", "project", "sprints",
		"assignee", "labels", "priority", "url", "done", "points", "created", "due",
		"parent", "links", "attachments", "comments", "fields",
	}
}

const marker = `agentfleet:[0-9a-f]{16}`

var (
	anyMarker = regexp.MustCompile(marker)
	// An export may wrap the marker in markup, so other characters may surround it on its line.
	closingMarker = regexp.MustCompile(`(?:^|\n)[^>\n]*` + marker + `\S*(?: -->)?\s*$`)
)

// OwnComment reports whether agentfleet posted a comment, which is so if the comment ends with our marker. A person's
// reply that quotes our comment does not end with the marker. HasMarker rules out most comments far sooner.
func OwnComment(body string) bool { return HasMarker(body) && closingMarker.MatchString(body) }

// HasMarker reports whether our marker appears anywhere in a text.
func HasMarker(text string) bool { return anyMarker.MatchString(text) }
