package tracker

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	"agentfleet/internal/text/redact"
	"agentfleet/internal/ticket"
	"agentfleet/internal/ticket/tracker/comment"
	"agentfleet/protocol"
)

// CommentState says whether the ticket already has a Post's comment.
type CommentState int

// The states of a comment.
const (
	// Present means that the ticket has a comment with the same content, or that there is no comment to post.
	Present CommentState = iota
	Absent
	// Outdated means that the ticket has the comment of an earlier scan.
	Outdated
	// Superseded means that the ticket has the comment of a later scan.
	Superseded
)

// Remainder is the part of a Post that is not yet on the ticket.
type Remainder struct {
	Comment CommentState
	Labels  []string

	post      *Post
	tracker   writer
	commentID string
}

// Inspect reads the ticket and all of its comments to find what is left to post. Inspect writes nothing.
func (p *Post) Inspect(ctx context.Context) (*Remainder, error) {
	tracker, err := p.open(ctx)
	if err != nil {
		return nil, err
	}
	r := &Remainder{post: p, tracker: tracker}
	if len(p.Labels) > 0 || p.ticket.URL == "" || p.unconfirmed || p.Elsewhere() != nil {
		live, err := tracker.issue(ctx, p.key)
		// If the issue is missing, the next request says so too.
		if err != nil && !hasStatus(err, http.StatusNotFound) {
			return nil, err
		}
		if err := p.checkSameTicket(live); err != nil {
			return nil, err
		}
		r.Labels = slices.DeleteFunc(slices.Clone(p.Labels), func(label string) bool { return hasLabel(live.Labels, label) })
	}
	if p.Comment == nil {
		return r, nil
	}
	thread, err := tracker.thread(ctx, p.key)
	if err != nil {
		return nil, err
	}
	r.Comment, r.commentID = commentState(p.Comment.Stamp, thread)
	return r, nil
}

// checkSameTicket refuses a live ticket that may not be the Post's ticket, since other sites and trackers use the same keys.
// A ticket with no url is compared by its title.
func (p *Post) checkSameTicket(live protocol.Ticket) error {
	if err := p.Elsewhere(); err != nil && siteOf(live.URL) != siteOf(p.ticket.URL) {
		return err
	}
	located := p.ticket.URL != "" && (!p.unconfirmed || live.URL != "")
	if located && p.unconfirmed && siteOf(live.URL) != siteOf(p.ticket.URL) {
		return p.ticketOfAnotherSite(live.URL)
	}
	if located || titlesAgree(p.ticket.Title, live.Title) {
		return nil
	}
	return fmt.Errorf("%s on %s is %.80q, not %.80q, so it may be another ticket; if it is the same, export it again",
		p.key, siteOf(p.Target), live.Title, p.ticket.Title)
}

// titlesAgree reports whether most words of the shorter title are in the other title. The test allows for an edit
// since the export, but not for unrelated tickets that share only "fix" or "the". An empty title agrees with any
// title.
func titlesAgree(a, b string) bool {
	ours, theirs := titleWords(a), titleWords(b)
	shared := len(ours) + len(theirs) - len(ticket.Distinct(slices.Concat(ours, theirs)))
	fewest := min(len(ours), len(theirs))
	return fewest == 0 || 2*shared > fewest
}

func titleWords(title string) []string {
	return ticket.Distinct(ticket.Words(redact.WithoutMarkers(title)))
}

// commentState gives the state of our comment, and the id of the comment to update: the oldest intact one. Other comments
// are never updated, because the account may belong to a person who has quoted or edited them.
func commentState(ours comment.Stamp, thread []postedComment) (_ CommentState, id string) {
	result := Absent
	for _, c := range thread {
		stamp, intact := comment.ReadStamp(c.body)
		if stamp.String() == ours.String() {
			// This very comment was posted, perhaps with somebody else's credentials.
			return Present, ""
		}
		if !c.own || stamp.Marker != ours.Marker || id != "" {
			continue
		}
		found := Outdated
		if stamp.Content == ours.Content {
			found = Present
		} else if stamp.At.After(ours.At) {
			found = Superseded
		}
		if intact {
			result, id = found, c.id
		} else if found != Outdated {
			result = found
		}
	}
	return result, id
}

// NeedsComment reports whether the next request would post or update the comment.
func (r *Remainder) NeedsComment() bool { return r.Comment == Absent || r.Comment == Outdated }

// Done reports whether there is nothing to send.
func (r *Remainder) Done() bool { return !r.NeedsComment() && len(r.Labels) == 0 }

// SendNext makes exactly one write, the comment before the labels, and removes that write from the remainder.
func (r *Remainder) SendNext(ctx context.Context) (err error) {
	if r.NeedsComment() {
		if err = r.tracker.putComment(ctx, r.post.key, r.commentID, r.post.Comment); err == nil {
			r.Comment = Present
		}
	} else if err = r.tracker.addLabels(ctx, r.post.key, r.Labels); err == nil {
		r.Labels = nil
	}
	return err
}
