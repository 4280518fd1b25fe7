package trigger

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"agentfleet/config"
	"agentfleet/internal/ticket/github"
	"agentfleet/protocol"
)

var gitHub = sender{kind: config.OnGitHub, signatureHeader: "X-Hub-Signature-256", idHeader: "X-GitHub-Delivery", decode: decodeGitHub}

func decodeGitHub(header http.Header, body []byte) (e trackerEvent, err error) {
	// A GitHub webhook sends a form by default.
	if bytes.HasPrefix(body, []byte("payload=")) {
		form, err := url.ParseQuery(string(body))
		if err != nil {
			return e, fmt.Errorf("the form cannot be read: %w", err)
		}
		body = []byte(form.Get("payload"))
	}
	var in struct {
		Action string `json:"action"`
		Sender struct {
			Login string `json:"login"`
		} `json:"sender"`
		Label struct {
			Name string `json:"name"`
		} `json:"label"`
		Issue struct {
			Updated      time.Time `json:"updated_at"`
			Comments     int       `json:"comments"`
			Dependencies struct {
				Blockers int `json:"total_blocked_by"`
			} `json:"issue_dependencies_summary"`
		} `json:"issue"`
	}
	if err := cmp.Or(json.Unmarshal(body, &e.Payload), json.Unmarshal(body, &in)); err != nil {
		return e, fmt.Errorf("the body is not a GitHub event: %w", err)
	}
	e.Name, e.Action, e.Sender, e.at = header.Get("X-GitHub-Event"), in.Action, in.Sender.Login, in.Issue.Updated
	issue, comment := e.Payload["issue"], e.Payload["comment"]
	// The header is not signed, so an event name that implies a ticket is checked against the body.
	if e.Name == "" || e.Name == "issues" && (issue == nil || comment != nil) || (e.Name == "issue_comment") != (issue != nil && comment != nil) {
		return e, errors.New("the X-GitHub-Event header is missing, or does not fit the body")
	}
	if e.Payload["zen"] != nil {
		e.ignore = "it is a ping, and its signature is good"
	}
	if issue != nil {
		subject, isPullRequest, err := github.Issue(issue)
		if err != nil {
			return e, err
		}
		if !isPullRequest {
			e.Ticket = &subject
		}
	}
	if e.Action == "labeled" {
		e.Labels, e.onlyLabels = []string{in.Label.Name}, true
	}
	if comment != nil {
		said, err := github.Comment(comment)
		if err != nil {
			return e, err
		}
		e.setComment(said, comment)
	}
	gone := e.Name == "issues" && (e.Action == "deleted" || e.Action == "transferred")
	if e.Ticket != nil && !gone && (in.Issue.Comments > len(e.Ticket.Comments) || in.Issue.Dependencies.Blockers > 0) {
		e.gap = protocol.GapDetails
	}
	return e, nil
}
