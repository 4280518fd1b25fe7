package cli_test

import (
	"testing"

	"agentfleet/e2e/rig"
	"agentfleet/protocol"
)

const (
	dailyBudget = "AGENTFLEET_BUDGET_DAILY_USD="
	budgetScan  = "batch run helper --tickets tickets.jsonl"
)

func TestALaptopKeepsItsBudgetUntilItIsLifted(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, 1)
	w.with(dailyBudget + "0").serve("serve").Kill()
	id := idPattern.FindString(w.run(3, budgetScan).says("comes from AGENTFLEET_BUDGET_DAILY_USD (serve on ", "or to none").stderr)
	w.with(dailyBudget+"9").run(0, "spend").prints("$0.00 of the $0.00 daily budget")
	w.with(dailyBudget+"3").run(0, "batch resume", id)
	w.run(0, "spend").prints("of the $3.00 daily budget")

	w.exits(w.with(dailyBudget+"none").start(budgetScan), 0).says("the daily budget is lifted", "was=$3.00")
	wantEqual(t, "budgets", parse[protocol.SpendReport](w.run(0, "spend --json")).Budgets, protocol.PeriodBudgets{})
}

func TestAFleetKeepsItsBudgetThroughRestarts(t *testing.T) {
	t.Parallel()
	redis := rig.StartRedis(t, rig.RedisOptions{})
	w := onServers(newWorkspace(t, 1), redis).with("AGENTFLEET_TOKEN=shared-token")
	budgeted := w.with(dailyBudget + "0").serve("dispatcher")
	silent := w.serve("serve")
	user := w.with("AGENTFLEET_SERVER=" + urlInLog.FindStringSubmatch(silent.Output())[1])
	redis.Do("FLUSHALL")
	id := idPattern.FindString(user.run(3, budgetScan).says("$0.00 daily budget", "(dispatcher on ").stderr)
	budgeted.Term()
	w.exits(budgeted, 0)
	user.run(3, "batch resume", id)
	w.wantCalls(0)

	w.with(dailyBudget + "3").serve("dispatcher")
	w.with(dailyBudget + "none").serve("dispatcher").AwaitOutput("another dispatcher has a lower budget")
	user.run(0, "batch resume", id)
	user.run(0, "spend").prints("of the $3.00 daily budget")
}
