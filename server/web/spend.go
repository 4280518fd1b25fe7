package web

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"agentfleet/internal/text/humanize"
	"agentfleet/protocol"
)

type spendPage struct {
	protocol.SpendReport
	// Team is set for someone who sees only one. Budgets are then that team's.
	Team                string
	Rows                []spendRow
	Periods, Dimensions []choice
	Days                int
	Today, Month        protocol.Money
	Chart               dayChart
	Pager               pager
}

// spendRow is shown as its Batch if it has one, and otherwise as its Label.
type spendRow struct {
	protocol.SpendRow
	Label, Note string
	Batch       *protocol.BatchView
}

// unnamedRows say what the calls are that have no name in a dimension.
var unnamedRows = map[protocol.Dimension]spendRow{
	protocol.ByBatch:    {Label: "Chats and single runs", Note: "The view by pipeline tells them apart."},
	protocol.ByProject:  {Label: "Outside any project", Note: "Chats, overviews, runs on plain text, and tickets whose export names no project."},
	protocol.ByPipeline: {Label: "Earlier work", Note: "Its pipeline was not recorded."},
	protocol.ByTeam:     {Label: "Work without a team", Note: "An admin, a trigger or the fleet’s shared token started it."},
	protocol.ByUser:     {Label: "The fleet’s shared token", Note: "It names nobody."},
}

func (v *visit) spendRow(by protocol.Dimension, sum protocol.SpendRow) (spendRow, error) {
	row := spendRow{Label: sum.Name}
	switch trigger, isTrigger := strings.CutPrefix(sum.Name, protocol.TriggerUser); {
	case sum.Name == "":
		row = unnamedRows[by]
	case by == protocol.ByUser && isTrigger:
		row = spendRow{Label: trigger, Note: "A trigger, which starts work by itself."}
	case by == protocol.ByBatch:
		batch, err := v.site.Service.GetBatch(v.Context(), v.who, sum.Name)
		if row.Batch = &batch; protocol.IsRefusal(err, protocol.NotFound) {
			row = spendRow{Label: "A batch that is no longer kept", Note: sum.Name}
		} else if err != nil {
			return row, err
		}
	}
	row.SpendRow = sum
	return row, nil
}

// dayChart is in percentages, so that it fills any width with its text unscaled.
type dayChart struct {
	Top, Middle protocol.Money
	Columns     []dayColumn
}

type dayColumn struct {
	Day                 time.Time
	Cost                protocol.Money
	X, Y, Width, Height float64
	Labelled            bool
}

func (v *visit) spend() error {
	periods := []int{7, 30, 90, 365}
	page := spendPage{Days: 30, Team: v.who.Scope()}
	if days, _ := strconv.Atoi(v.FormValue("days")); slices.Contains(periods, days) {
		page.Days = days
	}
	today := time.Now().UTC()
	first := today.AddDate(0, 0, 1-page.Days)
	daily, err := v.site.Service.Spend(v.Context(), v.who, protocol.SpendQuery{From: first.AddDate(0, 0, -31).Format(time.DateOnly), By: protocol.ByDay})
	if err != nil {
		return err
	}
	costs := map[string]protocol.Money{}
	for _, row := range daily.Rows {
		if costs[row.Name] = row.Cost; strings.HasPrefix(row.Name, today.Format("2006-01")) {
			page.Month += row.Cost
		}
	}
	page.Today, page.Chart = costs[today.Format(time.DateOnly)], chartDays(first, page.Days, costs)
	query := protocol.SpendQuery{From: first.Format(time.DateOnly), By: protocol.ByPipeline}
	if by := protocol.Dimension(v.FormValue("by")); slices.Contains(protocol.Dimensions(), by) {
		query.By = by
	}
	if page.SpendReport, err = v.site.Service.Spend(v.Context(), v.who, query); err != nil {
		return err
	}
	if page.Team != "" {
		page.Budgets = page.TeamBudgets[page.Team]
	}
	sums := page.SpendReport.Rows
	sums, page.Pager = paged(v, sums[min(v.page().Offset, len(sums)):])
	page.Rows = make([]spendRow, len(sums))
	for i, sum := range sums {
		if page.Rows[i], err = v.spendRow(page.By, sum); err != nil {
			return err
		}
	}
	for _, days := range periods {
		page.Periods = append(page.Periods, choice{Label: humanize.Count(days, "day"), Link: v.with("days", strconv.Itoa(days)), Current: days == page.Days})
	}
	for _, by := range protocol.Dimensions() {
		if by == protocol.ByTeam && page.Team != "" || (by == protocol.ByTeam || by == protocol.ByUser) && !page.HasTeams {
			continue
		}
		page.Dimensions = append(page.Dimensions, choice{Label: string(by), Link: v.with("by", string(by)) + "#totals", Current: by == page.By})
	}
	return v.render(frame{Template: "spend", Title: "Spend", Section: "spend"}, page)
}

func chartDays(first time.Time, days int, costs map[string]protocol.Money) (chart dayChart) {
	const labels = 4
	pitch, most := 100/float64(days), protocol.Money(0)
	for i := range days {
		day := first.AddDate(0, 0, i)
		cost := costs[day.Format(time.DateOnly)]
		most = max(most, cost)
		chart.Columns = append(chart.Columns, dayColumn{
			Day: day, Cost: cost, X: (float64(i) + 0.15) * pitch, Width: 0.7 * pitch, Labelled: i%((days+labels-1)/labels) == 0,
		})
	}
	// The axis ends at an even number with one significant digit, so that its middle is round too.
	unit := 2 * math.Pow10(int(math.Log10(float64(cmp.Or(most, protocol.Dollar)))))
	chart.Top = protocol.Money(unit * max(math.Ceil(float64(most)/unit), 1))
	chart.Middle = chart.Top / 2
	for i := range chart.Columns {
		c := &chart.Columns[i]
		c.Height = percent(c.Cost, chart.Top)
		c.Y = 100 - c.Height
	}
	return chart
}
