package tracker

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"agentfleet/internal/ticket/selection"
	"agentfleet/internal/ticket/tracker/trackertest"
	"agentfleet/protocol"
)

func onEach(t *testing.T, issues int, test func(*testing.T, *trackertest.Server)) {
	t.Parallel()
	for _, kind := range []trackertest.Kind{trackertest.Cloud, trackertest.DataCenter, trackertest.GitHub} {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			test(t, trackertest.New(t, kind, issues))
		})
	}
}

func read(t *testing.T, s *trackertest.Server, filter selection.Filter, env ...string) ([]protocol.BatchTicket, error) {
	_, tickets, err := New(s.Getenv(env...), Options{MaxWait: 2 * time.Second}).Read(t.Context(), s.Source(), filter)
	return tickets, err
}

func wantError(t *testing.T, err error, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if err == nil || !strings.Contains(err.Error(), text) {
			t.Errorf("got the error %v, want one with %q", err, text)
		}
	}
}

// onLists intercepts the requests for pages of issues, and counts them from 1.
func onLists(s *trackertest.Server, intercept func(page int64) trackertest.Interceptor) {
	var pages atomic.Int64
	s.Intercept(func(w http.ResponseWriter, r *http.Request, tracker http.Handler) {
		if strings.Contains(r.URL.Path, "/search") || strings.HasSuffix(r.URL.Path, "/issues") {
			if answer := intercept(pages.Add(1)); answer != nil {
				answer(w, r, tracker)
				return
			}
		}
		tracker.ServeHTTP(w, r)
	})
}

func TestUnevenPagesGiveEveryTicketOnce(t *testing.T) {
	onEach(t, 250, func(t *testing.T, s *trackertest.Server) {
		const sprint = "[Core] Sprint 12, week 2"
		s.Edit(250, func(issue *trackertest.Issue) { issue.Sprint, issue.Closed = sprint, true })
		for i := range 130 {
			s.Say(250, "backend-1", fmt.Sprint("note ", i))
		}
		tickets, err := read(t, s, selection.Filter{})
		if err != nil || len(tickets) != 250 {
			t.Fatalf("got %d tickets, %v", len(tickets), err)
		}
		for number := 1; number <= 250; number++ {
			i := slices.IndexFunc(tickets, func(t protocol.BatchTicket) bool { return t.Key == s.Key(number) })
			if i < 0 || tickets[i].URL != s.Page(number) {
				t.Fatalf("%s is missing, or has another url", s.Key(number))
			}
			if last := tickets[i]; number == 250 && (!slices.Equal(last.Sprints, []string{sprint}) || len(last.Comments) != 130 || last.Comments[129].Body != "note 129") {
				t.Errorf("got the sprints %q and %d comments", last.Sprints, len(last.Comments))
			}
		}
		if len(s.Writes()) > 0 {
			t.Errorf("reading wrote: %v", s.Writes())
		}
	})
}

func TestAListThatCannotBeFinishedIsAnError(t *testing.T) {
	t.Parallel()
	const issue = `{"key": "OPS-1", "fields": {"summary": "A ticket"}}`
	for _, test := range []struct {
		kind   trackertest.Kind
		answer trackertest.Interceptor
		want   string
	}{
		{trackertest.Cloud, trackertest.Answer(200, `{"issues": [`+issue+`], "nextPageToken": "again"}`), "repeated a page token"},
		{trackertest.Cloud, trackertest.Answer(200, `{"issues": [`+issue+`], "isLast": false}`), "no token for the next page"},
		{trackertest.Cloud, trackertest.Answer(200, `{}`), "no list of issues"},
		{trackertest.Cloud, trackertest.Answer(200, `<html>Sign in</html>`), "sign-in page"},
		{trackertest.Cloud, trackertest.Answer(400, `{"errorMessages": ["Field 'sprnt' does not exist."]}`), "Field 'sprnt' does not exist."},
		{trackertest.DataCenter, trackertest.Answer(200, `{"issues": [], "total": 9}`), "only 0 of 9"},
		{trackertest.DataCenter, trackertest.Answer(200, `{"issues": [`+issue+`], "total": 9}`), "kept changing"},
		{trackertest.GitHub, trackertest.Answer(200, `[]`, "Link", `<?after=x>; rel="next"`), "repeated a page link"},
		{trackertest.GitHub, trackertest.Answer(403, `{}`, "X-RateLimit-Remaining", "0", "X-RateLimit-Reset", "99999999999"), "rate limit"},
		{trackertest.GitHub, trackertest.Answer(403, `{"message": "You have exceeded a secondary rate limit."}`), "for another 1m0s"},
	} {
		s := trackertest.New(t, test.kind, 1)
		onLists(s, func(int64) trackertest.Interceptor { return test.answer })
		_, err := read(t, s, selection.Filter{})
		wantError(t, err, test.want)
	}
}

