package tracker

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"

	"agentfleet/internal/ticket/jira"
	"agentfleet/internal/ticket/selection"
	"agentfleet/protocol"
)

type jiraResults struct {
	Issues []json.RawMessage `json:"issues"`
	Names  map[string]string `json:"names"`
	// Cloud pages with Token and IsLast, and Data Center with Total.
	Token    string   `json:"nextPageToken"`
	IsLast   *bool    `json:"isLast"`
	Total    int      `json:"total"`
	Warnings []string `json:"warningMessages"`
}

func (j *jiraSite) search(ctx context.Context, jql string, filter selection.Filter) (*listing, error) {
	s, err := j.signIn(ctx)
	if err != nil {
		return nil, err
	}
	found := newListing("Jira Data Center", filter, s.ticketComments)
	if s.cloud {
		found.format = "Jira Cloud"
	}
	if err := s.readPages(ctx, jql, found); err != nil {
		return nil, err
	}
	anonymous := "no token is set, so only public issues were searched; " + s.advice
	switch {
	case len(found.tickets) == 0 && s.authorization == "":
		return nil, fmt.Errorf("%s found no issues: %s", s.site(), anonymous)
	case len(found.tickets) == 0:
		return nil, fmt.Errorf("%s found no issues; check the JQL, and that the account may browse the project", s.site())
	case s.authorization == "":
		found.notices = append(found.notices, anonymous)
	}
	return found, nil
}

func (s *jiraSession) readPages(ctx context.Context, jql string, into *listing) error {
	if s.cloud {
		return s.byToken(ctx, jql, into)
	}
	return s.byOffset(ctx, jql, into)
}

// allFields asks for the fields' names too, since each site has its own ids for Sprint, Story Points and Epic Link.
func allFields() url.Values { return url.Values{"fields": {"*all"}, "expand": {"names"}} }

func (s *jiraSession) page(ctx context.Context, path, jql string, query url.Values, into *listing) (page jiraResults, _ error) {
	query.Set("jql", jql)
	maps.Copy(query, allFields())
	if _, err := s.get(ctx, s.at(s.api(path), query), &page); err != nil {
		return page, err
	}
	if page.Issues == nil {
		return page, s.fail(ServerError, 0, "%s answered the search with no list of issues", s.site())
	}
	into.notices = append(into.notices, page.Warnings...)
	for _, raw := range page.Issues {
		t, comments, err := s.decodeIssue(raw, page.Names)
		if err == nil {
			err = into.add(t, comments)
		}
		if err != nil {
			return page, err
		}
	}
	return page, nil
}

// byToken reads Cloud's pages. A short or empty page is not the end of the results, as long as it has a next token.
func (s *jiraSession) byToken(ctx context.Context, jql string, into *listing) error {
	query, seen := url.Values{"maxResults": {fmt.Sprint(pageSize)}}, map[string]bool{}
	for {
		page, err := s.page(ctx, "/search/jql", jql, query, into)
		switch {
		case err != nil:
			return err
		case page.Token == "" && page.IsLast != nil && !*page.IsLast:
			return fmt.Errorf("%s has more than the %d issues read, and gave no token for the next page", s.site(), len(into.tickets))
		case page.Token == "" || page.IsLast != nil && *page.IsLast || into.hasEnough(ctx):
			return nil
		case seen[page.Token] || len(seen) > protocol.MaxBatchTickets:
			return fmt.Errorf("%s repeated a page token after %d issues, so the list would never end; try again", s.site(), len(into.tickets))
		}
		seen[page.Token] = true
		query.Set("nextPageToken", page.Token)
	}
}

// byOffset reads Data Center's pages, and starts again if the results changed meanwhile. An issue that enters or
// leaves the results shifts the later pages, so another issue could be missed.
func (s *jiraSession) byOffset(ctx context.Context, jql string, into *listing) error {
	const passes = 3
	for range passes {
		into.reset()
		if consistent, err := s.offsetPass(ctx, jql, into); consistent || err != nil {
			return err
		}
	}
	return fmt.Errorf("the results of %s kept changing while they were read; end the JQL with ORDER BY key", s.site())
}

func (s *jiraSession) offsetPass(ctx context.Context, jql string, into *listing) (consistent bool, _ error) {
	for received, total := 0, 0; ; {
		page, err := s.page(ctx, "/search", jql, pageFrom(received), into)
		switch {
		case err != nil && received > 0 && Classify(err).Fault == ServerError:
			return false, fmt.Errorf("%w, after %d of %d issues; sites limit how deep a search goes, so narrow the JQL", err, received, total)
		case err != nil:
			return false, err
		case received > 0 && page.Total != total:
			return false, nil
		case len(page.Issues) == 0 && received < page.Total:
			return false, fmt.Errorf("%s gave only %d of %d issues; narrow the JQL", s.site(), received, page.Total)
		}
		received, total = received+len(page.Issues), page.Total
		if consistent = len(into.tickets) == received; !consistent || received >= total || into.hasEnough(ctx) {
			return consistent, nil
		}
	}
}

func (s *jiraSession) ticketComments(ctx context.Context, t protocol.Ticket) ([]protocol.Comment, error) {
	raw, err := s.comments(ctx, t.Key)
	if err != nil {
		return nil, err
	}
	return decodeAll(raw, jira.Comment)
}
