package provider

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"agentfleet/protocol"
)

// countedSource gives the keys key-1, key-2 and so on, unless err is set.
type countedSource struct {
	keySource
	runs int
	err  error
}

func newCountedSource() *countedSource {
	s := &countedSource{}
	s.fetch = func() (string, error) {
		s.runs++
		return fmt.Sprint("key-", s.runs), s.err
	}
	return s
}

func (s *countedSource) want(t *testing.T, refused *keyFetch, key string) *keyFetch {
	t.Helper()
	got, err := s.get(t.Context(), refused)
	if err != nil || got.key != key {
		t.Fatalf("got %+v, %v; want %s", got, err, key)
	}
	return got
}

func TestAKeyIsFetchedAgainWhenItExpiresOrIsRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newCountedSource()
		s.want(t, nil, "key-1")
		time.Sleep(opaqueKeyLife - time.Second)
		s.want(t, nil, "key-1")
		time.Sleep(time.Second)
		second := s.want(t, nil, "key-2")
		third := s.want(t, second, "key-3")
		// A slow call's refusal of an old key says nothing about the new one.
		s.want(t, second, "key-3")
		s.want(t, third, "key-3")
		third.cured.Store(true)
		s.want(t, third, "key-4")
	})
}

func TestFetchesThatDoNotHelpAreSpacedOut(t *testing.T) {
	for _, err := range []error{nil, errors.New("signed out")} {
		synctest.Test(t, func(t *testing.T) {
			s := newCountedSource()
			s.err = err
			for range 1200 {
				if refused, err := s.get(t.Context(), nil); err == nil {
					_, _ = s.get(t.Context(), refused)
				}
				time.Sleep(100 * time.Millisecond)
			}
			// The runs are at 0, 0, 1, 3, 7, 15, 31, 61 and 91 seconds.
			if s.runs != 9 {
				t.Errorf("with the error %v, two minutes took %d runs", err, s.runs)
			}
		})
	}
}

func TestAFailedFetchKeepsTheKeyUntilItIsRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newCountedSource()
		s.want(t, nil, "key-1")
		s.err = errors.New("signed out")
		time.Sleep(opaqueKeyLife)
		spare := s.want(t, nil, "key-1")
		for _, refused := range []*keyFetch{spare, nil} {
			if got, err := s.get(t.Context(), refused); !errors.Is(err, s.err) {
				t.Errorf("got %+v, %v", got, err)
			}
		}
		s.err = nil
		time.Sleep(time.Second)
		s.want(t, nil, "key-4")
	})
}

func TestOneBadOrSlowRunOfTheCommandStopsNoCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, hung := newCountedSource(), make(chan struct{})
		counted := s.fetch
		s.fetch = func() (string, error) {
			switch key, _ := counted(); s.runs {
			case 2:
				return "", errors.New("a blip")
			case 4:
				<-hung
				fallthrough
			default:
				return key, nil
			}
		}
		s.want(t, s.want(t, nil, "key-1"), "key-3")
		time.Sleep(opaqueKeyLife)
		earlier := s.want(t, nil, "key-3")
		close(hung)
		s.want(t, earlier, "key-4")
	})
}

func TestEscapedAndShortenedSecretsAreHidden(t *testing.T) {
	const key = "SEKRET/key+abc/def=0123"
	var c credential
	c.keepSecret(key)
	for _, quoted := range []string{key, `SEKRET\/key+abc\/def=0123`, key[:len(key)-4], key[3:], base64.RawStdEncoding.EncodeToString([]byte(key))} {
		if got := c.hide("bad token " + quoted + " é"); got != "bad token [key] é" {
			t.Errorf("%s is shown as %q", quoted, got)
		}
	}
	turn := protocol.Message{Text: "you sent " + key, Raw: []byte(`["you sent ` + key + `"]`)}
	c.key = key
	if c.hideKeyIn(&turn); turn.Text != "you sent [key]" || string(turn.Raw) != `["you sent [key]"]` {
		t.Errorf("the turn is %+v", turn)
	}
}

func TestCallsShareAFetchThatNoneOfThemCanCancel(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, release := newCountedSource(), make(chan struct{})
		count := s.fetch
		s.fetch = func() (string, error) { <-release; return count() }
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		if _, err := s.get(ctx, nil); !errors.Is(err, context.Canceled) {
			t.Errorf("the cancelled call got %v", err)
		}
		var calls sync.WaitGroup
		for range 20 {
			calls.Go(func() { s.want(t, nil, "key-1") })
		}
		synctest.Wait()
		close(release)
		calls.Wait()
	})
}

func TestAKeysLife(t *testing.T) {
	now := time.Unix(1_000_000, 0)
	jwt := func(claims string) string {
		return "e30." + base64.RawURLEncoding.EncodeToString([]byte(claims)) + ".c2ln"
	}
	for key, want := range map[string]time.Duration{
		jwt(`{"exp":1003600}`): 59 * time.Minute,
		jwt(`{"exp":1000010}`): 5 * time.Second,
		jwt(`{"exp":999999}`):  opaqueKeyLife,
		jwt(`{"sub":"ada"}`):   opaqueKeyLife,
		"ya29.c.opaque":        opaqueKeyLife,
	} {
		if got := keyLife(key, now); got != want {
			t.Errorf("%s lasts %s, want %s", key, got, want)
		}
	}
}
