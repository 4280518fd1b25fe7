package trigger_test

import (
	"crypto/rand"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"agentfleet/e2e/fleettest"
	"agentfleet/internal/store/idempotency"
	"agentfleet/internal/ticket/tracker/trackertest"
	"agentfleet/protocol"
	"agentfleet/server/service/writeback"
	"agentfleet/worker/model/modeltest"
)

func (g *triggered) fromGitHub(dispatcher int, event, id, body string) string {
	return g.deliver(dispatcher, "github", body,
		"X-GitHub-Event", event, "X-GitHub-Delivery", id, "X-Hub-Signature-256", fmt.Sprintf("sha256=%x", signature(hookSecret, body)))
}

func (g *triggered) fromJira(body string) string {
	return g.deliver(0, "jira", body,
		"X-Atlassian-Webhook-Identifier", rand.Text(), "X-Hub-Signature", fmt.Sprintf("sha256=%x", signature(hookSecret, body)))
}

func gitHubEvent(action string, number int, further string) string {
	return fmt.Sprintf(`{"action": %q, "sender": {"login": "backend-1"}, %s "issue": {"number": %d, "title": "A ticket", "state": "open",
		"comments": 0, "labels": [{"name": "bug"}], "html_url": "https://github.com/acme/shop/issues/%[3]d"}}`, action, further, number)
}

const onOpened = `triggers:
  triage:
    github: {secret_env: SECRET}
    condition: 'event.name == "issues" && event.action == "opened" && "bug" in ticket.labels'
    pipeline: first
`

func TestOnlyASignedFreshDeliveryStartsWork(t *testing.T) {
	t.Parallel()
	g := startTriggers(t, onOpened)
	opened := gitHubEvent("opened", 7, "")
	for _, signed := range []string{
		"", "sha256=", fmt.Sprintf("sha256=%x", signature("another", opened)), fmt.Sprintf("sha256=%x", signature("", opened)),
		fmt.Sprintf("sha256=%x", signature(hookSecret, opened+" ")), fmt.Sprintf("sha1=%x", signature(hookSecret, opened)),
	} {
		g.answers(g.deliver(0, "github", opened, "X-GitHub-Event", "issues", "X-Hub-Signature-256", signed), "401")
	}
	g.answers(g.fromJira(opened), "401")
	g.answers(g.deliver(0, "slack", strings.Repeat("x", 256<<10+1)), "413")
	g.answers(g.fromGitHub(0, "issues", "a", "not JSON"), "400")
	g.answers(g.fromGitHub(0, "ping", "b", `{"zen": "Words."}`), "200 ignored: it is a ping")
	g.answers(g.fromGitHub(0, "issues", "c", gitHubEvent("closed", 7, "")), "200 ignored: it meets no")
	g.answers(g.fromGitHub(0, "issues", "d", gitHubEvent("opened", 7, `"comment": {"body": "Hello"},`)), "400 the X-GitHub-Event header")
	g.runs(0)

	answers := make([]string, 8)
	var sending sync.WaitGroup
	for i := range answers {
		sending.Go(func() { answers[i] = g.fromGitHub(i%2, "issues", "e", opened) })
	}
	sending.Wait()
	slices.Sort(answers)
	g.answers(answers[7], "202 accepted for triage")
	g.answers(answers[6], "200 ignored: it was delivered before")
	g.answers(g.fromGitHub(1, "issues", "e", opened+"\n"), "200 ignored: it was delivered before")
	g.runs(1)
	// Idempotency keys are forgotten after a week, and a replay must not get through then.
	_, err := idempotency.Expire(g.Ctx, g.Store.DB, 0, 100)
	g.Check(err)
	g.answers(g.fromGitHub(1, "issues", "a new id", opened), "200 ignored: it was delivered before")
	g.answers(g.deliver(0, "github", opened, "X-GitHub-Event", "issues",
		"X-Hub-Signature-256", fmt.Sprintf("sha256=%X", signature(hookSecret, opened))), "200 ignored: it was delivered before")
	run := g.runs(1)[0]
	g.answers(fmt.Sprint(run.Key, " ", run.Trigger, " ", run.TriggeredBy, " ", run.Status), "acme/shop#7 webhook triage (backend-1) completed")

	g.answers(g.fromGitHub(0, "issues", "f", "payload="+url.QueryEscape(gitHubEvent("opened", 8, ""))), "202")
	g.answers(g.runs(2)[1].Key, "acme/shop#8")
}

