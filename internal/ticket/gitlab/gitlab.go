// Package gitlab decodes issues as GitLab's REST and GraphQL APIs and the glab command write them.
package gitlab

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"agentfleet/internal/ticket"
	"agentfleet/internal/ticket/planning"
	"agentfleet/protocol"
)

// issue has the field names of both APIs.
type issue struct {
	reference
	Title        string                       `json:"title"`
	Description  string                       `json:"description"`
	Confidential bool                         `json:"confidential"`
	Type         string                       `json:"type"`
	IssueType    string                       `json:"issue_type"`
	Labels       ticket.Connection[label]     `json:"labels"`
	Milestone    label                        `json:"milestone"`
	Iteration    label                        `json:"iteration"`
	Author       user                         `json:"author"`
	Assignee     user                         `json:"assignee"`
	Assignees    ticket.Connection[user]      `json:"assignees"`
	Notes        ticket.Connection[note]      `json:"notes"`
	Weight       json.Number                  `json:"weight"`
	RESTCreated  string                       `json:"created_at"`
	Created      string                       `json:"createdAt"`
	RESTDue      string                       `json:"due_date"`
	Due          string                       `json:"dueDate"`
	Epic         reference                    `json:"epic"`
	BlockedBy    ticket.Connection[reference] `json:"blockedByIssues"`
	RESTBranch   string                       `json:"source_branch"`
	Branch       string                       `json:"sourceBranch"`
}

// reference identifies an issue or an epic.
type reference struct {
	IID     json.Number `json:"iid"`
	State   string      `json:"state"`
	RESTURL string      `json:"web_url"`
	WebURL  string      `json:"webUrl"`
	// URL is an epic's address without the host.
	URL string `json:"url"`
}

type user struct {
	Name     string `json:"name"`
	Username string `json:"username"`
}

type note struct {
	ticket.CommentAccess
	Body        string `json:"body"`
	Author      user   `json:"author"`
	System      bool   `json:"system"`
	RESTCreated string `json:"created_at"`
	Created     string `json:"createdAt"`
}

// label is the name of a label, milestone or iteration. The JSON is a string or an object.
type label string

func (l *label) UnmarshalJSON(raw []byte) error {
	if raw[0] != '{' {
		return json.Unmarshal(raw, (*string)(l))
	}
	var object struct {
		Name  string `json:"name"`
		Title string `json:"title"`
		// An iteration of a cadence has no title, and GitLab shows its dates.
		Start string `json:"start_date"`
	}
	err := json.Unmarshal(raw, &object)
	*l = label(cmp.Or(object.Name, object.Title, object.Start))
	return err
}

func texts(labels ...label) (all []string) {
	for _, l := range labels {
		if l != "" {
			all = append(all, string(l))
		}
	}
	return all
}

var address = regexp.MustCompile(`^(?:https?://[^/]+)?/(?:groups/)?(.+?)(?:/-)?/(issues|work_items|epics)/(\d+)$`)

// Locate reads the address of an issue or an epic. The key is PROJECT#IID, or GROUP&IID for an epic, because each
// project numbers its issues from 1 and an export may hold several. Both results are empty for any other address.
func Locate(url string) (project, key string) {
	switch parts := address.FindStringSubmatch(url); {
	case parts == nil:
		return "", ""
	case parts[2] == "epics":
		return parts[1], parts[1] + "&" + parts[3]
	default:
		return parts[1], parts[1] + "#" + parts[3]
	}
}

func (r reference) locate() (project, key string) { return Locate(cmp.Or(r.RESTURL, r.WebURL, r.URL)) }

// Issue decodes one issue. Its key is only its number if the JSON has no address. Callers leave out merge requests.
func Issue(raw json.RawMessage) (t protocol.Ticket, isMergeRequest bool, err error) {
	var in issue
	if err := json.Unmarshal(raw, &in); err != nil {
		if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field != "" {
			return t, false, fmt.Errorf("%q is not as GitLab writes it (here: %s); export the issues again, unchanged", wrong.Field, wrong.Value)
		}
		return t, false, fmt.Errorf("not a GitLab issue: %w", err)
	}
	project, key := in.locate()
	t = protocol.Ticket{
		Key: cmp.Or(key, in.IID.String()), Project: project, URL: cmp.Or(in.RESTURL, in.WebURL), Title: strings.TrimSpace(in.Title),
		Description: strings.ReplaceAll(in.Description, "\r\n", "\n"), Status: in.State, Labels: texts(in.Labels...),
		Sprints: texts(in.Milestone, in.Iteration), Restricted: in.Confidential,
	}
	// Nearly everything has the type "issue", so a label says more.
	t.Type = cmp.Or(cmp.Or(ticket.LabelTypes(t.Labels)...), in.IssueType, strings.ToLower(in.Type))
	in.setPeople(&t)
	in.setPlan(&t)
	for _, n := range in.Notes {
		if !n.System {
			t.Comments = append(t.Comments, protocol.Comment{
				Author: cmp.Or(n.Author.Name, n.Author.Username), Date: cmp.Or(n.RESTCreated, n.Created), Body: n.Body, Restricted: n.Restricted(),
			})
		}
	}
	ticket.SetExtra(&t, "iid", in.IID.String())
	if in.Confidential {
		ticket.SetRawExtra(&t, "confidential", json.RawMessage("true"))
	}
	return t, in.RESTBranch+in.Branch != "", nil
}

func (in issue) setPeople(t *protocol.Ticket) {
	if len(in.Assignees) == 0 && in.Assignee != (user{}) {
		in.Assignees = append(in.Assignees, in.Assignee)
	}
	var names, usernames []string
	for _, person := range in.Assignees {
		names, usernames = append(names, cmp.Or(person.Name, person.Username)), append(usernames, person.Username)
	}
	ticket.Assign(t, names)
	ticket.SetExtra(t, "Assignee Username", strings.Join(usernames, ", "))
	ticket.SetExtra(t, "author", cmp.Or(in.Author.Name, in.Author.Username))
}

func (in issue) setPlan(t *protocol.Ticket) {
	t.Done, t.Points = in.State == "closed", planning.Points(in.Weight.String())
	t.Created, t.Due = planning.Day(cmp.Or(in.RESTCreated, in.Created)), planning.Day(cmp.Or(in.RESTDue, in.Due))
	_, t.Parent = in.Epic.locate()
	for _, blocker := range in.BlockedBy {
		_, key := blocker.locate()
		if key == "" && blocker.IID != "" {
			key = strings.TrimRight(t.Key, "0123456789") + blocker.IID.String()
		}
		t.Links = append(t.Links, protocol.Link{Type: protocol.BlockedBy, Key: key, Status: blocker.State, Done: blocker.State == "closed"})
	}
	t.Links = planning.DistinctLinks(t.Key, t.Links)
}
