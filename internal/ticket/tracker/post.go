package tracker

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf16"

	"agentfleet/internal/text/sanitize"
	"agentfleet/internal/ticket/tracker/comment"
	"agentfleet/protocol"
)

// Pace is the rate at which a tracker accepts writes.
type Pace struct {
	// Tracker is jira, github, gitlab or gitea.
	Tracker string
	Gap     time.Duration
	// PerHour is zero for no limit.
	PerHour int64
}

// Post is a comment and labels for one ticket, in the form that its tracker takes.
type Post struct {
	// Target is the ticket's page on the configured tracker.
	Target string
	// Comment is nil if only labels are posted.
	Comment *comment.Comment
	Labels  []string
	Pace    Pace

	key    string
	ticket protocol.Ticket
	open   func(context.Context) (writer, error)
	// unconfirmed is set if Target is not known to be on the configured tracker.
	unconfirmed bool
}

// writer is a signed-in client of a tracker.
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
	// own is set if the signed-in account wrote the comment.
	own bool
}

var (
	jiraKey   = regexp.MustCompile(`^[A-Za-z]\w*-[1-9]\d*$`)
	gitHubKey = regexp.MustCompile(`^` + repositoryPattern + `#[1-9]\d*$`)
)

// Prepare builds a Post without making a request. An error says why the Post cannot be sent. The Post is returned
// even then, so that a person can read its comment and labels.
func (t *Trackers) Prepare(subject protocol.Ticket, text comment.Document, labels []string, scan comment.Scan) (*Post, error) {
	p := &Post{key: subject.Key, ticket: subject}
	write := comment.ForJira
	var err error
	switch {
	case gitHubKey.MatchString(p.key):
		write, p.Labels, err = comment.ForGitHub, validLabels(labels, " ", 50), t.targetGitHub(p)
	case jiraKey.MatchString(p.key):
		p.Labels, err = validLabels(labels, "-", 255), t.targetJira(p)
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
			if units += utf16.RuneLen(r); units > limit {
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

// Elsewhere returns an error if the ticket's url is not on the site of Target. Inspect then refuses the ticket,
// unless the tracker itself reports that site as its address, as a tracker behind a proxy does.
func (p *Post) Elsewhere() error {
	if p.ticket.URL == "" || siteOf(p.ticket.URL) == siteOf(p.Target) {
		return nil
	}
	return p.ticketOfAnotherSite(p.Target)
}

func (p *Post) ticketOfAnotherSite(configured string) error {
	return fmt.Errorf("%s is a ticket of %s, and the configured tracker is %s", p.ticket.Key, siteOf(p.ticket.URL), siteOf(configured))
}

// siteOf gives a page's host. For Jira, the result includes the path that the site is under.
func siteOf(page string) string {
	address, err := url.Parse(page)
	if err != nil || address.Host == "" {
		return sanitize.Line(page, 80)
	}
	if path, _, found := strings.Cut(address.Path, "/browse/"); found && !strings.Contains(address.Path, "/issues/") {
		return hostOf(address) + path
	}
	return hostOf(address)
}

// checkPage refuses a ticket whose url and key name different issues, since it is then unclear which issue is meant.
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
