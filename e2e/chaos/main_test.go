// Package chaos_test breaks fleets of real processes. Plain go test runs a short form that checks
// outcomes; with -long, as in make chaos, the tests run at full size and check times too.
package chaos_test

import (
	"flag"
	"fmt"
	"os"
	"testing"
	"time"

	"agentfleet/e2e/cluster"
	"agentfleet/e2e/rig"
	"agentfleet/protocol"
)

var (
	long       = flag.Bool("long", false, "run at full size, and check the fleet's time limits")
	partitions = flag.Bool("partitions", true, "with -long, run the fleets that meet network partitions too")
)

func TestMain(m *testing.M) {
	flag.Parse()
	// These tests mostly wait for leases and elections, so more of them fit than there are cores.
	if err := flag.Set("test.parallel", sized("4", "10")); err != nil {
		panic(err)
	}
	if *long && *partitions {
		if err := rig.LeaveMachineNetwork(); err != nil {
			fmt.Fprintf(os.Stderr, "Network partitions cannot be tested here: %v\n`make chaos PARTITIONS=false` runs the other faults.\n", err)
			os.Exit(1)
		}
	}
	m.Run()
	if *long {
		fmt.Fprint(os.Stdout, totals.String())
	}
}

// sized picks the value for the short or the long form.
func sized[T any](short, full T) T {
	if *long {
		return full
	}
	return short
}

// workspace has a pipeline whose every call names its ticket, its step and the output that it follows.
var workspace = map[string]string{
	"agents/helper.yaml": "system_prompt: You help with tickets.\n",
	"pipelines/chain.yaml": `steps:
  - {name: a, agent: helper, input: "${ticket.key} a start"}
  - {name: b, agent: helper, input: "${ticket.key} b ${steps.a.output}"}
  - {name: c, agent: helper, input: "${ticket.key} c ${steps.b.output}"}
`,
}

var steps = []string{"a", "b", "c"}

func chainBatch(concurrency int) protocol.BatchRequest {
	return protocol.BatchRequest{Submission: protocol.Submission{Pipeline: "chain"}, Concurrency: concurrency}
}

func singleCall(input string) protocol.RunRequest {
	return protocol.RunRequest{Submission: protocol.Submission{Agent: "helper"}, Input: input}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantEqual[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

// wantWithin checks the limit only in the long form, since a shared machine can be slow at any moment.
func wantWithin(t *testing.T, what string, took, limit time.Duration) {
	t.Helper()
	if *long && took > limit {
		t.Errorf("%s took %s, and the limit is %s", what, took, limit)
	}
}

// wantPaidOnce checks that a batch of chains completed with one call for each step, at the provider's price.
func wantPaidOnce(t *testing.T, f *cluster.Fleet, id string, tickets int) {
	t.Helper()
	batch := f.AwaitBatch(id)
	wantEqual(t, "counts", batch.Counts, protocol.Counts{Total: tickets, Completed: tickets})
	wantEqual(t, "calls", len(f.Model.Requests()), tickets*len(steps))
	wantEqual(t, "cost", batch.Cost, f.Model.Bill())
}
