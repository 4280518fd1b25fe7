package terminal

import (
	"cmp"
	"encoding/csv"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"agentfleet/internal/text/sanitize"
	"agentfleet/protocol"
)

// Spend prints totals as a table, and then the budgets.
func (s Screen) Spend(report protocol.SpendReport) {
	t := newTable(strings.ToUpper(string(report.By)), "CALLS", "INPUT", "CACHE READ", "CACHE WRITE", "OUTPUT", "COST", "OF IT ESTIMATED").
		alignRight(1, 2, 3, 4, 5, 6, 7)
	add := func(name string, sum protocol.Spend) {
		t.add(name, integer(sum.Calls), integer(sum.Input), nonZero(sum.CacheRead), nonZero(sum.CacheWrite), integer(sum.Output),
			sum.Cost.String(), onlyIf(sum.EstimatedCost > 0, sum.EstimatedCost.String()))
	}
	for _, row := range report.Rows {
		add(cmp.Or(row.Name, "(none)"), row.Spend)
	}
	add("total", report.Total)
	t.print(s)
	if report.Budgets != (protocol.PeriodBudgets{}) || len(report.TeamBudgets) > 0 {
		s.Say("")
	}
	s.budgets("", report.Budgets)
	for _, team := range slices.Sorted(maps.Keys(report.TeamBudgets)) {
		s.budgets(team, report.TeamBudgets[team])
	}
}

func (s Screen) budgets(team string, budgets protocol.PeriodBudgets) {
	say := func(when string, period protocol.Period, budget *protocol.BudgetInForce) {
		if id := (protocol.BudgetID{Team: team, Period: period}); budget != nil {
			s.Say("%s: %s of the %s %s, set by %s.%s", when, budget.Spent, budget.Limit, sanitize.Line(id.Name(), 0), sanitize.Line(budget.SetBy, 0),
				onlyIf(budget.Held > 0, " Another "+budget.Held.String()+" is held for calls that are not settled yet."))
		}
	}
	say("Today", protocol.Daily, budgets.Daily)
	say("This month", protocol.Monthly, budgets.Monthly)
}

// Calls prints the ledger's lines as a table.
func (s Screen) Calls(calls iter.Seq[protocol.Call]) {
	t := newTable("AT (UTC)", "RUN", "BY", "STEP", "MODEL", "TIER", "IN", "OUT", "COST", "NOTE").alignRight(6, 7, 8)
	printRows(s, t, calls, func(c protocol.Call) []string {
		return []string{
			c.At.UTC().Format(time.DateTime), c.Run, owner(c.Owner), c.Step, c.Model, string(c.Tier),
			integer(c.Prompt()), integer(c.Output), c.Cost.String(), callNote(c),
		}
	})
}

// SpendCSV writes totals for a spreadsheet. It has no total row, so that a column can be summed.
func (s Screen) SpendCSV(report protocol.SpendReport) error {
	rows := [][]string{{
		string(report.By), "calls", "input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens",
		"cost_usd", "estimated_cost_usd",
	}}
	for _, r := range report.Rows {
		rows = append(rows, []string{
			cell(r.Name), integer(r.Calls), integer(r.Input), integer(r.CacheRead), integer(r.CacheWrite), integer(r.Output),
			r.Cost.Decimal(), r.EstimatedCost.Decimal(),
		})
	}
	return csv.NewWriter(s).WriteAll(rows)
}

// CallsCSV writes the ledger's lines for a spreadsheet.
func (s Screen) CallsCSV(calls iter.Seq[protocol.Call]) error {
	// The writer keeps its first error for the end.
	out := csv.NewWriter(s)
	_ = out.Write([]string{
		"at", "batch", "run", "step", "project", "agent", "model",
		"input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens",
		"input_price", "cache_read_price", "cache_write_price", "output_price",
		"cost_usd", "estimated", "duration_ms", "request_id", "error", "pipeline", "team", "user", "tier",
	})
	for c := range calls {
		_ = out.Write([]string{
			c.At.UTC().Format(time.RFC3339), cell(c.Batch), cell(c.Run), cell(c.Step), cell(c.Project), cell(c.Agent), cell(c.Model),
			integer(c.Input), integer(c.CacheRead), integer(c.CacheWrite), integer(c.Output),
			c.Rates.Input.Decimal(), c.Rates.CacheRead.Decimal(), c.Rates.CacheWrite.Decimal(), c.Rates.Output.Decimal(),
			c.Cost.Decimal(), strconv.FormatBool(c.Estimated), integer(c.DurationMS), cell(c.RequestID), cell(c.Error),
			cell(c.Pipeline), cell(c.Team), cell(c.User), cell(string(c.Tier)),
		})
	}
	out.Flush()
	return out.Error()
}

func integer(n int64) string { return strconv.FormatInt(n, 10) }

func cell(text string) string { return sanitize.Cell(sanitize.Line(text, 0)) }
