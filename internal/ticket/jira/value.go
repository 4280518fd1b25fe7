package jira

import (
	"bytes"
	"cmp"
	"encoding/json"
	"strings"

	"agentfleet/internal/ticket"
	"agentfleet/internal/ticket/markup"
	"agentfleet/protocol"
)

// value is a field's content as the issue's page shows it, without the ids, icons and addresses around it.
type value struct {
	texts  []string
	object object
}

// object has the members that name a user, option, version, attachment or other issue.
type object struct {
	Type json.RawMessage `json:"type"`
	// Content is a list in an Atlassian document, and an address in an attachment.
	Content        json.RawMessage `json:"content"`
	Key            string          `json:"key"`
	Name           string          `json:"name"`
	DisplayName    string          `json:"displayName"`
	AccountID      string          `json:"accountId"`
	EmailAddress   string          `json:"emailAddress"`
	Value          string          `json:"value"`
	Title          string          `json:"title"`
	Filename       string          `json:"filename"`
	Child          named           `json:"child"`
	StatusCategory statusCategory  `json:"statusCategory"`
	InwardIssue    *linkedIssue    `json:"inwardIssue"`
	OutwardIssue   *linkedIssue    `json:"outwardIssue"`
	Fields         *linkedFields   `json:"fields"`
}

type named struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

type linkedIssue struct {
	Key    string       `json:"key"`
	Fields linkedFields `json:"fields"`
}

type linkedFields struct {
	Summary string `json:"summary"`
	Status  struct {
		Name     string         `json:"name"`
		Category statusCategory `json:"statusCategory"`
	} `json:"status"`
}

type statusCategory struct {
	Key  string `json:"key"`
	Name string `json:"name"`
}

// category prefers the key, which is not translated.
func (c statusCategory) category() string { return cmp.Or(c.Key, c.Name) }

func (i linkedIssue) String() string {
	text := strings.TrimSpace(i.Key + " " + i.Fields.Summary)
	if i.Fields.Status.Name != "" {
		text += " (" + i.Fields.Status.Name + ")"
	}
	return text
}

func (v *value) decode(raw json.RawMessage) error {
	for _, item := range ticket.Items(raw) {
		text, err := v.decodeItem(item)
		if err != nil {
			return err
		}
		if strings.TrimSpace(text) != "" {
			v.texts = append(v.texts, strings.ReplaceAll(text, "\r\n", "\n"))
		}
	}
	return nil
}

func (v *value) decodeItem(raw json.RawMessage) (text string, err error) {
	switch {
	case len(raw) == 0 || string(raw) == "null":
		return "", nil
	case raw[0] == '"':
		err = json.Unmarshal(raw, &text)
		return text, err
	case raw[0] != '{':
		return string(raw), nil
	}
	v.object = object{}
	// Jira apps may give these members other types. Such a member stays empty, and the others are still read.
	_ = json.Unmarshal(raw, &v.object)
	if bytes.HasPrefix(v.object.Content, []byte("[")) {
		return markup.ADF(raw)
	}
	return v.object.String(), nil
}

func (o object) String() string {
	switch {
	case o.InwardIssue != nil || o.OutwardIssue != nil:
		var link struct {
			Inward  string `json:"inward"`
			Outward string `json:"outward"`
		}
		// A link with no type still names its issue.
		_ = json.Unmarshal(o.Type, &link)
		if o.InwardIssue != nil {
			return strings.TrimSpace(link.Inward + " " + o.InwardIssue.String())
		}
		return strings.TrimSpace(link.Outward + " " + o.OutwardIssue.String())
	case o.Fields != nil:
		return linkedIssue{o.Key, *o.Fields}.String()
	case o.Child.Value != "":
		return o.Value + " / " + o.Child.Value
	}
	return cmp.Or(o.DisplayName, o.Value, o.Name, o.Title, o.Filename, o.Key, o.AccountID)
}

func (v *value) text() string { return strings.Join(v.texts, ", ") }

// setExtra stores the value as an extra field. Lists, numbers and booleans keep their types, so that conditions can test them.
func (v *value) setExtra(t *protocol.Ticket, name string, raw json.RawMessage) {
	switch raw[0] {
	case '[':
		ticket.SetExtra(t, name, v.texts)
	case '{', '"':
		ticket.SetExtra(t, name, v.text())
	default:
		ticket.SetRawExtra(t, name, raw)
	}
}