func TestADeliveryOutlastsABrokenTriggerAndPipeline(t *testing.T) {
	t.Parallel()
	g := startTriggers(t, strings.Replace(onOpened, "event.action", "event.acton", 1))
	opened := gitHubEvent("opened", 7, "")
	g.answers(g.fromGitHub(0, "issues", "a", opened), "503 nothing was started: triggers.yaml:4: ")
	g.Write("triggers.yaml", onOpened)
	g.Write("agents/first.yaml", "system_promt: first")
	g.answers(g.fromGitHub(0, "issues", "a", opened), "202")
	g.answers(g.awaitLast("triage", protocol.FiringRetrying).Detail, "agents/first.yaml:1: ")
	g.Write("agents/first.yaml", "system_prompt: first")
	g.runs(1)
}

func TestOurOwnCommentAndLabelFireNothing(t *testing.T) {
	t.Parallel()
	for _, kind := range []trackertest.Kind{trackertest.GitHub, trackertest.DataCenter} {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			site := trackertest.New(t, kind, 1)
			g := withTriggers(fleettest.Start(t, fleettest.Options{}), `triggers:
  hub: {github: {secret_env: SECRET}, condition: "true", pipeline: test, comment: true}
  jira: {jira: {secret_env: SECRET}, condition: 'event.name in ["issue", "comment"]', pipeline: test, comment: true}`, modeltest.Getenv)
			g.Write("pipelines/test.yaml", `steps: [{name: a, tool: ticket.label, params: {labels: [scanned]}}, {name: b, agent: first}]`)
			send := func(comment, label string, at time.Time) string {
				if kind == trackertest.GitHub {
					name, about := "issues", fmt.Sprintf(`"action": "labeled", "label": {"name": %q}`, label)
					if comment != "" {
						name, about = "issue_comment", fmt.Sprintf(`"action": "created", "comment": {"body": %q}`, comment)
					}
					return g.fromGitHub(0, name, rand.Text(), fmt.Sprintf(`{%s, "issue": {"number": 1, "title": "A ticket", "html_url": %q, "updated_at": %q}}`,
						about, site.Page(1), at.Format(time.RFC3339)))
				}
				about := fmt.Sprintf(`"jira:issue_updated", "changelog": {"items": [{"field": "labels", "fromString": "old", "toString": "old %s"}]}`, label)
				if comment != "" {
					about = fmt.Sprintf(`"comment_created", "comment": {"body": %q}`, comment)
				}
				return g.fromJira(fmt.Sprintf(`{"timestamp": %d, "webhookEvent": %s, "issue": {"key": %q, "fields": {"summary": "A ticket", "description": null}}}`,
					at.UnixMilli(), about, site.Key(1)))
			}
			g.answers(send("Please look again.", "", time.Now()), "202")
			run := g.runs(1)[0]
			if input := g.Provider.Requests()[0].Input(); !strings.Contains(input, "Please look again.") || len(site.Requests()) > 0 {
				t.Fatalf("the run lacks the comment, or went to the tracker unasked: %s", input)
			}
			writer := writeback.New(g.Store, nil, site.Getenv(), writeback.DefaultTiming)
			stored, err := g.Store.Run(g.Ctx, run.ID)
			g.Check(err)
			staged, err := writer.Writes(g.Ctx, stored)
			g.Check(err)
			applied, err := writer.Apply(g.Ctx, run.ID, protocol.WriteDecision{Digest: staged[0].Digest})
			g.Check(err)
			g.answers(string(applied.Status)+applied.Detail, "posted")

			g.answers(send(site.Issue(1).Comments[0].Body, "", time.Now()), "200 ignored: it is agentfleet's own comment")
			g.answers(send("", "scanned", time.Now()), "200 ignored: it is agentfleet's own label")
			g.answers(send("", "urgent", time.Now()), "202")
			g.answers(send("", "scanned", time.Now().Add(time.Hour)), "202")
			g.runs(3)
		})
	}
}

