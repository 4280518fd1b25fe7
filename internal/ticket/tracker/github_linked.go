package tracker

import (
	"context"
	"encoding/json"
	"errors"
	"net/url"
	"slices"
	"sync"

	"agentfleet/internal/ticket"
	"agentfleet/internal/ticket/github"
	"agentfleet/internal/ticket/planning"
	"agentfleet/protocol"
)

// dependencies is what GitHub's replies have said about blockers, by folded key.
type dependencies struct {
	mu sync.Mutex
	// counts holds the number of blockers of each issue that has some, until they are asked for.
	counts map[string]int
	// blockers holds the issues that came in a list of blockers, so that none is fetched again.
	blockers map[string]json.RawMessage
}

// noteCount reads the number of an issue's blockers. A GitHub Enterprise Server without dependencies gives no number.
func (d *dependencies) noteCount(key string, issue json.RawMessage) {
	var in struct {
		Summary struct {
			Open  int `json:"blocked_by"`
			Total int `json:"total_blocked_by"`
		} `json:"issue_dependencies_summary"`
	}
	// A summary of another shape counts as none.
	_ = json.Unmarshal(issue, &in)
	if count := max(in.Summary.Open, in.Summary.Total); count > 0 {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.counts[ticket.Fold(key)] = count
	}
}

// takeCount gives the number only once, so that an issue's blockers are asked for only once.
func (d *dependencies) takeCount(key string) int {
	d.mu.Lock()
	defer d.mu.Unlock()
	defer delete(d.counts, ticket.Fold(key))
	return d.counts[ticket.Fold(key)]
}

func (d *dependencies) keep(key string, blocker json.RawMessage) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.blockers[ticket.Fold(key)] = blocker
}

func (d *dependencies) kept(key string) json.RawMessage {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.blockers[ticket.Fold(key)]
}

func (*gitHubSite) isKey(text string) bool { return gitHubKey.MatchString(text) }

func (g *gitHubSite) byKeys(ctx context.Context, keys []string, tries *lookups, take func(string, protocol.Ticket)) {
	for _, key := range keys {
		if t, err := g.linkedIssue(ctx, key, tries); err != nil {
			tries.miss(key, err)
		} else {
			take(key, t)
		}
	}
}

func (g *gitHubSite) linkedIssue(ctx context.Context, key string, tries *lookups) (protocol.Ticket, error) {
	raw := g.dependencies.kept(key)
	if raw == nil {
		if err := tries.try(ctx, func(ctx context.Context) (err error) {
			raw, err = g.rawIssue(ctx, key)
			return err
		}); err != nil {
			return protocol.Ticket{}, err
		}
	}
	g.dependencies.noteCount(key, raw)
	t, _, err := github.Issue(raw)
	return t, err
}

var errHiddenBlockers = errors.New("GitHub counts more of them than it lists; the token may not read their repository")

func (g *gitHubSite) addBlockers(ctx context.Context, t *protocol.Ticket, tries *lookups) {
	count := g.dependencies.takeCount(t.Key)
	if count == 0 {
		return
	}
	var links []protocol.Link
	err := tries.try(ctx, func(ctx context.Context) (err error) {
		links, err = g.blockedBy(ctx, t.Key)
		return err
	})
	if err == nil {
		err = addLinks(t, links)
	}
	if err == nil && len(links) < count {
		err = errHiddenBlockers
	}
	if err != nil {
		tries.miss("the blockers of "+t.Key, err)
	}
}

func (g *gitHubSite) blockedBy(ctx context.Context, key string) (links []protocol.Link, _ error) {
	err := g.list(ctx, issuePath(key)+"/dependencies/blocked_by", url.Values{}, func(raw json.RawMessage) error {
		blocker, _, err := github.Issue(raw)
		if err == nil {
			g.dependencies.keep(blocker.Key, raw)
			links = append(links, protocol.Link{Type: protocol.BlockedBy, Key: blocker.Key, Status: blocker.Status, Done: blocker.Done})
		}
		return err
	}, nil)
	return links, err
}

// addLinks leaves a ticket as it was if the links would make it too large.
func addLinks(t *protocol.Ticket, links []protocol.Link) error {
	grown := *t
	grown.Links = planning.DistinctLinks(t.Key, slices.Concat(links, t.Links))
	err := ticket.Check(grown)
	if err == nil {
		*t = grown
	}
	return err
}
