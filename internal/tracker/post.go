package tracker

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"agentfleet/internal/inert"
	"agentfleet/internal/ticket"
	"agentfleet/internal/tracker/comment"
	"agentfleet/protocol"
)

// Pace is how fast a tracker takes writes.
type Pace struct {
	// Tracker is jira or github.
	Tracker string
	Gap     time.Duration
	// PerHour is zero for no limit.
	PerHour int64
}

// Post is a comment and labels for one ticket, in the form that its tracker takes.
type Post struct {
	// Target is the ticket's page on the configured tracker.
	Target string
	// Comment is nil for labels alone.
	Comment *comment.Comment
	Labels  []string
	Pace    Pace

	key    string
	ticket protocol.Ticket
	open   func(context.Context) (writer, error)
}

// writer is a tracker that has been signed in to.
type writer interface {
	issue(ctx context.Context, key string) (protocol.Ticket, error)
	// thread lists all comments, oldest first.
	thread(ctx context.Context, key string) ([]postedComment, error)
	// putComment edits the comment with the id, or adds one if that is empty.
	putComment(ctx context.Context, key, id string, body *comment.Comment) error
	addLabels(ctx context.Context, key string, labels []string) error
}

type postedComment struct {
	id, body string
	// own is set if the credentials' account wrote it.
	own bool
}

var (
	jiraKey   = regexp.MustCompile(`^[A-Za-z]\w*-[1-9]\d*$`)
	gitHubKey = regexp.MustCompile(`^` + repositoryPattern + `#[1-9]\d*$`)
)

// Prepare makes no request. With an error, which says why nothing can be posted, it still gives the
// comment and labels, for a person to read.
func (t *Trackers) Prepare(subject protocol.Ticket, text comment.Document, labels []string, scan comment.Scan) (*Post, error) {
	p := &Post{key: subject.Key, ticket: subject}
	write := comment.ForJira
	var err error
	switch {
	case gitHubKey.MatchString(p.key):
		write, p.Labels, err = comment.ForGitHub, validLabels(labels, " ", 50), t.aimAtGitHub(p)
	case jiraKey.MatchString(p.key):
		p.Labels, err = validLabels(labels, "-", 255), t.aimAtJira(p)
	default:
		p.Labels, err = labels, fmt.Errorf("%.80q is neither a Jira key such as OPS-7 nor a GitHub one such as OWNER/REPO#7", p.key)
	}
	if len(text) > 0 {
		p.Comment = new(write(text, scan))
	}
	return p, err
}

// validLabels replaces spaces and commas, and cuts each label to the tracker's limit in UTF-16 units.
func validLabels(labels []string, space string, limit int) (valid []string) {
	for _, label := range labels {
		label = strings.Join(strings.FieldsFunc(label, func(r rune) bool { return r == ',' || unicode.IsSpace(r) || !unicode.IsGraphic(r) }), space)
		units := 0
		for i, r := range label {
			if units++; r > 0xffff {
				units++
			}
			if units > limit {
				label = strings.TrimRight(label[:i], space)
				break
			}
		}
		if label != "" && !hasLabel(valid, label) {
			valid = append(valid, label)
		}
	}
	return valid
}

func hasLabel(labels []string, label string) bool {
	return slices.ContainsFunc(labels, func(other string) bool { return strings.EqualFold(other, label) })
}

// Elsewhere is set if the ticket's url is not on the site of Target. Inspect then refuses the ticket, unless
// the tracker itself goes by that address, as one behind a proxy does.
func (p *Post) Elsewhere() error {
	if p.ticket.URL == "" || siteOf(p.ticket.URL) == siteOf(p.Target) {
		return nil
	}
	return fmt.Errorf("%s is a ticket of %s, and the configured tracker is %s", p.ticket.Key, siteOf(p.ticket.URL), siteOf(p.Target))
}

// siteOf is a page's host, and for Jira the path that the site is under.
func siteOf(page string) string {
	address, err := url.Parse(page)
	if err != nil || address.Host == "" {
		return inert.Line(page, 80)
	}
	if path, _, found := strings.Cut(address.Path, "/browse/"); found && !strings.Contains(address.Path, "/issues/") {
		return hostOf(address) + path
	}
	return hostOf(address)
}

// Standing is how the ticket's comments relate to a Post's.
type Standing int

// The standings.
const (
	// Present says the same already, or there is no comment to post.
	Present Standing = iota
	Absent
	// Outdated is an earlier scan's.
	Outdated
	// Superseded is a later scan's.
	Superseded
)

// Remainder is what a ticket lacks of a Post.
type Remainder struct {
	Comment Standing
	Labels  []string

	post      *Post
	tracker   writer
	commentID string
}

// Inspect reads the ticket, and all of its comments. It changes nothing.
func (p *Post) Inspect(ctx context.Context) (*Remainder, error) {
	tracker, err := p.open(ctx)
	if err != nil {
		return nil, err
	}
	r := &Remainder{post: p, tracker: tracker}
	if len(p.Labels) > 0 || p.ticket.URL == "" || p.Elsewhere() != nil {
		live, err := tracker.issue(ctx, p.key)
		// If the issue is missing, the next request says so too.
		if err != nil && !hasStatus(err, http.StatusNotFound) {
			return nil, err
		}
		if err := p.isSameAs(live); err != nil {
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
	r.Comment, r.commentID = standing(p.Comment.Stamp, thread)
	return r, nil
}

// isSameAs goes by the title for a ticket with no url, since other sites and trackers use the same keys.
func (p *Post) isSameAs(live protocol.Ticket) error {
	if err := p.Elsewhere(); err != nil && siteOf(live.URL) != siteOf(p.ticket.URL) {
		return err
	}
	if p.ticket.URL != "" || titlesAgree(p.ticket.Title, live.Title) {
		return nil
	}
	return fmt.Errorf("%s on %s is %.80q, not %.80q, so it may be another ticket; if it is the same, export it again",
		p.key, siteOf(p.Target), live.Title, p.ticket.Title)
}

// titlesAgree allows for an edit since the export, and wants most words of the shorter title in the other:
// unrelated tickets often share a "fix" or a "the". A missing title says nothing.
func titlesAgree(a, b string) bool {
	ours, theirs, shared := wordsOf(a), wordsOf(b), 0
	for word := range ours {
		if theirs[word] {
			shared++
		}
	}
	fewest := min(len(ours), len(theirs))
	return fewest == 0 || 2*shared > fewest
}

func wordsOf(title string) map[string]bool {
	words := map[string]bool{}
	for word := range strings.FieldsFuncSeq(ticket.Fold(title), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
		words[word] = true
	}
	return words
}

// standing edits only the oldest comment that is intact. The account may be a person's, who also quotes
// and amends comments, and whose words must not be overwritten.
func standing(ours comment.Stamp, thread []postedComment) (_ Standing, id string) {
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

// SendNext makes exactly one write, the comment before the labels, and takes it off the remainder.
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

// checkPage refuses a ticket whose url is not the page of its key, since it is then unclear which is meant.
func (p *Post) checkPage(tracker, ending string) error {
	address, err := url.Parse(p.ticket.URL)
	if p.ticket.URL == "" || err == nil && strings.HasSuffix(strings.ToLower(strings.TrimRight(address.Path, "/")), strings.ToLower(ending)) {
		return nil
	}
	return fmt.Errorf("the url of %s, on %s, is not that of a %s issue with this key", p.ticket.Key, siteOf(p.ticket.URL), tracker)
}

func needsToken(c *connection) error {
	return errors.New("posting to " + c.site() + " needs a token; " + c.advice)
}
