//go:build linux

package pulls_test

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"agentfleet/e2e/cluster"
	"agentfleet/e2e/rig"
	"agentfleet/internal/repository/gittest"
	"agentfleet/protocol"
	"agentfleet/worker/model/modeltest"
)

// BenchmarkATicket measures the fleet's own work on a repository of 5,000 files, so the model and the check answer at once.
func BenchmarkATicket(b *testing.B) {
	files := gittest.Files{}
	for n := range 5000 {
		var text strings.Builder
		for function := 0; text.Len() < 4000; function++ {
			fmt.Fprintf(&text, "// Total%d_%d adds up the lines of an order.\nfunc Total%[1]d_%[2]d(order Order) int { return order.Sum(%[2]d) }\n\n", n, function)
		}
		files[fmt.Sprintf("pkg%d/file%d.go", n/25, n)] = text.String()
	}
	cache := filepath.Join(rig.Dir(b), "cache")
	onDisk := func() float64 {
		output, _ := exec.Command("du", "-sk", cache).Output() // du fails when a file goes while it counts, and still prints its sum.
		size, _ := strconv.ParseFloat(strings.Fields(string(output) + " 0")[0], 64)
		return size * 1024 / 1e6
	}
	fleet := cluster.Start(b, cluster.Options{
		Dispatchers: 1, Workers: 1, Env: []string{"AGENTFLEET_WORKER_CACHE_DIR=" + cache},
		Files: map[string]string{
			"tools.yaml":        fmt.Sprintf(`resources: {repo: {git: %q, writable: true, check: ["true"]}}`, gittest.New(b, files).Dir),
			"agents/coder.yaml": "system_prompt: coder\ntools: [files.*, git.*, shell.run]",
		},
		Model: modeltest.Options{Script: modeltest.Turns(
			call("files_search", "pattern", "Total77_3"), call("files_read", "path", "pkg3/file77.go"), shell("echo test > pkg3/file77_test.go"),
			edit("pkg3/file77.go", "Sum(3)", "Sum(4)"), edit("pkg3/file77.go", "Sum(5)", "Sum(6)"), shell("true"), call("git_diff"), done,
		)},
	})
	work := func(tickets, concurrency int, meanwhile func()) (id string, secondsEach float64) {
		start := time.Now()
		id = fleet.SubmitBatch(protocol.BatchRequest{Submission: protocol.Submission{Agent: "coder"}, Concurrency: concurrency}, cluster.Tickets(tickets))
		rig.Within(b, 10*time.Minute, "the batch to complete", func() bool {
			meanwhile()
			batch, err := fleet.Client().Batch(b.Context(), id)
			return err == nil && batch.Counts.Completed == tickets
		})
		return id, time.Since(start).Seconds() / float64(tickets)
	}
	for b.Loop() {
		_, first := work(1, 1, func() {})
		id, alone := work(10, 1, func() {})
		_, together := work(20, 16, func() {})
		shared, peak := onDisk(), 0.0
		work(3, 1, func() { peak = max(peak, onDisk()) })
		transcripts, err := fleet.Client().Transcripts(b.Context(), protocol.TicketRunID(id, 1))
		rig.Must(b, err)
		for _, use := range protocol.Audit(transcripts) {
			b.Logf("%s %s in %d ms", use.Tool, use.Outcome, use.DurationMS)
		}
		b.ReportMetric(first, "s/first-ticket")
		b.ReportMetric(alone, "s/ticket-alone")
		b.ReportMetric(together, "s/ticket-among-16")
		b.ReportMetric(shared, "MB-shared")
		b.ReportMetric(peak-shared, "MB/running-ticket")
	}
}
