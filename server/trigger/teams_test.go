package trigger_test

import (
	"encoding/json"
	"testing"

	"agentfleet/e2e/fleettest"
	"agentfleet/protocol"
	"agentfleet/server/service"
)

func TestABatchReachesOnlyItsOwnTeamsTriggersAndNotifications(t *testing.T) {
	t.Parallel()
	g := startTriggers(t, `triggers:
  after-red: {team: Red, batch_finished: {pipeline: test}, pipeline: second}
  after-blue: {team: blue, batch_finished: {pipeline: test}, pipeline: second}
  after-none: {batch_finished: {pipeline: test}, pipeline: second}
notify:
  - {url_env: NOTIFY_URL}
  - {url_env: NOTIFY_URL, team: red, secret_env: SECRET}`)
	g.Write("pipelines/test.yaml", fleettest.OneStep)
	for i, team := range []string{"blue", "red", ""} {
		_, err := g.SubmitBatch(g.Ctx, service.Trigger(team), fleettest.BatchRequest(1), fleettest.Tickets(1))
		g.Check(err)
		want := "after-" + map[string]string{"blue": "blue", "red": "red", "": "none"}[team]
		if followUp := g.runs(2*i + 2)[2*i+1]; followUp.TriggeredBy[:len(want)] != want || followUp.Team != team {
			t.Errorf("a batch of %q started %+v", team, followUp.Summary)
		}
	}
	// Team blue has no URL, and only team red's is signed.
	for i, team := range []string{"red", ""} {
		var heard protocol.Notification
		post := g.awaitPost(i + 1)
		g.Check(json.Unmarshal(post.body, &heard))
		if signed := post.header.Get("Webhook-Signature") != ""; heard.Batch.Team != team || signed != (team == "red") {
			t.Errorf("notification %d is about team %q, and signed is %t", i+1, heard.Batch.Team, signed)
		}
	}
	spend, err := g.Spend(g.Ctx, service.Trigger("red"), protocol.SpendQuery{By: protocol.ByUser})
	if err != nil || len(spend.Rows) != 2 || spend.Rows[0].Name != "trigger:after-red" && spend.Rows[1].Name != "trigger:after-red" {
		t.Errorf("team red's spend by user is %+v: %v", spend.Rows, err)
	}
}
