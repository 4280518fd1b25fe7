package writeback

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"agentfleet/internal/store/posting"
	"agentfleet/internal/ticket/tracker/trackertest"
	"agentfleet/protocol"
)

func TestALaterScanUpdatesItsOwnCommentAndAnOlderOneDoesNot(t *testing.T) {
	onEach(t, func(o fixture) {
		first, second, third := o.scan("Ready."), o.scan("Unsure."), o.scan("Ready.")
		o.want(0)
		o.wantOpen(3)
		o.apply(first, protocol.WritePosted, "commented")
		o.apply(first, protocol.WritePosted, "commented")
		o.apply(third, protocol.WritePosted, "already")
		o.apply(second, protocol.WriteSuperseded, "later scan")
		o.want(1, "Ready.")
		o.wantOpen(0)

		stale, elsewhere := o.scan("Stale."), newFixture(o.T, o.site)
		elsewhere.apply(elsewhere.scan("Blocked."), protocol.WritePosted, "updated")
		o.apply(stale, protocol.WriteSuperseded, "later scan")
		o.want(2, "Blocked.")
		if o.site.Kind != trackertest.GitHub && !o.site.Issue(1).Comments[0].Internal {
			o.Error("a service desk's customers would see the comment")
		}
	})
}

func TestPeoplesCommentsAreNeverEdited(t *testing.T) {
	onEach(t, func(o fixture) {
		first := o.scan("Ready.")
		earlier := strings.Replace(first.Comment, "Ready.", "Ready, really?", 1)
		o.site.Say(1, "backend-1", o.scan("Copied.").Comment)
		o.site.Say(1, trackertest.Account, earlier)
		o.apply(o.scan("Unsure. "+earlier), protocol.WritePosted, "commented")
		o.site.Say(1, trackertest.Account, o.scan("Pasted.").Comment)
		o.apply(o.scan("Blocked."), protocol.WritePosted, "updated")
		o.want(2, "Copied.", "really", "Blocked.", "Pasted.")
	})
}

func TestAnAppFindsItsCommentWithoutKnowingItsName(t *testing.T) {
	t.Parallel()
	o := newFixture(t, trackertest.New(t, trackertest.GitHub, 1))
	o.site.ActAs("github-actions[bot]")
	o.site.Say(1, "backend-1", o.scan("Copied.").Comment)
	o.apply(o.scan("Ready."), protocol.WritePosted, "commented")
	o.apply(o.scan("Blocked."), protocol.WritePosted, "updated")
	o.want(2, "Copied.", "Blocked.")
	if writes := o.site.Writes(); writes[1].At.Sub(writes[0].At) < time.Second {
		t.Errorf("the writes were %v apart", writes[1].At.Sub(writes[0].At))
	}
}

func TestALostReplyIsFoundBehindManyComments(t *testing.T) {
	onEach(t, func(o fixture) {
		for range 120 {
			o.site.Say(1, "backend-1", "A note")
		}
		o.site.NextWrite(trackertest.LoseReply)
		w := o.scan("Ready.")
		o.apply(w, protocol.WritePosted, "commented")
		o.apply(o.retry(w, "Ready."), protocol.WritePosted, "commented")
		o.want(1, append(slices.Repeat([]string{"A note"}, 120), "Ready.")...)
		o.wantOpen(0)
	})
}

func TestAnOutcomeThatCannotBeCheckedIsUnknownAndNotRepeated(t *testing.T) {
	onEach(t, func(o fixture) {
		o.site.NextWrite(func(w http.ResponseWriter, r *http.Request, tracker http.Handler) {
			o.site.Intercept(trackertest.Answer(403, `{"message": "No"}`))
			trackertest.LoseReply(w, r, tracker)
		})
		w := o.scan("Ready.")
		o.apply(w, protocol.WriteUnknown, "cannot be checked")
		o.apply(w, protocol.WriteUnknown, "cannot be checked")
		o.site.Intercept(nil)
		// A colleague goes on, with credentials of their own.
		o.site.ActAs("lead-2")
		o.Writer = New(o.store, nil, o.site.Getenv(), brief)
		found, err := o.Apply(t.Context(), w.Run, protocol.WriteDecision{Digest: w.Digest, By: "the colleague"})
		if err != nil || found.Status != protocol.WritePosted || !strings.Contains(found.Detail, "found") || found.By != "the lead" {
			t.Errorf("got %+v, want the first attempt's comment under the first name: %v", found.WriteState, err)
		}
		o.want(1, "Ready.")
	})
}

