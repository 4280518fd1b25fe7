//go:build linux

package pulls_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"agentfleet/e2e/fleettest"
	"agentfleet/internal/repository/gittest"
	"agentfleet/internal/ticket/tracker/trackertest"
	"agentfleet/protocol"
	"agentfleet/server/service"
	"agentfleet/worker/model/modeltest"
)

// wantOneDraft checks that the forge has one pull request, for the run's very tree.
func (s *shop) wantOneDraft(run protocol.RunView) {
	s.T.Helper()
	pulls := s.forge.PullRequests()
	if len(pulls) != 1 || !pulls[0].Draft || pulls[0].Branch != branch || pulls[0].Base != "main" {
		s.T.Fatalf("got %+v, want one draft", pulls)
	}
	s.wantEqual(s.remote.Git("rev-parse", branch+"^{tree}"), run.Change.Tree)
	s.wantIn(pulls[0].Body, run.Change.Tree)
	s.wantEqual(s.RunView(run.ID).Write.URL, pulls[0].URL)
}

func TestNothingLeavesUntilItIsAppliedAndThenOnlyOnce(t *testing.T) {
	onEachForge(t, func(s *shop) {
		run := s.run(protocol.Completed, raisePrice)
		s.wantEqual(s.remote.Git("for-each-ref", "--format=%(refname)"), "refs/heads/main")
		var users sync.WaitGroup
		for range 4 {
			users.Go(func() {
				if applied, err := s.tryApply(run); err != nil || applied.Status != protocol.WritePosted {
					s.T.Errorf("got %+v, %v", applied.WriteState, err)
				}
			})
		}
		users.Wait()
		s.apply(run, protocol.WritePosted)
		s.wantOneDraft(run)
	})
}

func TestARerunOpensNoSecondPullRequest(t *testing.T) {
	onEachForge(t, func(s *shop) {
		oldest, first := s.run(protocol.Completed, edit("price.txt", "1", "4")), s.run(protocol.Completed, raisePrice)
		s.apply(first, protocol.WritePosted)
		second := s.run(protocol.Completed, edit("price.txt", "1", "6"))
		s.wantIn(s.apply(second, protocol.WritePosted).Detail, "updated the pull request")
		s.apply(oldest, protocol.WriteSuperseded)
		s.wantOneDraft(second)
	})
}

func TestALostReplyIsLookedForBeforeItIsSentAgain(t *testing.T) {
	onEachForge(t, func(s *shop) {
		run := s.run(protocol.Completed, raisePrice)
		var openings atomic.Int64
		s.forge.Intercept(func(w http.ResponseWriter, r *http.Request, forge http.Handler) {
			if !trackertest.IsPush(r) && !trackertest.IsOpening(r) {
				forge.ServeHTTP(w, r)
				return
			}
			if trackertest.IsOpening(r) && openings.Add(1) > 1 {
				s.T.Error("the pull request was sent twice")
			}
			trackertest.LoseReply(w, r, forge)
		})
		s.apply(run, protocol.WritePosted)
		s.wantOneDraft(run)
	})
}

func TestAPullRequestThatWasClosedUnseenIsNotOpenedAgain(t *testing.T) {
	s := newShop(t, nil).onForge(trackertest.GitHub)
	run := s.run(protocol.Completed, raisePrice)
	s.forge.Next(trackertest.IsOpening, func(w http.ResponseWriter, r *http.Request, forge http.Handler) {
		defer s.forge.ClosePullRequest(1)
		trackertest.LoseReply(w, r, forge)
	})
	s.wantIn(s.apply(run, protocol.WritePosted).Detail, "is closed")
	s.wantOneDraft(run)
}

func TestAnApplyThatFailsHalfWayIsFinishedByTheNext(t *testing.T) {
	s := newShop(t, nil).onForge(trackertest.GitLab)
	run := s.run(protocol.Completed, raisePrice)
	s.forge.Intercept(trackertest.Answer(http.StatusServiceUnavailable, "down"))
	s.apply(run, protocol.WriteFailed)
	s.forge.Intercept(nil)
	s.forge.Next(trackertest.IsPush, trackertest.Answer(http.StatusInternalServerError, "down"))
	s.wantIn(s.apply(run, protocol.WriteFailed).Detail, "was not pushed")
	s.forge.Next(trackertest.IsOpening, trackertest.Answer(http.StatusOK, "{}"))
	s.wantIn(s.apply(run, protocol.WriteFailed).Detail, "pushed the branch "+branch+", but its pull request failed")
	pushed := s.remote.Git("rev-parse", branch)
	s.apply(run, protocol.WritePosted)
	s.wantEqual(s.remote.Git("rev-parse", branch), pushed)
	s.wantOneDraft(run)
}

