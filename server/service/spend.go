package service

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"agentfleet/internal/store/accounts"
	"agentfleet/internal/store/ledger"
	"agentfleet/protocol"
)

// Spend totals the ledger, and gives the budgets that are in force.
func (s *Service) Spend(ctx context.Context, who Principal, query protocol.SpendQuery) (protocol.SpendReport, error) {
	if err := who.Require(protocol.Viewer); err != nil {
		return protocol.SpendReport{}, err
	}
	report := protocol.SpendReport{From: query.From, To: query.To, By: cmp.Or(query.By, protocol.ByModel), Rows: []protocol.SpendRow{}}
	if !slices.Contains(protocol.Dimensions(), report.By) {
		return report, protocol.Refuse(protocol.Invalid, "spend is totalled by one of %v, not %.40q", protocol.Dimensions(), query.By)
	}
	if err := checkDays(query); err != nil {
		return report, err
	}
	totals, err := ledger.Totals(ctx, s.store.DB, query.From, query.To)
	if err != nil {
		return report, err
	}
	totals = slices.DeleteFunc(totals, func(total ledger.Total) bool { return !who.Sees(total.Team) })
	if err = s.addBudgets(ctx, who, &report); err == nil && report.By == protocol.ByPipeline {
		err = s.namePipelines(ctx, totals)
	}
	if err != nil {
		return report, err
	}
	rowOf := map[string]int{}
	for _, total := range totals {
		name := nameIn(report.By, total)
		if _, seen := rowOf[name]; !seen {
			rowOf[name] = len(report.Rows)
			report.Rows = append(report.Rows, protocol.SpendRow{Name: name})
		}
		report.Rows[rowOf[name]].Add(total.Spend)
		report.Total.Add(total.Spend)
		report.HasTeams = report.HasTeams || total.Team != "" || total.User != "" && !strings.HasPrefix(total.User, protocol.TriggerUser)
	}
	if report.By != protocol.ByDay {
		slices.SortFunc(report.Rows, func(a, b protocol.SpendRow) int {
			return cmp.Or(cmp.Compare(b.Cost, a.Cost), cmp.Compare(a.Name, b.Name))
		})
	}
	return report, nil
}

func (s *Service) addBudgets(ctx context.Context, who Principal, report *protocol.SpendReport) error {
	budgets, err := accounts.Budgets(ctx, s.store.DB)
	report.TeamBudgets = map[string]protocol.PeriodBudgets{}
	for id := range budgets {
		switch {
		case !who.Sees(id.Team):
		case id.Team == "":
			report.Budgets = budgets.Of("")
		default:
			report.TeamBudgets[id.Team] = budgets.Of(id.Team)
		}
	}
	return err
}

// namePipelines gives the totals of format 1 the pipelines of their batches, where retention has kept those.
func (s *Service) namePipelines(ctx context.Context, totals []ledger.Total) error {
	known := map[string]string{}
	for i, total := range totals {
		if total.Pipeline != "" || total.Batch == "" {
			continue
		}
		if _, read := known[total.Batch]; !read {
			origin, err := s.store.Origin(ctx, total.Batch)
			if err != nil {
				return err
			}
			known[total.Batch] = origin.Pipeline
		}
		totals[i].Pipeline = known[total.Batch]
	}
	return nil
}

// Calls returns a page of the ledger's lines, oldest day first.
func (s *Service) Calls(ctx context.Context, who Principal, query protocol.SpendQuery, page protocol.Page) ([]protocol.Call, error) {
	if err := who.Require(protocol.Viewer); err != nil {
		return nil, err
	}
	if err := checkDays(query); err != nil {
		return nil, err
	}
	return ledger.Calls(ctx, s.store.DB, who.Scope(), query.From, query.To, page)
}

func nameIn(dimension protocol.Dimension, total ledger.Total) string {
	switch dimension {
	case protocol.ByBatch:
		return total.Batch
	case protocol.ByProject:
		return total.Project
	case protocol.ByAgent:
		return total.Agent
	case protocol.ByPipeline:
		return total.Pipeline
	case protocol.ByTeam:
		return total.Team
	case protocol.ByUser:
		return total.User
	case protocol.ByDay:
		return total.Day
	default:
		return total.Model
	}
}

func checkDays(query protocol.SpendQuery) error {
	for _, day := range []string{query.From, query.To} {
		if _, err := time.Parse(time.DateOnly, day); err != nil && day != "" {
			return protocol.Refuse(protocol.Invalid, "%.40q is not a day; write it as year-month-day, like 2026-12-01", day)
		}
	}
	if query.To != "" && query.From > query.To {
		return protocol.Refuse(protocol.Invalid, "the range starts on %s, after it ends on %s", query.From, query.To)
	}
	return nil
}
