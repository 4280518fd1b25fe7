package web

import (
	"cmp"
	"crypto/rand"
	"crypto/subtle"
	"net/http"
	"strings"
	"sync"
	"time"

	"agentfleet/protocol"
	"agentfleet/server/service"
)

// LinkLife is how long a SignInPath works.
const LinkLife = 15 * time.Minute

// cookieName has the port in it, since browsers share cookies between the servers of one machine.
func cookieName(r *http.Request, purpose string) string {
	return "agentfleet-" + purpose + hostOf(r).Port()
}

// sessionID is empty if the browser has no session.
func (v *visit) sessionID() string {
	cookie, err := v.Cookie(cookieName(v.Request, "session"))
	if err != nil {
		return ""
	}
	return cookie.Value
}

// admit finds who makes the request, and checks the role. A route that anyone may use does not wait for the store.
func (v *visit) admit(least protocol.Role) (err error) {
	if id := v.sessionID(); id != "" && least != "" {
		if v.who, err = v.site.Auth.BySession(v.Context(), id); err != nil {
			return err
		}
	}
	v.who.Local = v.isLocal()
	return v.who.Require(least)
}

// setCookie deletes the cookie if life is zero.
func (v *visit) setCookie(purpose, value string, life time.Duration) {
	http.SetCookie(v.w, &http.Cookie{ //nolint:gosec // On a laptop the pages are plain HTTP, where a Secure cookie is dropped.
		Name: cookieName(v.Request, purpose), Value: value, Path: "/", MaxAge: cmp.Or(int(life.Seconds()), -1),
		HttpOnly: true, SameSite: http.SameSiteLaxMode,
		Secure: v.site.public.Scheme == "https" && v.site.isPublic(hostOf(v.Request).Hostname()),
	})
}

// openSession ends the browser's earlier session, which no sign-out could reach once its cookie is replaced.
func (v *visit) openSession(token, next string) error {
	id, err := v.site.Auth.OpenSession(v.Context(), token)
	if err == nil {
		err = v.endSession()
	}
	if err != nil {
		return err
	}
	v.setCookie("session", id, service.SessionLife)
	return v.goTo(ownPath(next))
}

type signInPage struct{ Next, Problem string }

func (v *visit) askForToken(next, problem string) error {
	if v.Method != http.MethodGet && problem == "" {
		next = v.Referer()
	}
	v.who = service.Principal{}
	return v.render(frame{Template: "sign-in", Title: "Sign in", Status: http.StatusUnauthorized}, signInPage{ownPath(next), problem})
}

func (v *visit) signIn() error {
	err := v.openSession(strings.TrimSpace(v.PostFormValue("token")), v.PostFormValue("next"))
	if protocol.IsRefusal(err, protocol.Unauthorized) {
		return v.askForToken(v.PostFormValue("next"), "That token is not one of this fleet's, or it has been revoked or has expired.")
	}
	return err
}

func (v *visit) endSession() error {
	if id := v.sessionID(); id != "" {
		return v.site.Auth.EndSession(v.Context(), id)
	}
	return nil
}

// signOut keeps the cookie if the session could not be ended, so that the person can try again.
func (v *visit) signOut() error {
	if err := v.endSession(); err != nil {
		return protocol.Refuse(protocol.Unavailable, "You are still signed in, so try again: %v", err)
	}
	v.setCookie("session", "", 0)
	return v.goTo("/")
}

// oneTimeLink is a random code, which reveals nothing about the token.
type oneTimeLink struct {
	sync.Mutex
	code  string
	until time.Time
}

// SignInPath returns a path that signs one browser in as an admin, at this process.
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
	case v.admit(protocol.Viewer) == nil:
		return v.goTo("/")
	}
	return v.askForToken("/", "That link has been used, or is too old. Sign in with the token instead.")
}
