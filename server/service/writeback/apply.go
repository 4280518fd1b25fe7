package writeback

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"agentfleet/internal/store/posting"
	"agentfleet/internal/store/txn"
	"agentfleet/internal/ticket/tracker"
	"agentfleet/protocol"
)

const (
	// inspectTimeout, is short enough that one call, with the sends that follow, ends before a client's timeout.
	inspectTimeout = 40 * time.Second
	intentPoll     = 50 * time.Millisecond
)

// application is one call of Apply. Each of its passes starts from a fresh reading of the store and the ticket.
type application struct {
	*Writer
	*write
	*posting.Posting
	reply protocol.Applied
	by    string
	// unanswered is a request of this call whose outcome is in doubt. The call does not send it again.
	unanswered *tracker.Error
	// sent describes the request for a comment or a pull request that this call made, such as "commented".
	sent string
	pushing
}

// Apply posts a write, or what is left of it. The reply has the outcome, even if posting failed.
// An error is a refusal or a failure of the store.
func (wr *Writer) Apply(ctx context.Context, id string, decision protocol.WriteDecision) (protocol.Applied, error) {
	a := &application{Writer: wr, by: decision.By}
	defer func() { a.commit.Close() }()
	err := txn.Retrying(func() (err error) {
		if a.write, a.Posting, err = wr.decided(ctx, id, decision); err != nil {
			return err
		}
		switch a.reply = (protocol.Applied{Write: a.view}); {
		case a.view.Status == protocol.WriteRejected:
			return protocol.Refuse(protocol.Conflict, "the write of %s was rejected", id)
		case !a.view.Status.Open():
			a.reply.Already = a.sent == ""
			return nil
		case a.view.Problem != "":
			return protocol.Refuse(protocol.Conflict, "%s", a.view.Problem)
		case a.kind == protocol.WriteChange:
			return a.pushPass(ctx)
		}
		return a.pass(ctx)
	})
	return a.reply, err
}

// pass returns txn.ErrConflict to ask for another pass.
func (a *application) pass(ctx context.Context) error {
	inspecting, cancel := context.WithTimeout(ctx, inspectTimeout)
	defer cancel()
	rest, err := a.post.Inspect(inspecting)
	if err != nil {
		return a.unchecked(ctx, tracker.Classify(err))
	}
	if a.Record.Comment != "" {
		// The comment was posted. If it is missing now, someone may have deleted it on purpose.
		rest.Comment = tracker.Present
	}
	intent := a.Thread.Intent
	mine := intent.Run == a.run.ID && intent.Content == a.Record.Content
	landed := mine && (intent.IsComment && rest.Comment == tracker.Present || !intent.IsComment && len(rest.Labels) == 0)
	// A missing write proves that the request failed only if the ticket was read after the intent expired.
	if !landed && intent.Until.After(a.ReadAt) {
		return a.awaitIntent(ctx)
	}
	a.Thread.Intent = posting.Intent{}
	switch {
	case rest.Comment == tracker.Superseded || rest.NeedsComment() && a.Thread.Newest.After(a.run.CreatedAt):
		return a.end(ctx, protocol.WriteSuperseded, "a later scan has commented on the ticket")
	case a.unanswered != nil && mine && !landed:
		return a.end(ctx, protocol.WriteFailed, a.unanswered.Error()+"; the write is not on the ticket")
	case rest.Comment == tracker.Present && landed:
		a.settleComment(cmp.Or(a.sent, "found the comment of an earlier attempt"))
	case rest.Comment == tracker.Present:
		a.settleComment("the ticket has this comment already")
	}
	return a.sendAll(ctx, rest)
}

func (a *application) settleComment(outcome string) {
	if a.post.Comment == nil {
		return
	}
	a.Record.Comment = cmp.Or(a.Record.Comment, outcome)
	a.markNewest()
}

