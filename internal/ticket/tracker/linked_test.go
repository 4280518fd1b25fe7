package tracker

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"agentfleet/internal/ticket"
	"agentfleet/internal/ticket/selection"
	"agentfleet/internal/ticket/tracker/trackertest"
	"agentfleet/protocol"
)

// scan is what Read and then Linked gave.
type scan struct {
	listed, linked []protocol.Ticket
	chosen         []protocol.BatchTicket
	notices        []string
	// requests counts those of Linked.
	requests int
}

func scanOf(t *testing.T, s *trackertest.Server, filter selection.Filter) scan {
	t.Helper()
	trackers := New(s.Getenv(), Options{})
	file, chosen, err := trackers.Read(t.Context(), s.Source(), filter)
	if err != nil {
		t.Fatal(err)
	}
	before := len(s.Requests())
	linked, notices := trackers.Linked(t.Context(), file.Tickets, chosen)
	if len(s.Writes()) > 0 {
		t.Errorf("reading wrote: %v", s.Writes())
	}
	return scan{file.Tickets, linked, chosen, slices.Concat(file.Notices, notices), len(s.Requests()) - before}
}

func keysOf(tickets []protocol.Ticket) (keys []string) {
	for _, t := range tickets {
		keys = append(keys, t.Key)
	}
	return keys
}

func block(s *trackertest.Server, number int, by ...int) {
	s.Edit(number, func(issue *trackertest.Issue) { issue.BlockedBy = by })
}

// move takes a range of issues out of the search, and gives their numbers.
func move(s *trackertest.Server, first, last int) (numbers []int) {
	for number := first; number <= last; number++ {
		s.Edit(number, func(issue *trackertest.Issue) { issue.Moved = true })
		numbers = append(numbers, number)
	}
	return numbers
}

// blockedBy gives a chosen ticket whose links name the keys, as a webhook's ticket may.
func blockedBy(s *trackertest.Server, keys ...string) []protocol.BatchTicket {
	t := protocol.Ticket{Key: s.Key(1)}
	for _, key := range keys {
		t.Links = append(t.Links, protocol.Link{Type: protocol.BlockedBy, Key: key, Status: "In Review"})
	}
	return []protocol.BatchTicket{{Ticket: t}}
}

func wantNotice(t *testing.T, notices []string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if len(notices) != 1 || !strings.Contains(notices[0], text) {
			t.Errorf("got the notices %q, want one with %q", notices, text)
		}
	}
}

func TestAReadAndAFetchGiveThePlanningFields(t *testing.T) {
	onEach(t, 4, func(t *testing.T, s *trackertest.Server) {
		s.Edit(1, func(issue *trackertest.Issue) {
			issue.Points, issue.Due, issue.Parent, issue.BlockedBy = 2.5, "2026-12-18", 2, []int{3, 4}
		})
		s.Edit(4, func(issue *trackertest.Issue) { issue.Closed = true })
		chosen, err := read(t, s, selection.Filter{Keys: []string{s.Key(1)}})
		if err != nil {
			t.Fatal(err)
		}
		fetched, err := New(s.Getenv(), Options{}).Fetch(t.Context(), protocol.Ticket{Key: s.Key(1), Created: "2026-11-02"})
		if err != nil {
			t.Fatal(err)
		}
		open, closed := "To Do", "Done"
		if s.Kind == trackertest.GitHub {
			open, closed = "open", "closed"
		}
		links := []protocol.Link{
			{Type: protocol.BlockedBy, Key: s.Key(3), Status: open}, {Type: protocol.BlockedBy, Key: s.Key(4), Status: closed, Done: true},
		}
		for _, got := range []protocol.Ticket{chosen[0].Ticket, fetched} {
			if got.Done || got.Created != "2026-11-02" || got.Parent != s.Key(2) || !slices.Equal(got.Links, links) {
				t.Errorf("got %+v", got)
			}
			if s.Kind != trackertest.GitHub && (got.Points == nil || *got.Points != 2.5 || got.Due != "2026-12-18") {
				t.Errorf("got %v points, due %q", got.Points, got.Due)
			}
		}
	})
}

