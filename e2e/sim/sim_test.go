package sim

import (
	"flag"
	"fmt"
	"maps"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"agentfleet/config"
)

// usualSeeds are enough to reach every required event several times.
const usualSeeds = 200

var (
	seeds    = flag.Uint64("seeds", usualSeeds, "run the seeds from 1 to this one")
	onlySeed = flag.Uint64("seed", 0, "run only this seed; with -v, print its scenario and trace")
)

func TestSimulation(t *testing.T) {
	if *onlySeed > 0 {
		simulate(t, *onlySeed)
		return
	}
	// The live heap is a few megabytes, so the collector would otherwise run all the time.
	defer debug.SetGCPercent(debug.SetGCPercent(400))
	var mu sync.Mutex
	reached, failed, played := map[event]int{}, map[check]int{}, 0
	t.Run("seed", func(t *testing.T) {
		for seed := range *seeds {
			t.Run(fmt.Sprint(seed+1), func(t *testing.T) {
				t.Parallel()
				got := simulate(t, seed+1)
				mu.Lock()
				defer mu.Unlock()
				played++
				for what := range got.events {
					reached[what]++
				}
				for which := range got.broken {
					failed[which]++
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

func simulate(t *testing.T, seed uint64) outcome {
	t.Helper()
	s := generate(t, seed)
	definitions := s.workspace(t)
	want := runInBubble(t, s.undisturbed(), definitions)
	if len(want.broken) > 0 {
		report(t, "undisturbed", s.undisturbed(), want)
		return want
	}
	got := runInBubble(t, s, definitions)
	if _, stuck := got.broken[everyRunEnds]; !stuck {
		if difference := firstDifference(got.results, want.results); difference != "" {
			got.broken[sameResults] = difference
		}
	}
	report(t, "under faults", s, got)
	return got
}

func runInBubble(t *testing.T, s scenario, definitions *config.Workspace) (got outcome) {
	t.Helper()
	var err error
	synctest.Test(t, func(t *testing.T) { got, err = run(t.Context(), s, definitions) })
	if err != nil {
		t.Fatalf("%v\n%s%s", err, s, strings.Join(got.trace, "\n"))
	}
	return got
}

func report(t *testing.T, which string, s scenario, got outcome) {
	t.Helper()
	const longestTrace = 2000
	for _, broken := range slices.Sorted(maps.Keys(got.broken)) {
		t.Errorf("seed %d, %s, broke %q: %s", s.seed, which, broken, got.broken[broken])
	}
	if t.Failed() || *onlySeed > 0 {
		t.Logf("to run it again: go test ./e2e/sim -seed %d -count 100\n%s%s",
			s.seed, s, strings.Join(got.trace[:min(len(got.trace), longestTrace)], "\n"))
	}
}
