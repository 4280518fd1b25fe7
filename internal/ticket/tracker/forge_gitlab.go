package tracker

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"time"
)

var gitLabDialect = &dialect{
	name: "GitLab", pace: Pace{Tracker: "gitlab", Gap: 250 * time.Millisecond}, api: "/api/v4", pulls: "merge_requests", nested: true,
	locate: func(path string) string { return "projects/" + url.PathEscape(path) },
	recognises: func(header http.Header, reply probeReply) bool {
		return header.Get("X-Gitlab-Meta") != "" || reply.PathWithNamespace != "" ||
			slices.Contains([]string{"401 Unauthorized", "404 Project Not Found"}, reply.Message) ||
			slices.Contains([]string{"invalid_token", "insufficient_scope"}, reply.Error)
	},
	list: func(ctx context.Context, f *Forge, branch string) ([]pull, error) {
		return f.allPages(ctx, url.Values{"state": {"all"}, "source_branch": {branch}, "per_page": {strconv.Itoa(pageSize)}})
	},
	read:        readMergeRequest,
	draftPrefix: "Draft: ", titleLimit: 255,
	opening: func(d draft) json.RawMessage {
		return encode(struct {
			Source      string `json:"source_branch"`
			Target      string `json:"target_branch"`
			Title       string `json:"title"`
			Description string `json:"description"`
		}{d.branch, d.base, d.title, d.body})
	},
	unseen:     func(_ int, reason string) bool { return noSourceBranch.MatchString(reason) },
	editMethod: http.MethodPut,
	edit: func(body string) json.RawMessage {
		return encode(struct {
			Description string `json:"description"`
		}{body})
	},
}

var noSourceBranch = regexp.MustCompile(`(?i)source[ _]branch (\S+ )?does not exist`)

func readMergeRequest(raw json.RawMessage) pull {
	var m struct {
		Number        int    `json:"iid"`
		URL           string `json:"web_url"`
		State         string `json:"state"`
		Draft         bool   `json:"draft"`
		Description   string `json:"description"`
		Source        string `json:"source_branch"`
		Target        string `json:"target_branch"`
		SourceProject int64  `json:"source_project_id"`
		TargetProject int64  `json:"target_project_id"`
	}
	if json.Unmarshal(raw, &m) != nil {
		return pull{}
	}
	// A merge request is locked while it is being merged, and is open again if the merge fails.
	open := m.State == "opened" || m.State == "locked"
	return pull{
		PullRequest: PullRequest{Number: m.Number, URL: m.URL, Open: open, Draft: m.Draft, Base: m.Target, Body: m.Description},
		branch:      m.Source, fromFork: m.SourceProject != m.TargetProject,
	}
}