func TestAPartialTicketIsFetchedOrNotRun(t *testing.T) {
	t.Parallel()
	const file = `triggers:
  asked: {jira: {secret_env: SECRET}, condition: 'event.text == "Scan this."', pipeline: first}
  urgent: {jira: {secret_env: SECRET}, condition: 'event.text == "Well?" && "urgent" in ticket.labels', pipeline: first}`
	site, elsewhere := trackertest.New(t, trackertest.Cloud, 1), trackertest.New(t, trackertest.Cloud, 1)
	site.Edit(1, func(issue *trackertest.Issue) {
		issue.Description, issue.Criteria, issue.Labels = "Refunds are paid twice.", "One refund for one order.", []string{"urgent"}
	})
	site.Say(1, "backend-1", "Scan this.")
	comment := func(text, fields string) string {
		return fmt.Sprintf(`{"webhookEvent": "comment_created", "comment": {"body": %q},
			"issue": {"key": "OPS-1", "self": "%s/rest/api/2/issue/1", "fields": {"summary": "A ticket"%s}}}`, text, elsewhere.URL, fields)
	}
	t.Run("with Jira set up", func(t *testing.T) {
		g := withTriggers(fleettest.Start(t, fleettest.Options{}), file, func(name string) string { return site.Getenv()(name) + modeltest.Getenv(name) })
		g.answers(g.fromJira(comment("Scan this.", "")), "202 accepted for asked")
		g.runs(1)
		input := g.Provider.Requests()[0].Input()
		if !strings.Contains(input, "paid twice") || !strings.Contains(input, "Acceptance criteria") || strings.Count(input, "Scan this.") != 1 {
			t.Errorf("the model got %s", input)
		}
		g.answers(g.fromJira(comment("Well?", "")), "202 accepted for urgent")
		g.runs(2)

		// Only the fetched ticket shows that it has a security level.
		site.Intercept(trackertest.Answer(200, `{"key": "OPS-1", "fields": {"summary": "A ticket", "security": {"name": "Staff"}}}`))
		g.answers(g.fromJira(comment("Scan this.", "")+" "), "202")
		g.answers(g.awaitLast("asked", protocol.FiringSkipped).Detail, "OPS-1 is not sent to a model")

		site.Intercept(trackertest.Answer(403, `{"errorMessages": ["Not today."]}`))
		g.answers(g.fromJira(comment("Well?", `, "priority": null`)), "503 nothing was started: the event has only a part of OPS-1")
		g.answers(g.fromJira(comment("Scan this.", `, "description": "Old", "customfield_10050": "By id"`)), "202")
		if detail := g.awaitLast("asked", protocol.FiringRetrying).Detail; !strings.Contains(detail, "Not today.") || len(elsewhere.Requests()) > 0 {
			t.Errorf("the firing says %q, and the event's own address got %v", detail, elsewhere.Requests())
		}
	})
	t.Run("without", func(t *testing.T) {
		g := startTriggers(t, file)
		g.answers(g.fromJira(comment("Scan this.", `, "description": "Old"`)), "202")
		g.answers(strings.Join(g.RunView(g.runs(1)[0].ID).Notices, ""), "The event may lack comments on OPS-1")
		g.answers(g.fromJira(comment("Scan this.", "")), "202")
		if detail := g.awaitLast("asked", protocol.FiringRetrying).Detail; !strings.Contains(detail, "JIRA_URL") || len(g.Provider.Requests()) != 1 {
			t.Errorf("the firing says %q after %d calls", detail, len(g.Provider.Requests()))
		}
	})
}

func TestAGitHubEventGetsItsEarlierComments(t *testing.T) {
	t.Parallel()
	site := trackertest.New(t, trackertest.GitHub, 1)
	site.Say(1, "backend-1", "It began with the March release.")
	g := withTriggers(fleettest.Start(t, fleettest.Options{}), onOpened, func(name string) string { return site.Getenv()(name) + modeltest.Getenv(name) })
	g.answers(g.fromGitHub(0, "issues", "a", strings.Replace(gitHubEvent("opened", 1, ""), `"comments": 0`, `"comments": 1`, 1)), "202")
	if g.runs(1); !strings.Contains(g.Provider.Requests()[0].Input(), "March release") {
		t.Errorf("the model got %s", g.Provider.Requests()[0].Input())
	}
}
