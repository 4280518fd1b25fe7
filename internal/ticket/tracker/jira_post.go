package tracker

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"strings"
	"time"

	"agentfleet/internal/ticket/jira"
	"agentfleet/internal/ticket/tracker/comment"
	"agentfleet/protocol"
)

// jiraPace keeps within Cloud's tightest limit, that of 20 writes to one issue in 2 seconds.
var jiraPace = Pace{Tracker: "jira", Gap: 100 * time.Millisecond}

func (t *Trackers) targetJira(p *Post) error {
	p.key = strings.ToUpper(p.key)
	if err := p.checkPage("Jira", "/browse/"+p.key); err != nil {
		return err
	}
	site, err := t.jira()
	if err != nil {
		return err
	}
	if site.token(true).value == "" {
		return needsToken(&site.anonymous)
	}
	p.Target, p.Pace = site.anonymous.at("/browse/"+p.key, nil).String(), jiraPace
	if isGateway(site.anonymous.base) {
		// The site behind a gateway is unknown until a request is made, so the target is the ticket's own url.
		// Inspect later checks that url against the site.
		p.Target, p.unconfirmed = cmp.Or(p.ticket.URL, p.Target), true
	}
	p.open = func(ctx context.Context) (writer, error) { return site.signIn(ctx) }
	return nil
}

func (s *jiraSession) issue(ctx context.Context, key string) (protocol.Ticket, error) {
	live, _, err := s.readIssue(ctx, key, url.Values{"fields": {"summary,labels"}})
	return live, err
}

func (s *jiraSession) thread(ctx context.Context, key string) (thread []postedComment, _ error) {
	all, err := s.comments(ctx, key)
	if err != nil {
		return nil, err
	}
	for _, raw := range all {
		var head struct {
			ID     json.Number `json:"id"`
			Author jiraUser    `json:"author"`
		}
		if err := json.Unmarshal(raw, &head); err != nil {
			return nil, err
		}
		read, err := jira.Comment(raw)
		if err != nil {
			return nil, err
		}
		thread = append(thread, postedComment{head.ID.String(), read.Body, s.account == "" || head.Author.id() == s.account})
	}
	return thread, nil
}

func (s *jiraSession) putComment(ctx context.Context, key, id string, body *comment.Comment) error {
	method, path := http.MethodPost, s.api("/issue/"+key+"/comment")
	if id != "" {
		method, path = http.MethodPut, path+"/"+id
	}
	if s.cloud {
		return s.send(ctx, method, path, jiraComment[json.RawMessage]{body.ADF, json.RawMessage(internalNote)})
	}
	return s.send(ctx, method, path, jiraComment[string]{body.Wiki, json.RawMessage(internalNote)})
}

type jiraComment[Body any] struct {
	Body       Body            `json:"body"`
	Properties json.RawMessage `json:"properties"`
}

// internalNote marks a comment as internal. Jira Service Management would otherwise send the comment to customers.
const internalNote = `[{"key": "sd.public.comment", "value": {"internal": true}}]`

// addLabels sends "add" operations, because setting the whole field would remove the ticket's other labels.
func (s *jiraSession) addLabels(ctx context.Context, key string, labels []string) error {
	type operation struct {
		Add string `json:"add"`
	}
	var edit struct {
		Update struct {
			Labels []operation `json:"labels"`
		} `json:"update"`
	}
	for _, label := range labels {
		edit.Update.Labels = append(edit.Update.Labels, operation{label})
	}
	return s.send(ctx, http.MethodPut, s.api("/issue/"+key), edit)
}
