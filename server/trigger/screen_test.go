package trigger_test

import (
	"strings"
	"testing"

	"agentfleet/e2e/fleettest"
	"agentfleet/internal/ticket/tracker/trackertest"
	"agentfleet/protocol"
	"agentfleet/worker/model/modeltest"
)

func TestAWebhooksTicketIsScreenedBeforeTheOutboxStoresIt(t *testing.T) {
	t.Parallel()
	g := startTriggers(t, `triggers:
  all: {jira: {secret_env: SECRET}, condition: 'ticket.key != "OPS-3"', pipeline: first}
  staff: {jira: {secret_env: SECRET}, condition: 'ticket.key == "OPS-3"', pipeline: first, include_restricted: true}`)
	created := func(issue string) {
		g.answers(g.fromJira(`{"webhookEvent": "jira:issue_created", "issue": `+issue+`}`), "202")
	}

	// The firing waits in the outbox while its agent is broken.
	g.Write("pipelines/first.yaml", "steps: [{name: a, agent: missing}]")
	created(`{"key": "OPS-1", "fields": {"summary": "Open", "description": "redis://:hush@cache",
		"comment": {"comments": [{"body": "hush", "visibility": {"type": "role", "value": "Staff"}}]}}}`)
	g.awaitLast("all", protocol.FiringRetrying)
	if stored := g.outbox(); strings.Contains(stored, "hush") || !strings.Contains(stored, "[REDACTED:password]") {
		t.Errorf("the outbox holds %s", stored)
	}
	g.Write("pipelines/first.yaml", "steps: [{name: a, agent: first}]")
	if run := g.runs(1)[0]; run.Redacted.Secrets != 1 {
		t.Errorf("the run counts %+v", run.Redacted)
	}

	created(`{"key": "OPS-2", "fields": {"summary": "hush", "security": {"name": "Staff"}}}`)
	if last := g.awaitLast("all", protocol.FiringSkipped); !strings.Contains(last.Detail, "include_restricted") {
		t.Errorf("the firing says %q", last.Detail)
	}
	created(`{"key": "OPS-3", "fields": {"summary": "For staff", "security": {"name": "Staff"}}}`)
	g.runs(2)
	if calls := g.Provider.Requests(); len(calls) != 2 || strings.Contains(calls[0].Input(), "hush") || !strings.Contains(calls[1].Input(), "For staff") {
		t.Errorf("the model was sent %+v", calls)
	}
}

func TestACommentEventIsNotStoredBeforeItsTicketIsKnownToBeOpen(t *testing.T) {
	t.Parallel()
	site := trackertest.New(t, trackertest.Cloud, 1)
	g := withTriggers(fleettest.Start(t, fleettest.Options{}), `triggers: {all: {jira: {secret_env: SECRET}, condition: "true", pipeline: first}}`,
		func(name string) string { return site.Getenv()(name) + modeltest.Getenv(name) })
	commented := func(title string) {
		g.answers(g.fromJira(`{"webhookEvent": "comment_created", "comment": {"body": "hush"}, "issue": {"key": "OPS-1", "fields": {"summary": "`+title+`"}}}`), "202")
	}
	// Only the first fetch says that the ticket is restricted, so the firing is skipped only if it was stored as such.
	site.Intercept(trackertest.Answer(200, `{"key": "OPS-1", "fields": {"summary": "hush", "security": {"name": "Staff"}}}`))
	commented("hush")
	site.Intercept(trackertest.Answer(403, `{"errorMessages": ["Not today."]}`))
	g.awaitLast("all", protocol.FiringSkipped)

	commented("A ticket")
	g.awaitLast("all", protocol.FiringRetrying)
	if stored := g.outbox(); strings.Contains(stored, "hush") || !strings.Contains(stored, "OPS-1") {
		t.Errorf("the outbox holds %s", stored)
	}
}
