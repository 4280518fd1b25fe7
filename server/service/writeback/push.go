package writeback

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"agentfleet/internal/contain"
	"agentfleet/internal/repository"
	"agentfleet/internal/store/posting"
	"agentfleet/internal/store/txn"
	"agentfleet/internal/ticket/tracker"
	"agentfleet/protocol"
)

const (
	// fetchPatience is how long one call waits for a first fetch of the repository, which goes on after the call.
	fetchPatience = 15 * time.Second
	// A forge may take a moment to see a pushed branch, so a call makes up to mostRequests, requestGap apart.
	mostRequests = 10
	requestGap   = 500 * time.Millisecond
)

// pushing is what one call of Apply keeps between its passes over a change.
type pushing struct {
	commit *repository.Commit
	// forge is nil for any other remote. alone says why a forge gets the branch alone.
	forge *tracker.Forge
	alone string
	// pushed is set once the branch is known to have the commit.
	pushed   bool
	requests int
}

// pushPass is pass for a change. A pull request is known by the id of the change's tree, which its body has.
func (a *application) pushPass(ctx context.Context) error {
	pulls, err := a.pullRequests(ctx)
	if err != nil {
		return a.unchecked(ctx, tracker.Classify(err))
	}
	if i := slices.IndexFunc(pulls, a.hasChange); i >= 0 {
		if a.Thread.Intent.Run == a.run.ID {
			a.Thread.Intent = posting.Intent{}
		}
		a.markNewest()
		return a.posted(ctx, pulls[i], cmp.Or(a.sent, "a pull request has this change already"))
	}
	head, err := a.remote.Head(ctx, a.view.Change.Branch)
	if err != nil {
		return a.unreachable(ctx, err)
	}
	if a.commit == nil {
		if goOn, err := a.makeCommit(ctx); !goOn {
			return err
		}
	}
	if intent := a.Thread.Intent; intent.Until.After(a.ReadAt) && (!intent.IsPush || head != a.commit.ID) {
		return a.awaitIntent(ctx)
	}
	a.Thread.Intent = posting.Intent{}
	if a.Thread.Newest.After(a.run.CreatedAt) {
		return a.end(ctx, protocol.WriteSuperseded, "a later run has pushed the branch")
	}
	// Another run may have pushed the same tree, as when this one reused its result.
	hasTree := a.Thread.Tree == a.view.Change.Tree && slices.Equal(a.Thread.Commits, []string{head})
	if head != a.commit.ID && !hasTree {
		if obstacle := a.obstacle(head, pulls); obstacle != "" {
			return a.end(ctx, protocol.WriteFailed, obstacle)
		}
		if goOn, err := a.push(ctx, head); !goOn {
			return err
		}
		head = a.commit.ID
	}
	a.markNewest()
	a.Thread.Commits, a.Thread.Tree, a.pushed = []string{head}, a.view.Change.Tree, true
	if a.forge == nil || a.alone != "" {
		return a.end(ctx, protocol.WritePosted, "pushed the branch "+a.view.Change.Branch+a.alone)
	}
	return a.propose(ctx, pulls)
}

// hasChange does not trust the text of an open pull request if another tree has been pushed since.
func (a *application) hasChange(pull tracker.PullRequest) bool {
	tree := a.view.Change.Tree
	return strings.Contains(pull.Body, tree) && (!pull.Open || cmp.Or(a.Thread.Tree, tree) == tree)
}

// obstacle says why the branch, which is at head, may not be replaced. It is empty if it may.
func (a *application) obstacle(head string, pulls []tracker.PullRequest) string {
	const cure = "to replace it, delete the branch and apply again"
	switch open := openAmong(pulls); {
	case head == "":
	case !slices.Contains(a.Thread.Commits, head):
		return fmt.Sprintf("the branch %s is at the commit %.12s, which this pipeline did not push, so it is left as it is; "+
			"if nobody needs that commit, delete the branch and apply again", a.view.Change.Branch, head)
	case open.Open && open.Base != a.remote.Base.Branch:
		return fmt.Sprintf("the branch's pull request, %s, goes into %s, and this change starts elsewhere; %s", open.URL, open.Base, cure)
	case open.Open && !open.Draft:
		return fmt.Sprintf("the branch's pull request, %s, is no longer a draft; to replace its commit, make it one and apply again", open.URL)
	case !open.Open && len(pulls) > 0:
		return fmt.Sprintf("the branch's pull request, %s, has been closed; %s", pulls[0].URL, cure)
	}
	return ""
}

