package web

import (
	"cmp"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"agentfleet/server/service"
)

const (
	sessionLife = 7 * 24 * time.Hour
	// LinkLife is how long a SignInPath works.
	LinkLife = 15 * time.Minute
)

// roleWith finds the role whose token passes a test. A viewer's token that is also the operator's gives the lesser.
func (s *Site) roleWith(passes func(token string) bool) (service.Access, string) {
	switch {
	case s.Settings.ReadToken != "" && passes(s.Settings.ReadToken):
		return service.ReadAccess, s.Settings.ReadToken
	case s.Settings.Token != "" && passes(s.Settings.Token):
		return service.FullAccess, s.Settings.Token
	}
	return service.NoAccess, ""
}

// seal is a session: its end, signed with the token that opened it. So every dispatcher with that token
// honours it, and changing the token ends it.
func seal(token string, until int64) string {
	mac := hmac.New(sha256.New, []byte(token))
	fmt.Fprintf(mac, "agentfleet session until %d", until)
	return fmt.Sprintf("%d.%x", until, mac.Sum(nil))
}

// same compares digests, so that the time taken tells nothing of a secret, not even its length.
func same(offered, secret string) bool {
	a, b := sha256.Sum256([]byte(offered)), sha256.Sum256([]byte(secret))
	return hmac.Equal(a[:], b[:])
}

// cookieName has the port in it, since browsers share cookies between the servers of one machine.
func cookieName(r *http.Request, purpose string) string {
	return "agentfleet-" + purpose + hostOf(r).Port()
}

func (s *Site) roleOf(r *http.Request) service.Access {
	cookie, err := r.Cookie(cookieName(r, "session"))
	if err != nil {
		return service.NoAccess
	}
	end, _, _ := strings.Cut(cookie.Value, ".")
	until, err := strconv.ParseInt(end, 10, 64)
	if err != nil || time.Now().Unix() > until {
		return service.NoAccess
	}
	found, _ := s.roleWith(func(token string) bool { return same(cookie.Value, seal(token, until)) })
	return found
}

// setCookie deletes the cookie if life is zero.
func (v *visit) setCookie(purpose, value string, life time.Duration) {
	http.SetCookie(v.w, &http.Cookie{ //nolint:gosec // On a laptop the pages are plain HTTP, where a Secure cookie is dropped.
		Name: cookieName(v.Request, purpose), Value: value, Path: "/", MaxAge: cmp.Or(int(life.Seconds()), -1),
		HttpOnly: true, SameSite: http.SameSiteLaxMode,
		Secure: v.site.public.Scheme == "https" && v.site.isPublic(hostOf(v.Request).Hostname()),
	})
}

func (v *visit) openSession(token, next string) error {
	v.setCookie("session", seal(token, time.Now().Add(sessionLife).Unix()), sessionLife)
	return v.goTo(ownPath(next))
}

type signInPage struct{ Next, Problem string }

func (v *visit) askForToken(next, problem string) error {
	if v.Method != http.MethodGet && problem == "" {
		next = v.Referer()
	}
	v.who.Access = service.NoAccess
	return v.render(frame{Template: "sign-in", Title: "Sign in", Status: http.StatusUnauthorized}, signInPage{ownPath(next), problem})
}

func (v *visit) signIn() error {
	offered := strings.TrimSpace(v.PostFormValue("token"))
	found, token := v.site.roleWith(func(token string) bool { return same(offered, token) })
	if found == service.NoAccess {
		return v.askForToken(v.PostFormValue("next"), "That is not this fleet's token.")
	}
	return v.openSession(token, v.PostFormValue("next"))
}

func (v *visit) signOut() error {
	v.setCookie("session", "", 0)
	return v.goTo("/")
}

// oneTimeLink is a random code, which tells nothing of the token.
type oneTimeLink struct {
	sync.Mutex
	code  string
	until time.Time
}

// SignInPath returns a path that signs one browser in as an operator, at this process.
func (s *Site) SignInPath() string {
	s.link.Lock()
	defer s.link.Unlock()
	s.link.code, s.link.until = rand.Text(), time.Now().Add(LinkLife)
	return "/sign-in/" + s.link.code
}

func (l *oneTimeLink) redeem(code string) bool {
	l.Lock()
	defer l.Unlock()
	valid := time.Now().Before(l.until) && same(code, l.code)
	if valid {
		l.until = time.Time{}
	}
	return valid
}

func (v *visit) signInByLink() error {
	switch {
	case v.Method == http.MethodGet && v.site.link.redeem(v.PathValue("code")):
		return v.openSession(v.site.Settings.Token, "/")
	case v.who.Access != service.NoAccess:
		return v.goTo("/")
	}
	return v.askForToken("/", "That link has been used, or is too old. Sign in with the token instead.")
}