// markNewest keeps earlier runs from replacing what this run has posted.
func (a *application) markNewest() {
	if a.run.CreatedAt.After(a.Thread.Newest) {
		a.Thread.Newest = a.run.CreatedAt
	}
}

// unchecked records that the ticket or the repository could not be read, or is not the run's. Any intent is kept.
func (a *application) unchecked(ctx context.Context, failure *tracker.Error) error {
	a.reply.Halt = failure.Fault == tracker.Blocked
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case failure.Fault == tracker.Limited:
		return a.postpone(failure.Wait, "the "+a.receiver()+"'s rate limit")
	case a.Record.Status == protocol.WritePosting:
		// The process that sent the request may be alive, and will then record the outcome itself.
		a.reply.Status, a.reply.Detail = protocol.WriteUnknown, "it is being posted, and cannot be checked: "+failure.Error()
		return nil
	case a.Record.Status == protocol.WriteUnknown:
		return a.end(ctx, protocol.WriteUnknown, "it was sent once, and cannot be checked: "+failure.Error())
	}
	return a.end(ctx, protocol.WriteFailed, failure.Error())
}

func (a *application) receiver() string {
	if a.kind == protocol.WriteChange {
		return "remote"
	}
	return "tracker"
}

func (a *application) postpone(wait time.Duration, cause string) error {
	a.reply.WaitMS, a.reply.Waiting = wait.Milliseconds()+1, cause
	return nil
}

// awaitIntent waits until an earlier request has an outcome or its intent expires.
func (a *application) awaitIntent(ctx context.Context) error {
	for giveUpAt := a.Now().Add(a.timing.Settle + time.Second); a.Now().Before(a.Thread.Intent.Until); {
		if a.Now().After(giveUpAt) {
			return a.postpone(a.Thread.Intent.Until.Sub(a.Now()), "an earlier request to the "+a.receiver()+" to arrive or lapse")
		}
		if err := pause(ctx, intentPoll); err != nil {
			return err
		}
		if changed, err := a.Changed(ctx); changed || err != nil {
			return cmp.Or(err, txn.ErrConflict)
		}
	}
	return txn.ErrConflict
}

func pause(ctx context.Context, wait time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(wait):
		return nil
	}
}

func (a *application) sendAll(ctx context.Context, rest *tracker.Remainder) error {
	for !rest.Done() {
		if goOn, err := a.awaitPermit(ctx, a.post.Pace); !goOn {
			return err
		}
		// From here on, a caller that disconnects must not cancel a request or the saving of its outcome.
		if goOn, err := a.send(context.WithoutCancel(ctx), rest); !goOn {
			return err
		}
	}
	return a.end(ctx, protocol.WritePosted, a.summary())
}

// awaitPermit takes the fleet's next permit to write. If that is far off, it tells the caller to wait instead.
func (a *application) awaitPermit(ctx context.Context, pace tracker.Pace) (goOn bool, _ error) {
	for waited := time.Duration(0); ; {
		wait, err := posting.TakePermit(ctx, a.store.DB, pace.Tracker, pace.Gap, pace.PerHour)
		switch waited += wait; {
		case err != nil || wait == 0:
			return err == nil, err
		case waited > readPatience:
			return false, a.postpone(wait, "the "+a.receiver()+"'s rate limit")
		}
		if err := pause(ctx, wait); err != nil {
			return false, err
		}
	}
}

// intend commits the intent of a request, and gives the context in which to send it. The deadline starts before the
// intent is committed, so a process that stalls in between sends nothing late.
func (a *application) intend(ctx context.Context, intent posting.Intent, labels ...string) (context.Context, context.CancelFunc, error) {
	sending, cancel := context.WithTimeout(ctx, a.timing.Send)
	intent.Run, intent.Content, intent.Until = a.run.ID, a.Record.Content, a.Now().Add(a.timing.Send+a.timing.Settle)
	a.Thread.Intent = intent
	a.Record.Status, a.Record.Detail, a.Record.By, a.Record.Until = protocol.WritePosting, "", a.by, intent.Until
	return sending, cancel, a.Decide(ctx, labels...)
}