// openAmong gives the zero value if no pull request is open.
func openAmong(pulls []tracker.PullRequest) (open tracker.PullRequest) {
	if i := slices.IndexFunc(pulls, func(pull tracker.PullRequest) bool { return pull.Open }); i >= 0 {
		open = pulls[i]
	}
	return open
}

// pullRequests finds the remote's forge, and lists the branch's pull requests there.
func (a *application) pullRequests(ctx context.Context) (_ []tracker.PullRequest, err error) {
	ctx, cancel := context.WithTimeout(ctx, inspectTimeout)
	defer cancel()
	switch remote := a.remote; {
	case a.forge != nil, remote.Forge == protocol.ForgeNone, remote.IsLocal():
	case remote.Token == "":
		a.alone = "; a pull request needs token_env"
	default:
		a.forge, err = a.trackers.Forge(ctx, remote.Remote, string(remote.Forge), remote.Token)
		a.alone = ""
		if a.forge == nil {
			a.alone = "; no GitHub, GitLab or Gitea answered there, so it has no pull request (if it is one, set forge in tools.yaml)"
		}
	}
	if a.forge == nil {
		return nil, err
	}
	if a.remote.Base.Branch == "" {
		a.alone = "; a pull request needs a ref that is a branch"
	}
	return a.forge.PullRequests(ctx, a.view.Change.Branch)
}

// unreachable records a failure of git that every other change would meet too.
func (a *application) unreachable(ctx context.Context, cause error) error {
	defer func() { a.reply.Halt = true }()
	return a.unchecked(ctx, tracker.Classify(cause))
}

// makeCommit may have to fetch the whole repository. If that takes long it tells the caller to wait, and the fetch goes on.
func (a *application) makeCommit(ctx context.Context) (goOn bool, _ error) {
	edit, err := a.store.Edit(ctx, a.run)
	if err != nil {
		return false, err
	}
	if edit.Tree != a.view.Change.Tree || !edit.Passed() {
		return false, txn.ErrConflict
	}
	if failure, failed := a.lateFailures.Peek(a.run.ID); failed {
		a.lateFailures.Remove(a.run.ID)
		return false, a.unreachable(ctx, failure)
	}
	type outcome struct {
		commit *repository.Commit
		err    error
	}
	made, left := make(chan outcome), make(chan struct{})
	defer close(left)
	run, remote, message := a.run.ID, a.remote, fmt.Sprintf("%s\n\nAgentfleet-Run: %s\n", a.view.PullRequest.Title, a.run.ID)
	go func() {
		var commit *repository.Commit
		err := contain.Run(func() (err error) {
			commit, err = a.repositories.Commit(context.WithoutCancel(ctx), remote, edit, message)
			return err
		})
		select {
		case made <- outcome{commit, err}:
		case <-left:
			if commit.Close(); err != nil {
				a.lateFailures.Add(run, err)
			}
		}
	}()
	select {
	case <-ctx.Done():
		return false, ctx.Err()
	case <-time.After(fetchPatience):
		return false, a.postpone(fetchPatience, "the repository to be fetched")
	case result := <-made:
		if a.commit = result.commit; result.err != nil {
			return false, a.unreachable(ctx, result.err)
		}
		return true, nil
	}
}

