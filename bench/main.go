// Bench measures agentfleet beside other durable engines, and against its own targets. Run it with
// make bench, which gets the programs that it needs. docs/performance.md has the method.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"agentfleet/bench/fleet"
	"agentfleet/bench/measure"
	"agentfleet/bench/peer"
	"agentfleet/bench/report"
	"agentfleet/e2e/rig"
)

func main() {
	log.SetFlags(log.Ltime)
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	binary := flag.String("binary", "../bin/agentfleet", "the `PATH` of the agentfleet to measure")
	baseline := flag.String("baseline", "", "the `PATH` of an older agentfleet, which does the real job too")
	only := flag.String("only", "", "run only these `PARTS`, with commas between: "+strings.Join(names(allParts("", "", 0)), ", "))
	rounds := flag.Int("rounds", 5, "how many times each system is measured")
	runs := flag.Int("runs", 0, "the tickets or runs in each timed batch (default: some seconds' worth)")
	flag.Parse()
	if flag.NArg() > 0 || *rounds < 1 || *runs < 0 {
		return errors.New("give only flags, with counts above zero; -help lists them")
	}
	path, err := filepath.Abs(*binary)
	if err != nil {
		return err
	}
	if *baseline != "" {
		if *baseline, err = filepath.Abs(*baseline); err != nil {
			return err
		}
	}
	parts, err := choose(allParts(fleet.Binary(path), fleet.Binary(*baseline), *runs), *only)
	if err != nil {
		return err
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// A second signal ends the program at once, and the rig's janitor then cleans up.
	context.AfterFunc(ctx, stop)

	var figures report.Figures
	for round := 1; round <= *rounds; round++ {
		for _, part := range parts {
			if part.Once && round < *rounds {
				continue
			}
			log.Printf("== %s, round %d of %d", report.Label(part.Name), round, *rounds)
			if err := measure.Trial(ctx, func(tb rig.TB) { part.Run(tb, &figures) }); err != nil {
				return fmt.Errorf("%s: %w", report.Label(part.Name), err)
			}
		}
	}
	return figures.Write(os.Stdout)
}

func allParts(binary, baseline fleet.Binary, runs int) []measure.Part {
	const scannedTickets = 2000
	parts := binary.Scans(baseline, cmp.Or(runs, scannedTickets))
	for _, system := range slices.Concat(binary.Systems(), peer.Systems) {
		system.Runs = cmp.Or(runs, system.Runs)
		parts = append(parts, measure.System(system))
	}
	return append(parts, binary.Parts()...)
}

func choose(parts []measure.Part, list string) ([]measure.Part, error) {
	if list == "" {
		return parts, nil
	}
	known := names(parts)
	var chosen []measure.Part
	for name := range strings.SplitSeq(list, ",") {
		at := slices.Index(known, strings.TrimSpace(name))
		if at < 0 {
			return nil, fmt.Errorf("there is no part %q; -only takes %s", name, strings.Join(known, ", "))
		}
		chosen = append(chosen, parts[at])
	}
	return chosen, nil
}

func names(parts []measure.Part) []string {
	names := make([]string, len(parts))
	for i, part := range parts {
		names[i] = part.Name
	}
	return names
}
