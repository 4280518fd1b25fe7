// Package tracker reads tickets from Jira and GitHub, writes comments and labels to them, and opens pull requests on
// GitHub, GitLab and Gitea. A tracker's address and credentials come only from the environment, and a forge's from the
// caller. A credential goes only to its own site's address.
package tracker

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"
)

// Trackers holds the Jira and GitHub clients that the environment configures, and is safe for concurrent use.
type Trackers struct {
	jira   func() (*jiraSite, error)
	gitHub func() (*gitHubSite, error)
	// lookupTimeout bounds each request for a linked ticket, with its retries.
	lookupTimeout time.Duration
	options       Options
}

// Options say how long to wait for a rate limit while reading. A write never waits.
type Options struct {
	// MaxWait is the longest wait. A rate limit that lasts longer is returned as an Error.
	MaxWait time.Duration
	// Waiting, if set, is called before each wait.
	Waiting func(site string, wait time.Duration)
}

// New reads the environment only when a tracker is first used, so a tracker that is never used need not be set up.
func New(getenv func(string) string, options Options) *Trackers {
	return &Trackers{
		jira:   sync.OnceValues(func() (*jiraSite, error) { return newJira(getenv, options) }),
		gitHub: sync.OnceValues(func() (*gitHubSite, error) { return newGitHub(getenv, options) }),

		lookupTimeout: lookupTimeout,
		options:       options,
	}
}

// Fault is the kind of an Error. The kind says whether the request may have taken effect, and whether to try again.
type Fault int

// The faults.
const (
	// Refused means that the tracker rejected this one request, which changed nothing.
	Refused Fault = iota
	// Blocked means bad credentials or no connection. The request changed nothing, and other requests would fail too.
	Blocked
	// Limited means a rate limit. The request changed nothing, and can be tried again after Wait.
	Limited
	// ServerError means that the tracker itself failed. The request is over, and may have taken effect.
	ServerError
	// Lost means that no answer came from the tracker, which may still be handling the request.
	Lost
)

// Error is a failed request. Its message holds no credential.
type Error struct {
	Fault   Fault
	Wait    time.Duration
	status  int
	message string
	// sentinel is the exported error that this one is a case of, if any.
	sentinel error
	// noServer is set if no web server is at the address.
	noServer bool
}

func (e *Error) Error() string { return e.message }

// Unwrap gives ErrDuplicate, ErrBranchUnseen or nil.
func (e *Error) Unwrap() error { return e.sentinel }

// Classify converts any error of this package to an Error.
func Classify(err error) *Error {
	if failure, ok := errors.AsType[*Error](err); ok {
		return failure
	}
	return &Error{Fault: Refused, message: err.Error()}
}

func hasStatus(err error, statuses ...int) bool {
	return err != nil && slices.Contains(statuses, Classify(err).status)
}

// variable is an environment variable. The zero value stands for a variable that is not set.
type variable struct{ name, value string }

// lookUp gives the first of the variables that is set. Values are trimmed, since a secret from a file often ends in a newline.
func lookUp(getenv func(string) string, names ...string) variable {
	for _, name := range names {
		if value := strings.TrimSpace(getenv(name)); value != "" {
			return variable{name, value}
		}
	}
	return variable{}
}

// address parses the variable as a URL. The error never quotes the value, which may hold a password.
func (v variable) address(example string) (*url.URL, error) {
	text := v.value
	if !strings.Contains(text, "://") {
		text = "https://" + text
	}
	parsed, err := url.Parse(text)
	if err != nil || parsed.Hostname() == "" || parsed.User != nil || parsed.Scheme != "https" && parsed.Scheme != "http" {
		return nil, fmt.Errorf("%s must be an address such as %s, with no user name or password in it", v.name, example)
	}
	return &url.URL{Scheme: parsed.Scheme, Host: strings.ToLower(parsed.Host), Path: strings.TrimRight(parsed.Path, "/")}, nil
}

// hostOf gives the host in lower case, with its port unless that is the scheme's default.
func hostOf(address *url.URL) string {
	usual := cmp.Or(map[string]string{"http": ":80"}[address.Scheme], ":443")
	return strings.TrimSuffix(strings.ToLower(address.Host), usual)
}
