package web_test

import (
	"testing"
	"time"

	"agentfleet/internal/store/accounts"
	"agentfleet/internal/store/ledger"
	"agentfleet/internal/store/txn"
	"agentfleet/protocol"
	"agentfleet/server/service"
)

func (b browser) spent(calls ...protocol.Call) {
	b.Helper()
	c := txn.NewChange(time.Now())
	for _, call := range calls {
		call.At = c.Now
		ledger.Enter(c, call)
	}
	check(b.TB, b.fleet.Store.DB.Commit(b.Context(), c))
}

// as signs in with a new token.
func (b browser) as(name string, role protocol.Role, team string) browser {
	b.Helper()
	created, err := b.config.Service.CreateToken(b.Context(), service.Process, protocol.TokenRequest{Name: name, Role: role, Team: team})
	check(b.TB, err)
	return b.signedIn(created.Token)
}

func TestSpendNamesWhatTheMoneyWentOn(t *testing.T) {
	b := newBrowser(t).signedIn(token)
	id := b.startBatch(batchForm("OPS-1,Plan,Open\n"))
	// The first call has no pipeline, like those of format 1.
	b.spent(protocol.Call{Batch: id, Cost: 3 * protocol.Dollar}, protocol.Call{Pipeline: "assistant", Cost: 2 * protocol.Dollar, Estimated: true},
		protocol.Call{Batch: "b-aaaaaaaa", Pipeline: "triage", Owner: protocol.Owner{User: "trigger:nightly"}, Cost: protocol.Dollar})
	b.get("/spend").has("sprint-scan", "assistant", "triage", "$2.00 of it a worst case").lacks("none", "Earlier work", "by=team", "by=user")
	b.get("/spend?by=batch").has(`href="/batches/`+id+`">sprint-scan<`, "export.csv", "Chats and single runs", "no longer kept").lacks("/batches/b-aaaaaaaa")
	b.get("/spend?by=project").has("Outside any project")
	b.get("/spend?by=nonsense").has("<th>Pipeline")
}

func TestSpendShowsATeamItsOwnMoneyAndAnAdminEveryTeams(t *testing.T) {
	b := newBrowser(t)
	_, err := accounts.NewBudgetSync(b.fleet.Store.DB, protocol.BudgetSettings{
		protocol.DailyBudget:                   {Limit: new(70 * protocol.Dollar)},
		{Team: "red", Period: protocol.Daily}:  {Limit: new(10 * protocol.Dollar)},
		{Team: "blue", Period: protocol.Daily}: {Limit: new(20 * protocol.Dollar)},
	}).Sync(t.Context())
	check(t, err)
	b.spent(protocol.Call{Owner: protocol.Owner{User: "ana", Team: "red"}, Cost: protocol.Dollar},
		protocol.Call{Owner: protocol.Owner{User: "ben", Team: "blue"}, Cost: 2 * protocol.Dollar})
	b.as("vic", protocol.Viewer, "red").get("/spend?by=user").has("vic · viewer in red", "ana", "$1.00", "of the $10.00 budget").
		lacks("ben", "blue", "$3.00", "$20.00", "$70.00")
	b.signedIn(token).get("/spend?by=team").has("$3.00", "of the $70.00 budget", "of the $10.00 budget", "of the $20.00 budget", "by=user")
}
