package tracker

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"
	"time"

	"agentfleet/internal/ticket/github"
	"agentfleet/internal/ticket/tracker/comment"
	"agentfleet/protocol"
)

// gitHubPace is the rate that GitHub asks of clients that create content.
var gitHubPace = Pace{Tracker: "github", Gap: time.Second, PerHour: 500}

func (t *Trackers) targetGitHub(p *Post) error {
	page := strings.TrimPrefix(issuePath(p.key), "/repos")
	if err := p.checkPage("GitHub", page); err != nil {
		return err
	}
	site, err := t.gitHub()
	if err != nil {
		return err
	}
	if site.authorization == "" {
		return needsToken(&site.connection)
	}
	p.Target, p.Pace = site.web.String()+page, gitHubPace
	p.open = func(context.Context) (writer, error) { return site, nil }
	return nil
}

type gitHubUser struct {
	Login string `json:"login"`
	Type  string `json:"type"`
}

// whoAmI gives the token's account. GitHub does not tell an app or Actions token its login, so then only Type is set.
func (g *gitHubSite) whoAmI(ctx context.Context) (gitHubUser, error) {
	if me := g.account.Load(); me != nil {
		return *me, nil
	}
	var me gitHubUser
	switch _, err := g.get(ctx, g.at("/user", nil), &me); {
	case hasStatus(err, http.StatusForbidden) && Classify(err).Fault == Refused:
		me.Type = "Bot"
	case err != nil && !hasStatus(err, http.StatusNotFound):
		return me, err
	}
	g.account.Store(&me)
	return me, nil
}

// couldBe reports whether the account could be the author, by its login if that is known, or else by its type.
func (u gitHubUser) couldBe(author gitHubUser) bool {
	if u.Login != "" {
		return strings.EqualFold(u.Login, author.Login)
	}
	return u.Type == "" || u.Type == author.Type
}

func (g *gitHubSite) issue(ctx context.Context, key string) (protocol.Ticket, error) {
	raw, err := g.rawIssue(ctx, key)
	if err != nil {
		return protocol.Ticket{}, err
	}
	live, _, err := github.Issue(raw)
	return live, err
}

func (g *gitHubSite) thread(ctx context.Context, key string) (thread []postedComment, _ error) {
	me, err := g.whoAmI(ctx)
	if err != nil {
		return nil, err
	}
	all, err := g.comments(ctx, key)
	if err != nil {
		return nil, err
	}
	for _, raw := range all {
		var c struct {
			ID   json.Number `json:"id"`
			Body string      `json:"body"`
			User gitHubUser  `json:"user"`
		}
		if err := json.Unmarshal(raw, &c); err != nil {
			return nil, err
		}
		thread = append(thread, postedComment{c.ID.String(), c.Body, me.couldBe(c.User)})
	}
	return thread, nil
}

func (g *gitHubSite) putComment(ctx context.Context, key, id string, body *comment.Comment) error {
	method, path := http.MethodPost, issuePath(key)+"/comments"
	if id != "" {
		repository, _, _ := strings.Cut(key, "#")
		method, path = http.MethodPatch, "/repos/"+repository+"/issues/comments/"+id
	}
	return g.send(ctx, method, path, map[string]string{"body": body.Text})
}

func (g *gitHubSite) addLabels(ctx context.Context, key string, labels []string) error {
	return g.send(ctx, http.MethodPost, issuePath(key)+"/labels", map[string][]string{"labels": labels})
}
