package estimate_test

import (
	"strings"
	"testing"

	"agentfleet/protocol"
)

func TestTheLeastCapCoversTheFirstCall(t *testing.T) {
	t.Parallel()
	for pipeline, want := range map[string]protocol.Money{
		"steps: [{agent: cheap}, {agent: dear}]":                                       cent,
		"steps: [{parallel: [{agent: cheap}, {agent: dear}]}]":                         10 * cent,
		"steps: [{agent: dear, when: {value: '${input}', equals: x}}, {agent: cheap}]": cent,
		"steps: [{agent: dear, budget: {max_cost_usd: 0.025}}]":                        3 * cent,
		"{budget: {max_tokens: 500}, steps: [{agent: dear}]}":                          5 * cent,
	} {
		e := estimator(t, pipeline)
		if e.Run("", nil); e.LeastCap() != want {
			t.Errorf("%s: got %s, want %s", pipeline, e.LeastCap(), want)
		}
	}
}

func TestOneHugeInputDoesNotRaiseTheLeastCap(t *testing.T) {
	t.Parallel()
	e := estimator(t, "steps: [{agent: reader}]")
	e.Run("short", nil)
	least := e.LeastCap()
	if e.Run(strings.Repeat("x", 100_000), nil); least == 0 || e.LeastCap() != least {
		t.Errorf("got %s, and then %s", least, e.LeastCap())
	}
	if e.Run(strings.Repeat("x", 1000), nil); e.LeastCap() <= least {
		t.Errorf("a somewhat longer input left it at %s", least)
	}
}