// paced keeps the fleet's next write from following a request too soon, and gives the request's failure, if any.
func (a *application) paced(ctx context.Context, pace tracker.Pace, err error) (failure *tracker.Error) {
	gap := pace.Gap
	if err != nil {
		failure = tracker.Classify(err)
		gap = max(gap, failure.Wait)
	}
	// An error here must not prevent recording the outcome. If the store is unreachable, that next commit reports it.
	_ = posting.BlockUntil(ctx, a.store.DB, pace.Tracker, a.Now().Add(gap))
	return failure
}

func (a *application) summary() string {
	parts := []string{a.Record.Comment}
	if len(a.post.Labels) > 0 {
		parts = append(parts, "labelled "+strings.Join(a.post.Labels, ", "))
	}
	return strings.TrimPrefix(strings.Join(parts, "; "), "; ")
}

// send makes one request under an intent, and records its outcome.
func (a *application) send(ctx context.Context, rest *tracker.Remainder) (goOn bool, _ error) {
	start, isComment := a.Now(), rest.NeedsComment()
	sending, cancel, err := a.intend(ctx, posting.Intent{IsComment: isComment}, rest.Labels...)
	defer cancel()
	if err != nil {
		return false, err
	}
	if isComment {
		a.sent = map[tracker.CommentState]string{tracker.Absent: "commented", tracker.Outdated: "updated the earlier comment"}[rest.Comment]
	}
	if failure := a.paced(ctx, a.post.Pace, rest.SendNext(sending)); failure != nil {
		return false, a.notSent(ctx, failure, a.Now().Sub(start))
	}
	if a.Thread.Intent = (posting.Intent{}); isComment {
		a.settleComment(a.sent)
	}
	if rest.Done() {
		return false, a.end(ctx, protocol.WritePosted, a.summary())
	}
	err = a.save(ctx, protocol.WriteStaged, a.Record.Comment+"; the labels are still to be added")
	return err == nil, err
}

func (a *application) notSent(ctx context.Context, failure *tracker.Error, took time.Duration) error {
	switch failure.Fault {
	case tracker.ServerError, tracker.Lost:
		a.unanswered, a.Thread.Intent.Until = failure, a.Now()
		if failure.Fault == tracker.Lost {
			// A tracker that was slow before the reply was lost may be as slow after.
			a.Thread.Intent.Until = a.Now().Add(max(a.timing.Settle, 2*took))
		}
		return cmp.Or(a.save(ctx, protocol.WriteUnknown, failure.Error()), txn.ErrConflict)
	case tracker.Limited:
		a.Thread.Intent = posting.Intent{}
		return errors.Join(a.end(ctx, protocol.WriteFailed, failure.Error()), a.postpone(failure.Wait, "the "+a.receiver()+"'s rate limit"))
	default:
		a.Thread.Intent, a.reply.Halt = posting.Intent{}, failure.Fault == tracker.Blocked
		return a.end(ctx, protocol.WriteFailed, failure.Error())
	}
}

func (a *application) save(ctx context.Context, status protocol.WriteStatus, detail string) error {
	a.Record.Status, a.Record.Detail, a.Record.Until = status, detail, time.Time{}
	err := a.Observe(ctx)
	a.reply.WriteState = a.Record.WriteState
	return err
}

func (a *application) end(ctx context.Context, status protocol.WriteStatus, detail string) error {
	if status == protocol.WriteFailed && a.Record.Comment != "" {
		detail = fmt.Sprintf("%s, but the labels were not added: %s", a.Record.Comment, detail)
	}
	if status == protocol.WriteFailed && a.pushed {
		detail = fmt.Sprintf("pushed the branch %s, but its pull request failed: %s", a.view.Change.Branch, detail)
	}
	if err := a.save(ctx, status, detail); err != nil || status.Open() {
		return err
	}
	return a.store.Unstage(ctx, a.staged())
}
