package github_test

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"agentfleet/internal/ticket/github"
	"agentfleet/protocol"
)

const (
	rest = `{"url":"https://api.github.com/repos/o/web/issues/7","html_url":"https://github.com/o/web/issues/7","number":7,"title":"Crash",
"body":"One\r\nTwo","state":"open","user":{"login":"qa-1"},"labels":[{"name":"ui"},{"name":"bug"}],"assignee":{"login":"dev-1"},
"assignees":[{"login":"dev-1"},{"login":"dev-2"}],"milestone":{"title":"1.0"},"comments":3,"type":null,"closed_at":null}`
	gh = `{"url":"https://github.com/o/web/issues/7","number":7,"title":"Crash","body":"One\nTwo","state":"OPEN","author":{"login":"qa-1","name":"QA"},
"labels":[{"name":"ui"},{"name":"bug"}],"assignees":[{"login":"dev-1"},{"login":"dev-2"}],"milestone":{"title":"1.0"},"comments":[],"stateReason":""}`
)

func TestRESTAndGhGiveTheSameTicket(t *testing.T) {
	want := protocol.Ticket{
		Key: "o/web#7", Title: "Crash", Description: "One\nTwo", Status: "open", Type: "bug", Project: "o/web", Sprints: []string{"1.0"},
		Assignee: "dev-1, dev-2", Labels: []string{"ui", "bug"}, URL: "https://github.com/o/web/issues/7",
		Fields: map[string]json.RawMessage{"Assignees": []byte(`["dev-1","dev-2"]`), "author": []byte(`"qa-1"`)},
	}
	for _, raw := range []string{rest, gh} {
		if got, pull, err := github.Issue([]byte(raw)); !reflect.DeepEqual(got, want) || pull || err != nil {
			t.Errorf("got %+v, %v, %v", got, pull, err)
		}
	}
}

func TestKeysLinksAndPullRequests(t *testing.T) {
	for _, c := range []struct {
		raw, key, url string
		pull          bool
	}{
		{`{"number":"7"}`, "#7", "", false},
		{`{"number":7.0}`, "#7", "", false},
		{`{"number":7,"repository_url":"https://api.github.com/repos/o/web"}`, "o/web#7", "https://github.com/o/web/issues/7", false},
		{`{"url":"https://git.example.com/api/v3/repos/o/web/issues/7"}`, "o/web#7", "https://git.example.com/o/web/issues/7", false},
		{`{"number":7,"repository":{"name":"web","nameWithOwner":"o/web"},"pull_request":null}`, "o/web#7", "", false},
		{`{"number":7,"pull_request":{}}`, "#7", "", true},
		{`{"number":7,"isPullRequest":true}`, "#7", "", true},
		{`{"url":"https://github.com/o/web/pull/7"}`, "o/web#7", "https://github.com/o/web/pull/7", true},
	} {
		if got, pull, err := github.Issue([]byte(c.raw)); got.Key != c.key || got.URL != c.url || pull != c.pull || err != nil {
			t.Errorf("%s: got %s, %s, %v, %v", c.raw, got.Key, got.URL, pull, err)
		}
	}
}

func TestComment(t *testing.T) {
	for _, raw := range []string{`{"user":{"login":"qa-1"},"created_at":"today","body":"Why?"}`, `{"author":{"login":"qa-1"},"createdAt":"today","body":"Why?"}`} {
		if got, err := github.Comment([]byte(raw)); got != (protocol.Comment{Author: "qa-1", Date: "today", Body: "Why?"}) || err != nil {
			t.Errorf("got %+v, %v", got, err)
		}
	}
}

func FuzzIssue(f *testing.F) {
	f.Add(rest)
	f.Add(gh)
	f.Fuzz(func(t *testing.T, raw string) {
		if got, _, err := github.Issue([]byte(raw)); err == nil && !strings.HasPrefix(got.Key, got.Project+"#") {
			t.Errorf("the key %q is not of the repository %q", got.Key, got.Project)
		}
	})
}
