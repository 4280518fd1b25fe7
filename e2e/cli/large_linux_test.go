//go:build large

package cli_test

import (
	"bufio"
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"agentfleet/e2e/rig"
	"agentfleet/protocol"
)

var (
	largeDir     = flag.String("large", "", "measure the memory of reports in this `folder`, which keeps the batch for the next time")
	largeTickets = flag.Int("large-tickets", 100_000, "the size of the batch that -large makes")
)

const mostReportMB = 200

// TestReportsOnALargeBatchFitInMemory keeps its own process small, since Linux counts a parent's size into its child's peak.
func TestReportsOnALargeBatchFitInMemory(t *testing.T) {
	if *largeDir == "" {
		t.Fatal("give -large with a folder for the batch")
	}
	w := emptyWorkspace(t)
	w.dir = *largeDir
	if _, err := os.Stat(filepath.Join(w.dir, ".agentfleet")); err != nil {
		w.scanLargeSprint()
	}
	id := parse[[]protocol.BatchView](w.run(0, "batch list --json"))[0].ID
	for _, line := range []string{
		"batch report ID", "batch report ID --report r.html", "batch report ID --report r.csv", "batch report ID --report r.json",
		"batch report ID --json", "batch show ID", "batch wait ID", "batch wait ID --report r.md --fail-on cost_usd>1",
		"batch apply ID", "batch compare ID ID", "run writes", "run writes --json", "spend --calls",
	} {
		t.Run(line, func(t *testing.T) {
			w := w
			w.T = t
			if peak := w.measure(strings.ReplaceAll(line, "ID", id)); peak > mostReportMB {
				t.Errorf("that is over %d MB", mostReportMB)
			}
		})
	}
	t.Run("serve", func(t *testing.T) {
		w := w
		w.T = t
		w.measureServer(id)
	})
}

// measureServer has one server answer each request in turn, so each peak includes the earlier ones.
func (w workspace) measureServer(id string) {
	const token = "a-token-that-is-long-enough-for-a-server"
	address := rig.Address(w)
	server := w.with("AGENTFLEET_LISTEN="+address, "AGENTFLEET_TOKEN="+token).start("serve")
	server.AwaitOutput("msg=ready")
	jar, err := cookiejar.New(nil)
	w.check(err)
	send := func(method, path string) {
		request, err := http.NewRequestWithContext(w.Context(), method, "http://"+address+path, strings.NewReader("token="+token))
		w.check(err)
		request.Header = http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {"application/x-www-form-urlencoded"}}
		reply, err := (&http.Client{Jar: jar}).Do(request)
		w.check(err)
		defer reply.Body.Close()
		size, err := io.Copy(io.Discard, reply.Body)
		w.check(err)
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", server.PID()))
		w.check(err)
		var peak int64
		_, rest, _ := strings.Cut(string(status), "VmHWM:")
		_, err = fmt.Sscan(rest, &peak)
		w.check(err)
		peak = peak * 1024 / 1e6
		if w.Logf("%d MB after %d bytes of %s", peak, size, path); peak > mostReportMB || reply.StatusCode != http.StatusOK {
			w.Errorf("got %s, and want at most %d MB", reply.Status, mostReportMB)
		}
	}
	send(http.MethodPost, "/sign-in")
	for _, path := range []string{"/batches/ID/report/json", "/batches/ID/findings", "/batches/ID/report/html", "/v1/batches/ID"} {
		send(http.MethodGet, strings.ReplaceAll(path, "ID", id))
	}
}

// measure runs a command, and logs and returns its peak resident size in MB.
func (w workspace) measure(line string) int64 {
	w.Helper()
	cmd := w.command(line, nil)
	var said bytes.Buffer
	if cmd.Stderr = &said; cmd.Run() != nil {
		w.Fatalf("agentfleet %s: %s\n%s", line, cmd.ProcessState, &said)
	}
	state := cmd.ProcessState
	peak := state.SysUsage().(*syscall.Rusage).Maxrss * 1024 / 1e6
	w.Logf("%d MB, %.1f s of CPU: %s", peak, (state.UserTime() + state.SystemTime()).Seconds(), line)
	return peak
}

// scanLargeSprint has a provider of its own, since modeltest keeps every request in memory.
func (w workspace) scanLargeSprint() {
	var calls atomic.Int64
	provider := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, request *http.Request) {
		answer := `{"risks": [{"risk": "Much waits on one ticket.", "keys": ["SHOP-1"]}], "summary": "The sprint is too large."}`
		if body, _ := io.ReadAll(request.Body); bytes.Contains(body, []byte("You judge whether one ticket")) {
			answer = verdictNumber(calls.Add(1))
		}
		reply.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(reply, `{"choices": [{"message": {"role": "assistant", "content": %q}, "finish_reason": "stop"}],
			"usage": {"prompt_tokens": 1500, "completion_tokens": %d}}`, answer, len(answer)/4)
	}))
	defer provider.Close()
	w.write("models.yaml", fmt.Sprintf(`providers:
  mock: {kind: %s, base_url: %q}
models:
  test: {provider: mock, id: test, max_output_tokens: 1000, context_tokens: 200000, price: {input: 0.1, output: 0.5}, limits: {concurrency: 256}}
default: test
`, protocol.KindCompatible, provider.URL))
	w.writeLargeSprint()
	w.measure("batch run sprint-scan --tickets tickets.jsonl --comment --concurrency 64 --max-cost 1000")
}

func verdictNumber(n int64) string {
	verdict, gap, questions := "ready", "none", ""
	if n%5 < 2 {
		verdict, gap = []string{"needs_work", "blocked"}[n%5], "days"
		questions = fmt.Sprintf(`"Which of the %d accounts that are stored today must be moved, and what happens to those that cannot be?",
			"Who decides how long the old records are kept, and has that been agreed with the legal team?"`, n)
	}
	return fmt.Sprintf(`{"dropped_rules": [], "duplicates": [],
		"reason": "The ticket names its goal, but what happens to the %d records that exist today decides most of the work, and it is only hinted at.",
		"risks": ["The migration has no way back once the first customer has been moved."], "questions": [%s], "gap_cost": %q, "verdict": %q}`,
		n, questions, gap, verdict)
}

// writeLargeSprint gives every ticket a twin, and every tenth a blocker, so that the batch's facts are large too.
func (w workspace) writeLargeSprint() {
	file, err := os.Create(filepath.Join(w.dir, "tickets.jsonl"))
	w.check(err)
	defer file.Close()
	out := bufio.NewWriter(file)
	for i := range *largeTickets {
		random := rand.New(rand.NewPCG(uint64(i/2), 0))
		words := func(count int) (text string) {
			for range count {
				text += fmt.Sprintf(" %c%c%cing", 'a'+random.IntN(26), 'a'+random.IntN(26), 'a'+random.IntN(26))
			}
			return text
		}
		key := fmt.Sprint("SHOP-", i+1)
		ticket := protocol.Ticket{
			Key: key, Title: "Let customers use" + words(5), Description: "A customer should be able to do" + words(40), Status: "To Do",
			Type: "Story", Priority: []string{"High", "Medium", "Low"}[i%3], Assignee: fmt.Sprint("dev-", i%40), Points: new(float64(1 + i%8)),
			URL: "https://shop.example.com/browse/" + key,
		}
		if i%10 == 9 {
			ticket.Links = []protocol.Link{{Type: protocol.BlockedBy, Key: fmt.Sprint("SHOP-", i-3)}}
		}
		w.check(json.NewEncoder(out).Encode(ticket))
	}
	w.check(out.Flush())
}
