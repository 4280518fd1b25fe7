// Package tracker reads tickets from Jira and GitHub, and writes comments and labels to them. Addresses
// and credentials come only from the environment, and a credential goes only to its own tracker's address.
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

// Trackers are the Jira site and the GitHub of an environment. It is safe for concurrent use.
type Trackers struct {
	jira   func() (*jiraSite, error)
	gitHub func() (*gitHubSite, error)
}

// Options say how long to wait for a rate limit while reading. A write never waits.
type Options struct {
	// Patience is the longest wait; a longer one is returned as an Error.
	Patience time.Duration
	// Waiting, if set, is told of each wait.
	Waiting func(site string, wait time.Duration)
}

// New reads the environment when a tracker is first used, so one that is not set up is no error until then.
func New(getenv func(string) string, options Options) *Trackers {
	return &Trackers{
		jira:   sync.OnceValues(func() (*jiraSite, error) { return newJira(getenv, options) }),
		gitHub: sync.OnceValues(func() (*gitHubSite, error) { return newGitHub(getenv, options) }),
	}
}

// Fault says what an Error leaves the caller to do.
type Fault int

// The faults.
const (
	// Refused concerns this request alone, which changed nothing.
	Refused Fault = iota
	// Blocked changed nothing, and other requests would fare alike: bad credentials, or no connection.
	Blocked
	// Limited changed nothing. Try again after Wait.
	Limited
	// Broke is the tracker's own error. It is done with the request, which may have taken effect.
	Broke
	// Lost got no answer from the tracker, which may still be at work on it.
	Lost
)

// Error is a failed request. Its message holds no credential.
type Error struct {
	Fault   Fault
	Wait    time.Duration
	status  int
	message string
}

func (e *Error) Error() string { return e.message }

// Classify gives any error of this package as an Error.
func Classify(err error) *Error {
	if failure, ok := errors.AsType[*Error](err); ok {
		return failure
	}
	return &Error{Fault: Refused, message: err.Error()}
}

func hasStatus(err error, statuses ...int) bool {
	return err != nil && slices.Contains(statuses, Classify(err).status)
}

// variable is one that is set, or the zero value.
type variable struct{ name, value string }

// lookUp gives the first that is set. A secret read from a file often ends in a line break.
func lookUp(getenv func(string) string, names ...string) variable {
	for _, name := range names {
		if value := strings.TrimSpace(getenv(name)); value != "" {
			return variable{name, value}
		}
	}
	return variable{}
}

// address never repeats a bad value, which may hold a password.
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

// hostOf spells a host one way, with its port unless that is the scheme's own.
func hostOf(address *url.URL) string {
	usual := cmp.Or(map[string]string{"http": ":80"}[address.Scheme], ":443")
	return strings.TrimSuffix(strings.ToLower(address.Host), usual)
}
