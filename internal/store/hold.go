package store

import (
	"cmp"
	"time"

	"agentfleet/internal/policy/budget"
	"agentfleet/internal/store/accounts"
	"agentfleet/internal/store/ratelimit"
	"agentfleet/protocol"
)

// Hold is the record of a call in flight, complete enough for any process to settle it.
type Hold struct {
	// Call is what the ledger gets if the reply is lost.
	Call     protocol.Call      `json:"call"`
	Accounts []accounts.Account `json:"accounts"`
	Endpoint string             `json:"endpoint,omitempty"`
	// Tokens were counted against the model's rate limit, in Bucket.
	Tokens int64               `json:"tokens,omitempty"`
	Bucket int64               `json:"bucket,omitempty"`
	Limits protocol.RateLimits `json:"limits,omitzero"`
	// Misses is the model's budget.Traffic.Misses before the call.
	Misses int `json:"misses,omitempty"`
	// Pilot marks a call that goes the usual way, and alone, before a batch sends its first provider batch. A provider
	// checks a batch's requests only at the end, so a wrong key or definition would otherwise show hours later.
	Pilot bool `json:"pilot,omitempty"`
	// Flex is copied from the Reservation.
	Flex bool `json:"flex,omitempty"`
	// Patience is how long the call may take. It is zero for a batched call, and only a hold that has it is counted in callsField.
	Patience time.Duration `json:"patience,omitempty"`
	// OnlyRun says that the work has no other run that does this step.
	OnlyRun bool `json:"only_run,omitempty"`
	// SchemaRefused says that an earlier call of the step had Settlement.SchemaRefused.
	SchemaRefused bool `json:"schema_refused,omitempty"`
}

func (h Hold) work() string { return cmp.Or(h.Call.Batch, h.Call.Run) }

func (h Hold) job() JobID { return JobID{Run: h.Call.Run, Step: h.Call.Step} }

// batched reports whether the call goes in a provider batch, which the model's rate limits do not count.
func (h Hold) batched() bool { return h.Call.Tier == protocol.TierBatch }

// endpoint is the model's name alone in a hold of format 1, which has no address.
func (h Hold) endpoint() string { return cmp.Or(h.Endpoint, h.Call.Model) }

// takeHold has a change hold what was decided against every account, under guards that repeat the decision's checks.
func (l *Lease) takeHold(c *change, room headroom, model protocol.Model, ask budget.Ask, decision budget.Decision) Hold {
	hold := Hold{
		Endpoint: ratelimit.Endpoint(model), Limits: model.Limits, Misses: room.traffic.Current.Misses(),
		Pilot: room.pilot, OnlyRun: room.onlyRun, SchemaRefused: room.schemaRefused,
	}
	hold.Call = protocol.Call{
		At: c.Now, Batch: l.Run.Batch, Run: l.Run.ID, Step: l.Task.Step, Project: l.Run.Project, Pipeline: l.Run.Pipeline, Owner: l.Run.Spender(),
		Agent: l.Task.Agent, Model: model.Name(), InputBound: ask.InputBound, OutputLimit: decision.OutputLimit,
		Rates: budget.WorstRates(ask.Price, ask.InputBound), Cost: decision.Hold, Estimated: true,
	}
	c.Replicated = true
	c.expectLifecycle(l.job.work, protocol.WorkRunning)
	for i, account := range room.accounts {
		balance := room.balances[i]
		account.Hold(c.Change, balance.Limit, decision.Hold)
		if ask.Lasting && balance.Shared && decision.Hold > 0 {
			account.ExpectAtMost(c.Change, balance.Spent+balance.MostHeld(decision.Hold, true))
		}
		hold.Accounts = append(hold.Accounts, accounts.Account{Key: account.Key, Prefix: account.Prefix})
	}
	return hold
}