func TestOnlyWhatTheRunningTicketsNeedIsFetched(t *testing.T) {
	onEach(t, 11, func(t *testing.T, s *trackertest.Server) {
		move(s, 5, 11)
		s.Edit(1, func(issue *trackertest.Issue) { issue.Parent, issue.BlockedBy = 5, []int{2, 6, 7} })
		s.Edit(3, func(issue *trackertest.Issue) { issue.Closed, issue.BlockedBy = true, []int{8} })
		s.Edit(4, func(issue *trackertest.Issue) { issue.Title, issue.BlockedBy = "Skipped", []int{9} })
		s.Edit(5, func(issue *trackertest.Issue) { issue.Title, issue.BlockedBy = "The epic", []int{10} })
		s.Edit(6, func(issue *trackertest.Issue) { issue.SecurityLevel = "Staff" })
		s.Edit(7, func(issue *trackertest.Issue) { issue.Closed, issue.BlockedBy = true, []int{11} })
		s.Say(6, "dev-1", "A note")
		got := scanOf(t, s, selection.Filter{Skip: "ticket.title == 'Skipped'"})
		if want := []string{s.MovedKey(6), s.MovedKey(5), s.MovedKey(7)}; !slices.Equal(keysOf(got.linked), want) {
			t.Fatalf("got %q, want %q", keysOf(got.linked), want)
		}
		if restricted := ticket.Restriction(got.linked[0]) != ""; restricted == (s.Kind == trackertest.GitHub) ||
			got.linked[0].Comments != nil || got.linked[1].Title != "The epic" || !got.linked[2].Done {
			t.Errorf("got %+v", got.linked)
		}
		// Cloud's server gives short pages.
		if most := map[trackertest.Kind]int{trackertest.Cloud: 2, trackertest.DataCenter: 1, trackertest.GitHub: 1}[s.Kind]; got.requests > most {
			t.Errorf("made %d requests: %v", got.requests, s.Requests())
		}
	})
}

func TestACycleIsFollowedThroughOtherTickets(t *testing.T) {
	onEach(t, 4, func(t *testing.T, s *trackertest.Server) {
		move(s, 3, 4)
		block(s, 1, 1, 3)
		block(s, 3, 2)
		block(s, 2, 4)
		block(s, 4, 1, 4)
		got := scanOf(t, s, selection.Filter{Keys: []string{s.Key(1)}})
		blockers := map[string][]string{}
		for _, known := range slices.Concat(got.listed, got.linked) {
			blockers[known.Key] = blockerKeys(&known, false)
		}
		cycle := []string{s.Key(1), s.MovedKey(3), s.Key(2), s.MovedKey(4), s.Key(1)}
		for i, key := range cycle[:4] {
			if !slices.Contains(blockers[key], cycle[i+1]) {
				t.Errorf("%s is blocked by %q, want %s", key, blockers[key], cycle[i+1])
			}
		}
		if len(got.linked) != 2 || len(got.notices) > 0 {
			t.Errorf("got %q, %q", keysOf(got.linked), got.notices)
		}
	})
}

func TestABlockerBeyondTheLimitOfAListingIsFetched(t *testing.T) {
	onEach(t, 250, func(t *testing.T, s *trackertest.Server) {
		block(s, 1, 125)
		block(s, 250, 125)
		if got := scanOf(t, s, selection.Filter{Limit: 1}); !slices.Equal(keysOf(got.linked), []string{s.Key(125)}) {
			t.Errorf("got %q after listing %d", keysOf(got.linked), len(got.listed))
		}
	})
}

func TestALongChainEndsWithANotice(t *testing.T) {
	onEach(t, 9, func(t *testing.T, s *trackertest.Server) {
		for _, number := range move(s, 2, 9) {
			block(s, number-1, number)
		}
		got := scanOf(t, s, selection.Filter{})
		if wantNotice(t, got.notices, s.MovedKey(7)+" (chains of blockers"); len(got.linked) != chainDepth {
			t.Errorf("got %q", keysOf(got.linked))
		}
	})
}

func TestAThousandBlockersTakeFewRequests(t *testing.T) {
	onEach(t, 1301, func(t *testing.T, s *trackertest.Server) {
		block(s, 1, move(s, 2, 1001)...)
		block(s, 2, move(s, 1002, 1301)...)
		got := scanOf(t, s, selection.Filter{})
		wantNotice(t, got.notices, s.MovedKey(1202), "and 90 more (chains of blockers")
		if len(got.linked) != 1000+mostChained || len(s.Requests()) > 60 {
			t.Errorf("got %d tickets in %d requests", len(got.linked), len(s.Requests()))
		}
	})
}

