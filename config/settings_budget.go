package config

import (
	"fmt"
	"strings"

	"agentfleet/protocol"
)

// teamBudgetsKey holds each team's daily_usd and monthly_usd, by team.
const teamBudgetsKey = "budget.teams"

// setBudget returns the apply of a budget's setting.
func (s *Settings) setBudget(id protocol.BudgetID, source string) func(string) error {
	return func(text string) error {
		setting := protocol.BudgetSetting{Lift: strings.EqualFold(text, "none"), Source: source}
		if !setting.Lift {
			amount, err := protocol.ParseMoney(text)
			if err != nil {
				return fmt.Errorf("is wrong: %w; the value none lifts the budget", err)
			}
			setting.Limit = &amount
		}
		s.Budgets[id] = setting
		return nil
	}
}

// addTeamBudgets reads one file's setting. A budget that an earlier file has set stays as it is.
func (s *Settings) addTeamBudgets(teams value) {
	seen := map[string]bool{}
	for _, entry := range teams.entries() {
		team, err := protocol.ParseTeam(entry.name)
		if err != nil {
			entry.refuse("%v", err)
			continue
		}
		if seen[team] {
			entry.refuse("the team %s is given twice; letter case does not count in a team's name", team)
		}
		seen[team] = true
		written := entry.record(shapeOf("daily_usd", "monthly_usd"))
		for _, period := range []protocol.Period{protocol.Daily, protocol.Monthly} {
			id, amount := protocol.BudgetID{Team: team, Period: period}, written.get(string(period)+"_usd")
			text := amount.word()
			if _, set := s.Budgets[id]; set || text.Value == "" {
				continue
			}
			if err := s.setBudget(id, settingOrigin{at: text.Position, name: id.Setting()}.String())(text.Value); err != nil {
				amount.refuse("%s %v", id.Setting(), err)
			}
		}
	}
}
