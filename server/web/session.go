package web

import (
	"cmp"
	"crypto/rand"
	"crypto/subtle"
	"net/http"
	"strings"
	"sync"
	"time"

	"agentfleet/server/service"
)

// LinkLife is how long a SignInPath works.
const LinkLife = 15 * time.Minute

// cookieName has the port in it, since browsers share cookies between the servers of one machine.
func cookieName(r *http.Request, purpose string) string {
	return "agentfleet-" + purpose + hostOf(r).Port()
}

func (s *Site) principalOf(r *http.Request) service.Principal {
	cookie, err := r.Cookie(cookieName(r, "session"))
	if err != nil {
		return service.Principal{}
	}
	return s.auth.BySession(cookie.Value)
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
	v.setCookie("session", service.NewSession(token), service.SessionLife)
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
	token := strings.TrimSpace(v.PostFormValue("token"))
	if v.site.auth.ByToken(token).Access == service.NoAccess {
		return v.askForToken(v.PostFormValue("next"), "That is not this fleet's token.")
	}
	return v.openSession(token, v.PostFormValue("next"))
}

func (v *visit) signOut() error {
	v.setCookie("session", "", 0)
	return v.goTo("/")
}

// oneTimeLink is a random code, which reveals nothing about the token.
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
	valid := time.Now().Before(l.until) && subtle.ConstantTimeCompare([]byte(code), []byte(l.code)) == 1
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
