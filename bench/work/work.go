// Package work is the job that every system is given: runs of three steps, each of which takes about
// 1 KB of text and hands it on with the time added.
package work

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"agentfleet/e2e/rig"
)

// The shape of the job.
const (
	Steps     = 3
	InFlight  = 256
	textBytes = 1000
)

// Engine is a running system.
type Engine interface {
	// Batch starts a run for each input, InFlight at a time, and returns their outputs in order.
	Batch(inputs []string) []string
	// Single does one run and returns its output.
	Single(input string) string
}

// System is an engine that can be started, on servers of its own.
type System struct {
	Name string
	// Runs is the number of runs that keeps the system busy for some seconds.
	Runs  int
	Start func(rig.TB) Engine
}

// Inputs returns texts that differ from one another and compress badly, the same ones at each call.
func Inputs(count int) []string {
	random := rand.New(rand.NewPCG(1, 1))
	inputs := make([]string, count)
	text := make([]byte, textBytes)
	for i := range inputs {
		for j := range text {
			text[j] = byte('a' + random.IntN(26))
		}
		inputs[i] = string(text)
	}
	return inputs
}

// Step is all that a step does. It adds the Unix time in microseconds.
func Step(text string) string {
	return text + " " + strconv.FormatInt(time.Now().UnixMicro(), 10)
}

// StepInJQ is Step for an agentfleet transform.
const StepInJQ = `.text + " " + (now * 1000000 | floor | tostring)`

// Gaps checks that a run's output is its input after each of the steps, and returns the time from each
// step to the next.
func Gaps(input, output string) ([]time.Duration, error) {
	added, kept := strings.CutPrefix(output, input+" ")
	stamps := strings.Fields(added)
	if !kept || len(stamps) != Steps {
		return nil, fmt.Errorf("the output %.40q is not the input %.40q with %d times added", output, input, Steps)
	}
	var gaps []time.Duration
	var last time.Time
	for i, stamp := range stamps {
		micros, err := strconv.ParseInt(stamp, 10, 64)
		if err != nil {
			return nil, fmt.Errorf("step %d added no time: %w", i+1, err)
		}
		at := time.UnixMicro(micros)
		if i > 0 {
			gaps = append(gaps, at.Sub(last))
		}
		last = at
	}
	return gaps, nil
}

// Check returns an error unless each input has its output.
func Check(inputs, outputs []string) error {
	if len(outputs) != len(inputs) {
		return fmt.Errorf("%d runs gave %d outputs", len(inputs), len(outputs))
	}
	for i, input := range inputs {
		if _, err := Gaps(input, outputs[i]); err != nil {
			return fmt.Errorf("run %d: %w", i+1, err)
		}
	}
	return nil
}
