package store

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"agentfleet/internal/store/engine"
	"agentfleet/protocol"
)

// Total is the spend of one day's calls that share a batch, a project, an agent and a model.
type Total struct {
	Day                          string
	Batch, Project, Agent, Model string
	protocol.Spend
}

func dayOf(at time.Time) string { return at.UTC().Format(time.DateOnly) }

// enterInLedger files a call under the day of its hold, so that the ledger agrees with the daily budget.
func (c *change) enterInLedger(call protocol.Call) {
	day, midnight := dayOf(call.At), call.At.Truncate(24*time.Hour)
	c.write(engine.Append{Key: ledgerKey(day), Item: encode(c, call)})
	c.count(periodKey(day), callsCounter, 1)
	c.countSpend(totalsKey(day), encode(c, [...]string{call.Batch, call.Project, call.Agent, call.Model}), call)
	c.index(daysKey, day, midnight)
	c.index(ledgersKey, day, midnight)
}

func (c *change) countSpend(key, prefix string, call protocol.Call) {
	c.count(key, prefix+callsCounter, 1)
	c.count(key, prefix+inputCounter, call.Input)
	c.count(key, prefix+cacheReadCounter, call.CacheRead)
	c.count(key, prefix+cacheWriteCounter, call.CacheWrite)
	c.count(key, prefix+outputCounter, call.Output)
	c.count(key, prefix+costCounter, int64(call.Cost))
	if call.Estimated {
		c.count(key, prefix+estimatedCounter, int64(call.Cost))
	}
}

func (f *fields) spend(prefix string) protocol.Spend {
	return protocol.Spend{
		Calls: f.int(prefix + callsCounter),
		Usage: protocol.Usage{
			Input: f.int(prefix + inputCounter), CacheRead: f.int(prefix + cacheReadCounter),
			CacheWrite: f.int(prefix + cacheWriteCounter), Output: f.int(prefix + outputCounter),
		},
		Cost: f.money(prefix + costCounter), EstimatedCost: f.money(prefix + estimatedCounter),
	}
}

// days lists an index's days from one to another, both included. Empty leaves that end open.
func (s *Store) days(ctx context.Context, key, from, to string) ([]string, error) {
	days, err := s.readRange(ctx, engine.Range{Key: key, Limit: everything})
	return slices.DeleteFunc(days, func(day string) bool { return day < from || to != "" && day > to }), err
}

// Totals returns the ledger's sums for a range of days. They outlast retention.
func (s *Store) Totals(ctx context.Context, from, to string) ([]Total, error) {
	days, err := s.days(ctx, daysKey, from, to)
	if err != nil {
		return nil, err
	}
	var totals []Total
	for _, day := range days {
		f, _, err := s.readHash(ctx, totalsKey(day))
		if err != nil {
			return nil, err
		}
		for name := range f.values {
			prefix, found := strings.CutSuffix(name, callsCounter)
			if !found {
				continue
			}
			var names [4]string
			if err := json.Unmarshal([]byte(prefix), &names); err != nil {
				return nil, fmt.Errorf("the stored totals of %s are damaged: %w", day, err)
			}
			totals = append(totals, Total{
				Day: day, Batch: names[0], Project: names[1], Agent: names[2], Model: names[3], Spend: f.spend(prefix),
			})
		}
	}
	return totals, nil
}

// Calls returns a page of the ledger for a range of days, by day and then in order of settling.
func (s *Store) Calls(ctx context.Context, from, to string, page protocol.Page) ([]protocol.Call, error) {
	days, err := s.days(ctx, ledgersKey, from, to)
	if err != nil {
		return nil, err
	}
	var items []string
	for skip := page.Offset; len(days) > 0 && len(items) < page.Limit; days = days[1:] {
		reading, err := s.read(ctx,
			engine.Hash{Key: periodKey(days[0]), Fields: []string{callsCounter}},
			engine.List{Key: ledgerKey(days[0]), Start: skip, Stop: skip + page.Limit - len(items) - 1})
		if err != nil {
			return nil, err
		}
		items = append(items, reading.Answers[1].Items...)
		skip = max(skip-int(fieldsOf(reading.Answers[0]).int(callsCounter)), 0)
	}
	return decodeList[protocol.Call](items)
}
