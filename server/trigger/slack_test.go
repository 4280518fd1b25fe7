package trigger_test

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"agentfleet/e2e/fleettest"
	"agentfleet/protocol"
	"agentfleet/worker/model/modeltest"
)

const onSlash = `triggers:
  ask:
    slack: {command: /ask, secret_env: SECRET, response_origin: ENDPOINT, in_channel: true}
    condition: 'event.sender != "U0GUEST"'
    pipeline: first
  scan:
    slack: {command: /scan, secret_env: SECRET, response_origin: ENDPOINT}
    batch: {pipeline: first, tickets: tickets.jsonl}
  strict:
    slack: {command: /strict, secret_env: SECRET}
    pipeline: first
`

func (g *triggered) slashForm(user, command, text string) string {
	return url.Values{
		"command": {command}, "text": {text}, "user_id": {user}, "user_name": {"backend-1"}, "trigger_id": {rand.Text()},
		"response_url": {g.endpoint.URL + "/commands/private-path"},
	}.Encode()
}

func (g *triggered) fromSlack(dispatcher int, at time.Time, form string) string {
	stamp := fmt.Sprint(at.Unix())
	return g.deliver(dispatcher, "slack", form,
		"X-Slack-Request-Timestamp", stamp, "X-Slack-Signature", fmt.Sprintf("v0=%x", signature(hookSecret, "v0:"+stamp+":"+form)))
}

func TestASlashCommandIsAnsweredWithEscapedText(t *testing.T) {
	t.Parallel()
	held, open := fleettest.Latch(t)
	g := withTriggers(fleettest.Start(t, fleettest.Options{Provider: fleettest.Answering(modeltest.Answer{
		Text: "<!channel> <@U1> @here <https://example.com|click>", Hold: held,
	})}), onSlash, modeltest.Getenv)
	now, form := time.Now(), g.slashForm("U1", "/ask", "Is 1 &lt; 2?")
	g.answers(g.deliver(0, "slack", form), "401")
	g.answers(g.deliver(0, "slack", form, "X-Slack-Request-Timestamp", fmt.Sprint(now.Unix()),
		"X-Slack-Signature", fmt.Sprintf("v0=%x", signature(hookSecret, "v0:1:"+form))), "401")
	g.answers(g.fromSlack(0, now.Add(-6*time.Minute), form), "401 the timestamp")
	g.answers(g.fromSlack(0, now.Add(6*time.Minute), form), "401 the timestamp")
	g.answers(g.fromSlack(0, now, g.slashForm("U0GUEST", "/ask", "Hello")), "200 Nothing was started")
	g.answers(g.fromSlack(0, now, g.slashForm("U1", "/ask", " ")), "200 Nothing was started")
	g.answers(g.fromSlack(0, now, g.slashForm("U1", "/strict", "Hello")), "200 Nothing was started: the response_url is not on https://hooks.slack.com")
	g.runs(0)

	g.answers(g.fromSlack(0, now, form), "200 Starting first.")
	g.answers(g.fromSlack(1, now, form), "409")
	g.AwaitInFlight(1)
	if stored := g.outbox(); !strings.Contains(stored, `"address"`) || strings.Contains(stored, "private-path") {
		t.Errorf("want the address stored, and not in the clear: %s", stored)
	}
	open()
	var reply struct{ Text string }
	g.Check(json.Unmarshal(g.postSays(1, `"in_channel"`, `"mrkdwn":false`, `"unfurl_links":false`), &reply))
	if strings.ContainsAny(reply.Text, "<>") || strings.Contains(reply.Text, "@here") || !strings.Contains(reply.Text, "&lt;!channel&gt;") {
		t.Errorf("got %q", reply.Text)
	}
	run := g.runs(1)[0]
	g.answers(fmt.Sprint(run.Trigger, " ", run.TriggeredBy, " ", g.Provider.Requests()[0].Input()), "slack ask (U1 backend-1) Is 1 < 2?")
}

func TestASlashCommandNarrowsASavedBatchOrSaysWhyNot(t *testing.T) {
	t.Parallel()
	g := startTriggers(t, onSlash)
	g.answers(g.fromSlack(0, time.Now(), g.slashForm("U1", "/scan", "AB-9")), "200 Starting")
	g.postSays(1, "Nothing was started", "AB-9")
	g.awaitLast("scan", protocol.FiringFailed)
	g.answers(g.fromSlack(0, time.Now(), g.slashForm("U1", "/scan", "ab-2")), "200 Starting")
	g.postSays(2, "1 of 1 completed", `"ephemeral"`)
	g.answers(g.runs(1)[0].Key, "AB-2")
}

func TestSlackIsAcknowledgedWhileTheStoreHangs(t *testing.T) {
	t.Parallel()
	g := startTriggers(t, onSlash)
	g.Redis.Freeze()
	answer := g.fromSlack(0, time.Now(), g.slashForm("U1", "/ask", "Hello"))
	g.Redis.Thaw()
	g.answers(answer, "200 The fleet is slow")
	g.postSays(1, "completed")
}