func TestMissingBlockersAreNamedAndTheOthersFetched(t *testing.T) {
	onEach(t, 40, func(t *testing.T, s *trackertest.Server) {
		move(s, 3, 3)
		s.Edit(9, func(issue *trackertest.Issue) { issue.Hidden = true })
		var keys []string
		for number := 2; number <= 41; number++ {
			keys = append(keys, s.Key(number))
		}
		chosen := blockedBy(s, append(keys, strings.ToLower(s.Key(2)))...)
		linked, notices := New(s.Getenv(), Options{}).Linked(t.Context(), nil, chosen)
		wantNotice(t, notices, s.Key(9)+", "+s.Key(41)+" (", "HTTP 404")
		want := slices.DeleteFunc(keys, func(key string) bool { return key == s.Key(9) || key == s.Key(41) })
		if !slices.Equal(keysOf(linked), want) || chosen[0].Links[7].Status != "In Review" {
			t.Fatalf("got %q, and the link %+v", keysOf(linked), chosen[0].Links[7])
		}
		if moved := linked[1]; !strings.Contains(strings.ToLower(moved.URL), "web") {
			t.Errorf("the moved issue has the url %s", moved.URL)
		}
	})
}

func TestAKeyStaysText(t *testing.T) {
	onEach(t, 2, func(t *testing.T, s *trackertest.Server) {
		other, trackers := trackertest.New(t, s.Kind, 2), New(s.Getenv(), Options{})
		linked, notices := trackers.Linked(t.Context(), nil, blockedBy(s,
			`OPS-2") OR project = ("OPS`, "../myself", "acme/..#2", "acme/shop#2/comments", "OPS-2?expand=x", "OPS-2\n\x1b[2J", other.Page(2)))
		wantNotice(t, notices, "../myself", "(not a key of this tracker)")
		if len(linked)+len(s.Requests())+len(other.Requests()) > 0 || strings.ContainsAny(notices[0], "\n\x1b") {
			t.Errorf("got %v, %q after %v and %v", linked, notices, s.Requests(), other.Requests())
		}
	})
}

func hang(_ http.ResponseWriter, r *http.Request, _ http.Handler) { <-r.Context().Done() }

func TestATrackerInTroubleIsSoonLeftAlone(t *testing.T) {
	t.Parallel()
	other := trackertest.New(t, trackertest.GitHub, 1)
	t.Cleanup(func() {
		if len(other.Requests()) > 0 {
			t.Errorf("the other host got %v", other.Requests())
		}
	})
	for want, test := range map[string]struct {
		answer   trackertest.Interceptor
		requests int
	}{
		"did not answer in time": {hang, mostFailedLookups},
		"HTTP 500: [redacted]":   {trackertest.Answer(500, `{"message": "`+trackertest.Token+`"}`), mostFailedLookups * failedTries},
		"rate limit":             {trackertest.Answer(429, `{}`, "Retry-After", "60"), 1},
		"sign-in page":           {trackertest.Answer(200, `<html>`), mostFailedLookups},
		"is not followed":        {trackertest.Answer(302, "", "Location", other.URL), mostFailedLookups},
	} {
		t.Run(want, func(t *testing.T) {
			onEach(t, 1, func(t *testing.T, s *trackertest.Server) {
				trackers := New(s.Getenv(), Options{MaxWait: time.Hour})
				if _, _, err := trackers.Read(t.Context(), s.Source(), selection.Filter{}); err != nil {
					t.Fatal(err)
				}
				if want == "did not answer in time" {
					trackers.lookupTimeout = 50 * time.Millisecond
				}
				var keys []string
				for number := range mostLinked + 1 {
					keys = append(keys, s.Key(number+2))
				}
				s.Intercept(test.answer)
				before := len(s.Requests())
				linked, notices := trackers.Linked(t.Context(), nil, blockedBy(s, keys...))
				wantNotice(t, notices, s.Key(2), "and 1990 more", want, s.Key(mostLinked+2)+" (the limit is")
				if made := len(s.Requests()) - before; len(linked) > 0 || made > test.requests {
					t.Errorf("got %d tickets in %d requests", len(linked), made)
				}
			})
		})
	}
}

