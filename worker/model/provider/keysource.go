package provider

import (
	"context"
	"encoding/base64"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidwall/gjson"

	"agentfleet/protocol"
)

const (
	// opaqueKeyLife is short, since a cloud's tool may print a token that it has kept for most of the token's life.
	opaqueKeyLife = 5 * time.Minute
	// expiryMargin allows for clocks that differ, and for the time that a request travels.
	expiryMargin = time.Minute
	// longestKeyGap is the longest wait between two fetches, when fetching does not help.
	longestKeyGap = 30 * time.Second
	// renewalPatience is how long a call waits for a routine fetch, before it goes on with the earlier key.
	renewalPatience = 3 * time.Second
)

// keySource shares the key of one api_key_command among all of a worker's calls.
type keySource struct {
	fetch func() (string, error)

	mu     sync.Mutex
	latest *keyFetch
}

// keyFetch is one run of the command. Its plain fields may be read once done is closed.
type keyFetch struct {
	done chan struct{}
	// spare is the key of the fetch before, unless that key was refused. It may be read at any time, as may startedAt.
	spare     string
	startedAt time.Time
	// A fetch that failed has the spare key.
	key string
	err error
	// setbacks counts the fetches in a row before this one that failed, or whose key was refused.
	setbacks int
	// The key is fetched again at expiresAt, or from retryAt on if it is refused.
	expiresAt, retryAt time.Time
	// cured is set once the key has got a refused request accepted, which shows that fetching helps.
	cured atomic.Bool
}

func (c *Client) keySource(command protocol.Program) *keySource {
	source, _ := c.keySources.LoadOrStore(command.Dir+"\x00"+strings.Join(command.Args, "\x00"),
		&keySource{fetch: func() (string, error) { return runKeyCommand(command) }})
	return source.(*keySource)
}

// get returns a fetch that has a key. refused is the fetch whose key a provider has just refused, or nil.
// It is returned again if it is too soon for another fetch.
func (s *keySource) get(ctx context.Context, refused *keyFetch) (*keyFetch, error) {
	fetch := s.current(refused)
	var slow <-chan time.Time
	if fetch.spare != "" && refused == nil && !fetch.isDone() {
		slow = time.After(time.Until(fetch.startedAt.Add(renewalPatience)))
	}
	select {
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	case <-slow:
		return &keyFetch{key: fetch.spare}, nil
	case <-fetch.done:
	}
	if fetch.err != nil && (fetch.key == "" || refused != nil) {
		return nil, fetch.err
	}
	return fetch, nil
}

// current returns the latest fetch, after starting a new one if that is due.
func (s *keySource) current(refused *keyFetch) *keyFetch {
	s.mu.Lock()
	defer s.mu.Unlock()
	last, now := s.latest, time.Now()
	switch {
	case last == nil:
		s.start(0, "")
	case !last.isDone():
	case last == refused && last.cured.Load():
		s.start(0, "")
	case last == refused && !now.Before(last.retryAt):
		s.start(last.setbacks+1, "")
	case now.Before(last.expiresAt):
	case last.err != nil:
		s.start(last.setbacks+1, last.key)
	default:
		s.start(0, last.key)
	}
	return s.latest
}

// start begins a fetch. If that fails, calls go on with the spare key, so that one bad run stops no work.
func (s *keySource) start(setbacks int, spare string) {
	f := &keyFetch{done: make(chan struct{}), spare: spare, startedAt: time.Now(), setbacks: setbacks}
	// A command that has just worked gets a second run, since calls that have no spare key would pause their work.
	worked := s.latest != nil && s.latest.err == nil && spare == ""
	s.latest = f
	go func() {
		defer close(f.done)
		if f.key, f.err = s.fetch(); f.err != nil && worked {
			time.Sleep(keyGap(1))
			f.key, f.err = s.fetch()
		}
		now := time.Now()
		f.expiresAt, f.retryAt = now.Add(keyLife(f.key, now)), now.Add(keyGap(setbacks))
		if f.err != nil {
			f.key, f.expiresAt = spare, f.retryAt
		}
	}()
}

func (f *keyFetch) isDone() bool {
	select {
	case <-f.done:
		return true
	default:
		return false
	}
}

// keyGap allows one more fetch at once, and then doubles from a second.
func keyGap(setbacks int) time.Duration {
	if setbacks == 0 {
		return 0
	}
	const mostDoublings = 5
	return min(time.Second<<min(setbacks-1, mostDoublings), longestKeyGap)
}

// keyLife is how long a new key is used. A JWT that seems to have expired already is treated as opaque, since this
// machine's clock may be wrong, and the provider will refuse the key if it is not.
func keyLife(key string, now time.Time) time.Duration {
	if parts := strings.Split(key, "."); len(parts) == 3 {
		claims, _ := base64.RawURLEncoding.DecodeString(strings.TrimRight(parts[1], "=")) // Anything but a JWT has no exp.
		if left := time.Unix(gjson.GetBytes(claims, "exp").Int(), 0).Sub(now); left > 0 {
			return left - min(expiryMargin, left/2)
		}
	}
	return opaqueKeyLife
}
