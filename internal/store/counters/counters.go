// Package counters stores the fleet's Prometheus counters and histograms. Each is raised by the transaction that it
// counts. So an event counts once, however often its transaction is sent, and whichever process dies after it.
package counters

import (
	"encoding/json"
	"slices"
	"strconv"
	"time"

	"agentfleet/internal/store/engine"
	"agentfleet/internal/store/txn"
	"agentfleet/internal/telemetry"
	"agentfleet/protocol"
)

// key is a hash of the counters. Each field is a JSON array of a metric's name and its labels.
const key = "metrics"

// Query reads all counters. Decode takes the answer.
var Query = engine.Hash{Key: key}

// Decode adds the stored counters to a scrape.
func Decode(answer engine.Answer, scrape telemetry.Scrape) {
	stored := txn.FieldsOf(answer)
	for field := range stored.Values {
		var name []string
		if json.Unmarshal([]byte(field), &name) == nil && len(name) > 0 {
			scrape.AddStored(name, stored.Int(field))
		}
	}
}

// Add raises a counter.
func Add(c *txn.Change, metric *telemetry.Metric, by int64, labels ...string) {
	if by != 0 {
		c.Count(key, txn.Encode(c, append([]string{metric.Name}, labels...)), by)
	}
}

// Observe adds a duration to a histogram.
func Observe(c *txn.Change, metric *telemetry.Metric, took time.Duration, labels ...string) {
	took = max(took, 0)
	Add(c, metric, 1, append(slices.Clip(labels), metric.BucketPart(took))...)
	Add(c, metric, took.Milliseconds(), append(slices.Clip(labels), telemetry.SumPart)...)
}

// Runs counts runs of one pipeline and status.
func Runs(c *txn.Change, metric *telemetry.Metric, origin protocol.Origin, status protocol.Status, runs int64) {
	Add(c, metric, runs, origin.Pipeline, strconv.FormatBool(origin.DryRun), string(status))
}

// Call counts a settled model call, with its tokens and cost.
func Call(c *txn.Change, call protocol.Call, outcome string) {
	Add(c, telemetry.Calls, 1, call.Model, outcome)
	if outcome == telemetry.CallAnswered {
		Observe(c, telemetry.CallDuration, time.Duration(call.DurationMS)*time.Millisecond, call.Model)
	}
	for i, tokens := range []int64{call.Input, call.CacheRead, call.CacheWrite, call.Output} {
		Add(c, telemetry.Tokens, tokens, call.Model, call.Agent, telemetry.Tokens.Last[i])
	}
	Add(c, telemetry.Cost, int64(call.Cost), call.Model, call.Agent)
	if call.Estimated {
		Add(c, telemetry.EstimatedCost, int64(call.Cost), call.Model)
	}
}

// ToolUse counts a use of a tool. A refused use is not labelled with the tool's name, since a model may have made that up.
func ToolUse(c *txn.Change, run protocol.Run, use protocol.ToolUse) {
	switch {
	case run.DryRun:
	case use.Outcome == protocol.ToolRefused:
		Add(c, telemetry.ToolRefusals, 1)
	case slices.Contains(telemetry.ToolCalls.Last, string(use.Outcome)):
		Add(c, telemetry.ToolCalls, 1, use.Tool, string(use.Outcome))
		if use.Outcome == protocol.ToolSucceeded || use.Outcome == protocol.ToolFailed {
			Observe(c, telemetry.ToolDuration, time.Duration(use.DurationMS)*time.Millisecond, use.Tool)
		}
	}
}
