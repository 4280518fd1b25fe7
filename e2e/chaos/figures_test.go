package chaos_test

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"text/tabwriter"
	"time"

	"agentfleet/protocol"
)

// totals are printed at the end of the long form.
var totals figures

// figures gather the audits of TestFaults. They keep the promises apart from the times, which a busy machine can miss.
type figures struct {
	mu sync.Mutex
	// planned counts the faults of every fleet that began, even if it never reached its audit.
	planned int
	fleets  []fleetFigures
}

// fleetFigures are the outcome of one fleet's audit.
type fleetFigures struct {
	setup                     string
	promisesKept              bool
	tickets, completed, calls int
	// unexplained counts the repeated calls that were in flight at no fault. A starved worker can lose its lease too.
	unexplained  int
	ledger, bill protocol.Money
	took         time.Duration
	injections   []*injection
}

func (f *figures) expect(faults int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.planned += faults
}

func (f *figures) add(fleet fleetFigures) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.fleets = append(f.fleets, fleet)
}

// String is for when all tests have ended.
func (f *figures) String() string {
	if f.planned == 0 {
		return ""
	}
	slices.SortStableFunc(f.fleets, func(a, b fleetFigures) int { return strings.Compare(a.setup, b.setup) })
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	f.writePromises(table)
	f.writeTimes(table)
	_ = table.Flush() // A Builder never fails.
	if !*partitions {
		text.WriteString("NOT RUN: the network partitions.\n")
	}
	return text.String()
}

func (f *figures) writePromises(table io.Writer) {
	fmt.Fprintf(table, "\nfleet, with seed %d\tfaults\ttickets completed\tcalls\tsteps\tunexplained repeats\tledger\tbill\ttook\tpromises kept\n", *seed)
	kept, audited := 0, 0
	for _, fleet := range f.fleets {
		fmt.Fprintf(table, "%s\t%d\t%d of %d\t%d\t%d\t%d\t%s\t%s\t%s\t%t\n", fleet.setup, len(fleet.injections), fleet.completed, fleet.tickets,
			fleet.calls, fleet.tickets*len(steps), fleet.unexplained, fleet.ledger, fleet.bill, fleet.took.Round(time.Second), fleet.promisesKept)
		if audited += len(fleet.injections); fleet.promisesKept {
			kept += len(fleet.injections)
		}
	}
	fmt.Fprintf(table, "PROMISES: kept through %d of %d faults; %d were in fleets that broke one, and %d were never audited.\n",
		kept, f.planned, audited-kept, f.planned-audited)
}

func (f *figures) writeTimes(table io.Writer) {
	byKind := map[string][]*injection{}
	for _, fleet := range f.fleets {
		for _, hit := range fleet.injections {
			kind := fleet.setup + "\t" + hit.name
			byKind[kind] = append(byKind[kind], hit)
		}
	}
	fmt.Fprintln(table, "\nfleet\tfault\ttimes\tcalls repeated\tlongest fault\tlongest standstill\tslowest recovery\tlimit\tlate")
	all, allLate := 0, 0
	for _, kind := range slices.Sorted(maps.Keys(byKind)) {
		var repeats, late int
		var length, standstill, recovery time.Duration
		hits := byKind[kind]
		for _, hit := range hits {
			length, standstill, recovery = max(length, hit.end.Sub(hit.start)), max(standstill, hit.standstill), max(recovery, hit.recovery)
			if repeats += hit.repeats; hit.recovery > hit.limit {
				late++
			}
		}
		fmt.Fprintf(table, "%s\t%d\t%d\t%.1f s\t%.1f s\t%.1f s\t%.0f s\t%d\n",
			kind, len(hits), repeats, length.Seconds(), standstill.Seconds(), recovery.Seconds(), hits[0].limit.Seconds(), late)
		all, allLate = all+len(hits), allLate+late
	}
	fmt.Fprintf(table, "TIMES: %d of %d recoveries were within their limit.\n", all-allLate, all)
}
