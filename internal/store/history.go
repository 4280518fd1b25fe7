package store

import (
	"context"

	"agentfleet/internal/policy/budget"
	"agentfleet/internal/store/engine"
	"agentfleet/protocol"
)

// History returns what each of a snapshot's agents has used so far on its model, by agent.
func (s *Store) History(ctx context.Context, snapshot *protocol.Snapshot) (map[string]budget.History, error) {
	histories := map[string]budget.History{}
	for name, agent := range snapshot.Agents {
		f, _, err := s.readHash(ctx, historyKey(agent.Model.Name(), name))
		if err != nil {
			return nil, err
		}
		histories[name] = decodeHistory(f)
	}
	return histories, nil
}

func decodeHistory(f *fields) budget.History {
	return budget.History{
		Calls: f.int(callsCounter), Prompt: f.int(inputCounter), InputBound: f.int(boundCounter),
		Output: f.int(outputCounter), PeakOutput: f.int(peakCounter),
	}
}

// learn adds an answered call to its agent's history.
func (c *change) learn(call protocol.Call) {
	if call.Estimated {
		return
	}
	// The worst case bounds what is learned, so that one wrong count does not spoil every later estimate.
	key, output := historyKey(call.Model, call.Agent), min(call.Output, call.OutputLimit)
	c.count(key, callsCounter, 1)
	c.count(key, inputCounter, min(call.Prompt(), call.InputBound))
	c.count(key, boundCounter, call.InputBound)
	c.count(key, outputCounter, output)
	c.write(engine.Raise{Key: key, Field: peakCounter, To: output})
}
