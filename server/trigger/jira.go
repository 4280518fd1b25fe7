package trigger

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"agentfleet/config"
	"agentfleet/internal/ticket/jira"
	"agentfleet/protocol"
)

var jiraSite = sender{kind: config.OnJira, signatureHeader: "X-Hub-Signature", idHeader: "X-Atlassian-Webhook-Identifier", decode: decodeJira}

func decodeJira(_ http.Header, body []byte) (e trackerEvent, err error) {
	var in struct {
		Event     string `json:"webhookEvent"`
		Type      string `json:"issue_event_type_name"`
		Timestamp int64  `json:"timestamp"`
		User      struct {
			Name string `json:"displayName"`
		} `json:"user"`
		Changelog struct {
			Items []struct {
				Field string `json:"field"`
				From  string `json:"fromString"`
				To    string `json:"toString"`
			} `json:"items"`
		} `json:"changelog"`
	}
	if err := cmp.Or(json.Unmarshal(body, &e.Payload), json.Unmarshal(body, &in)); err != nil {
		return e, fmt.Errorf("the body is not a Jira event: %w", err)
	}
	if in.Event == "" {
		return e, errors.New("the body has no webhookEvent; leave \"Exclude body\" off in the webhook's settings")
	}
	// An event such as jira:issue_created or comment_created is split into a name and an action.
	name := strings.TrimPrefix(in.Event, "jira:")
	cut := strings.LastIndex(name, "_")
	e.Name, e.Action, e.Sender = name[:max(cut, 0)], name[cut+1:], in.User.Name
	if in.Timestamp > 0 {
		e.at = time.UnixMilli(in.Timestamp)
	}
	if issue := e.Payload["issue"]; isGiven(issue) {
		subject, err := jira.Issue(issue, nil)
		if err != nil {
			return e, err
		}
		e.Ticket, e.gap = &subject, jiraGap(issue, e.Occurrence, subject)
	}
	for _, change := range in.Changelog.Items {
		if strings.EqualFold(change.Field, "labels") {
			before, after := strings.Fields(change.From), strings.Fields(change.To)
			e.Labels = slices.DeleteFunc(slices.Clone(after), func(label string) bool { return slices.Contains(before, label) })
			e.onlyLabels = len(in.Changelog.Items) == 1 && len(after) == len(before)+len(e.Labels)
		}
	}
	if comment := e.Payload["comment"]; isGiven(comment) {
		said, err := jira.Comment(comment)
		if err != nil {
			return e, err
		}
		e.Sender, e.onlyLabels = cmp.Or(e.Sender, said.Author), false
		e.setComment(said, comment)
	} else if strings.Contains(in.Type, "comment") && len(in.Changelog.Items) == 0 {
		e.ignore = "it is about a comment that it does not hold, which may be agentfleet's own; subscribe to comment events"
	}
	return e, nil
}

// jiraGap works out what an event leaves out of its ticket. Jira sends an empty field as null. An issue's own events leave out only
// the fields that its project hides, while other events leave out most.
func jiraGap(issue json.RawMessage, event protocol.Occurrence, subject protocol.Ticket) protocol.TicketGap {
	var in struct {
		Fields struct {
			Description json.RawMessage `json:"description"`
			Comment     *struct {
				Total int `json:"total"`
			} `json:"comment"`
		} `json:"fields"`
	}
	// Comments that come as a plain list have no count, and are all there.
	_ = json.Unmarshal(issue, &in)
	isNew, comments := event.Name == "issue" && event.Action == "created", in.Fields.Comment
	switch {
	case event.Name == "issue" && event.Action == "deleted":
		// There is nothing left to fetch.
		return ""
	case in.Fields.Description == nil && event.Name != "issue":
		return protocol.GapFields
	case in.Fields.Description == nil, comments == nil && !isNew, comments != nil && comments.Total > len(subject.Comments):
		return protocol.GapDetails
	}
	for name := range subject.Fields {
		if strings.HasPrefix(name, "customfield_") {
			return protocol.GapDetails
		}
	}
	return ""
}

func isGiven(raw json.RawMessage) bool { return raw != nil && string(raw) != "null" }
