package tracker

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync/atomic"

	"agentfleet/internal/ticket/github"
	"agentfleet/internal/ticket/selection"
	"agentfleet/protocol"
)

type gitHubSite struct {
	connection
	// web is the address of the site's web pages.
	web          url.URL
	account      atomic.Pointer[gitHubUser]
	dependencies dependencies
}

func newGitHub(getenv func(string) string, options Options) (*gitHubSite, error) {
	address := cmp.Or(lookUp(getenv, "GITHUB_API_URL", "GH_HOST"), variable{"GITHUB_API_URL", "github.com"})
	base, err := address.address("https://github.example.com/api/v3")
	if err != nil {
		return nil, err
	}
	g := &gitHubSite{web: url.URL{Scheme: base.Scheme, Host: base.Host}}
	g.dependencies.counts, g.dependencies.blockers = map[string]int{}, map[string]json.RawMessage{}
	tokens := []string{"GH_TOKEN", "GITHUB_TOKEN"}
	enterprise := []string{"GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"}
	switch host := strings.TrimPrefix(base.Host, "api."); {
	case host == "github.com" || strings.HasSuffix(host, ".ghe.com"):
		g.web.Host, base = host, &url.URL{Scheme: "https", Host: "api." + host}
	case address.name == "GH_HOST":
		// GH_HOST is a variable of the gh command, which sends GH_TOKEN and GITHUB_TOKEN only to github.com.
		base.Path, tokens = "/api/v3", enterprise
	default:
		tokens = append(enterprise, tokens...)
	}
	g.connection = connection{
		Options: options, name: "GitHub", setting: address.name, base: base, accept: "application/vnd.github+json",
		advice: "set " + tokens[len(tokens)-1],
	}
	if token := lookUp(getenv, tokens...); token.value != "" {
		g.authorization, g.secrets = "Bearer "+token.value, []string{token.value}
		g.advice = fmt.Sprintf("the token in %s is wrong or has expired", token.name)
	}
	return g, nil
}

var nextLink = regexp.MustCompile(`<([^>]*)>[^,<]*;\s*rel="?next\b`)

// list reads every page by following the Link header, because GitHub refuses page numbers for large repositories. The
// listing stops early if enough is set and returns true.
func (g *gitHubSite) list(
	ctx context.Context, path string, query url.Values, take func(json.RawMessage) error, enough func(context.Context) bool,
) error {
	query.Set("per_page", fmt.Sprint(pageSize))
	for address, seen := g.at(path, query), map[string]bool{}; ; {
		if seen[address.String()] || len(seen) > protocol.MaxBatchTickets {
			return fmt.Errorf("%s repeated a page link, so the list would never end; try again", g.site())
		}
		seen[address.String()] = true
		var page []json.RawMessage
		header, err := g.get(ctx, address, &page)
		for i := 0; err == nil && i < len(page); i++ {
			err = take(page[i])
		}
		next := nextLink.FindStringSubmatch(strings.Join(header.Values("Link"), ","))
		if err != nil || next == nil || enough != nil && enough(ctx) {
			return err
		}
		if address, err = address.Parse(next[1]); err != nil {
			return g.fail(ServerError, 0, "%s gave a page link that is no address", g.site())
		}
	}
}

// A repository's name must not be only dots, because ".." would lead a request out of the repository's path.
const repositoryPattern = `[\w-]+/[\w.-]*[\w-][\w.-]*`

var repositoryName = regexp.MustCompile(`^(?:https?://([^/]+)/)?(` + repositoryPattern + `?)(?:\.git)?(?:/issues)?/?$`)

func (g *gitHubSite) issues(ctx context.Context, name, state string, filter selection.Filter, tries *lookups) (*listing, error) {
	parts := repositoryName.FindStringSubmatch(name)
	switch {
	case parts == nil:
		return nil, fmt.Errorf("%.80q is not a repository; write github:OWNER/REPO", name)
	case parts[1] != "" && !strings.EqualFold(parts[1], g.web.Host):
		return nil, fmt.Errorf("the repository is not on %s; set GITHUB_API_URL to its site's API", g.web.Host)
	}
	repository := strings.TrimSuffix(parts[2], ".git")
	found, closed := newListing("GitHub", filter, g.ticketComments), 0
	found.addBlockers = func(ctx context.Context, t *protocol.Ticket) { g.addBlockers(ctx, t, tries) }
	err := g.list(ctx, "/repos/"+repository+"/issues", url.Values{"state": {state}}, func(raw json.RawMessage) error {
		t, isPullRequest, err := github.Issue(raw)
		if err != nil || isPullRequest {
			return err
		}
		if t.Project == "" {
			t.Key, t.Project = repository+t.Key, repository
		}
		if t.Status == "closed" {
			closed++
		}
		var counted struct {
			Comments int `json:"comments"`
		}
		// An issue with no count has no further comments.
		_ = json.Unmarshal(raw, &counted)
		g.dependencies.noteCount(t.Key, raw)
		return found.add(t, counted.Comments)
	}, found.hasEnough)
	switch {
	case hasStatus(err, http.StatusNotFound) && g.authorization == "":
		return nil, fmt.Errorf("%s has no public repository %s; for a private one, %s", g.site(), repository, g.advice)
	case hasStatus(err, http.StatusNotFound):
		return nil, fmt.Errorf("%s has no repository %s that the token may read", g.site(), repository)
	case err != nil:
		return nil, err
	case len(found.tickets) == 0:
		return nil, fmt.Errorf("%s has no %s", repository, strings.TrimPrefix(state+" issues", "all "))
	case closed > 0 && state == "all":
		found.notices = append(found.notices, fmt.Sprintf("%d of the %d issues are closed; --status open leaves them out", closed, len(found.tickets)))
	}
	return found, nil
}

func issuePath(key string) string { return "/repos/" + strings.Replace(key, "#", "/issues/", 1) }

func (g *gitHubSite) rawIssue(ctx context.Context, key string) (raw json.RawMessage, err error) {
	_, err = g.get(ctx, g.at(issuePath(key), nil), &raw)
	return raw, err
}

// comments gives all of an issue's comments, oldest first, or an error.
func (g *gitHubSite) comments(ctx context.Context, key string) (all []json.RawMessage, _ error) {
	err := g.list(ctx, issuePath(key)+"/comments", url.Values{}, func(raw json.RawMessage) error {
		all = append(all, raw)
		return nil
	}, nil)
	return all, err
}

func (g *gitHubSite) ticketComments(ctx context.Context, t protocol.Ticket) ([]protocol.Comment, error) {
	raw, err := g.comments(ctx, t.Key)
	if err != nil {
		return nil, err
	}
	return decodeAll(raw, github.Comment)
}