func (s *shop) personPushes() (commit string) {
	s.person.Git("fetch", s.forge.Dir, branch)
	s.person.Git("checkout", "FETCH_HEAD")
	commit = s.person.Commit(gittest.Files{"theirs.txt": "a person's work\n"})
	s.person.Git("push", s.forge.Dir, "HEAD:refs/heads/"+branch)
	return commit
}

func TestAPersonsCommitsAreNeverPushedOver(t *testing.T) {
	s := newShop(t, nil).onForge(trackertest.GitHub)
	s.apply(s.run(protocol.Completed, raisePrice), protocol.WritePosted)
	second := s.run(protocol.Completed, edit("price.txt", "1", "6"))
	// The person's push lands between the fleet's look at the branch and its own push.
	theirs := make(chan string, 1)
	s.forge.Next(trackertest.IsPush, func(w http.ResponseWriter, r *http.Request, forge http.Handler) {
		theirs <- s.personPushes()
		forge.ServeHTTP(w, r)
	})
	s.apply(second, protocol.WriteFailed)
	s.wantIn(s.apply(second, protocol.WriteFailed).Detail, "which this pipeline did not push")
	s.wantEqual(s.remote.Git("rev-parse", branch), <-theirs)
}

func TestTheBaseIsPinnedAndBringsNoForeignCommits(t *testing.T) {
	s := newShop(t, nil)
	first := s.person.Git("rev-parse", "HEAD")
	base := s.person.Commit(gittest.Files{"withdrawn.txt": "x"})
	held, open := fleettest.Latch(t)
	waiting := raisePrice
	waiting.Hold = held
	s.Provider.SetScript(modeltest.Turns(waiting, done))
	batch := s.StartBatch(coderStep, 2, 1)
	s.person.Commit(gittest.Files{"price.txt": "broken since\n"})
	open()
	s.AwaitBatch(batch, protocol.Counts{Total: 2, Completed: 2})
	s.apply(s.RunView(protocol.TicketRunID(batch, 2)), protocol.WritePosted)
	s.wantEqual(s.remote.Git("rev-parse", "agentfleet/AB-2~"), base)

	s.person.Git("reset", "--hard", first)
	s.wantIn(s.apply(s.RunView(protocol.TicketRunID(batch, 1)), protocol.WriteFailed).Detail, "no longer on the branch main")
}

func TestAnyOtherRemoteGetsTheBranchAlone(t *testing.T) {
	s := newShop(t, nil).onForge(trackertest.GitHub)
	s.forge.Intercept(func(w http.ResponseWriter, r *http.Request, forge http.Handler) {
		if strings.Contains(r.URL.Path, ".git/") {
			forge.ServeHTTP(w, r)
		} else {
			http.NotFound(w, r)
		}
	})
	s.wantIn(s.apply(s.run(protocol.Completed, raisePrice), protocol.WritePosted).Detail, "pushed the branch "+branch+"; no GitHub, GitLab or Gitea")
	s.wantEqual(s.pushed(), "M\tprice.txt")
}

func TestAChangeAndACommentAreDecidedApart(t *testing.T) {
	s := newShop(t, nil)
	s.Provider.SetScript(modeltest.Turns(raisePrice, done))
	s.Write("pipelines/test.yaml", coderStep)
	run := s.submit(protocol.Ticket{Key: "AB-1", Title: "Raise the price"}, true)
	open := func() (kinds []protocol.WriteKind) {
		for offset := range 3 {
			page, err := s.OpenWrites(s.Ctx, service.Process, protocol.Page{Offset: offset, Limit: 1})
			if s.Check(err); len(page) > 0 {
				kinds = append(kinds, page[0].Kind)
			}
		}
		return kinds
	}
	s.wantEqual(fmt.Sprint(open()), "[ticket change]")
	_, err := s.RejectWrite(s.Ctx, service.Process, run.ID, protocol.WriteDecision{Digest: s.writes(run)[0].Digest})
	s.Check(err)
	if _, err := s.tryApply(run); !protocol.IsRefusal(err, protocol.Conflict) {
		t.Errorf("got %v for a change that was rejected", err)
	}
	s.wantEqual(fmt.Sprint(open(), s.remote.Git("branch")), "[ticket]* main")
}

