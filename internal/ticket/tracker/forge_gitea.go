package tracker

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

var giteaDialect = &dialect{
	name: "Gitea", pace: Pace{Tracker: "gitea", Gap: 100 * time.Millisecond}, api: "/api/v1", pulls: "pulls", locate: underRepos,
	recognises: func(_ http.Header, reply probeReply) bool {
		return reply.HasPullRequests != nil || strings.HasSuffix(reply.URL, "/api/swagger") ||
			reply.Message == "Only signed in user is allowed to call APIs."
	},
	list: listGitea,
	read: func(raw json.RawMessage) pull {
		// Once the branch is deleted, the head's ref is refs/pull/N/head, and only its label names the branch.
		p := readGitHubPull(raw)
		return p.pull(p.Head.Label)
	},
	draftPrefix: "WIP: ", titleLimit: 255,
	opening: func(d draft) json.RawMessage {
		return encode(gitHubOpening{Head: d.branch, Base: d.base, Title: d.title, Body: d.body})
	},
	unseen:     func(status int, _ string) bool { return status == http.StatusNotFound },
	editMethod: http.MethodPatch, edit: gitHubEdit,
}

const (
	// giteaPageSize is the most that Gitea gives unless it is configured otherwise.
	giteaPageSize    = 50
	giteaRecentPages = 4
)

// listGitea bounds the cost of a list that has no filter for the head. It reads the newest pull requests and all open
// ones. Of the older closed ones it finds only one into the default branch, which Gitea can look up directly.
func listGitea(ctx context.Context, f *Forge, branch string) ([]pull, error) {
	in := func(state string) url.Values {
		return url.Values{"state": {state}, "limit": {strconv.Itoa(giteaPageSize)}}
	}
	recent, more, err := f.pages(ctx, in("all"), giteaRecentPages)
	if hasStatus(err, http.StatusNotFound) {
		// Gitea answers 404 for a repository that it takes to be empty, as it still does just after the first push.
		if repository, err := readGiteaRepository(ctx, f); err != nil || repository.Empty {
			return nil, err
		}
		recent, more, err = f.pages(ctx, in("all"), giteaRecentPages)
	}
	if err != nil || !more {
		return recent, err
	}
	open, err := f.allPages(ctx, in("open"))
	if err != nil {
		return nil, err
	}
	repository, err := readGiteaRepository(ctx, f)
	if err != nil {
		return nil, err
	}
	all := slices.Concat(recent, open)
	var old json.RawMessage
	switch _, err := f.connection.get(ctx, f.pullsAt(nil).JoinPath(url.PathEscape(repository.DefaultBranch), url.PathEscape(branch)), &old); {
	case hasStatus(err, http.StatusNotFound):
		return all, nil
	case err != nil:
		return nil, err
	}
	return append(all, f.dialect.read(old)), nil
}

type giteaRepository struct {
	DefaultBranch string `json:"default_branch"`
	Empty         bool   `json:"empty"`
}

func readGiteaRepository(ctx context.Context, f *Forge) (repository giteaRepository, _ error) {
	_, err := f.connection.get(ctx, f.repository, &repository)
	return repository, err
}
