package tracker

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"sync/atomic"

	"agentfleet/internal/ticket/jira"
	"agentfleet/protocol"
)

// jiraSite is the site that the environment names. The first request finds out whether it is Cloud or Data Center.
type jiraSite struct {
	anonymous                  connection
	email, apiToken, userToken variable
	// gateway is Atlassian's API gateway, and is nil unless the site is on Atlassian's cloud.
	gateway *url.URL
	session atomic.Pointer[jiraSession]
}

// jiraSession is signed in to Cloud or to Data Center.
type jiraSession struct {
	connection
	cloud bool
	// account is empty without credentials.
	account string
	// webURL is the address of the site's web pages. The field is set only if requests go through a gateway.
	webURL string
}

// jiraPage matches the part of an address that people copy from a browser along with the site's own.
var jiraPage = regexp.MustCompile(`/(?:browse|secure|projects|issues|rest)(?:/.*)?$`)

func newJira(getenv func(string) string, options Options) (*jiraSite, error) {
	const example = "https://example.atlassian.net"
	address := lookUp(getenv, "JIRA_URL", "JIRA_BASE_URL")
	if address.value == "" {
		return nil, errors.New("JIRA_URL is not set; set it to the site's address, such as " + example +
			", with JIRA_EMAIL and JIRA_API_TOKEN for Cloud or JIRA_PERSONAL_TOKEN for Data Center")
	}
	base, err := address.address(example)
	if err != nil {
		return nil, err
	}
	var gateway *url.URL
	if base.Path = jiraPage.ReplaceAllString(base.Path, ""); onAtlassianCloud(base) {
		base.Path, gateway = "", &url.URL{Scheme: "https", Host: atlassianGateway}
	}
	return &jiraSite{
		gateway: gateway,
		anonymous: connection{
			Options: options, name: "Jira", setting: address.name, base: base, accept: "application/json",
			advice: "set JIRA_EMAIL and JIRA_API_TOKEN for Cloud, or JIRA_PERSONAL_TOKEN for Data Center",
		},
		email:     lookUp(getenv, "JIRA_EMAIL", "JIRA_USER_EMAIL", "JIRA_USERNAME"),
		apiToken:  lookUp(getenv, "JIRA_API_TOKEN", "JIRA_TOKEN"),
		userToken: lookUp(getenv, "JIRA_PERSONAL_TOKEN", "JIRA_PAT"),
	}, nil
}

func (j *jiraSite) token(cloud bool) variable {
	if cloud {
		return cmp.Or(j.apiToken, j.userToken)
	}
	return cmp.Or(j.userToken, j.apiToken)
}

// sessionAt never sends Basic credentials to Data Center, where a few wrong ones lock the account.
func (j *jiraSite) sessionAt(base *url.URL, cloud bool) *jiraSession {
	s, token := &jiraSession{connection: j.anonymous, cloud: cloud}, j.token(cloud)
	s.base = base
	switch {
	case token.value == "":
	case cloud:
		pair := base64.StdEncoding.EncodeToString([]byte(j.email.value + ":" + token.value))
		s.authorization, s.secrets = "Basic "+pair, []string{pair, token.value}
		s.advice = fmt.Sprintf("the token in %s is wrong or has expired, or is not that of the account in %s", token.name, j.email.name) +
			j.scopedAdvice(base)
	default:
		s.authorization, s.secrets = "Bearer "+token.value, []string{token.value}
		s.advice = fmt.Sprintf("the personal access token in %s is wrong or has expired", token.name)
	}
	return s
}

// isCloud asks the site for its deployment type. If the site does not answer without credentials, the kind of
// credentials in the environment decides.
func (j *jiraSite) isCloud(ctx context.Context) (bool, error) {
	if j.gateway != nil || isGateway(j.anonymous.base) {
		return true, nil
	}
	var info struct {
		Deployment string `json:"deploymentType"`
	}
	_, err := j.anonymous.get(ctx, j.anonymous.at("/rest/api/2/serverInfo", nil), &info)
	switch {
	case err == nil:
		return info.Deployment == "Cloud", nil
	case hasStatus(err, http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound):
		return j.email.value != "" && j.userToken.value == "", nil
	}
	return false, err
}

type jiraUser struct {
	AccountID string `json:"accountId"`
	Key       string `json:"key"`
	Name      string `json:"name"`
}

