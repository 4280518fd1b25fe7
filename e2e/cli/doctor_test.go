//go:build unix

package cli_test

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"agentfleet/e2e/rig"
	"agentfleet/internal/repository/gittest"
	"agentfleet/internal/ticket/tracker/trackertest"
	"agentfleet/protocol"
	"agentfleet/worker/model/modeltest"
)

// finds wants a check that starts as the text does, in the form "KIND NAME: STATUS in WHERE", and whose detail has the words.
func (w workspace) finds(diagnosis protocol.Diagnosis, start, words string) {
	w.Helper()
	if !slices.ContainsFunc(diagnosis.Checks, func(c protocol.DoctorCheck) bool {
		line := fmt.Sprintf("%s: %s in %s", strings.TrimSpace(string(c.Kind)+" "+c.Name), c.Status, c.Where)
		return strings.HasPrefix(line, start) && strings.Contains(c.Detail, words)
	}) {
		w.Errorf("no check is %q with %q: %+v", start, words, diagnosis.Checks)
	}
}

func (w workspace) diagnose(code int, flags string) protocol.Diagnosis {
	w.Helper()
	return parse[protocol.Diagnosis](w.run(code, "doctor --json "+flags))
}

func (w workspace) wantRuns(want ...protocol.Status) {
	w.Helper()
	var got []protocol.Status
	for _, run := range parse[[]protocol.RunView](w.run(0, "run list --json")) {
		got = append(got, run.Status)
	}
	wantEqual(w.T, "the runs", fmt.Sprint(got), fmt.Sprint(want))
}

func TestTheDoctorCallsEachModelOnceAndHidesNoFailure(t *testing.T) {
	t.Parallel()
	w, jira := withTracker(t, trackertest.Cloud, 1)
	w = w.with("PATH="+os.Getenv("PATH"), "GITHUB_API_URL=http://"+rig.Address(t))
	entries := strings.ReplaceAll("models:\n  mock/hangs: X\n  mock/busy: X\n  mock/down: X\n  mock/locked: X\n", "X", "{price: {input: 1, output: 1}}")
	w.write("models.yaml", strings.Replace(w.model.ModelsYAML(), "models:\n", entries, 1)+"bindings: {helper: mock/test-model}\n")
	w.model.SetScript(func(request modeltest.Request) modeltest.Answer {
		return map[string]modeltest.Answer{
			"test-model": {Text: strings.Repeat("too long ", 100)}, "hangs": {Hold: t.Context().Done()},
			"busy": {Fault: modeltest.RateLimited}, "down": {Fault: modeltest.ServerError}, "locked": {Fault: modeltest.BadKey},
		}[request.Model]
	})
	code := gittest.New(t, gittest.Files{"a.txt": "a"})
	code.Git("branch", "work")
	w.write("tools.yaml", fmt.Sprintf(`resources:
  code: {git: %q, ref: work}
  gone: {path: gone}
mcp:
  wiki: {command: [no-such-server]}
  leaky: {command: [sh, -c, "touch started"], env: [%s]}
`, code.Dir, modeltest.KeyEnv))

	out := w.run(1, "doctor --json --timeout 2").says("to each of mock/test-model, mock/hangs, mock/busy, mock/down, mock/locked.")
	diagnosis := parse[protocol.Diagnosis](out)
	for start, words := range map[string]string{
		"definitions: failed": "leaky cannot be given", "mcp leaky: not_tried": "", "mcp wiki: failed": "install it on the PATH",
		"model mock/test-model: ok in this command": "", "model mock/hangs: failed": "within 2s", "model mock/busy: failed": "fewer calls",
		"model mock/down: failed": "server error", "model mock/locked: failed": "rejected the key in " + modeltest.KeyEnv,
		"tracker Jira: ok": "signed in", "tracker GitHub: failed": "check GITHUB_API_URL", "redis: not_used": "",
		"resource code: ok": "work of", "resource gone: failed": "correct its path",
	} {
		w.finds(diagnosis, start, words)
	}
	w.wantCalls(5)
	wantEqual(t, "writes to the tracker", len(jira.Writes()), 0)
	wantEqual(t, "a secret in the output", strings.Contains(out.stdout, modeltest.Key) || strings.Contains(out.stdout, trackertest.Token), false)
	w.run(0, "spend --by pipeline").prints(protocol.DoctorPipeline, diagnosis.Cost.String())
	w.wantRuns(protocol.Partial)
}

func TestTheDoctorLeavesNoWorkBehind(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, 0)
	w.holdAfter(0)
	stopped := w.start("doctor")
	w.awaitCalls(1)
	stopped.Term()
	w.exits(stopped, 130)
	killed := w.start("doctor")
	w.awaitCalls(2)
	killed.Kill()

	w.finds(w.with("AGENTFLEET_BUDGET_DAILY_USD=0.0001").diagnose(1, ""), "model mock/test-model: failed", "set budget.daily_usd to another amount")
	w.wantCalls(2)
	w.wantRuns(protocol.Partial, protocol.Cancelled, protocol.Cancelled)
}

func TestTheDoctorTriesEachThingWhereAFleetUsesIt(t *testing.T) {
	t.Parallel()
	w, jira := withTracker(t, trackertest.Cloud, 1)
	jira.Intercept(trackertest.Answer(http.StatusUnauthorized, "{}"))
	fleet := onServers(w, rig.StartRedis(t, rig.RedisOptions{})).with("AGENTFLEET_TOKEN=shared-token")
	unserved := fleet.with("AGENTFLEET_NATS_URL=nats://me:a-password@"+rig.Address(t)).diagnose(2, "")
	w.finds(unserved, "redis: ok in this command", "")
	w.finds(unserved, "nats: failed in this command", "check nats.url")
	wantEqual(t, "a password in the output", strings.Contains(fmt.Sprint(unserved), "a-password"), false)

	// Only the worker has the key, and only the dispatcher has the tracker.
	dispatcher := fleet.with(modeltest.KeyEnv + "=").serve("dispatcher")
	user := emptyWorkspace(t).with("AGENTFLEET_TOKEN=shared-token", "AGENTFLEET_SERVER="+urlInLog.FindStringSubmatch(dispatcher.Output())[1])
	w.finds(user.diagnose(1, ""), "fleet workers: failed in server", "agentfleet worker")
	user.wantRuns()

	fleet.serve("worker")
	var diagnosis protocol.Diagnosis
	rig.Eventually(t, "the worker to be listed", func() bool { diagnosis = user.diagnose(1, ""); return diagnosis.Run != "" })
	for _, start := range []string{
		"model mock/test-model: ok in worker", "redis: ok in server", "nats: ok in server",
		"tracker Jira: failed in server", "tracker Jira: not_used in this command",
	} {
		w.finds(diagnosis, start, "")
	}
	w.wantCalls(1)
	wantEqual(t, "the cost", diagnosis.Cost, w.model.Bill())
}
