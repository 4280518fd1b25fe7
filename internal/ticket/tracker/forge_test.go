package tracker

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"agentfleet/e2e/rig"
	"agentfleet/internal/ticket/tracker/trackertest"
)

func onEachFake(t *testing.T, test func(*testing.T, *trackertest.Forge, clone, *Forge)) {
	t.Parallel()
	for _, kind := range []trackertest.Kind{trackertest.GitHub, trackertest.GitLab} {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			fake, h := onFake(t, kind)
			test(t, fake, newClone(t, h), forgeOf(t, h.remote, "", h.token))
		})
	}
}

func TestOpeningIsOneRequestWhoseOutcomeIsClassified(t *testing.T) {
	onEachFake(t, func(t *testing.T, fake *trackertest.Forge, c clone, f *Forge) {
		c.push(t, "fix")
		for name, test := range map[string]struct {
			answer trackertest.Interceptor
			want   Fault
		}{
			"an empty object": {trackertest.Answer(200, `{}`), ServerError},
			"no body":         {trackertest.Answer(201, ``), ServerError},
			"a page":          {trackertest.Answer(200, `<html>`), ServerError},
			"a script's URL":  {trackertest.Answer(201, `{"number":1,"iid":1,"html_url":"javascript:x","web_url":"javascript:x"}`), ServerError},
			"a failure":       {trackertest.Answer(500, `{"message":"A pull request already exists"}`), ServerError},
			"a gateway":       {trackertest.Answer(502, ``), Lost},
			"a rate limit":    {trackertest.Answer(429, ``, "Retry-After", "0"), Limited},
			"an echo":         {trackertest.Answer(403, `{"message":["no `+fake.Token+`"]}`), Refused},
		} {
			fake.Next(trackertest.IsOpening, test.answer)
			_, err := f.OpenDraft(t.Context(), "fix", "main", "Fix", "")
			if err == nil || Classify(err).Fault != test.want || errors.Unwrap(err) != nil || strings.Contains(err.Error(), fake.Token) {
				t.Errorf("%s: got %v", name, err)
			}
		}
		if _, err := f.OpenDraft(t.Context(), "fix", "missing", "Fix", ""); err == nil || errors.Is(err, ErrBranchUnseen) {
			t.Errorf("for an unknown base, got %v", err)
		}
		ctx, cancel := context.WithCancel(t.Context())
		fake.Next(trackertest.IsOpening, func(w http.ResponseWriter, r *http.Request, forge http.Handler) {
			cancel()
			trackertest.Hang(w, r, forge)
		})
		if _, err := f.OpenDraft(ctx, "fix", "main", "Fix", ""); err == nil || Classify(err).Fault != Lost {
			t.Errorf("for a hung request, got %v", err)
		}
		wantListed(t, f, "fix")

		fake.Next(trackertest.IsOpening, trackertest.LoseReply)
		_, err := f.OpenDraft(t.Context(), "fix", "main", "Fix", "")
		if listed, _ := f.PullRequests(t.Context(), "fix"); err == nil || Classify(err).Fault != Lost || len(listed) != 1 {
			t.Errorf("for a lost reply, got %v and %+v", err, listed)
		}
	})
}

func TestARepositoryWithoutDraftsGetsNoPullRequest(t *testing.T) {
	t.Parallel()
	fake, h := onFake(t, trackertest.GitHub)
	newClone(t, h).push(t, "fix")
	fake.RefuseDrafts()
	_, err := forgeOf(t, h.remote, "", h.token).OpenDraft(t.Context(), "fix", "main", "Fix", "")
	if err == nil || !strings.Contains(err.Error(), "does not allow draft") || len(fake.PullRequests()) > 0 {
		t.Errorf("got %v and %+v", err, fake.PullRequests())
	}
}

func TestAListIsWholeOrAnError(t *testing.T) {
	onEachFake(t, func(t *testing.T, fake *trackertest.Forge, _ clone, f *Forge) {
		for range 230 {
			fake.Add(trackertest.PullRequest{Branch: "fix", Base: "main"})
		}
		if got, err := f.PullRequests(t.Context(), "fix"); err != nil || len(got) != 230 || got[0].Number != 230 {
			t.Errorf("got %d, %v", len(got), err)
		}
		for _, body := range []string{`{}`, `null`, `[{}]`, `<html>`} {
			fake.Intercept(trackertest.Answer(200, body))
			if got, err := f.PullRequests(t.Context(), "fix"); err == nil {
				t.Errorf("for %s, got %v", body, got)
			}
		}
		fake.Intercept(trackertest.Answer(200, `[]`, "Link", `</pulls?page=2>; rel="next"`))
		if got, err := f.PullRequests(t.Context(), "fix"); err == nil {
			t.Errorf("for pages without end, got %v", got)
		}
	})
}

func TestTheFakesTakeALargePushOnlyWithTheToken(t *testing.T) {
	onEachFake(t, func(t *testing.T, fake *trackertest.Forge, c clone, f *Forge) {
		c.push(t, "fix")
		opened := openDraft(t, f, "fix", "Fix", "")
		noise := make([]byte, 2<<20)
		rand.Read(noise)
		rig.Must(t, os.WriteFile(filepath.Join(c.dir, "noise"), noise, 0o644))
		c.git(t, "add", "noise")
		if head := c.push(t, "fix"); !strings.HasPrefix(c.git(t, "ls-remote", fake.CloneURL, "fix"), head) {
			t.Error("the branch is not at the pushed commit")
		}
		wantListed(t, f, "fix", opened)
		c.token = "wrong"
		if c.command("ls-remote", fake.CloneURL).Run() == nil {
			t.Error("git was served with a wrong token")
		}
	})
}

func TestALargeGiteaCostsFewRequests(t *testing.T) {
	t.Parallel()
	const total, oldOpen, oldClosed = 5000, 20, 10
	write := func(number int) string {
		branch, state := fmt.Sprint("other-", number), "closed"
		if number == total || number == oldOpen || number == oldClosed {
			branch = "a/fix"
		}
		if number == oldOpen {
			state = "open"
		}
		return fmt.Sprintf(`{"number":%d,"html_url":"https://example.com/pulls/%[1]d","state":%q,"head":{"label":%q}}`, number, state, branch)
	}
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		switch path := strings.TrimPrefix(r.URL.EscapedPath(), "/api/v1/repos/acme/shop"); {
		case path == "":
			fmt.Fprint(w, `{"default_branch":"release/1"}`)
		case path == "/pulls/release%2F1/a%2Ffix":
			fmt.Fprint(w, write(oldClosed))
		case r.FormValue("state") == "open":
			fmt.Fprintf(w, "[null,%s]", write(oldOpen))
		default:
			pagesBefore, _ := strconv.Atoi(r.FormValue("before"))
			var page []string
			for i := range giteaPageSize {
				page = append(page, write(total-pagesBefore*giteaPageSize-i))
			}
			w.Header().Set("Link", fmt.Sprintf(`<https://public.invalid/pulls?state=all&before=%d>; rel="next"`, pagesBefore+1))
			fmt.Fprintf(w, "[%s]", strings.Join(page, ","))
		}
	}))
	defer server.Close()
	got, err := forgeOf(t, server.URL+"/acme/shop.git", "gitea", "secret").PullRequests(t.Context(), "a/fix")
	if err != nil || len(got) != 3 || got[1].Number != oldOpen || !got[1].Open || requests.Load() != giteaRecentPages+3 {
		t.Errorf("got %+v, %v, in %d requests", got, err, requests.Load())
	}
}
