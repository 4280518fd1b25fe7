package tracker

import (
	"cmp"
	"context"
	"net/http"
	"sync"
	"time"

	"agentfleet/protocol"
)

const withoutToken = " answers; no token is set, so only public tickets can be read, and nothing can be posted"

// Try signs in to each tracker that the environment sets up, and says where that was done. It only reads.
func Try(ctx context.Context, getenv func(string) string, where string, limit time.Duration) []protocol.DoctorCheck {
	t := New(getenv, Options{})
	var checks [2]protocol.DoctorCheck
	var trying sync.WaitGroup
	for i, each := range []struct {
		name      string
		variables []string
		try       func(context.Context) (string, error)
	}{
		{"Jira", []string{"JIRA_URL", "JIRA_BASE_URL"}, t.tryJira},
		{"GitHub", []string{"GH_TOKEN", "GITHUB_TOKEN", "GITHUB_API_URL", "GH_HOST"}, t.tryGitHub},
	} {
		check := protocol.DoctorCheck{Kind: protocol.CheckTracker, Name: each.name, Where: where}
		if checks[i] = check.Ended(protocol.CheckNotUsed, each.variables[0]+" is not set"); lookUp(getenv, each.variables...).value != "" {
			trying.Go(func() { checks[i] = check.Try(ctx, limit, each.try) })
		}
	}
	trying.Wait()
	return checks[:]
}

func (t *Trackers) tryJira(ctx context.Context) (string, error) {
	site, err := t.jira()
	if err != nil {
		return "", err
	}
	s, err := site.signIn(ctx)
	if err != nil {
		return "", err
	}
	if s.account != "" {
		return "signed in to " + s.site(), nil
	}
	// Signing in has made no request that only Jira would answer.
	_, err = s.get(ctx, s.at("/rest/api/2/serverInfo", nil), &struct{}{})
	if hasStatus(err, http.StatusNotFound) || err == nil && s.authorization != "" {
		return "", s.notTheAPI()
	}
	return s.site() + withoutToken, err
}

func (t *Trackers) tryGitHub(ctx context.Context) (string, error) {
	site, err := t.gitHub()
	if err != nil {
		return "", err
	}
	switch me, err := site.whoAmI(ctx); {
	case site.authorization == "" && hasStatus(err, http.StatusUnauthorized):
		return site.site() + withoutToken, nil
	case err == nil && me == gitHubUser{}:
		return "", site.notTheAPI()
	default:
		return "signed in to " + site.site() + " as " + cmp.Or(me.Login, "an app"), err
	}
}

func (c *connection) notTheAPI() error {
	return c.fail(Blocked, 0, "%s does not answer as %s's API does; check %s", c.base.Host, c.name, c.setting)
}