func TestResultsThatShiftBetweenPagesAreReadAgain(t *testing.T) {
	t.Parallel()
	s := trackertest.New(t, trackertest.DataCenter, 3)
	onLists(s, func(page int64) trackertest.Interceptor {
		if page > 1 {
			return nil
		}
		return trackertest.Answer(200, `{"issues": [{"key": "OPS-9", "fields": {"summary": "Closed meanwhile"}}], "total": 4}`)
	})
	if tickets, err := read(t, s, selection.Filter{}); err != nil || len(tickets) != 3 || tickets[0].Key != "OPS-1" {
		t.Errorf("got %v, %v", tickets, err)
	}
}

func TestABadTokenIsNeverAnEmptySprint(t *testing.T) {
	onEach(t, 2, func(t *testing.T, s *trackertest.Server) {
		_, err := read(t, s, selection.Filter{}, "JIRA_API_TOKEN=expired", "JIRA_PERSONAL_TOKEN=expired", "GITHUB_TOKEN=expired")
		wantError(t, err, "authentication failed", "_TOKEN is wrong or has")
		_, err = read(t, s, selection.Filter{}, "JIRA_EMAIL=", "JIRA_API_TOKEN=", "JIRA_PERSONAL_TOKEN=", "GITHUB_TOKEN=")
		wantError(t, err, "public", "_TOKEN")

		for _, header := range [][]string{{"X-Seraph-LoginReason", "AUTHENTICATED_FAILED"}, {"X-AUSERNAME", "anonymous"}} {
			onLists(s, func(int64) trackertest.Interceptor { return trackertest.Answer(200, `{"issues": []}`, header...) })
			_, err = read(t, s, selection.Filter{})
			wantError(t, err, "authentication failed")
		}
	})
}

func TestRateLimitsAndBriefFailuresAreWaitedOut(t *testing.T) {
	onEach(t, 2, func(t *testing.T, s *trackertest.Server) {
		then := time.Unix(1_700_000_000, 0).UTC()
		onLists(s, func(page int64) trackertest.Interceptor {
			return map[int64]trackertest.Interceptor{
				1: trackertest.Answer(429, `{}`, "Retry-After", "1"),
				2: trackertest.Answer(403, `{}`, "Date", then.Format(http.TimeFormat), "X-RateLimit-Remaining", "0", "X-RateLimit-Reset", "1700000001"),
				3: trackertest.LoseReply,
			}[page]
		})
		var waits []time.Duration
		options := Options{MaxWait: time.Minute, Waiting: func(_ string, wait time.Duration) { waits = append(waits, wait) }}
		_, tickets, err := New(s.Getenv(), options).Read(t.Context(), s.Source(), selection.Filter{})
		if err != nil || len(tickets) != 2 || !slices.Equal(waits, []time.Duration{time.Second, time.Second}) {
			t.Errorf("got %d tickets after waits of %v, %v", len(tickets), waits, err)
		}
	})
}

func TestCredentialsStayWithTheirHost(t *testing.T) {
	onEach(t, 1, func(t *testing.T, s *trackertest.Server) {
		other := trackertest.New(t, s.Kind, 1)
		answers := []trackertest.Interceptor{trackertest.Answer(302, "", "Location", other.URL+"/elsewhere")}
		if s.Kind == trackertest.GitHub {
			answers = append(answers, trackertest.Answer(200, "[]", "Link", "<"+other.URL+`/next>; rel="next"`))
		}
		for _, answer := range answers {
			onLists(s, func(int64) trackertest.Interceptor { return answer })
			_, err := read(t, s, selection.Filter{})
			wantError(t, err, "is not followed")
		}
		if len(other.Requests()) > 0 {
			t.Errorf("the other host got %v", other.Requests())
		}
		s.Intercept(func(w http.ResponseWriter, r *http.Request, tracker http.Handler) {
			if sent := r.Header.Get("Authorization"); sent != "" {
				trackertest.Answer(400, `{"message": "`+sent+`"}`)(w, r, nil)
			} else {
				tracker.ServeHTTP(w, r)
			}
		})
		_, err := read(t, s, selection.Filter{})
		wantError(t, err, " [redacted]")
	})
}

