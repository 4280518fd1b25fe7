package tracker

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"agentfleet/internal/ticket"
	"agentfleet/internal/ticket/selection"
	"agentfleet/protocol"
)

// keysPerSearch keeps a search's URL short enough for any proxy.
const keysPerSearch = 50

func (*jiraSite) isKey(text string) bool { return jiraKey.MatchString(text) }

// addBlockers has nothing to add, because a Jira issue comes with its links.
func (*jiraSite) addBlockers(context.Context, *protocol.Ticket, *lookups) {}

// byKeys searches for the keys, and then asks for each issue that the search did not give. Such an issue may have
// moved to a new key, or be missing from the search index; otherwise Jira's answer gives the cause.
func (j *jiraSite) byKeys(ctx context.Context, keys []string, tries *lookups, take func(string, protocol.Ticket)) {
	for some := range slices.Chunk(keys, keysPerSearch) {
		found := map[string]protocol.Ticket{}
		j.searchKeys(ctx, some, tries, found)
		for _, key := range some {
			t, searched := found[ticket.Fold(key)]
			if !searched {
				if err := j.lookUp(ctx, tries, func(ctx context.Context, s *jiraSession) (err error) {
					t, _, err = s.readIssue(ctx, key, allFields())
					return err
				}); err != nil {
					tries.miss(key, err)
					continue
				}
			}
			take(key, t)
		}
	}
}

// searchKeys halves a search that is refused, because Jira refuses all of it for one key that is deleted or hidden.
func (j *jiraSite) searchKeys(ctx context.Context, keys []string, tries *lookups, into map[string]protocol.Ticket) {
	if len(keys) < 2 {
		return
	}
	found := newListing("", selection.Filter{}, nil)
	err := j.lookUp(ctx, tries, func(ctx context.Context, s *jiraSession) error {
		return s.readPages(ctx, `key in ("`+strings.Join(keys, `", "`)+`")`, found)
	})
	for _, t := range found.tickets {
		into[ticket.Fold(t.Key)] = t
	}
	if hasStatus(err, http.StatusBadRequest) {
		j.searchKeys(ctx, keys[:len(keys)/2], tries, into)
		j.searchKeys(ctx, keys[len(keys)/2:], tries, into)
	}
}

func (j *jiraSite) lookUp(ctx context.Context, tries *lookups, lookup func(context.Context, *jiraSession) error) error {
	return tries.try(ctx, func(ctx context.Context) error {
		s, err := j.signIn(ctx)
		if err != nil {
			return err
		}
		return lookup(ctx, s)
	})
}