func TestAnApprovalHoldsForOneTreeOnly(t *testing.T) {
	s := newShop(t, nil)
	run := s.run(protocol.Completed, raisePrice)
	shown := s.writes(run)[0].Digest
	s.Provider.SetScript(modeltest.Turns(edit("price.txt", "1", "6"), done))
	s.Retry(run.ID, protocol.RetryRequest{From: "fix"}, protocol.Completed)
	if _, err := s.ApplyWrite(s.Ctx, service.Process, run.ID, protocol.WriteDecision{Digest: shown}); !protocol.IsRefusal(err, protocol.Conflict) {
		t.Errorf("got %v for the digest of an earlier tree", err)
	}
}

func TestARerunReopensNothingThatAPersonClosed(t *testing.T) {
	s := newShop(t, nil).onForge(trackertest.GitHub)
	s.apply(s.run(protocol.Completed, raisePrice), protocol.WritePosted)
	s.forge.ClosePullRequest(1)
	second := s.run(protocol.Completed, edit("price.txt", "1", "6"))
	s.wantIn(s.apply(second, protocol.WriteFailed).Detail, "has been closed; to replace it, delete the branch")
	s.remote.Git("branch", "--delete", "--force", branch)
	s.wantIn(s.apply(second, protocol.WritePosted).Detail, "opened a draft")
}

func TestAChangeToAnotherBranchGoesIntoNoOpenPullRequest(t *testing.T) {
	s := newShop(t, nil).onForge(trackertest.GitLab)
	first := s.run(protocol.Completed, raisePrice)
	s.apply(first, protocol.WritePosted)
	foreign := s.person.Commit(gittest.Files{"foreign.txt": "x"})
	s.person.Git("push", s.forge.Dir, "HEAD:refs/heads/develop")
	for _, ref := range []string{"develop", foreign} {
		s.configure("check: [./check.sh], ref: " + ref)
		s.wantIn(s.apply(s.run(protocol.Completed, raisePrice), protocol.WriteFailed).Detail, "goes into main")
	}
	s.wantOneDraft(first)
}

func TestARunWithTheSameTreeStillSupersedesEarlierOnes(t *testing.T) {
	s := newShop(t, nil).onForge(trackertest.GitLab)
	s.apply(s.run(protocol.Completed, raisePrice), protocol.WritePosted)
	second, third := s.run(protocol.Completed, edit("price.txt", "1", "6")), s.run(protocol.Completed, raisePrice)
	s.wantIn(s.apply(third, protocol.WritePosted).Detail, "has this change already")
	s.apply(second, protocol.WriteSuperseded)
}

func TestAReusedResultHasItsChangeUntilTheBaseMoves(t *testing.T) {
	s := newShop(t, nil)
	s.apply(s.run(protocol.Completed, raisePrice), protocol.WritePosted)
	pushed := s.remote.Git("rev-parse", branch)
	batch := s.Rescan(1, true, false)
	s.WantCauses(batch, "reused")
	reused := s.RunView(batch.Tickets[0].Run)
	s.wantIn(s.diff(reused).Diff, "+price = 5")
	s.apply(reused, protocol.WritePosted)
	s.wantEqual(s.remote.Git("rev-parse", branch), pushed)
	s.person.Commit(gittest.Files{"later.txt": "x"})
	s.WantCauses(s.Rescan(1, true, false), "read_outside")
}

func TestARemoteThatRefusesOrLiesIsNamedAsTheCause(t *testing.T) {
	s := newShop(t, nil).onForge(trackertest.GitHub)
	s.configure("check: [./check.sh], forge: none")
	run := s.run(protocol.Completed, raisePrice)
	s.forge.Intercept(trackertest.Answer(http.StatusOK, "<html>Sign in</html>", "Content-Type", "text/html"))
	s.wantIn(s.apply(run, protocol.WriteFailed).Detail, "sign-in page")
	s.forge.Intercept(nil)
	s.forge.Next(trackertest.IsPush, trackertest.Answer(http.StatusForbidden, "no"))
	applied := s.apply(run, protocol.WriteFailed)
	s.wantIn(fmt.Sprint(applied.Halt, applied.Detail), "true", "the token in GIT_TOKEN may write")
}