func (u jiraUser) id() string { return cmp.Or(u.AccountID, u.Key, u.Name) }

// signIn tests the credentials first, because Jira may answer a search with bad credentials as if it found nothing.
func (j *jiraSite) signIn(ctx context.Context) (*jiraSession, error) {
	if s := j.session.Load(); s != nil {
		return s, nil
	}
	cloud, err := j.isCloud(ctx)
	if err != nil {
		return nil, err
	}
	s := j.sessionAt(j.anonymous.base, cloud)
	switch token := j.token(cloud); {
	case cloud && token.value != "" && j.email.value == "":
		return nil, s.fail(Blocked, 0, "%s is Jira Cloud, which wants JIRA_EMAIL beside %s", s.base.Host, token.name)
	case token.value == "" && j.email.value != "":
		return nil, s.fail(Blocked, 0, "%s is set and no token is; %s", j.email.name, s.advice)
	case token.value != "":
		err = s.identify(ctx)
	}
	switch {
	case hasStatus(err, http.StatusUnauthorized) && j.gateway != nil:
		s, err = j.throughGateway(ctx, err)
	case err == nil && isGateway(s.base):
		err = s.findWebURL(ctx)
	}
	if err != nil {
		return nil, err
	}
	j.session.Store(s)
	return s, nil
}

func (s *jiraSession) identify(ctx context.Context) error {
	var me jiraUser
	if _, err := s.get(ctx, s.at(s.api("/myself"), nil), &me); err != nil && !hasStatus(err, http.StatusNotFound) {
		return err
	}
	s.account = me.id()
	return nil
}

// readIssue also gives the issue's total number of comments, since the ticket may hold only the first page of them.
func (s *jiraSession) readIssue(ctx context.Context, key string, query url.Values) (_ protocol.Ticket, comments int, _ error) {
	var raw json.RawMessage
	if _, err := s.get(ctx, s.at(s.api("/issue/"+key), query), &raw); err != nil {
		return protocol.Ticket{}, 0, err
	}
	return s.decodeIssue(raw, nil)
}

func (s *jiraSession) decodeIssue(raw json.RawMessage, names map[string]string) (_ protocol.Ticket, comments int, _ error) {
	t, err := jira.Issue(raw, names)
	s.setWebURL(&t)
	var held struct {
		Fields struct {
			Comment struct {
				Total int `json:"total"`
			} `json:"comment"`
			Project struct {
				Type string `json:"projectTypeKey"`
			} `json:"project"`
		} `json:"fields"`
	}
	// An issue with no count has no further comments.
	_ = json.Unmarshal(raw, &held)
	if !s.cloud && held.Fields.Project.Type == "service_desk" {
		// On Data Center an issue does not say which comments are internal, so the comments are fetched separately.
		t.Comments = nil
	}
	return t, held.Fields.Comment.Total, err
}

func (s *jiraSession) api(path string) string {
	if s.cloud {
		return "/rest/api/3" + path
	}
	return "/rest/api/2" + path
}

// pageFrom asks for the page that follows the items received, since Jira may send fewer than were asked for.
func pageFrom(received int) url.Values {
	return url.Values{"startAt": {fmt.Sprint(received)}, "maxResults": {fmt.Sprint(pageSize)}}
}

// comments gives all of an issue's comments, oldest first, or an error.
func (s *jiraSession) comments(ctx context.Context, key string) (all []json.RawMessage, _ error) {
	for {
		var page struct {
			StartAt  int               `json:"startAt"`
			Total    int               `json:"total"`
			Comments []json.RawMessage `json:"comments"`
		}
		query := pageFrom(len(all))
		if !s.cloud {
			// Data Center marks an internal comment of Jira Service Management only with a property.
			query.Set("expand", "properties")
		}
		if _, err := s.get(ctx, s.at(s.api("/issue/"+key+"/comment"), query), &page); err != nil {
			return nil, err
		}
		if page.Comments == nil || page.StartAt != len(all) || len(page.Comments) == 0 && len(all) < page.Total {
			return nil, s.fail(ServerError, 0, "%s gave only %d of the comments on %s", s.site(), len(all), key)
		}
		if all = append(all, page.Comments...); len(all) >= page.Total {
			return all, nil
		}
	}
}