func TestARequestThatOutlivesItsProxyIsWaitedFor(t *testing.T) {
	t.Parallel()
	o := newFixture(t, trackertest.New(t, trackertest.DataCenter, 1))
	o.timing.Settle = time.Second
	o.site.NextWrite(func(w http.ResponseWriter, r *http.Request, tracker http.Handler) {
		// The comment is stored, but the first look misses it.
		tracker.ServeHTTP(httptest.NewRecorder(), r)
		o.site.Intercept(func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
			o.site.Intercept(nil)
			trackertest.Answer(200, `{"comments": []}`)(w, r, nil)
		})
		w.WriteHeader(http.StatusGatewayTimeout)
	})
	o.apply(o.scan("Ready."), protocol.WritePosted, "commented")
	o.want(1, "Ready.")
}

func TestAFailedPostIsRetriedByTheNextApply(t *testing.T) {
	t.Parallel()
	o := newFixture(t, trackertest.New(t, trackertest.Cloud, 1))
	w := o.scan("Ready.")
	for _, test := range []struct {
		mishap     trackertest.Interceptor
		detail     string
		halt, wait bool
	}{
		{mishap: trackertest.Answer(403, `{"errorMessages": ["You may not comment."]}`), detail: "You may not comment."},
		{mishap: trackertest.Answer(500, ``), detail: "not on the ticket"},
		{mishap: trackertest.Answer(200, `<html>Sign in</html>`), detail: "not on the ticket"},
		{mishap: trackertest.Answer(307, ``, "Location", "/moved"), detail: "HTTP 307"},
		{mishap: func(http.ResponseWriter, *http.Request, http.Handler) { panic(http.ErrAbortHandler) }, detail: "not on the ticket"},
		{mishap: trackertest.Answer(401, ``), detail: "authentication failed", halt: true},
		{mishap: trackertest.Answer(429, ``, "Retry-After", "1"), detail: "rate limit", wait: true},
	} {
		o.site.NextWrite(test.mishap)
		if got := o.apply(w, protocol.WriteFailed, test.detail); got.Halt != test.halt || (got.WaitMS > 0) != test.wait {
			t.Errorf("%s: got %+v", test.detail, got)
		}
		o.wantOpen(1)
	}
	o.apply(w, protocol.WritePosted, "commented")
	o.want(8, "Ready.")
	if writes := o.site.Writes(); writes[7].At.Sub(writes[6].At) < time.Second {
		t.Error("Retry-After was not kept")
	}
}

func TestManyDispatchersAtOncePostOneComment(t *testing.T) {
	onEach(t, func(o fixture) {
		writes := []protocol.Write{o.scan("Ready."), o.scan("Ready.")}
		var writers sync.WaitGroup
		for i := range 8 {
			own := fixture{o.T, New(o.store, nil, o.site.Getenv(), Timing{Send: time.Minute, Settle: time.Minute}), o.site}
			writers.Go(func() {
				if applied, err := own.try(writes[i%2]); err != nil || applied.Status != protocol.WritePosted && applied.WaitMS == 0 {
					o.Errorf("got %+v, %v", applied.WriteState, err)
				}
			})
		}
		writers.Wait()
		o.want(1, "Ready.")
	})
}

func TestADeadSendersRequestBlocksOthersUntilItExpires(t *testing.T) {
	t.Parallel()
	o := newFixture(t, trackertest.New(t, trackertest.Cloud, 1))
	w := o.scan("Ready.")
	intend := func(term time.Duration) {
		_, stored, err := o.decided(t.Context(), w.Run, protocol.WriteDecision{Digest: w.Digest})
		o.check(err)
		stored.Record.Status, stored.Record.Until = protocol.WritePosting, stored.Now().Add(term)
		stored.Thread.Intent = posting.Intent{Run: w.Run, Content: stored.Record.Content, IsComment: true, Until: stored.Record.Until}
		o.check(stored.Decide(t.Context()))
	}
	intend(time.Hour)
	if o.apply(w, protocol.WritePosting, "").WaitMS == 0 {
		t.Error("the caller was not told to wait")
	}
	o.want(0)
	intend(0)
	o.apply(w, protocol.WritePosted, "commented")
	o.want(1, "Ready.")
}