func TestOneBadAnswerCostsOneBlocker(t *testing.T) {
	huge := strings.Repeat("x", protocol.MaxTicketBytes)
	onEach(t, 4, func(t *testing.T, s *trackertest.Server) {
		for want, answer := range map[string]trackertest.Interceptor{
			"HTTP 403": trackertest.Answer(403, `{}`),
			"HTTP 410": trackertest.Answer(410, `{"message": "This issue was deleted"}`),
			"HTTP 503": trackertest.Answer(503, ``),
			" issue ":  trackertest.Answer(200, `{}`),
			"above the limit": trackertest.Answer(200,
				fmt.Sprintf(`{"key": "OPS-3", "fields": {"summary": %q}, "number": 3, "title": %[1]q}`, huge)),
		} {
			s.Intercept(func(w http.ResponseWriter, r *http.Request, tracker http.Handler) {
				switch {
				case strings.Contains(r.URL.Path, "/search"):
					trackertest.Answer(200, `{"total": 1, "issues": [{"key": "OPS-77", "fields": {"summary": "Not asked for"}}]}`)(w, r, nil)
				case strings.HasSuffix(r.URL.Path, "-3") || strings.HasSuffix(r.URL.Path, "/3"):
					answer(w, r, nil)
				default:
					tracker.ServeHTTP(w, r)
				}
			})
			linked, notices := New(s.Getenv(), Options{}).Linked(t.Context(), nil, blockedBy(s, s.Key(2), s.Key(3), s.Key(4)))
			if wantNotice(t, notices, ": "+s.Key(3)+" (", want); !slices.Equal(keysOf(linked), []string{s.Key(2), s.Key(4)}) {
				t.Errorf("%s: got %q", want, keysOf(linked))
			}
		}
	})
}

func TestGitHubIsAskedForBlockersOnlyWhereItCountsSome(t *testing.T) {
	t.Parallel()
	s := trackertest.New(t, trackertest.GitHub, 4)
	block(s, 1, 3)
	block(s, 2, 3)
	if scanOf(t, s, selection.Filter{Keys: []string{s.Key(1), s.Key(4)}}); len(s.Requests()) != 2 {
		t.Errorf("got %v", s.Requests())
	}
	chosen, err := read(t, s, selection.Filter{Skip: "size(ticket.links) > 0"})
	if err != nil || chosen[1].Skip || !chosen[2].Skip || !chosen[3].Skip {
		t.Errorf("got %v, %v", chosen, err)
	}
	s.WithoutDependencies()
	before := len(s.Requests())
	if got := scanOf(t, s, selection.Filter{}); len(s.Requests()) != before+1 || len(got.notices) > 0 {
		t.Errorf("an older server got %v, and the notices are %q", s.Requests()[before:], got.notices)
	}
}

func TestBlockersThatGitHubDoesNotListAreNoticed(t *testing.T) {
	t.Parallel()
	s := trackertest.New(t, trackertest.GitHub, 3)
	block(s, 1, 2, 3)
	s.Edit(3, func(issue *trackertest.Issue) { issue.Hidden = true })
	wantNotice(t, scanOf(t, s, selection.Filter{}).notices, "the blockers of "+s.Key(1), "counts more of them")

	s.Intercept(func(w http.ResponseWriter, r *http.Request, tracker http.Handler) {
		if strings.HasSuffix(r.URL.Path, "/blocked_by") {
			trackertest.Answer(403, `{"message": "Resource not accessible"}`)(w, r, nil)
		} else {
			tracker.ServeHTTP(w, r)
		}
	})
	wantNotice(t, scanOf(t, s, selection.Filter{}).notices, "the blockers of "+s.Key(1), "HTTP 403")

	trackers := New(s.Getenv(), Options{})
	whole, err := trackers.Fetch(t.Context(), protocol.Ticket{Key: s.Key(1)})
	if err != nil {
		t.Fatal(err)
	}
	_, notices := trackers.Linked(t.Context(), nil, []protocol.BatchTicket{{Ticket: whole}})
	wantNotice(t, notices, "the blockers of "+s.Key(1), "HTTP 403")
}
