package writeback

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"agentfleet/internal/repository"
	"agentfleet/internal/store"
	"agentfleet/internal/store/posting"
	"agentfleet/internal/store/txn"
	"agentfleet/internal/ticket"
	"agentfleet/internal/ticket/tracker"
	"agentfleet/internal/ticket/tracker/comment"
	"agentfleet/protocol"
)

// Timing bounds how long a request can take effect after it was last heard of.
type Timing struct {
	// Send is how long a request may take.
	Send time.Duration
	// Settle is the least time that a tracker is given to finish a request whose reply was lost.
	Settle time.Duration
}

// DefaultTiming suits hosted trackers: GitHub ends a request after 10 seconds.
var DefaultTiming = Timing{Send: 30 * time.Second, Settle: 10 * time.Second}

const (
	// readPatience is the longest rate limit that one call waits out. For a longer limit, the reply tells the caller to wait.
	readPatience = 3 * time.Second
	maxNameBytes = 256
	runsPerRead  = 100
)

// Writer shows, posts and rejects writes. It is safe for concurrent use, by any number of processes.
type Writer struct {
	store        *store.Store
	repositories *repository.Cache
	getenv       func(string) string
	trackers     *tracker.Trackers
	timing       Timing
	// lateFailures holds, by run, the error of a fetch that ended after its call, for the next call to report.
	lateFailures *lru.Cache[string, error]
}

// New returns a writer that posts with the credentials of an environment. repositories is used only to apply a change.
func New(records *store.Store, repositories *repository.Cache, getenv func(string) string, timing Timing) *Writer {
	lateFailures, _ := lru.New[string, error](runsPerRead) // Only a size below one is an error.
	return &Writer{
		store: records, repositories: repositories, getenv: getenv, trackers: tracker.New(getenv, tracker.Options{MaxWait: readPatience}), timing: timing,
		lateFailures: lateFailures,
	}
}

// write is a draft in the form in which it is sent. A ticket's write has a post, and a change has a remote.
type write struct {
	*draft
	post   *tracker.Post
	remote repository.Remote
	view   protocol.Write
	// thread names the comment or the branch that the write shares with other runs.
	thread string
}

func (wr *Writer) writesOf(ctx context.Context, run *store.Run) (writes []*write, _ error) {
	snapshot, err := wr.store.Snapshot(ctx, run.Snapshot)
	if err != nil {
		return nil, err
	}
	for _, d := range draftsOf(run, snapshot.Plan.Of(run.Run)) {
		w := &write{draft: d, view: protocol.Write{
			Run: run.ID, Batch: run.Batch, Pipeline: run.Pipeline, Key: run.Key, Title: cmp.Or(run.Ticket, &protocol.Ticket{}).Title,
			Owner: run.Owner, WriteState: d.record().WriteState, StagedAt: run.State.EndedAt,
		}}
		if writes = append(writes, w); d.kind == protocol.WriteChange {
			wr.describeChange(w, snapshot)
		} else {
			wr.describePost(w)
		}
	}
	return writes, nil
}

// describePost fills in the write to a ticket.
func (wr *Writer) describePost(w *write) {
	run := w.run
	var err error
	w.post, err = wr.trackers.Prepare(*run.Ticket, w.text, w.labels, scanOf(run))
	w.view.Target, w.view.Labels = w.post.Target, w.post.Labels
	if err != nil {
		w.view.Problem = err.Error()
	} else if err := w.post.Elsewhere(); err != nil && w.view.Status == protocol.WriteStaged {
		w.view.Detail = err.Error() + "; it will be refused unless these are one site"
	} else if w.view.Status == protocol.WriteStaged && w.post.Comment != nil && ticket.RestrictedComments(*run.Ticket) > 0 {
		w.view.Detail = "it was written with restricted comments in view, and all who can see the ticket will read it"
	}
	if w.post.Comment != nil {
		w.view.Comment = w.post.Comment.Text
	}
	w.view.Digest = digest(append([]string{run.ID, w.view.Target, w.view.Comment}, w.view.Labels...)...)
	w.thread = digest(strings.ToLower(w.view.Target), scanOf(run).Series())
}

func scanOf(run *store.Run) comment.Scan {
	return comment.Scan{Pipeline: run.Pipeline, Team: run.Team, Run: run.ID, At: run.CreatedAt}
}

