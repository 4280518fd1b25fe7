package tracker

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"

	"agentfleet/internal/text/sanitize"
)

// These are the refusals of OpenDraft that a caller can act on. The Fault of each is Refused.
var (
	// ErrDuplicate means that the branch has an open pull request already.
	ErrDuplicate = errors.New("the branch has an open pull request")
	// ErrBranchUnseen means that the forge does not know the branch, which can be so for a moment after a push.
	ErrBranchUnseen = errors.New("the forge does not see the branch")
)

// Forge is the client of one repository's pull requests, and is safe for concurrent use.
type Forge struct {
	// Name is GitHub, GitLab or Gitea. Forgejo counts as Gitea.
	Name string
	Pace Pace

	connection connection
	dialect    *dialect
	// path is the repository's full name, and repository is its address in the API.
	path       string
	repository *url.URL
}

// PullRequest is a pull request, or GitLab's merge request.
type PullRequest struct {
	Number      int
	URL         string
	Open, Draft bool
	// Base is a branch.
	Base string
	Body string
}

// pull is a PullRequest with what is needed to tell whose it is.
type pull struct {
	PullRequest
	branch   string
	fromFork bool
}

// draft is a pull request to open.
type draft struct{ branch, base, title, body string }

// dialect holds all that differs between the forges.
type dialect struct {
	name string
	pace Pace
	// api is the API's path under the site, and pulls is the path of the pull requests under a repository.
	api, pulls string
	// nested is set if a repository's name can have more than two parts.
	nested bool
	// locate gives the escaped path of a repository under the API.
	locate func(path string) string
	// recognises reports whether a reply to a request for a repository is this forge's, be it a success or a refusal.
	recognises func(http.Header, probeReply) bool

	// list gives at least the branch's pull requests. Of two with one number, the later is the fresher.
	list func(ctx context.Context, f *Forge, branch string) ([]pull, error)
	// read gives the zero pull for JSON that is no pull request.
	read func(json.RawMessage) pull

	draftPrefix string
	titleLimit  int
	opening     func(draft) json.RawMessage
	// unseen reports whether a refusal to open means that the branch is unknown.
	unseen     func(status int, reason string) bool
	editMethod string
	edit       func(body string) json.RawMessage
}

// PullRequests lists those, in any state, whose head is this branch of this same repository, newest first.
// On Gitea, an old closed one can be missing: see listGitea.
func (f *Forge) PullRequests(ctx context.Context, branch string) ([]PullRequest, error) {
	all, err := f.dialect.list(ctx, f, branch)
	if hasStatus(err, http.StatusNotFound) {
		return nil, f.notFound()
	} else if err != nil {
		return nil, err
	}
	byNumber := map[int]PullRequest{}
	for _, p := range all {
		// The branch is checked here too, because a forge ignores a filter that it does not understand.
		if p.branch != branch || p.fromFork {
			continue
		}
		if !p.valid() {
			return nil, f.noPullRequest()
		}
		byNumber[p.Number] = p.PullRequest
	}
	return slices.SortedFunc(maps.Values(byNumber), func(a, b PullRequest) int { return cmp.Compare(b.Number, a.Number) }), nil
}

var (
	duplicateReason = regexp.MustCompile(`(?i)(pull|merge) request already exists`)
	noDraftsReason  = regexp.MustCompile(`(?i)draft pull requests are not supported`)
)

// OpenDraft makes one request and never retries it. After a Fault of ServerError or Lost the draft may exist, so the
// caller must list before it tries again. A title that is too long is cut.
func (f *Forge) OpenDraft(ctx context.Context, branch, base, title, body string) (PullRequest, error) {
	d := f.dialect
	opened, reason, err := f.write(ctx, http.MethodPost, f.pullsAt(nil), d.opening(draft{branch, base, d.draftTitle(title), body}))
	switch {
	case err == nil:
		return opened, nil
	case err.Fault != Refused:
	case duplicateReason.MatchString(reason):
		err.sentinel = ErrDuplicate
	case noDraftsReason.MatchString(reason):
		err = f.connection.fail(Refused, err.status, "%s does not allow draft pull requests in %s, and agentfleet opens no other kind",
			f.connection.site(), f.path)
	case d.unseen(err.status, reason):
		err = f.connection.fail(Refused, err.status, "no pull request of the branch %s into %s was opened: %v", branch, base, err)
		err.sentinel = ErrBranchUnseen
	}
	return PullRequest{}, err
}

