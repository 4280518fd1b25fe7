package tracker

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"agentfleet/internal/ticket"
	"agentfleet/internal/ticket/selection"
	"agentfleet/internal/ticket/source"
	"agentfleet/protocol"
)

func splitSource(name string) (scheme, query string) {
	scheme, query, found := strings.Cut(name, ":")
	if scheme = strings.ToLower(scheme); !found || scheme != "jira" && scheme != "github" {
		return "", ""
	}
	return scheme, strings.TrimSpace(query)
}

// IsLive reports whether a source of tickets is jira:JQL or github:OWNER/REPO.
func IsLive(name string) bool {
	scheme, _ := splitSource(name)
	return scheme != ""
}

// Read gives the tickets of a live source, and those of them that the filter chooses. The listing stops once the
// filter's limit is met. Comments and links that need a further request are fetched only for tickets that will run.
func (t *Trackers) Read(ctx context.Context, name string, filter selection.Filter) (source.File, []protocol.BatchTicket, error) {
	tries := t.newLookups()
	found, err := t.list(ctx, name, filter, tries)
	if err != nil {
		return source.File{}, nil, err
	}
	file, err := found.gather(ctx)
	if err != nil {
		return file, nil, err
	}
	chosen, err := filter.Apply(file.Tickets)
	for i := 0; err == nil && i < len(chosen); i++ {
		if !chosen[i].Skip {
			found.addBlockers(ctx, &chosen[i].Ticket)
			err = found.addComments(ctx, &chosen[i].Ticket)
		}
	}
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return file, nil, err
	}
	shareLinks(chosen, file.Tickets)
	file.Notices = append(file.Notices, tries.notices()...)
	return file, chosen, nil
}

// shareLinks gives the listed tickets the links that were fetched for their chosen copies, which are in the same order.
func shareLinks(chosen []protocol.BatchTicket, listed []protocol.Ticket) {
	for i := 0; i < len(listed) && len(chosen) > 0; i++ {
		if listed[i].Key == chosen[0].Key {
			listed[i].Links, chosen = chosen[0].Links, chosen[1:]
		}
	}
}

func (t *Trackers) list(ctx context.Context, name string, filter selection.Filter, tries *lookups) (*listing, error) {
	scheme, query := splitSource(name)
	if query == "" {
		return nil, errors.New(`a live source is a search such as "jira:project = OPS AND sprint in openSprints()", or github:OWNER/REPO`)
	}
	if scheme == "jira" {
		site, err := t.jira()
		if err != nil {
			return nil, err
		}
		return site.search(ctx, query, filter)
	}
	site, err := t.gitHub()
	if err != nil {
		return nil, err
	}
	state := "all"
	if len(filter.Statuses) == 1 && slices.Contains([]string{"open", "closed"}, strings.ToLower(filter.Statuses[0])) {
		state = strings.ToLower(filter.Statuses[0])
	}
	return site.issues(ctx, query, state, filter, tries)
}

// listing is what a tracker has listed so far.
type listing struct {
	format string
	filter selection.Filter
	// checked is how many tickets there were when hasEnough last applied the filter.
	checked int
	tickets []protocol.Ticket
	notices []string
	// lacksComments has an entry for every listed ticket, which is true until all its comments are fetched.
	lacksComments map[string]bool
	comments      func(context.Context, protocol.Ticket) ([]protocol.Comment, error)
	// addBlockers does nothing for a tracker whose issues come with their links.
	addBlockers func(context.Context, *protocol.Ticket)
}

func newListing(format string, filter selection.Filter, comments func(context.Context, protocol.Ticket) ([]protocol.Comment, error)) *listing {
	return &listing{
		format: format, filter: filter, comments: comments, lacksComments: map[string]bool{},
		addBlockers: func(context.Context, *protocol.Ticket) {},
	}
}

func (l *listing) reset() {
	l.tickets, l.notices, l.checked = nil, nil, 0
	clear(l.lacksComments)
}

// add ignores a ticket that it has seen, because a list that changes while it is read may show a ticket on two pages.
func (l *listing) add(t protocol.Ticket, comments int) error {
	if _, seen := l.lacksComments[t.Key]; seen {
		return nil
	}
	if len(l.tickets) == protocol.MaxBatchTickets {
		return fmt.Errorf("there are more than the limit of %d tickets; narrow the search", protocol.MaxBatchTickets)
	}
	l.tickets, l.lacksComments[t.Key] = append(l.tickets, t), comments > len(t.Comments)
	return nil
}

// gather gives the tickets listed so far. Their comments and links are fetched first if the skip condition reads them.
func (l *listing) gather(ctx context.Context) (source.File, error) {
	if strings.Contains(l.filter.Skip, "links") {
		for i := range l.tickets {
			l.addBlockers(ctx, &l.tickets[i])
		}
	}
	if strings.Contains(l.filter.Skip, "comments") {
		for i := range l.tickets {
			if err := l.addComments(ctx, &l.tickets[i]); err != nil {
				return source.File{}, err
			}
		}
	}
	return source.Gather(l.format, l.tickets, l.notices)
}

// hasEnough reports whether the listing can stop. Each check reads all the tickets, so the next check waits until
// their number has grown by a quarter. Errors are ignored here, because Read meets and reports them later.
func (l *listing) hasEnough(ctx context.Context) bool {
	if l.filter.Limit <= 0 || len(l.tickets) < max(l.filter.Limit, l.checked+l.checked/4) {
		return false
	}
	l.checked = len(l.tickets)
	if file, err := l.gather(ctx); err != nil || !l.filter.SatisfiedBy(file.Tickets) {
		return false
	}
	l.notices = append(l.notices, fmt.Sprintf("only the first %d issues were listed, which is enough for --limit %d", len(l.tickets), l.filter.Limit))
	return true
}

func (l *listing) addComments(ctx context.Context, t *protocol.Ticket) (err error) {
	if !l.lacksComments[t.Key] {
		return nil
	}
	if t.Comments, err = l.comments(ctx, *t); err != nil {
		return fmt.Errorf("the comments on %s: %w", t.Key, err)
	}
	l.lacksComments[t.Key] = false
	return ticket.Check(*t)
}

func decodeAll[T any](raw []json.RawMessage, decode func(json.RawMessage) (T, error)) (all []T, err error) {
	all = make([]T, len(raw))
	for i := 0; err == nil && i < len(raw); i++ {
		all[i], err = decode(raw[i])
	}
	return all, err
}
