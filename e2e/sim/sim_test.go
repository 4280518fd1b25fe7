// Package sim tests the real dispatcher and worker under faults, in simulated time. Several of each
// run inside testing/synctest over the in-memory engine, a simulated queue, a simulated provider
// that keeps its own bill, simulated tools that keep their own log of effects, and a person who
// approves or rejects.
//
// Four seeds share a workload. It runs once undisturbed, and once for each seed with faults, caps and
// cancellations. A referee sees every transaction as it is applied, and an audit reads the store at the
// end. Each ticket's result must agree with the undisturbed one, unless a write of its was cut off.
// The checks are listed in referee_test.go and the faults in faults_test.go. Every sixth workload is one
// long batch, whose provider also misbehaves for every call as in mood_test.go. A third of the batches
// end with an overview, which overview_test.go generates and checks. Under faults, every seventh workload is
// bought with economy, from the provider batches of economy_test.go. In two seeds of five, the store's clock
// differs from the processes' and jumps, as in clock_test.go.
//
//	go test ./e2e/sim                          the first 240 seeds
//	make simulate                              10,000 seeds
//	go test ./e2e/sim -seed 17 -v              one seed, with its pipelines and a trace
//	go test ./e2e/sim -seed 17 -count 200      the same seed under many interleavings
//
// A seed fixes the pipelines, the tickets, the fleet's shape, the model's answers, the rates of the
// small faults, and the list of incidents with the boundary crossing at which each strikes. It does not
// fix the order of goroutines that are ready at the same instant, nor the ids and jitter that the
// product draws for itself. So which message is dropped, or which step a crash hits, varies between
// runs of a seed, and a failure may take -count to come back. A failure prints its own trace.
//
// It does not cover Redis, bbolt, NATS, the provider adapters or the real tools themselves, a failover
// that loses committed transactions, skills, artifacts, an agent that means one write twice, work that reaches its retention,
// a reused overview, or outcomes that rightly depend on faults: a step that fails as poison, and a step's
// budget that lost calls use up.
package sim

import (
	"flag"
	"fmt"
	"maps"
	"runtime/debug"
	"slices"
	"sync"
	"testing"
	"testing/synctest"

	"agentfleet/config"
)

// usualSeeds are enough to reach every required event several times.
const usualSeeds = 240

var (
	seeds    = flag.Uint64("seeds", usualSeeds, "run the seeds from 1 to this one")
	onlySeed = flag.Uint64("seed", 0, "run only this seed; with -v, print its scenario and trace")
)

func TestSimulation(t *testing.T) {
	if *onlySeed > 0 {
		simulate(t, *onlySeed, *onlySeed)
		return
	}
	// The live heap is a few megabytes, so the collector would otherwise run all the time.
	defer debug.SetGCPercent(debug.SetGCPercent(400))
	var mu sync.Mutex
	reached, failed, played := map[event]int{}, map[check]int{}, 0
	t.Run("seed", func(t *testing.T) {
		for first := uint64(1); first <= *seeds; first += seedsPerWorkload {
			last := min(first+seedsPerWorkload-1, *seeds)
			t.Run(fmt.Sprint(first, "-", last), func(t *testing.T) {
				t.Parallel()
				outcomes := simulate(t, first, last)
				mu.Lock()
				defer mu.Unlock()
				for _, got := range outcomes {
					played++
					for what := range got.events {
						reached[what]++
					}
					for which := range got.broken {
						failed[which]++
					}
				}
			})
		}
	})
	for _, which := range slices.Sorted(maps.Keys(failed)) {
		t.Errorf("%d of %d seeds broke %q", failed[which], played, which)
	}
	for _, what := range required() {
		t.Logf("%5d seeds: %s", reached[what], what)
		if reached[what] == 0 && played >= usualSeeds {
			t.Errorf("no seed reached %q, so nothing is shown about it", what)
		}
	}
}

// simulate runs some seeds of one workload.
func simulate(t *testing.T, first, last uint64) (outcomes []outcome) {
	t.Helper()
	calm := undisturbed(t, workloadOf(first))
	definitions := calm.workspace(t)
	want := runInBubble(t, calm, definitions)
	if len(want.broken) > 0 {
		report(t, first, "undisturbed", calm, want)
		return []outcome{want}
	}
	for seed := first; seed <= last; seed++ {
		s := calm.disturbed(seed)
		got := runInBubble(t, s, definitions)
		if _, stuck := got.broken[everyRunEnds]; !stuck {
			got.compareWith(want.results)
		}
		report(t, seed, "under faults", s, got)
		outcomes = append(outcomes, got)
	}
	return outcomes
}

func runInBubble(t *testing.T, s scenario, definitions *config.Workspace) (got outcome) {
	t.Helper()
	var err error
	synctest.Test(t, func(t *testing.T) { got, err = run(t.Context(), s, definitions) })
	if err != nil {
		t.Fatalf("%v\n%s%s", err, s, got.story())
	}
	return got
}

func report(t *testing.T, seed uint64, which string, s scenario, got outcome) {
	t.Helper()
	for _, broken := range slices.Sorted(maps.Keys(got.broken)) {
		t.Errorf("seed %d, %s, broke %q: %s", seed, which, broken, got.broken[broken])
	}
	if len(got.broken) > 0 || *onlySeed > 0 {
		t.Logf("to run it again: go test ./e2e/sim -seed %d -count 100\n%s%s", seed, s, got.story())
	}
}
