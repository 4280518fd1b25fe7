package estimate_test

import (
	"strings"
	"testing"

	"agentfleet/protocol"
)

func TestAttachedAgentsAreEstimated(t *testing.T) {
	e := estimator(t, `
budget: {max_cost_usd: 0.15}
steps: [{name: a, agent: cheap}, {name: b, agent: cheap}, {name: c, agent: cheap, when: {value: "${input}", equals: never}}]
attach:
  - {agent: cheap, timing: after_each}
  - {agent: dear, mode: parallel}
  - {agent: cheap, mode: autonomous}
  - {agent: dear, timing: before_each}
`)
	for name, test := range map[string]struct {
		attached []int
		high     protocol.Money
	}{
		"none":                                {nil, 2 * cent},
		"a hook at each round that runs":      {[]int{1}, 4 * cent},
		"only a parallel agent passes budget": {[]int{2, 4}, 25 * cent},
		"every turn of an autonomous agent":   {[]int{1, 3}, 10 * cent},
	} {
		if got := e.Run("text", nil, test.attached...).High; got != test.high {
			t.Errorf("%s: at most %s, want %s", name, got, test.high)
		}
	}
}

func TestContextAndSkillsAreEstimated(t *testing.T) {
	e := estimator(t, "steps: [{name: a, agent: reader}]\nattach: [{agent: cheap, timing: before_all, inject: true}]")
	plain := e.Run("text", nil).High
	// A thousand tokens cost the reader a dollar.
	if added := e.Run("text", nil, 1).High - plain; added < protocol.Dollar {
		t.Errorf("an injected output adds %s", added)
	}
	e.Snapshot.Library = &protocol.Library{Skills: []protocol.Skill{{Name: "s", Triggers: []string{"text"}, Text: strings.Repeat("x", 2000)}}}
	if added, unmatched := e.Run("text", nil).High-plain, e.Run("else", nil).High-plain; added < protocol.Dollar || unmatched != 0 {
		t.Errorf("a skill adds %s where it matches and %s where it does not", added, unmatched)
	}
}
