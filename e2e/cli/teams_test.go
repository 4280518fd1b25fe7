package cli_test

import (
	"fmt"
	"strings"
	"testing"

	"agentfleet/e2e/rig"
	"agentfleet/protocol"
	"agentfleet/worker/model/modeltest"
)

func TestTwoTeamsOnTwoDispatchersNeitherSeeSteerNorStarveEachOther(t *testing.T) {
	t.Parallel()
	redis := rig.StartRedis(t, rig.RedisOptions{})
	fleet := onServers(newWorkspace(t, 40), redis).with("AGENTFLEET_TOKEN=shared-token")
	// A call costs half a cent.
	fleet.model.SetScript(func(modeltest.Request) modeltest.Answer { return modeltest.Answer{Usage: protocol.Usage{Output: 1000}} })
	fleet.write("agentfleet.yaml", "budget: {daily_usd: 0.25, teams: {red: {daily_usd: 0.1}}}")
	processes := []*rig.Process{fleet.serve("dispatcher"), fleet.serve("dispatcher")}
	fleet.serve("worker")
	at := func(dispatcher int, token string) workspace {
		return fleet.with("AGENTFLEET_SERVER="+urlInLog.FindStringSubmatch(processes[dispatcher].Output())[1], "AGENTFLEET_TOKEN="+token)
	}
	admin := at(0, "shared-token")
	anasToken := parse[protocol.NewToken](admin.run(0, "token create ana --role member --team Red --json")).Token
	bensToken := strings.TrimSpace(admin.run(0, "token create ben --role approver --team blue --expires 30d").says("not shown again").stdout)
	ana, ben := at(0, anasToken), at(1, bensToken)

	// Team red asks for more than the fleet's whole day, through both dispatchers at once.
	greedy := at(1, anasToken).start("batch run helper --tickets tickets.jsonl")
	red := ana.run(3, "batch run helper --tickets tickets.jsonl --json").says("daily budget of team red").batch()
	ana.exits(greedy, 3)
	if bill := fleet.model.Bill(); bill == 0 || bill > protocol.Dollar/10 {
		t.Errorf("team red was billed %s under its budget of $0.10", bill)
	}
	redsBill := fleet.model.Bill()
	blue := ben.run(0, "batch run helper --tickets tickets.jsonl --limit 5 --changed --json").batch()
	wantEqual(t, "team blue's batch", fmt.Sprint(blue.Owner, blue.Counts.Completed, blue.Reused), "{ben blue} 5 0")

	ben.run(2, "batch cancel "+red.ID).says("there is no batch")
	wantEqual(t, "team blue's batches", len(parse[[]protocol.BatchView](ben.run(0, "batch list --json"))), 1)
	ownSpend := parse[protocol.SpendReport](ben.run(0, "spend --by team --json"))
	wantEqual(t, "what team blue sees spent", fmt.Sprint(len(ownSpend.Rows), ownSpend.Total.Cost, ownSpend.Budgets, ownSpend.TeamBudgets),
		fmt.Sprint(1, blue.Cost, protocol.PeriodBudgets{}, " map[]"))
	admin.run(0, "spend --by user").prints("ana", "ben", fmt.Sprintf("%s of the $0.10 daily budget of team red", redsBill))
	ana.run(2, "batch apply --yes "+red.ID).says("needs the approver role")
	raised := ana.run(3, "batch resume --max-cost 20 --json "+red.ID).batch()
	wantEqual(t, "who raised the cap", raised.CapChanges[0].By, "ana")

	admin.run(0, "batch show "+red.ID).prints("by ana for team red", "$10.00 changed to $20.00 by ana")
	admin.run(0, "batch list").prints("ana (red)", "ben (blue)")

	// A revoked token stops a command that is following work on the other dispatcher.
	release := fleet.holdAfter(len(fleet.model.Requests()))
	defer release()
	following := ben.start("agent run helper Hello")
	startedID(following)
	admin.run(0, "token revoke ben")
	ben.exits(following, 2).says("has been revoked")

	stored := redis.Do("EVAL", `local all = "" for _, key in ipairs(redis.call("KEYS", "*token*")) do
		all = all .. table.concat(redis.call("HGETALL", key), " ") end return all`, 0)
	if logs := processes[0].Output() + processes[1].Output(); !strings.Contains(stored, "ana") || strings.Contains(stored+logs, protocol.TokenPrefix) {
		t.Errorf("want ana's record and no token's text in the store and the logs:\n%s\n%s", stored, logs)
	}
}

func TestAPersonsTokenCountsInTheWorkspaceToo(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, 1)
	if alone := w.run(0, "batch run helper --tickets tickets.jsonl --json").stdout; strings.Contains(alone, `"user"`) || strings.Contains(alone, `"team"`) {
		t.Errorf("one person alone is shown a user or a team: %s", alone)
	}
	viewer := w.with("AGENTFLEET_TOKEN=" + strings.TrimSpace(w.run(0, "token create vic --role viewer --team shop").stdout))
	viewer.run(2, "batch run helper --tickets tickets.jsonl").says("needs the member role, and vic has the viewer role")
	viewer.run(0, "batch list").says("No batches")
	viewer.with("AGENTFLEET_TOKEN='"+protocol.TokenPrefix+strings.Repeat("A", 26)+"'").run(2, "token list").says("is mistyped")
	viewer.run(2, "serve --listen 127.0.0.1:0").says("could not be revoked")
}
