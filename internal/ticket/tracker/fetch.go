package tracker

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"agentfleet/internal/ticket"
	"agentfleet/internal/ticket/github"
	"agentfleet/protocol"
)

// ErrNotSetUp means that the environment names no tracker that has the ticket, so trying again cannot help.
var ErrNotSetUp = errors.New("its tracker is not set up here")

// Fetch completes a ticket of which a webhook delivered only a part. The request always goes to the configured
// tracker, and never to the ticket's own URL.
func (t *Trackers) Fetch(ctx context.Context, part protocol.Ticket) (whole protocol.Ticket, err error) {
	switch {
	case jiraKey.MatchString(part.Key):
		whole, err = t.fetchFromJira(ctx, part)
	case gitHubKey.MatchString(part.Key):
		whole, err = t.fetchFromGitHub(ctx, part)
	default:
		err = fmt.Errorf("%w: the key is neither Jira's nor GitHub's", ErrNotSetUp)
	}
	if err != nil {
		return protocol.Ticket{}, err
	}
	// The webhook's own comment is kept, even if the tracker does not list it yet.
	for _, delivered := range part.Comments {
		if !slices.ContainsFunc(whole.Comments, func(listed protocol.Comment) bool { return sameComment(listed, delivered) }) {
			whole.Comments = append(whole.Comments, delivered)
		}
	}
	return whole, ticket.Check(whole)
}

func (t *Trackers) fetchFromJira(ctx context.Context, part protocol.Ticket) (protocol.Ticket, error) {
	site, err := t.jira()
	if err != nil {
		return part, fmt.Errorf("%w: %w", ErrNotSetUp, err)
	}
	s, err := site.signIn(ctx)
	if err != nil {
		return part, err
	}
	whole, comments, err := s.readIssue(ctx, part.Key, allFields())
	if err == nil {
		err = checkSame(part, whole)
	}
	if err == nil && comments > len(whole.Comments) {
		whole.Comments, err = s.ticketComments(ctx, whole)
	}
	return whole, err
}

// fetchFromGitHub adds the comments, the parent and the blockers, which GitHub's events leave out.
func (t *Trackers) fetchFromGitHub(ctx context.Context, part protocol.Ticket) (protocol.Ticket, error) {
	site, err := t.gitHub()
	if err != nil {
		return part, fmt.Errorf("%w: %w", ErrNotSetUp, err)
	}
	if site.authorization == "" {
		// Without a token, private repositories are hidden and 60 requests an hour are allowed.
		return part, fmt.Errorf("%w: %s", ErrNotSetUp, site.advice)
	}
	raw, err := site.rawIssue(ctx, part.Key)
	elsewhere := part.URL != "" && siteOf(part.URL) != hostOf(&site.web)
	if elsewhere && hasStatus(err, http.StatusNotFound) {
		return part, fmt.Errorf("%w: it is a ticket of %s, and the configured tracker is %s", ErrNotSetUp, siteOf(part.URL), site.web.Host)
	}
	if err != nil {
		return part, err
	}
	live, _, err := github.Issue(raw)
	if err == nil && elsewhere {
		err = checkSame(part, live)
	}
	if err != nil {
		return part, err
	}
	if part.Comments, err = site.ticketComments(ctx, part); err != nil {
		return part, err
	}
	part.Parent = live.Parent
	tries := t.newLookups()
	site.dependencies.noteCount(part.Key, raw)
	if site.addBlockers(ctx, &part, tries); len(tries.misses) > 0 {
		// The ticket can run without its blockers. Linked asks for them again, and has a notice to report a failure in.
		site.dependencies.noteCount(part.Key, raw)
	}
	return part, nil
}

// checkSame refuses another site's ticket that has the same key. One site can have two addresses, so the title decides.
func checkSame(part, live protocol.Ticket) error {
	if part.URL == "" || siteOf(part.URL) == siteOf(live.URL) || titlesAgree(part.Title, live.Title) {
		return nil
	}
	return fmt.Errorf("%w: it is a ticket of %s, and the configured tracker has another ticket with this key", ErrNotSetUp, siteOf(part.URL))
}

// sameComment also compares author and time, because Jira's webhooks and its API differ in markup and in time zone.
func sameComment(a, b protocol.Comment) bool {
	const jiraTime = "2006-01-02T15:04:05.999-0700"
	at, errA := time.Parse(jiraTime, a.Date)
	bt, errB := time.Parse(jiraTime, b.Date)
	sameTime := a.Date != "" && a.Date == b.Date || errA == nil && errB == nil && at.Equal(bt)
	return a.Body == b.Body || a.Author == b.Author && sameTime
}