// Writes returns a run's writes.
func (wr *Writer) Writes(ctx context.Context, run *store.Run) (views []protocol.Write, _ error) {
	writes, err := wr.writesOf(ctx, run)
	for _, w := range writes {
		views = append(views, w.view)
	}
	return views, err
}

// Open gives a page of a team's writes that are neither posted nor rejected, oldest first.
func (wr *Writer) Open(ctx context.Context, team string, page protocol.Page) (views []protocol.Write, _ error) {
	for offset := page.Offset; len(views) < page.Limit; {
		staged, listed, err := wr.store.StagedWrites(ctx, team, protocol.Page{Offset: offset, Limit: min(page.Limit-len(views), runsPerRead)})
		if err != nil || listed == 0 {
			return views, err
		}
		offset += listed
		for _, each := range staged {
			writes, err := wr.Writes(ctx, each.Run)
			if i := slices.IndexFunc(writes, func(w protocol.Write) bool { return w.Kind == each.Kind && w.Status.Open() }); i >= 0 {
				views = append(views, writes[i])
			} else if err == nil {
				// The run has no such write open. For example, it is being retried, or a retry gave a draft that was already decided.
				offset, err = offset-1, wr.store.Unstage(ctx, each)
			}
			if err != nil {
				return nil, err
			}
		}
	}
	return views, nil
}

// decided reads the write that a decision is about, and refuses the decision if the write has changed since it was shown.
func (wr *Writer) decided(ctx context.Context, id string, decision protocol.WriteDecision) (*write, *posting.Posting, error) {
	if decision.Digest == "" || len(decision.By) > maxNameBytes {
		return nil, nil, protocol.Refuse(protocol.Invalid, "%s", protocol.Phrase{
			Full: fmt.Sprintf("give the digest of the write as it was shown, and a by of at most %d bytes", maxNameBytes),
			Page: "the form does not say which text was shown; reload the page",
		})
	}
	run, err := wr.store.Run(ctx, id)
	if err != nil {
		return nil, nil, err
	}
	if run.Version > protocol.Version {
		return nil, nil, store.ErrTooNew
	}
	writes, err := wr.writesOf(ctx, run)
	i := slices.IndexFunc(writes, func(w *write) bool { return w.view.Digest == decision.Digest })
	switch {
	case err != nil:
		return nil, nil, err
	case len(writes) == 0:
		return nil, nil, protocol.Refuse(protocol.Conflict, "run %s has nothing staged now", id)
	case i < 0:
		return nil, nil, protocol.Refuse(protocol.Conflict, "the write of %s has changed since it was shown; look at it again", id)
	}
	w := writes[i]
	posting, err := posting.Read(ctx, wr.store.DB, w.staged(), w.thread)
	if err != nil {
		return nil, nil, err
	}
	posting.Record = w.record()
	// Someone who only finds an earlier request's comment has not posted it, so the earlier name stays.
	posting.Record.By = cmp.Or(posting.Record.By, decision.By)
	return w, posting, nil
}

// Reject rejects a write permanently. Only a retry that changes the draft stages it again.
func (wr *Writer) Reject(ctx context.Context, id string, decision protocol.WriteDecision) (view protocol.Write, err error) {
	err = txn.Retrying(func() error {
		w, posting, err := wr.decided(ctx, id, decision)
		if err != nil {
			return err
		}
		record := &posting.Record
		switch view = w.view; {
		case record.Status == protocol.WriteRejected:
			return nil
		case record.Status == protocol.WritePosting || !record.Status.Open():
			return protocol.Refuse(protocol.Conflict, "the write of %s is %s, so it is too late to reject it", id, record.Status)
		case w.kind == protocol.WriteChange && len(posting.Thread.Commits) > 0:
			record.Detail = "the branch may have been pushed before, and stays as it is"
		case record.Status == protocol.WriteUnknown || record.Comment != "":
			record.Detail = "an earlier attempt may have put some of it on the ticket"
		default:
			record.Detail = ""
		}
		record.Status, record.By = protocol.WriteRejected, decision.By
		if err := posting.Decide(ctx); err != nil {
			return err
		}
		view.WriteState = record.WriteState
		return wr.store.Unstage(ctx, w.staged())
	})
	return view, err
}
