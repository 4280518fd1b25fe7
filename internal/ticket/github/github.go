// Package github decodes issues as GitHub's REST API and the gh command write them.
package github

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"agentfleet/internal/ticket"
	"agentfleet/protocol"
)

// ErrNoNumber means that an issue was exported without the field that its key is made of.
var ErrNoNumber = errors.New("the GitHub issue has no number")

// identity holds the fields that an issue also has when another issue refers to it.
type identity struct {
	Number        json.Number `json:"number"`
	State         string      `json:"state"`
	Closed        *bool       `json:"closed"`
	URL           string      `json:"url"`
	HTMLURL       string      `json:"html_url"`
	RepositoryURL string      `json:"repository_url"`
	Repository    name        `json:"repository"`
}

// issue has the field names of both the REST API and the gh command.
type issue struct {
	identity
	Title         string                       `json:"title"`
	Body          string                       `json:"body"`
	Type          name                         `json:"type"`
	IssueType     name                         `json:"issueType"`
	Milestone     milestone                    `json:"milestone"`
	Assignee      name                         `json:"assignee"`
	Assignees     ticket.Connection[name]      `json:"assignees"`
	Labels        ticket.Connection[name]      `json:"labels"`
	Comments      ticket.Connection[comment]   `json:"comments"`
	PullRequest   json.RawMessage              `json:"pull_request"`
	IsPullRequest bool                         `json:"isPullRequest"`
	HeadRefName   string                       `json:"headRefName"`
	User          name                         `json:"user"`
	Author        name                         `json:"author"`
	RESTReason    string                       `json:"state_reason"`
	Reason        string                       `json:"stateReason"`
	RESTCreated   string                       `json:"created_at"`
	Created       string                       `json:"createdAt"`
	RESTUpdated   string                       `json:"updated_at"`
	Updated       string                       `json:"updatedAt"`
	RESTClosedAt  string                       `json:"closed_at"`
	ClosedAt      string                       `json:"closedAt"`
	RESTParent    reference                    `json:"parent_issue_url"`
	Parent        reference                    `json:"parent"`
	BlockedBy     ticket.Connection[reference] `json:"blockedBy"`
	Blocking      ticket.Connection[reference] `json:"blocking"`
	DuplicateOf   reference                    `json:"duplicateOf"`
}

// Issue decodes one issue. The key is OWNER/REPO#NUMBER, or #NUMBER if the JSON names no repository. GitHub lists
// pull requests among the issues, and callers leave those out.
func Issue(raw json.RawMessage) (t protocol.Ticket, isPullRequest bool, err error) {
	var in issue
	if err := json.Unmarshal(raw, &in); err != nil {
		if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field != "" {
			return t, false, fmt.Errorf("%q is not as GitHub writes it (here: %s); export the issues again, unchanged", wrong.Field, wrong.Value)
		}
		return t, false, fmt.Errorf("not a GitHub issue: %w", err)
	}
	if in.locate().number <= 0 {
		return t, false, ErrNoNumber
	}
	t, isPullRequest = in.ticket()
	return t, isPullRequest, nil
}

func (in issue) ticket() (t protocol.Ticket, isPullRequest bool) {
	at := in.locate()
	t = protocol.Ticket{
		Key: issueKey(at.repository, at.number), Project: at.repository, URL: at.page,
		Title: strings.TrimSpace(in.Title), Description: unixLines(in.Body), Status: in.status(),
		Labels: texts(in.Labels), Sprints: texts([]name{in.Milestone.title}),
	}
	t.Type = cmp.Or(string(in.Type), string(in.IssueType), cmp.Or(ticket.LabelTypes(t.Labels)...))
	if len(in.Assignees) == 0 {
		in.Assignees = ticket.Connection[name]{in.Assignee}
	}
	ticket.Assign(&t, texts(in.Assignees))
	for _, c := range in.Comments {
		t.Comments = append(t.Comments, c.toComment())
	}
	ticket.SetExtra(&t, "author", string(cmp.Or(in.User, in.Author)))
	ticket.SetExtra(&t, "state_reason", strings.ToLower(cmp.Or(in.RESTReason, in.Reason)))
	ticket.SetExtra(&t, "created_at", cmp.Or(in.RESTCreated, in.Created))
	ticket.SetExtra(&t, "updated_at", cmp.Or(in.RESTUpdated, in.Updated))
	ticket.SetExtra(&t, "closed_at", cmp.Or(in.RESTClosedAt, in.ClosedAt))
	in.setPlan(&t)
	marked := len(in.PullRequest) > 0 && string(in.PullRequest) != "null"
	return t, marked || at.pull || in.IsPullRequest || in.HeadRefName != ""
}

// issueKey is the ticket key of an issue in the repository OWNER/REPO.
func issueKey(repository string, number int) string { return repository + "#" + strconv.Itoa(number) }

func (in identity) status() string {
	switch {
	case in.State != "" || in.Closed == nil:
		return strings.ToLower(in.State)
	case *in.Closed:
		return "closed"
	}
	return "open"
}

type location struct {
	repository, page string
	number           int
	pull             bool
}

var (
	apiAddress  = regexp.MustCompile(`^(https?://)(?:api\.([^/]+)|([^/]+)(?:/api/v3)?)/repos/([^/]+/[^/]+)(?:/(issues|pulls)/(\d+))?$`)
	pageAddress = regexp.MustCompile(`^https?://[^/]+/([^/]+/[^/]+)/(issues|pull)/(\d+)$`)
)

func (in identity) locate() location {
	var at location
	number := strings.TrimSuffix(in.Number.String(), ".0")
	if parts := pageAddress.FindStringSubmatch(cmp.Or(in.HTMLURL, in.URL)); parts != nil {
		at.page, at.repository, at.pull, number = parts[0], parts[1], parts[2] == "pull", parts[3]
	} else if parts := apiAddress.FindStringSubmatch(cmp.Or(in.URL, in.RepositoryURL)); parts != nil {
		at.repository, at.pull, number = parts[4], parts[5] == "pulls", cmp.Or(parts[6], number)
		at.page = cmp.Or(in.HTMLURL, parts[1]+parts[2]+parts[3]+"/"+at.repository+"/issues/"+number)
	} else {
		at.repository, at.page = string(in.Repository), cmp.Or(in.HTMLURL, in.URL)
	}
	// Text that is not a number gives zero, and Issue refuses that.
	at.number, _ = strconv.Atoi(number)
	return at
}

type comment struct {
	Body        string `json:"body"`
	User        name   `json:"user"`
	Author      name   `json:"author"`
	RESTCreated string `json:"created_at"`
	Created     string `json:"createdAt"`
}

// Comment decodes one comment on an issue.
func Comment(raw json.RawMessage) (protocol.Comment, error) {
	var in comment
	if err := json.Unmarshal(raw, &in); err != nil {
		return protocol.Comment{}, fmt.Errorf("not a GitHub comment: %w", err)
	}
	return in.toComment(), nil
}

func (c comment) toComment() protocol.Comment {
	return protocol.Comment{Author: string(cmp.Or(c.User, c.Author)), Date: cmp.Or(c.RESTCreated, c.Created), Body: unixLines(c.Body)}
}

// unixLines undoes the CRLF that GitHub's web form sends.
func unixLines(text string) string { return strings.ReplaceAll(text, "\r\n", "\n") }