// push moves the branch from head. Git refuses if the branch has moved since.
func (a *application) push(ctx context.Context, head string) (goOn bool, _ error) {
	branch := a.view.Change.Branch
	if err := a.commit.CheckBase(ctx); err != nil {
		return false, a.end(ctx, protocol.WriteFailed, err.Error())
	}
	// From here on, a caller that disconnects must not cancel the push or the saving of its outcome.
	ctx = context.WithoutCancel(ctx)
	a.Thread.Commits, a.Thread.Tree = []string{head, a.commit.ID}, a.view.Change.Tree
	sending, cancel, err := a.intend(ctx, posting.Intent{IsPush: true})
	defer cancel()
	if err != nil {
		return false, err
	}
	failure := a.commit.Push(sending, branch, head)
	a.Thread.Intent = posting.Intent{}
	if failure == nil {
		return true, nil
	}
	if sending.Err() != nil {
		failure = fmt.Errorf("the remote did not answer within %s", a.timing.Send)
	}
	a.reply.Halt = sending.Err() != nil || errors.Is(failure, repository.ErrRefused)
	// A push whose reply was lost may have arrived. One that arrives later still is found by the next apply.
	switch now, err := a.remote.Head(ctx, branch); {
	case err != nil:
		a.reply.Halt = true
		return false, a.end(ctx, protocol.WriteUnknown, fmt.Sprintf("the push failed, and cannot be checked: %v", failure))
	case now != a.commit.ID:
		return false, a.end(ctx, protocol.WriteFailed, fmt.Sprintf("the branch %s was not pushed: %v", branch, failure))
	}
	a.reply.Halt = false
	return true, nil
}

// propose opens the pushed branch's pull request. If an earlier run's is still open, it gets this run's text instead.
func (a *application) propose(ctx context.Context, pulls []tracker.PullRequest) error {
	text, pull := a.view.PullRequest, openAmong(pulls)
	switch {
	case pull.Open && !strings.Contains(pull.Body, checkHeading):
		return a.posted(ctx, pull, "pushed to a pull request whose text a person wrote")
	case a.unanswered != nil:
		return a.end(ctx, protocol.WriteFailed, a.unanswered.Error())
	}
	if goOn, err := a.awaitPermit(ctx, a.forge.Pace); !goOn {
		return err
	}
	ctx = context.WithoutCancel(ctx)
	sending, cancel, err := a.intend(ctx, posting.Intent{})
	defer cancel()
	if err != nil {
		return err
	}
	start := a.Now()
	a.requests++
	if pull.Open {
		a.sent, err = "updated the pull request", a.forge.Describe(sending, pull.Number, text.Body)
	} else {
		a.sent = "opened a draft pull request"
		pull, err = a.forge.OpenDraft(sending, a.view.Change.Branch, a.remote.Base.Branch, text.Title, text.Body)
	}
	failure := a.paced(ctx, a.forge.Pace, err)
	switch {
	case failure == nil:
		a.Thread.Intent = posting.Intent{}
		return a.posted(ctx, pull, a.sent)
	case (errors.Is(err, tracker.ErrBranchUnseen) || errors.Is(err, tracker.ErrDuplicate)) && a.requests < mostRequests:
		a.Thread.Intent, a.sent = posting.Intent{}, ""
		return cmp.Or(a.save(ctx, protocol.WriteStaged, "the branch is pushed, and has no pull request yet"), pause(ctx, requestGap), txn.ErrConflict)
	case sending.Err() != nil:
		// The forge may still be at work, so the intent stays for as long again.
		a.Thread.Intent.Until, a.reply.Halt = a.Now().Add(a.timing.Send), true
		return a.save(ctx, protocol.WriteUnknown, fmt.Sprintf("the branch is pushed, but %s did not answer within %s; applying again looks for the pull request first",
			a.forge.Name, a.timing.Send))
	}
	return a.notSent(ctx, failure, a.Now().Sub(start))
}

func (a *application) posted(ctx context.Context, pull tracker.PullRequest, what string) error {
	a.Record.URL = pull.URL
	if !pull.Open {
		what += ", and is closed"
	}
	return a.end(ctx, protocol.WritePosted, what+": "+pull.URL)
}