func TestOnlyWhatWasShownIsPosted(t *testing.T) {
	t.Parallel()
	o := newFixture(t, trackertest.New(t, trackertest.GitHub, 1))
	shown := o.scan("Ready.")
	changed := o.retry(shown, "Blocked.")
	_, err := o.Reject(t.Context(), changed.Run, protocol.WriteDecision{Digest: changed.Digest})
	o.check(err)
	for _, w := range []protocol.Write{shown, changed} {
		if _, err := o.try(w); !protocol.IsRefusal(err, protocol.Conflict) {
			t.Errorf("got %v, want a conflict", err)
		}
	}
	o.want(0)
	o.wantOpen(0)

	verdict := o.retry(changed, `{"risks": ["No owner"], "verdict": "needs_work", "reason": "It has no steps.", "story_points": 3, "questions": []}`)
	o.wantOpen(1)
	o.apply(verdict, protocol.WritePosted, "commented")
	const want = "### Verdict: Needs work\n\nIt has no steps.\n\nStory points: 3\n\n### Risks\n\n- No owner\n\nPosted by agentfleet."
	if got := o.site.Issue(1).Comments[0].Body; got != verdict.Comment || !strings.HasPrefix(got, want) {
		t.Errorf("posted\n%s\nafter showing\n%s", got, verdict.Comment)
	}
}

func TestAnotherSitesTicketIsRefusedByName(t *testing.T) {
	onEach(t, func(o fixture) {
		other := trackertest.New(o.T, o.site.Kind, 1)
		host := strings.TrimPrefix(other.URL, "http://")
		w := o.scanOf(protocol.Ticket{Key: other.Key(1), Title: "A ticket", URL: other.Page(1)}, "Ready.")
		if !strings.Contains(w.Detail, host) {
			o.Errorf("the preview says %q", w.Detail)
		}
		o.apply(w, protocol.WriteFailed, "is a ticket of "+host)
		o.apply(o.scanOf(protocol.Ticket{Key: o.site.Key(1), Title: "Refunds fail"}, "Ready."), protocol.WriteFailed, "may be another ticket")
		for _, subject := range []protocol.Ticket{{Key: o.site.Key(1), URL: o.site.Page(11)}, {Key: "acme/..#1"}, {Key: "4711"}} {
			w = o.scanOf(subject, "Ready.")
			if _, err := o.try(w); w.Problem == "" || !protocol.IsRefusal(err, protocol.Conflict) {
				o.Errorf("%+v: got %q and %v", subject, w.Problem, err)
			}
		}
		if o.want(0); len(other.Requests()) > 0 {
			o.Errorf("the other site got %v", other.Requests())
		}
	})
}

func TestALongCommentIsPostedShortened(t *testing.T) {
	onEach(t, func(o fixture) {
		o.apply(o.scan(strings.Repeat("é界😀!", 17_500)), protocol.WritePosted, "commented")
		o.want(1, "Shortened to fit")
	})
}

func TestTheHoursQuotaIsSharedAndKept(t *testing.T) {
	t.Parallel()
	o := newFixture(t, trackertest.New(t, trackertest.GitHub, 1))
	for range 500 {
		wait, err := posting.TakePermit(t.Context(), o.store.DB, "github", 0, 500)
		if err != nil || wait > 0 {
			t.Fatal(wait, err)
		}
	}
	if wait := o.apply(o.scan("Ready."), protocol.WriteStaged, "").WaitMS; wait < (50 * time.Minute).Milliseconds() {
		t.Errorf("told to wait %d ms", wait)
	}
	o.want(0)
}

func TestRetentionDeletesWritesAndThreadsButNoWriteThatWaits(t *testing.T) {
	t.Parallel()
	o := newFixture(t, trackertest.New(t, trackertest.Cloud, 1))
	o.apply(o.scan("Ready."), protocol.WritePosted, "commented")
	waiting := o.scan("Blocked.")
	expire := func(runs, threads int) {
		t.Helper()
		if found, err := o.store.Expire(t.Context(), -time.Second, 10); found != runs || err != nil {
			t.Fatalf("found %d runs, %v; want %d", found, err, runs)
		}
		if found, err := posting.Expire(t.Context(), o.store.DB, -time.Second, 10); found != threads || err != nil {
			t.Fatalf("found %d threads, %v; want %d", found, err, threads)
		}
	}
	expire(2, 1)
	expire(1, 0)
	o.wantOpen(1)
	o.apply(waiting, protocol.WritePosted, "updated")
	expire(1, 1)
	expire(0, 0)
	if _, listed, err := o.store.StagedWrites(t.Context(), "", protocol.Page{Limit: 10}); listed != 0 || err != nil {
		t.Errorf("%d are listed, %v", listed, err)
	}
}
