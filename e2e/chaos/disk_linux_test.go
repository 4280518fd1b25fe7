package chaos_test

import (
	"encoding/json"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"agentfleet/e2e/cluster"
	"agentfleet/e2e/rig"
	"agentfleet/protocol"
)

// fillDisk makes every write of a process to a file fail until free is called. Only Linux can change the
// limits of a running process. Unlike mounting a small filesystem, changing a limit needs no privilege.
func fillDisk(t *testing.T, process *rig.Process) (free func()) {
	t.Helper()
	var before unix.Rlimit
	check(t, unix.Prlimit(process.PID(), unix.RLIMIT_FSIZE, nil, &before))
	check(t, unix.Prlimit(process.PID(), unix.RLIMIT_FSIZE, &unix.Rlimit{Max: before.Max}, nil))
	return func() { check(t, unix.Prlimit(process.PID(), unix.RLIMIT_FSIZE, &before, nil)) }
}

const diskComplaint = "free some space"

func TestACommandOnAFullDiskSaysSoAndGoesOnOnceThereIsSpace(t *testing.T) {
	t.Parallel()
	f := cluster.Start(t, cluster.Options{Embedded: true, Lease: shortLease, Files: workspace})
	f.Write("tickets.jsonl", `{"key": "T-1", "title": "One"}`+"\n"+`{"key": "T-2", "title": "Two"}`+"\n")
	release := holdCalls(f, "paid for")
	command := f.Command(nil, "batch", "run", "chain", "--tickets", "tickets.jsonl", "--json")
	f.AwaitCalls(2)
	free := fillDisk(t, command)
	release()
	command.AwaitOutput(diskComplaint)
	free()

	wantEqual(t, "exit code", command.Wait(), 0)
	var batch protocol.BatchView
	check(t, json.Unmarshal([]byte(command.Stdout()), &batch))
	wantEqual(t, "counts", batch.Counts, protocol.Counts{Total: 2, Completed: 2})
	wantEqual(t, "calls", len(f.Model.Requests()), 2*len(steps))
	wantEqual(t, "cost", batch.Cost, f.Model.Bill())
}

func TestAServerKilledOnAFullDiskLosesNothingThatItAccepted(t *testing.T) {
	t.Parallel()
	f := cluster.Start(t, cluster.Options{Embedded: true, Lease: shortLease, Files: workspace})
	server := f.AddServe()
	release := holdCalls(f, "paid for")
	id := f.SubmitBatch(chainBatch(2), cluster.Tickets(6))
	f.AwaitCalls(2)
	fillDisk(t, server.Process)
	release()

	_, err := f.Client().SubmitRun(t.Context(), singleCall("refused"))
	if !protocol.IsRefusal(err, protocol.Unavailable) || !strings.Contains(err.Error(), diskComplaint) {
		t.Errorf("a submission to a full disk got %v", err)
	}
	server.AwaitOutput(diskComplaint)
	wantEqual(t, "calls while nothing could be saved", len(f.Model.Requests()), 2)

	server.Restart()
	batch := f.AwaitBatch(id)
	wantEqual(t, "counts", batch.Counts, protocol.Counts{Total: 6, Completed: 6})
	wantEqual(t, "calls, with the two whose replies died unsaved", len(f.Model.Requests()), 6*len(steps)+2)
	if batch.Cost < f.Model.Bill() {
		t.Errorf("the batch cost %s, and the bill is %s", batch.Cost, f.Model.Bill())
	}
}
