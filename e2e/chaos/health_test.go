package chaos_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"agentfleet/e2e/cluster"
	"agentfleet/e2e/rig"
	"agentfleet/protocol"
)

// fetchPage gives status zero where nothing answers.
func fetchPage(address, path string) (status int, body string) {
	response, err := http.Get("http://" + address + path)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(text)
}

func TestOutagesAndDrainingFailReadinessOnly(t *testing.T) {
	t.Parallel()
	f := cluster.Start(t, cluster.Options{Lease: 3 * shortLease, Files: workspace})
	dispatcher, worker := rig.Address(t), rig.Address(t)
	f.AddDispatcher(metricsOn(dispatcher))
	f.AddWorker(metricsOn(worker), "AGENTFLEET_WORKER_SLOTS=3")
	awaitReadiness := func(want string, addresses ...string) {
		t.Helper()
		for _, address := range addresses {
			rig.Eventually(t, "readiness to say "+want, func() bool {
				status, body := fetchPage(address, "/readyz")
				return body == want+"\n" && (status == http.StatusOK) == (want == "ok")
			})
			status, _ := fetchPage(address, "/healthz")
			wantEqual(t, "liveness while readiness says "+want, status, http.StatusOK)
		}
	}
	awaitReadiness("ok", dispatcher, worker)

	f.NATS.Kill()
	awaitReadiness("the queue does not answer", dispatcher, worker)
	f.NATS.Restart()
	awaitReadiness("ok", dispatcher, worker)

	f.Redis.Freeze()
	awaitReadiness("the store does not answer", worker)
	f.Redis.Kill()
	_, page := fetchPage(dispatcher, "/metrics")
	if !strings.Contains(page, `agentfleet_dependency_up{dependency="store"} 0`) || strings.Contains(page, "agentfleet_steps_demand") {
		t.Errorf("with no store, a scrape must say so and give no fleet metrics:\n%.2000s", page)
	}
	f.Redis.Restart()
	awaitReadiness("ok", dispatcher, worker)

	release := holdCalls(f, "answer")
	id := f.SubmitRun(singleCall("slow"))
	f.AwaitCalls(1)
	f.Workers[0].Term()
	awaitReadiness("draining", worker)
	var listed []protocol.WorkerInfo
	rig.Eventually(t, "the worker to be listed as draining", func() bool {
		listed, _ = f.Client().Workers(t.Context())
		return len(listed) == 1 && listed[0].Draining
	})
	if w := listed[0]; w.Slots != 3 || w.SlotsInUse != 1 || w.Version == "" || w.LastSeen.Before(w.StartedAt) ||
		!strings.HasSuffix(w.Name, fmt.Sprint("/", f.Workers[0].PID())) {
		t.Errorf("the worker is listed as %+v", w)
	}
	release()
	wantEqual(t, "exit code", f.Workers[0].Wait(), 0)
	wantEqual(t, "status", f.AwaitRun(id).Status, protocol.Completed)
	listed, err := f.Client().Workers(t.Context())
	check(t, err)
	wantEqual(t, "workers", len(listed), 0)
}