// draftTitle marks a title as a draft's, and cuts it to the forge's limit.
func (d *dialect) draftTitle(title string) string {
	letters := []rune(d.draftPrefix + title)
	if len(letters) > d.titleLimit {
		return string(letters[:d.titleLimit-1]) + "…"
	}
	return string(letters)
}

// Describe replaces an existing pull request's body and leaves its title. Describe never retries, but is safe to repeat.
func (f *Forge) Describe(ctx context.Context, number int, body string) error {
	if _, _, err := f.write(ctx, f.dialect.editMethod, f.pullsAt(nil).JoinPath(strconv.Itoa(number)), f.dialect.edit(body)); err != nil {
		return err
	}
	return nil
}

// write makes one request whose reply is a pull request. With a refusal, write gives the forge's own reason.
func (f *Forge) write(ctx context.Context, method string, address *url.URL, payload json.RawMessage) (_ PullRequest, reason string, _ *Error) {
	_, reply, err := f.connection.exchange(ctx, method, address, payload)
	if err != nil {
		return PullRequest{}, reasonIn(reply), err
	}
	if written := f.dialect.read(reply); written.valid() {
		return written.PullRequest, "", nil
	}
	return PullRequest{}, "", f.noPullRequest()
}

// pages reads up to most pages of pull requests, and reports whether the list goes on.
func (f *Forge) pages(ctx context.Context, query url.Values, most int) (all []pull, more bool, _ error) {
	address := f.pullsAt(query)
	for range most {
		var page []json.RawMessage
		header, err := f.connection.get(ctx, address, &page)
		if err != nil {
			return nil, false, err
		}
		if page == nil {
			return nil, false, f.noPullRequest()
		}
		for _, raw := range page {
			// Gitea lists a pull request that it cannot load as null.
			if p := f.dialect.read(raw); p.Number > 0 {
				all = append(all, p)
			} else if string(raw) != "null" {
				return nil, false, f.noPullRequest()
			}
		}
		link := nextLink.FindStringSubmatch(strings.Join(header.Values("Link"), ","))
		if link == nil {
			return all, false, nil
		}
		// Only the link's query is taken, because a forge writes its public address there, which need not be the remote's.
		_, next, _ := strings.Cut(link[1], "?")
		if next == "" || next == address.RawQuery {
			return nil, false, f.connection.fail(ServerError, 0, "%s gave a page link that leads to no further page", f.connection.site())
		}
		address.RawQuery = next
	}
	return all, true, nil
}

// allPages reads a whole list. The bound keeps a forge whose links never end from holding the caller for ever.
func (f *Forge) allPages(ctx context.Context, query url.Values) ([]pull, error) {
	const most = 200
	all, more, err := f.pages(ctx, query, most)
	if more {
		return nil, f.connection.fail(ServerError, 0, "%s lists over %d pages of pull requests in %s", f.connection.site(), most, f.path)
	}
	return all, err
}

func (f *Forge) pullsAt(query url.Values) *url.URL {
	address := f.repository.JoinPath(f.dialect.pulls)
	address.RawQuery = query.Encode()
	return address
}

func (p PullRequest) valid() bool { return p.Number > 0 && sanitize.IsWebAddress(p.URL) }

// noPullRequest is a ServerError, because a write that is answered so may have taken effect.
func (f *Forge) noPullRequest() *Error {
	return f.connection.fail(ServerError, 0, "%s answered with something that is not a pull request", f.connection.site())
}

func (f *Forge) notFound() *Error {
	return f.connection.fail(Refused, http.StatusNotFound, "%s has no repository %s whose pull requests the token may read", f.connection.site(), f.path)
}

// encode writes JSON in ASCII, because Gitea 1.25 garbles a character whose bytes straddle two reads of a request.
func encode[T any](payload T) (ascii json.RawMessage) {
	encoded, _ := json.Marshal(payload) // Strings and booleans always encode.
	for _, unit := range utf16.Encode([]rune(string(encoded))) {
		if unit <= unicode.MaxASCII {
			ascii = append(ascii, byte(unit))
		} else {
			ascii = fmt.Appendf(ascii, `\u%04x`, unit)
		}
	}
	return ascii
}
