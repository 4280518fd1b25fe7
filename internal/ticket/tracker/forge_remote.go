package tracker

import (
	"errors"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// gitRemote is a repository on another host.
type gitRemote struct {
	// site is the scheme and host at which a forge would have its API.
	site url.URL
	// parts make up the repository's path, without ".git".
	parts   []string
	overSSH bool
}

var (
	// scpLike is git's short form of an ssh address. A host of one letter would be a Windows drive.
	scpLike = regexp.MustCompile(`^(?:[^@/]+@)?([^@/:\\\[\]]{2,}|\[[0-9A-Fa-f:.]+\]):(.*)$`)
	// A part of a name must not be only dots, because ".." would lead a request out of the repository's path.
	namePart = regexp.MustCompile(`^[\w.+~-]*\w[\w.+~-]*$`)
)

// parseRemote gives nil for a remote that is neither http(s) nor ssh. The error never quotes the remote, which may hold a password.
func parseRemote(remote string) (*gitRemote, error) {
	scheme, _, isURL := strings.Cut(remote, "://")
	if short := scpLike.FindStringSubmatch(remote); !isURL && short != nil {
		return newRemote(url.URL{Scheme: "https", Host: short[1]}, short[2], true), nil
	}
	scheme = strings.ToLower(scheme)
	overSSH := slices.Contains([]string{"ssh", "git+ssh", "ssh+git"}, scheme)
	if !isURL || !overSSH && scheme != "http" && scheme != "https" {
		return nil, nil
	}
	address, err := url.Parse(remote)
	if err != nil || address.Hostname() == "" {
		return nil, errors.New("the repository's URL must be an address such as https://github.com/OWNER/REPO.git")
	}
	site := url.URL{Scheme: scheme, Host: address.Host}
	if overSSH {
		site = url.URL{Scheme: "https", Host: strings.TrimSuffix(address.Host, ":"+address.Port())}
	}
	return newRemote(site, address.Path, overSSH), nil
}

func newRemote(site url.URL, path string, overSSH bool) *gitRemote {
	site.Host = hostOf(&site)
	return &gitRemote{site: site, parts: strings.Split(strings.TrimSuffix(strings.Trim(path, "/"), ".git"), "/"), overSSH: overSSH}
}

// isOn reports whether the remote is on a site. The port of an ssh remote says nothing about the site's.
func (r *gitRemote) isOn(site *url.URL) bool {
	return hostOf(site) == r.site.Host || r.overSSH && site.Hostname() == r.site.Hostname()
}

// place is a way to read a remote: as a repository's name in one forge's API.
type place struct {
	dialect *dialect
	api     *url.URL
	path    string
}

// places lists the ways in which the remote could be a repository of a forge. The first parts of an http(s) remote
// may be the path that the site is under, which an ssh remote never shows.
func (r *gitRemote) places(d *dialect) (places []place) {
	if slices.ContainsFunc(r.parts, func(part string) bool { return !namePart.MatchString(part) }) {
		return nil
	}
	for start := 0; start <= len(r.parts)-2 && (start == 0 || !r.overSSH); start++ {
		if name := r.parts[start:]; d.nested || len(name) == 2 {
			api := r.site
			api.Path = strings.TrimSuffix("/"+strings.Join(r.parts[:start], "/"), "/") + d.api
			places = append(places, place{d, &api, strings.Join(name, "/")})
		}
	}
	return places
}
