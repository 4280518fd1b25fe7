package ledger

import (
	"context"

	"agentfleet/internal/policy/budget"
	"agentfleet/internal/store/engine"
	"agentfleet/internal/store/txn"
	"agentfleet/protocol"
)

// A history has these counters beside those of calls, input and output.
const (
	boundCounter = "input_bound"
	peakCounter  = "peak_output_tokens"
)

// HistoryKey is the hash of the budget.History of an agent on a model.
func HistoryKey(model, agent string) string { return "history:" + model + ":" + agent }

// History returns what each of a snapshot's agents has used so far on its model, by agent.
func History(ctx context.Context, db *txn.DB, snapshot *protocol.Snapshot) (map[string]budget.History, error) {
	histories := map[string]budget.History{}
	for name, agent := range snapshot.Agents {
		f, _, err := db.Hash(ctx, HistoryKey(agent.Model.Name(), name))
		if err != nil {
			return nil, err
		}
		histories[name] = DecodeHistory(f)
	}
	return histories, nil
}

// DecodeHistory reads the hash at a HistoryKey.
func DecodeHistory(f *txn.Fields) budget.History {
	return budget.History{
		Calls: f.Int(callsCounter), Prompt: f.Int(inputCounter), InputBound: f.Int(boundCounter),
		Output: f.Int(outputCounter), PeakOutput: f.Int(peakCounter),
	}
}

// Learn adds an answered call to its agent's history.
func Learn(c *txn.Change, call protocol.Call) {
	if call.Estimated {
		return
	}
	// The worst case bounds what is learned, so that one wrong count does not spoil every later estimate.
	key, output := HistoryKey(call.Model, call.Agent), min(call.Output, call.OutputLimit)
	c.Count(key, callsCounter, 1)
	c.Count(key, inputCounter, min(call.Prompt(), call.InputBound))
	c.Count(key, boundCounter, call.InputBound)
	c.Count(key, outputCounter, output)
	c.Write(engine.Raise{Key: key, Field: peakCounter, To: output})
}
