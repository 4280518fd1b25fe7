package dispatcher_test

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"agentfleet/e2e/rig"
	"agentfleet/protocol"
	"agentfleet/server/service"
)

// Each call uses 1,100 tokens in ten seconds. A call's worst case is above the whole limit, so the first call goes alone.
func TestATokenLimitCountsWhatTheProviderCounts(t *testing.T) {
	t.Parallel()
	for limits, want := range map[string][]int{
		"tokens_per_minute: 6000":                            {0, 10, 10, 10, 20, 60},
		"tokens_per_minute: 6000, counts_output_limit: true": {0, 60, 120},
	} {
		synctest.Test(t, func(t *testing.T) {
			f, start := startVirtual(t, nil, nil), time.Now()
			f.useModel("max_output_tokens: 5800, limits: {" + limits + "}")
			f.await("", f.submit(len(want)))
			calls, err := f.Calls(t.Context(), service.Process, protocol.SpendQuery{}, protocol.Page{Limit: 100})
			rig.Must(t, err)
			var got []int
			for _, call := range calls {
				got = append(got, int(call.At.Sub(start).Truncate(callTime).Seconds()))
			}
			if !slices.Equal(got, want) {
				t.Errorf("with %s the calls began at %v seconds, want %v", limits, got, want)
			}
		})
	}
}