func TestGitHubIsAskedOnlyForWhatWillRun(t *testing.T) {
	t.Parallel()
	s := trackertest.New(t, trackertest.GitHub, 5)
	s.Edit(5, func(issue *trackertest.Issue) { issue.PullRequest = true })
	s.Edit(4, func(issue *trackertest.Issue) { issue.Closed = true })
	for number := 1; number <= 5; number++ {
		s.Say(number, "backend-1", "A note")
	}
	tickets, err := read(t, s, selection.Filter{Statuses: []string{"Open"}, Limit: 1})
	if err != nil || len(tickets) != 1 || tickets[0].Key != s.Key(3) || len(tickets[0].Comments) != 1 || len(s.Requests()) != 2 {
		t.Errorf("got %v, %v after %v", tickets, err, s.Requests())
	}
	tickets, err = read(t, s, selection.Filter{Skip: "size(ticket.comments) > 0 && ticket.status == 'closed'"})
	if err != nil || len(tickets) != 4 || !tickets[0].Skip {
		t.Errorf("got %v, %v", tickets, err)
	}
}

func TestVariablesAreTakenAsPeopleSetThem(t *testing.T) {
	t.Parallel()
	s := trackertest.New(t, trackertest.DataCenter, 1)
	_, err := read(t, s, selection.Filter{}, "JIRA_URL=", "JIRA_BASE_URL="+s.Page(1), "JIRA_PERSONAL_TOKEN=",
		"JIRA_EMAIL="+trackertest.Email, "JIRA_API_TOKEN="+trackertest.Token+"\n")
	if err != nil {
		t.Error(err)
	}
	_, err = read(t, s, selection.Filter{}, "JIRA_URL="+strings.Replace(s.URL, "//", "//lead:hunter2@", 1))
	if wantError(t, err, "JIRA_URL must be"); strings.Contains(fmt.Sprint(err), "hunter2") {
		t.Errorf("the password is in %v", err)
	}
	_, err = read(t, trackertest.New(t, trackertest.Cloud, 1), selection.Filter{}, "JIRA_EMAIL=")
	wantError(t, err, "wants JIRA_EMAIL")

	// These cases only compute addresses, and make no request.
	for env, want := range map[string]string{
		"GITHUB_API_URL=":                               "https://api.github.com https://github.com Bearer public",
		"GITHUB_API_URL=https://api.github.com/":        "https://api.github.com https://github.com Bearer public",
		"GH_HOST=acme.ghe.com":                          "https://api.acme.ghe.com https://acme.ghe.com Bearer public",
		"GH_HOST=git.example.com":                       "https://git.example.com/api/v3 https://git.example.com ",
		"GITHUB_API_URL=https://git.example.com/api/v3": "https://git.example.com/api/v3 https://git.example.com Bearer public",
	} {
		site, err := newGitHub(s.Getenv(env, "GH_TOKEN=public"), Options{})
		if err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprintf("%s %s %s", site.base, &site.web, site.authorization); got != want {
			t.Errorf("%s: got %q, want %q", env, got, want)
		}
	}
}

func TestALimitEndsTheListingAndChoosesTheSameTickets(t *testing.T) {
	onEach(t, 420, func(t *testing.T, s *trackertest.Server) {
		// GitHub lists the newest first.
		number := func(position int) int {
			if s.Kind == trackertest.GitHub {
				return 421 - position
			}
			return position
		}
		for position, sprint := range map[int]string{2: `Web\Sprint 14`, 130: `Web\Sprint 14`, 410: `App\Sprint 14`} {
			s.Edit(number(position), func(issue *trackertest.Issue) { issue.Sprint = sprint })
		}
		s.Say(number(1), "backend-1", "A note")
		for _, test := range []struct {
			filter       selection.Filter
			last, listed int
		}{
			{selection.Filter{Limit: 5}, 5, 100},
			{selection.Filter{Limit: 2, Sprints: []string{`web\sprint 14`}}, 130, 210},
			{selection.Filter{Limit: 1, Skip: "size(ticket.comments) > 0"}, 2, 100},
			{selection.Filter{Limit: 1, Sprints: []string{`Web\Sprint 14`, `App\Sprint 14`}}, 2, 420},
		} {
			file, tickets, err := New(s.Getenv(), Options{}).Read(t.Context(), s.Source(), test.filter)
			if err != nil || tickets[len(tickets)-1].Key != s.Key(number(test.last)) || len(file.Tickets) > test.listed {
				t.Errorf("%s: got %v of %d tickets, %v", test.filter, tickets, len(file.Tickets), err)
			}
		}
		_, err := read(t, s, selection.Filter{Limit: 1, Sprints: []string{"Sprint 14"}})
		wantError(t, err, "could mean any of")
	})
}
