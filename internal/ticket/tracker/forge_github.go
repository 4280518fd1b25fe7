package tracker

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"strconv"
	"strings"
)

var gitHubDialect = &dialect{
	name: "GitHub", pace: gitHubPace, api: "/api/v3", pulls: "pulls", locate: underRepos,
	recognises: func(header http.Header, reply probeReply) bool {
		return header.Get("X-GitHub-Request-Id") != "" || reply.FullName != "" && reply.NodeID != "" ||
			strings.Contains(reply.Documentation, "github.com/") || reply.Message == "Bad credentials"
	},
	list: func(ctx context.Context, f *Forge, branch string) ([]pull, error) {
		// GitHub ignores a head filter that lacks the owner.
		owner, _, _ := strings.Cut(f.path, "/")
		return f.allPages(ctx, url.Values{"state": {"all"}, "head": {owner + ":" + branch}, "per_page": {strconv.Itoa(pageSize)}})
	},
	read: func(raw json.RawMessage) pull {
		p := readGitHubPull(raw)
		return p.pull(p.Head.Ref)
	},
	titleLimit: 256,
	opening: func(d draft) json.RawMessage {
		return encode(gitHubOpening{Head: d.branch, Base: d.base, Title: d.title, Body: d.body, Draft: true})
	},
	unseen: func(status int, reason string) bool {
		return status == http.StatusUnprocessableEntity && (strings.Contains(reason, "head invalid") || strings.Contains(reason, "Head ref must be a branch"))
	},
	editMethod: http.MethodPatch, edit: gitHubEdit,
}

func underRepos(path string) string { return "repos/" + path }

// gitHubPull is a pull request as GitHub writes it, and as Gitea does too.
type gitHubPull struct {
	Number int       `json:"number"`
	URL    string    `json:"html_url"`
	State  string    `json:"state"`
	Draft  bool      `json:"draft"`
	Body   string    `json:"body"`
	Head   gitHubEnd `json:"head"`
	Base   gitHubEnd `json:"base"`
}

type gitHubEnd struct {
	Label string `json:"label"`
	Ref   string `json:"ref"`
	// Repository is null for a fork that has been deleted.
	Repository struct {
		ID int64 `json:"id"`
	} `json:"repo"`
}

func readGitHubPull(raw json.RawMessage) (p gitHubPull) {
	if json.Unmarshal(raw, &p) != nil {
		return gitHubPull{}
	}
	return p
}

func (p gitHubPull) pull(branch string) pull {
	return pull{
		PullRequest: PullRequest{Number: p.Number, URL: p.URL, Open: p.State == "open", Draft: p.Draft, Base: p.Base.Ref, Body: p.Body},
		branch:      branch, fromFork: p.Head.Repository != p.Base.Repository,
	}
}

type gitHubOpening struct {
	Head  string `json:"head"`
	Base  string `json:"base"`
	Title string `json:"title"`
	Body  string `json:"body"`
	Draft bool   `json:"draft,omitempty"`
}

func gitHubEdit(body string) json.RawMessage {
	return encode(struct {
		Body string `json:"body"`
	}{body})
}
