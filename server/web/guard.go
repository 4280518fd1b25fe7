package web

import (
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
)

// policy allows no inline script or style, and nothing from anywhere else.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

func (s *Site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	for name, value := range map[string]string{
		"Content-Security-Policy":      policy,
		"X-Content-Type-Options":       "nosniff",
		"Referrer-Policy":              "same-origin",
		"Cross-Origin-Opener-Policy":   "same-origin",
		"Cross-Origin-Resource-Policy": "same-origin",
		"Cache-Control":                "no-store",
	} {
		w.Header().Set(name, value)
	}
	switch {
	case !s.answersTo(hostOf(r).Hostname()):
		http.Error(w, fmt.Sprintf("These pages are not served as %.100q. If that is their address, set public_url (AGENTFLEET_PUBLIC_URL) to it.",
			r.Host), http.StatusMisdirectedRequest)
	case new(http.CrossOriginProtection).Check(r) != nil:
		http.Error(w, "This request came from another site, so nothing was done.", http.StatusForbidden)
	default:
		s.routes.ServeHTTP(w, r)
	}
}

func hostOf(r *http.Request) *url.URL { return &url.URL{Host: r.Host} }

// answersTo refuses unknown host names, to prevent DNS rebinding. An IP address cannot be rebound, so it is allowed.
func (s *Site) answersTo(host string) bool {
	listening, _, _ := net.SplitHostPort(s.Settings.Listen)
	_, notIP := netip.ParseAddr(host)
	return notIP == nil || strings.EqualFold(host, "localhost") || host != "" && strings.EqualFold(host, listening) || s.isPublic(host)
}

func (s *Site) isPublic(host string) bool {
	return host != "" && strings.EqualFold(host, s.public.Hostname())
}

// isLocal reports whether the browser is on the server's own machine, and not behind a proxy there.
func (v *visit) isLocal() bool {
	peer, err := netip.ParseAddrPort(v.RemoteAddr)
	proxied := v.site.isPublic(hostOf(v.Request).Hostname()) || v.Header.Get("X-Forwarded-For") != "" || v.Header.Get("Forwarded") != ""
	return err == nil && peer.Addr().IsLoopback() && !proxied
}

// ownPath keeps a redirect on this site.
func ownPath(target string) string {
	address, err := url.Parse(target)
	if err != nil || !strings.HasPrefix(address.Path, "/") || strings.HasPrefix(address.Path, "//") ||
		strings.Contains(address.Path, `\`) || strings.HasPrefix(address.Path, "/sign-") {
		return "/"
	}
	return address.RequestURI()
}
