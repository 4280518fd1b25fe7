package tracker

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"agentfleet/internal/ticket/selection"
	"agentfleet/internal/ticket/tracker/comment"
	"agentfleet/internal/ticket/tracker/trackertest"
	"agentfleet/protocol"
)

const gatewayPrefix = "/ex/jira/5e1f0c2a-77aa-4c1d-9b3e-0d6f2b8a4c11"

// scopedSite starts a site that refuses every token, and a gateway that accepts the token and puts its own address in
// each issue.
func scopedSite(t *testing.T) (site *trackertest.Server, gateway *url.URL) {
	site = trackertest.New(t, trackertest.Cloud, 1)
	server := httptest.NewServer(http.StripPrefix(gatewayPrefix, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		forward, _ := http.NewRequest(r.Method, site.URL+r.URL.RequestURI(), r.Body)
		forward.Header = r.Header.Clone()
		forward.Header.Set("Via", "http://"+r.Host+gatewayPrefix)
		reply, err := http.DefaultClient.Do(forward)
		if err != nil {
			t.Error(err)
			return
		}
		defer reply.Body.Close()
		w.WriteHeader(reply.StatusCode)
		_, _ = io.Copy(w, reply.Body)
	})))
	t.Cleanup(server.Close)
	site.Intercept(func(w http.ResponseWriter, r *http.Request, tracker http.Handler) {
		switch via := r.Header.Get("Via"); {
		case via != "":
			reply := httptest.NewRecorder()
			tracker.ServeHTTP(reply, r)
			trackertest.Answer(reply.Code, strings.ReplaceAll(reply.Body.String(), site.URL+"/rest", via+"/rest"))(w, r, nil)
		case r.URL.Path == "/_edge/tenant_info":
			trackertest.Answer(200, `{"cloudId": "`+strings.TrimPrefix(gatewayPrefix, "/ex/jira/")+`"}`)(w, r, nil)
		case r.Header.Get("Authorization") != "":
			trackertest.Answer(401, "Client must be authenticated to access this resource.")(w, r, nil)
		default:
			tracker.ServeHTTP(w, r)
		}
	})
	return site, &url.URL{Scheme: "http", Host: server.Listener.Addr().String()}
}

func postOn(t *testing.T, trackers *Trackers, subject protocol.Ticket) (*Post, error) {
	p, err := trackers.Prepare(subject, nil, []string{"scanned"}, comment.Scan{})
	if err != nil {
		return p, err
	}
	remainder, err := p.Inspect(t.Context())
	if err != nil {
		return p, err
	}
	return p, remainder.SendNext(t.Context())
}

func TestAScopedTokenReadsAndPosts(t *testing.T) {
	t.Parallel()
	for name, direct := range map[string]bool{"with the site's address": false, "with the gateway's": true} {
		t.Run(name, func(t *testing.T) {
			site, gateway := scopedSite(t)
			connect := func(env ...string) *Trackers {
				if direct {
					return New(site.Getenv(append(env, "JIRA_URL="+gateway.String()+gatewayPrefix+"/rest/api/3/")...), Options{})
				}
				trackers := New(site.Getenv(env...), Options{})
				jira, _ := trackers.jira()
				jira.gateway = gateway
				return trackers
			}
			_, tickets, err := connect().Read(t.Context(), site.Source(), selection.Filter{})
			if err != nil || tickets[0].URL != site.Page(1) {
				t.Fatalf("got %+v, %v", tickets, err)
			}
			_, err = postOn(t, connect(), protocol.Ticket{Key: "OPS-1", Title: "A ticket", URL: "https://other.example.com/browse/OPS-1"})
			wantError(t, err, "is a ticket of other.example.com")
			p, err := postOn(t, connect(), tickets[0].Ticket)
			if err != nil || p.Target != site.Page(1) || p.Elsewhere() != nil || len(site.Issue(1).Labels) != 1 {
				t.Errorf("posting to %s: %v", p.Target, err)
			}
			_, _, err = connect("JIRA_API_TOKEN=revoked").Read(t.Context(), site.Source(), selection.Filter{})
			wantError(t, err, "is wrong or has expired", "read:jira-work")
		})
	}
}

func TestOnlyAtlassiansOwnSitesHaveTheGateway(t *testing.T) {
	t.Parallel()
	site, _ := scopedSite(t)
	// These cases only compute addresses, and make no request.
	for address, want := range map[string]bool{
		"Acme.atlassian.net/jira/software": true, site.URL: false, "atlassian.net.example.com": false,
		"notatlassian.net": false, "example.com/x.atlassian.net": false,
	} {
		if jira, err := newJira(site.Getenv("JIRA_URL="+address), Options{}); err != nil || (jira.gateway != nil) != want {
			t.Fatalf("%s: got %+v, %v", address, jira, err)
		}
	}
	_, err := read(t, site, selection.Filter{})
	wantError(t, err, "a scoped token", "JIRA_URL=https://api.atlassian.com/ex/jira/CLOUD_ID")
}
