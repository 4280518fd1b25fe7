package cli_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"agentfleet/e2e/rig"
	"agentfleet/protocol"
)

// listening starts a server. It returns the address, and a function that waits for the next body posted there.
func listening(w workspace) (address string, next func() string) {
	bodies := make(chan string, 10)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		bodies <- string(body)
	}))
	w.Cleanup(server.Close)
	return server.URL, func() string {
		w.Helper()
		rig.Eventually(w, "a post", func() bool { return len(bodies) > 0 })
		return <-bodies
	}
}

func (w workspace) postTo(address, body string, header http.Header) int {
	w.Helper()
	request, err := http.NewRequest(http.MethodPost, address, strings.NewReader(body))
	w.check(err)
	request.Header = header
	response, err := http.DefaultClient.Do(request)
	w.check(err)
	defer response.Body.Close()
	return response.StatusCode
}

func TestASlashCommandIsAnsweredThoughItsDispatcherDies(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, 2)
	slack, nextReply := listening(w)
	listener, nextNotification := listening(w)
	w.write("triggers.yaml", `notify: {url_env: NOTIFY_URL}
triggers:
  scan:
    slack: {command: /scan, secret_env: SLACK_SECRET, response_origin: "`+slack+`"}
    batch: {pipeline: helper, tickets: tickets.jsonl}`)
	fleet := onServers(w, rig.StartRedis(t, rig.RedisOptions{})).with("AGENTFLEET_BUDGET_DAILY_USD=5", "AGENTFLEET_WORKER_LEASE=2s",
		"AGENTFLEET_TOKEN=shared-token", "SLACK_SECRET=signing-secret", "NOTIFY_URL="+listener+"/private-path")
	first := fleet.serve("dispatcher")
	fleet.serve("worker")
	address, release := urlInLog.FindStringSubmatch(first.Output())[1], w.holdAfter(0)

	form, stamp := url.Values{"command": {"/scan"}, "user_id": {"U1"}, "response_url": {slack + "/private-path"}}.Encode(), fmt.Sprint(time.Now().Unix())
	mac := hmac.New(sha256.New, []byte("signing-secret"))
	fmt.Fprintf(mac, "v0:%s:%s", stamp, form)
	signed := http.Header{"X-Slack-Request-Timestamp": {stamp}, "X-Slack-Signature": {fmt.Sprintf("v0=%x", mac.Sum(nil))}}
	token := http.Header{"Authorization": {"Bearer shared-token"}}
	wantEqual(t, "a token for a signature", w.postTo(address+"/hooks/slack", form, token), http.StatusUnauthorized)
	wantEqual(t, "a signature for a token", w.postTo(address+"/v1/runs", `{"name": "helper"}`, signed), http.StatusUnauthorized)
	for _, forged := range []string{`"trigger": "slack"`, `"trigger": "schedule"`, `"Fired": {"trigger": "slack"}`} {
		wantEqual(t, forged, w.postTo(address+"/v1/runs", `{"name": "helper", "input": "Hello", `+forged+`}`, token), http.StatusBadRequest)
	}
	wantEqual(t, "the command", w.postTo(address+"/hooks/slack", form, signed), http.StatusOK)
	w.awaitCalls(2)
	first.Kill()
	second := fleet.serve("dispatcher")
	wantEqual(t, "its replay", w.postTo(urlInLog.FindStringSubmatch(second.Output())[1]+"/hooks/slack", form, signed), http.StatusConflict)
	release()
	wantText(t, nextReply(), "2 of 2 completed")
	wantText(t, nextNotification(), `"batch.completed"`)

	started := parse[[]protocol.TriggerInfo](fleet.run(0, "trigger list --json"))[0].Last.Work
	fleet.run(0, "batch show", started).prints("from the slack trigger scan (U1)")
	w.wantCalls(2)
	if log := first.Output() + second.Output(); strings.Contains(log, "private-path") || strings.Contains(log, "signing-secret") {
		t.Errorf("a secret is in the log:\n%s", log)
	}
}

func TestAOneShotCommandFiresNoTrigger(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, 1)
	listener, nextNotification := listening(w)
	w = w.with("AGENTFLEET_BUDGET_DAILY_USD=5", "NOTIFY_URL="+listener)
	const triggers = `notify: {url_env: NOTIFY_URL}
triggers:
  after: {batch_finished: {pipeline: helper}, pipeline: helper}
  yearly: {schedule: {cron: "@yearly", timezone: Asia/Tokyo}, batch: {pipeline: sprint-scan, tickets: gone.csv}}
  builds: {nats: {subject: builds.failed}, pipeline: helper}
`
	w.write("triggers.yaml", triggers+"  scan: {schedule: '@daily', pipeline: sprint-scan}\n  slip: {schedule: '@daily', pipeline: helpr}")
	w.with("AGENTFLEET_BUDGET_DAILY_USD=").run(2, "validate").says("triggers.yaml:6: sprint-scan reads a ticket", `triggers.yaml:7: there is no pipeline or agent "helpr"`,
		"budget.daily_usd", "nothing can publish to the embedded one", "gone.csv", "2 problems")
	w.write("triggers.yaml", triggers)
	w.run(0, "batch run helper --tickets tickets.jsonl")
	w.run(0, "trigger list -C .").prints("@yearly Asia/Tokyo", "until `agentfleet -C . serve` runs")

	serve := w.serve("serve")
	serve.AwaitOutput("nothing can publish to the embedded one")
	served := w.run(0, "batch run helper --json --tickets tickets.jsonl").batch()
	wantText(t, nextNotification(), served.ID)
	w.awaitCalls(3)
	wantText(t, w.run(0, "run list --json").stdout, "after ("+served.ID+")")
	w.run(0, "trigger list").prints("started r-", "not ready")
	w.wantCalls(3)
}
