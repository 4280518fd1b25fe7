// Package ledger stores every model call, the sums of each day's calls, and each agent's usual use of tokens.
package ledger

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"agentfleet/internal/store/accounts"
	"agentfleet/internal/store/engine"
	"agentfleet/internal/store/txn"
	"agentfleet/protocol"
)

// daysKey is a sorted set of the days with spend, and keptDaysKey of the days whose calls are still kept.
const (
	daysKey     = "days"
	keptDaysKey = "ledgers"
)

// callsKey is a list of a day's protocol.Call, and totalsKey is a hash of their sums. A team's calls are also in its
// own part of the list.
func callsKey(day string) string  { return "ledger:" + day }
func totalsKey(day string) string { return "totals:" + day }

// The counters of a protocol.Spend, which follow a prefix.
const (
	callsCounter      = "calls"
	inputCounter      = "input_tokens"
	cacheReadCounter  = "cache_read_tokens"
	cacheWriteCounter = "cache_write_tokens"
	outputCounter     = "output_tokens"
	costCounter       = "cost"
	estimatedCounter  = "estimated_cost"
)

// Total is the spend of one day's calls that share all of its other fields.
type Total struct {
	Day                          string
	Batch, Project, Agent, Model string
	// Pipeline is empty in the totals of format 1.
	Pipeline string
	protocol.Owner
	protocol.Spend
}

// totalNames, as JSON, is the prefix of a Total's counters. Format 1 has only the first four.
type totalNames [7]string

// Enter files a call under the day of its hold, so that the ledger agrees with the daily budget.
func Enter(c *txn.Change, call protocol.Call) {
	day, midnight := accounts.Day(call.At), call.At.Truncate(24*time.Hour)
	for _, team := range slices.Compact([]string{"", call.Team}) {
		c.Write(engine.Append{Key: txn.TeamKey(callsKey(day), team), Item: txn.Encode(c, call)})
		c.Count(txn.TeamKey(accounts.PeriodKey(day), team), callsCounter, 1)
	}
	CountSpend(c, totalsKey(day), txn.Encode(c, totalNames{call.Batch, call.Project, call.Agent, call.Model, call.Pipeline, call.Team, call.User}), call)
	c.Index(daysKey, day, midnight)
	c.Index(keptDaysKey, day, midnight)
}

// CountSpend adds a call to the counters with a prefix in a hash.
func CountSpend(c *txn.Change, key, prefix string, call protocol.Call) {
	c.Count(key, prefix+callsCounter, 1)
	c.Count(key, prefix+inputCounter, call.Input)
	c.Count(key, prefix+cacheReadCounter, call.CacheRead)
	c.Count(key, prefix+cacheWriteCounter, call.CacheWrite)
	c.Count(key, prefix+outputCounter, call.Output)
	c.Count(key, prefix+costCounter, int64(call.Cost))
	if call.Estimated {
		c.Count(key, prefix+estimatedCounter, int64(call.Cost))
	}
}

// Spend reads what CountSpend has counted.
func Spend(f *txn.Fields, prefix string) protocol.Spend {
	return protocol.Spend{
		Calls: f.Int(prefix + callsCounter),
		Usage: protocol.Usage{
			Input: f.Int(prefix + inputCounter), CacheRead: f.Int(prefix + cacheReadCounter),
			CacheWrite: f.Int(prefix + cacheWriteCounter), Output: f.Int(prefix + outputCounter),
		},
		Cost: f.Money(prefix + costCounter), EstimatedCost: f.Money(prefix + estimatedCounter),
	}
}

// listDays lists an index's days from one to another, both included. An empty day leaves that end open.
func listDays(ctx context.Context, db *txn.DB, key, from, to string) ([]string, error) {
	days, err := db.Members(ctx, engine.Range{Key: key, Limit: txn.All})
	return slices.DeleteFunc(days, func(day string) bool { return day < from || to != "" && day > to }), err
}

// Totals returns the ledger's sums for a range of days. Retention never deletes them.
func Totals(ctx context.Context, db *txn.DB, from, to string) ([]Total, error) {
	days, err := listDays(ctx, db, daysKey, from, to)
	if err != nil {
		return nil, err
	}
	var totals []Total
	for _, day := range days {
		f, _, err := db.Hash(ctx, totalsKey(day))
		if err != nil {
			return nil, err
		}
		for name := range f.Values {
			prefix, found := strings.CutSuffix(name, callsCounter)
			if !found {
				continue
			}
			var names totalNames
			if err := json.Unmarshal([]byte(prefix), &names); err != nil {
				return nil, fmt.Errorf("the stored totals of %s are damaged: %w", day, err)
			}
			totals = append(totals, Total{
				Day: day, Batch: names[0], Project: names[1], Agent: names[2], Model: names[3], Pipeline: names[4],
				Owner: protocol.Owner{Team: names[5], User: names[6]}, Spend: Spend(f, prefix),
			})
		}
	}
	return totals, nil
}

// Calls returns a page of a team's calls for a range of days, by day and then in order of settling.
func Calls(ctx context.Context, db *txn.DB, team, from, to string, page protocol.Page) ([]protocol.Call, error) {
	days, err := listDays(ctx, db, keptDaysKey, from, to)
	if err != nil {
		return nil, err
	}
	var items []string
	for skip := page.Offset; len(days) > 0 && len(items) < page.Limit; days = days[1:] {
		reading, err := db.Read(ctx,
			engine.Hash{Key: txn.TeamKey(accounts.PeriodKey(days[0]), team), Fields: []string{callsCounter}},
			engine.List{Key: txn.TeamKey(callsKey(days[0]), team), Start: skip, Stop: skip + page.Limit - len(items) - 1})
		if err != nil {
			return nil, err
		}
		items = append(items, reading.Answers[1].Items...)
		skip = max(skip-int(txn.FieldsOf(reading.Answers[0]).Int(callsCounter)), 0)
	}
	return txn.DecodeList[protocol.Call](items)
}

// Expire deletes the calls of up to limit days that ended longer ago than retention, and returns how many days.
func Expire(ctx context.Context, db *txn.DB, retention time.Duration, limit int) (int, error) {
	old, err := db.Older(ctx, keptDaysKey, retention+24*time.Hour, limit)
	for _, day := range old {
		err = errors.Join(err, expireDay(ctx, db, day.Name))
	}
	return len(old), err
}

func expireDay(ctx context.Context, db *txn.DB, day string) error {
	totals, err := Totals(ctx, db, day, day)
	if err != nil {
		return err
	}
	teams := []string{""}
	for _, total := range totals {
		teams = append(teams, total.Team)
	}
	slices.Sort(teams)
	c := txn.NewChange(time.Time{})
	for _, team := range slices.Compact(teams) {
		c.Write(engine.Delete{Key: txn.TeamKey(callsKey(day), team)})
		c.Unset(txn.TeamKey(accounts.PeriodKey(day), team), callsCounter)
	}
	c.Remove(keptDaysKey, day)
	return db.Commit(ctx, c)
}
