package cli_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"agentfleet/e2e/rig"
	"agentfleet/protocol"
)

// midBatch starts a batch of 8 and returns with 3 tickets done and 2 calls in flight.
func midBatch(t *testing.T, w workspace) (host *rig.Process, id string, release func()) {
	t.Helper()
	release = w.holdAfter(3)
	host = w.start("batch run helper --tickets tickets.jsonl --concurrency 2")
	id = startedID(host)
	w.awaitCalls(5)
	return host, id, release
}

var allDone = protocol.Counts{Total: 8, Completed: 8}

func TestCtrlCKeepsTheCallsInFlightAndResumePaysNothingTwice(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, 8)
	host, id, release := midBatch(t, w)
	host.Interrupt()
	host.AwaitOutput("Ctrl-C again")
	release()
	advice := w.exits(host, 3).says("Left to do: 3 of 8 tickets").advice()
	wantEqual(t, "advice", advice, "batch resume "+id)
	w.wantCalls(5)

	batch := w.run(0, advice+" --json").batch()
	wantEqual(t, "counts", batch.Counts, allDone)
	wantEqual(t, "cost", batch.Cost, w.model.Bill())
	w.wantCalls(8)
}

func TestASecondCtrlCExitsAtOnce(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, 8)
	host, id, release := midBatch(t, w)
	host.Interrupt()
	host.AwaitOutput("Ctrl-C again")
	host.Interrupt()
	wantEqual(t, "advice", w.exits(host, 3).advice(), "batch resume "+id)
	release()
	wantEqual(t, "counts", w.run(0, "batch resume --json", id).batch().Counts, allDone)
}

func TestAKilledCommandLosesNothingAndTheNextSpendsNothingUnasked(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, 8)
	host, id, release := midBatch(t, w)
	host.Kill()
	release()

	w.run(0, "agent run helper hello")
	server := w.serve("serve")
	paused := w.run(3, "batch wait --json", id).says("batch resume " + id).batch()
	server.Term()
	w.exits(server, 0)
	wantEqual(t, "counts", paused.Counts, protocol.Counts{Total: 8, Completed: 3, Pending: 5})
	if paused.EstimatedCost == 0 {
		t.Error("the calls that were cut off were not charged")
	}
	w.wantCalls(5 + 1)

	wantEqual(t, "counts", w.run(0, "batch resume --json", id).batch().Counts, allDone)
	w.wantCalls(5 + 1 + 5)
}

func TestASecondTerminalWatchesAndCancels(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, 8)
	host, id, _ := midBatch(t, w)
	watcher := w.start("batch wait --json", id)
	wantEqual(t, "status", w.run(0, "batch show --json", id).batch().Status, protocol.Running)
	w.run(2, "agent run helper hello").says("agentfleet serve")

	w.run(0, "batch cancel", id).prints("Cancelled batch " + id)
	if said := w.exits(host, 1).stderr; strings.Contains(said, "level=") {
		t.Errorf("the host logged:\n%s", said)
	}
	batch := w.exits(watcher, 1).batch()
	wantEqual(t, "status", batch.Status, protocol.Cancelled)
	wantEqual(t, "counts", batch.Counts, protocol.Counts{Total: 8, Completed: 3, Cancelled: 5})
	w.wantCalls(5)
}

func TestAWatcherOutlivesTheHost(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, 8)
	host, id, _ := midBatch(t, w)
	watcher := w.start("batch wait", id)
	watcher.AwaitOutput("3/8 tickets")
	host.Kill()
	wantEqual(t, "advice", w.exits(watcher, 3).advice(), "batch resume "+id)
	w.wantCalls(5)
}

func TestCommandsThatOnlyReadShareTheStore(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, 1)
	id := w.run(0, "batch run helper --tickets tickets.jsonl --json").batch().ID
	var commands []*rig.Process
	for _, line := range []string{"batch list", "batch show " + id, "batch retry " + id, "spend --by batch"} {
		commands = append(commands, w.start(line))
	}
	for _, command := range commands {
		w.exits(command, 0).says(id)
	}
	w.run(0, "batch cancel", id).prints("Nothing to cancel")
}

func TestServeIsFoundAndKeepsWorkGoingAcrossARestart(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, 8)
	server := w.serve("serve")
	token, err := os.Stat(filepath.Join(w.dir, ".agentfleet", "token"))
	w.check(err)
	wantEqual(t, "the token's mode", token.Mode().Perm(), 0o600)
	w.run(2, "serve").says("already runs")

	wantText(t, w.run(0, "agent run helper hello --dry-run --detach").stdout, "r-")
	command, id, release := midBatch(t, w)
	command.Interrupt()
	w.exits(command, 130).says("goes on", "batch wait "+id, "batch cancel "+id)

	watcher := w.start("batch wait --json", id)
	watcher.AwaitOutput("3/8 tickets")
	server.Term()
	server.AwaitOutput("stopping")
	release()
	log := w.exits(server, 0).stderr
	for _, secret := range []string{strings.TrimSpace(w.read(".agentfleet/token")), "You help with tickets"} {
		if strings.Contains(log, secret) {
			t.Errorf("the log has %q", secret)
		}
	}
	w.serve("serve")
	wantEqual(t, "counts", w.exits(watcher, 0).batch().Counts, allDone)
	w.wantCalls(8)
}
