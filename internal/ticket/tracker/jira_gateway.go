package tracker

import (
	"context"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"agentfleet/protocol"
)

// A scoped token, which is the only kind that a service account has, works only through Atlassian's API gateway.
const (
	atlassianGateway = "api.atlassian.com"
	neededScopes     = "read:jira-user, read:jira-work and, to post, write:jira-work"
)

var (
	gatewayPath = regexp.MustCompile(`/ex/jira/[^/]+`)
	cloudID     = regexp.MustCompile(`^[\w-]+$`)
)

func isGateway(address *url.URL) bool { return gatewayPath.MatchString(address.Path) }

// onAtlassianCloud checks only the host. Any server can claim to be Jira Cloud, and its token must not go to Atlassian.
func onAtlassianCloud(address *url.URL) bool {
	return strings.HasSuffix(address.Hostname(), ".atlassian.net") || strings.HasSuffix(address.Hostname(), ".jira.com")
}

// scopedAdvice gives the advice on scoped tokens that ends the message for a refused token.
func (j *jiraSite) scopedAdvice(refusedBy *url.URL) string {
	if isGateway(refusedBy) {
		return "; if it is a scoped token, it needs " + neededScopes
	}
	return "; a scoped token, such as a service account's, works only with " + j.anonymous.setting + "=https://" + atlassianGateway +
		"/ex/jira/CLOUD_ID, and the site gives its CLOUD_ID at /_edge/tenant_info"
}

// throughGateway signs in with a token that the site itself has refused.
func (j *jiraSite) throughGateway(ctx context.Context, refusal error) (*jiraSession, error) {
	var tenant struct {
		ID string `json:"cloudId"`
	}
	_, err := j.anonymous.get(ctx, j.anonymous.at("/_edge/tenant_info", nil), &tenant)
	if err != nil || !cloudID.MatchString(tenant.ID) {
		return nil, refusal
	}
	s := j.sessionAt(&url.URL{Scheme: j.gateway.Scheme, Host: j.gateway.Host, Path: "/ex/jira/" + tenant.ID}, true)
	s.webURL = j.anonymous.base.String()
	return s, s.identify(ctx)
}

// findWebURL asks the gateway for the site's address. If the token may not ask, the tickets get no url.
func (s *jiraSession) findWebURL(ctx context.Context) error {
	var info struct {
		Address string `json:"baseUrl"`
	}
	_, err := s.get(ctx, s.at("/rest/api/2/serverInfo", nil), &info)
	if hasStatus(err, http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound) {
		return nil
	}
	s.webURL = strings.TrimRight(info.Address, "/")
	return err
}

// setWebURL points a ticket's url at the site, since the gateway has no pages.
func (s *jiraSession) setWebURL(t *protocol.Ticket) {
	if s.webURL != "" {
		t.URL = s.webURL + "/browse/" + t.Key
	} else if gatewayPath.MatchString(t.URL) {
		t.URL = ""
	}
}
