// Bench measures agentfleet beside other durable engines.
package main

import (
	"cmp"
	"context"
	"flag"
	"log"
	"path/filepath"
	"slices"
	"strings"

	"agentfleet/bench/fleet"
	"agentfleet/bench/measure"
	"agentfleet/bench/work"
	"agentfleet/e2e/rig"
)

func main() {
	binary := flag.String("binary", "../bin/agentfleet", "the agentfleet to measure")
	only := flag.String("only", "agentfleet,agentfleet_embedded", "the systems to run")
	rounds := flag.Int("rounds", 3, "how often to run each")
	runs := flag.Int("runs", 0, "runs in a round")
	flag.Parse()
	path, err := filepath.Abs(*binary)
	if err != nil {
		log.Fatal(err)
	}
	for range *rounds {
		for _, system := range fleet.Binary(path).Systems() {
			if !slices.Contains(strings.Split(*only, ","), system.Name) {
				continue
			}
			err := measure.Trial(context.Background(), func(tb rig.TB) {
				engine := system.Start(tb)
				inputs := work.Inputs(cmp.Or(*runs, system.Runs))
				engine.Batch(work.Inputs(work.InFlight))
				var outputs func() []string
				cost := measure.Time(tb, func() { outputs = engine.Batch(inputs) })
				rig.Must(tb, work.Check(inputs, outputs()))
				steps := float64(len(inputs) * work.Steps)
				log.Printf("%s: %.0f steps/s, %.3f CPU ms a step", system.Label(), steps/cost.Elapsed.Seconds(), 1000*cost.CPU.Seconds()/steps)
			})
			if err != nil {
				log.Fatal(err)
			}
		}
	}
}
