package tracker

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// dialects are in the order in which a host is probed.
var dialects = []*dialect{giteaDialect, gitLabDialect, gitHubDialect}

// Forge gives the client of a remote's pull requests, or nil if the remote is no known forge, as a local path or a
// plain git server is not. A forge that is down or refuses the token is an error.
//
// The remote is an http(s) URL, an ssh URL or git@host:owner/repo.git. With the last two, the API is at https://host.
// The kind is "github", "gitlab" or "gitea", or empty to find out. With a kind, the Forge is nil only with an error.
func (t *Trackers) Forge(ctx context.Context, remote, kind, token string) (*Forge, error) {
	possible := slices.DeleteFunc(slices.Clone(dialects), func(d *dialect) bool { return kind != "" && kind != strings.ToLower(d.name) })
	if len(possible) == 0 {
		return nil, fmt.Errorf("%.40q is not a kind of forge; write github, gitlab or gitea", kind)
	}
	r, err := parseRemote(remote)
	if err != nil {
		return nil, err
	}
	var places []place
	var known bool
	if r != nil {
		places, known = t.placesOf(r, possible)
	}
	certain := known || kind != ""
	switch token = strings.TrimSpace(token); {
	case len(places) == 0 && certain:
		return nil, errors.New("the repository's URL does not name a repository on a forge, as https://HOST/OWNER/REPO.git does")
	case len(places) == 0:
		return nil, nil
	case token == "":
		return nil, fmt.Errorf("pull requests on %s need a token", r.site.Host)
	case len(places) == 1 && certain:
		return t.forgeAt(places[0], token), nil
	}
	return t.probeAll(ctx, r, places, token, certain)
}

// placesOf lists where the remote's API may be, and reports whether its host is known to be a forge.
func (t *Trackers) placesOf(r *gitRemote, possible []*dialect) (places []place, known bool) {
	if d, api := t.knownAPI(r); slices.Contains(possible, d) {
		if places = r.places(d); len(places) > 0 {
			places = []place{{d, api, places[0].path}}
		}
		return places, true
	}
	for _, d := range possible {
		places = append(places, r.places(d)...)
	}
	return places, false
}

// knownAPI gives the API of a host that need not be probed, or nil.
func (t *Trackers) knownAPI(r *gitRemote) (*dialect, *url.URL) {
	switch host := r.site.Host; {
	case host == "github.com" || host == "www.github.com" || host == "ssh.github.com":
		return gitHubDialect, &url.URL{Scheme: "https", Host: "api.github.com"}
	case strings.HasSuffix(host, ".ghe.com"):
		return gitHubDialect, &url.URL{Scheme: "https", Host: "api." + host}
	case host == "gitlab.com" || host == "www.gitlab.com" || host == "altssh.gitlab.com":
		return gitLabDialect, &url.URL{Scheme: "https", Host: "gitlab.com", Path: gitLabDialect.api}
	}
	// A GITHUB_API_URL that is no address names no host, and so must not stand in the way of another forge.
	if site, err := t.gitHub(); err == nil && r.isOn(&site.web) {
		return gitHubDialect, site.base
	}
	return nil, nil
}

func (t *Trackers) forgeAt(p place, token string) *Forge {
	return &Forge{
		Name: p.dialect.name, Pace: p.dialect.pace, dialect: p.dialect, path: p.path, repository: p.api.JoinPath(p.dialect.locate(p.path)),
		connection: connection{
			Options: t.options, name: p.dialect.name, setting: "the repository's URL", base: p.api, accept: "application/json",
			authorization: "Bearer " + token, secrets: []string{token}, advice: "the repository's token is wrong or has expired",
		},
	}
}

// probeAll gives the first place at which a forge has the repository. If the host is certain to be a forge, finding none is an error.
func (t *Trackers) probeAll(ctx context.Context, r *gitRemote, places []place, token string, certain bool) (*Forge, error) {
	var refusal, unrecognised error
	for i, p := range places {
		f := t.forgeAt(p, token)
		recognised, err := f.probe(ctx)
		switch {
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case err == nil:
			return f, nil
		case i == 0 && r.overSSH && !certain && Classify(err).noServer:
			return nil, nil
		case isOutage(Classify(err)):
			return nil, err
		case recognised:
			// The search goes on, because the same forge may have the repository under another reading of its path.
			refusal = cmp.Or(refusal, err)
		case certain:
			unrecognised = cmp.Or(unrecognised, err)
		}
	}
	return nil, cmp.Or(refusal, unrecognised)
}

// isOutage reports whether a failure leaves open what the server is.
func isOutage(err *Error) bool {
	return err.Fault != Refused && err.status != http.StatusUnauthorized ||
		err.status == http.StatusRequestTimeout || err.status == http.StatusProxyAuthRequired
}

// probeReply holds the members by which a forge is known, from a repository or from a refusal.
type probeReply struct {
	FullName          string `json:"full_name"`
	NodeID            string `json:"node_id"`
	PathWithNamespace string `json:"path_with_namespace"`
	HasPullRequests   *bool  `json:"has_pull_requests"`

	Message       string `json:"message"`
	Error         string `json:"error"`
	URL           string `json:"url"`
	Documentation string `json:"documentation_url"`
}

// probe asks for the repository. A status alone does not tell a forge that refuses the token from a plain git server
// that refuses every request, so probe also reports whether the reply has the forge's marks.
func (f *Forge) probe(ctx context.Context) (recognised bool, _ error) {
	// An error must not name a product while the host is not known to be one.
	unknown := f.connection
	unknown.name = "the git server"
	var header http.Header
	var body []byte
	_, err := unknown.retry(ctx, func() (_ http.Header, failure *Error) {
		header, body, failure = unknown.exchange(ctx, http.MethodGet, f.repository, nil)
		return header, failure
	})
	var reply probeReply
	_ = json.Unmarshal(body, &reply) // A body of another shape has none of the marks.
	recognised = f.dialect.recognises(header, reply)
	moved, invalid := url.Parse(header.Get("Location"))
	switch {
	case err == nil && recognised && cmp.Or(reply.FullName, reply.PathWithNamespace) != "":
		return true, nil
	case err == nil:
		return recognised, f.connection.fail(Refused, 0, "%s does not answer as %s's API does", f.repository.Host, f.Name)
	case Classify(err).status/100 == 3 && invalid == nil && strings.Contains(moved.Path, f.dialect.api+"/"):
		return true, f.connection.fail(Refused, 0, "%s redirects the requests for %s; give the repository's present URL", f.repository.Host, f.path)
	case hasStatus(err, http.StatusNotFound):
		return recognised, f.notFound()
	}
	return recognised, err
}
