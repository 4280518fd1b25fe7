package cli_test

import (
	"compress/gzip"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"agentfleet/protocol"
)

const storeFile = ".agentfleet/store.db"

func TestARestoreUndoesNeitherSpendNorARevocationAndStartsNothing(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, 8).with(dailyBudget + "9")
	server := w.serve("serve")
	ana := w.with("AGENTFLEET_TOKEN=" + strings.TrimSpace(w.run(0, "token create ana --role member --team shop").stdout))
	command, id, release := midBatch(t, w)
	w.run(0, "store backup monday").prints("Wrote monday")
	w.run(2, "store backup monday").says("--force")
	w.run(0, "store compact").prints("now takes")
	release()
	w.exits(command, 0)
	w.run(2, "store restore monday --yes").says("stop it")
	w.run(0, "token revoke ana")
	server.Term()
	w.exits(server, 0)
	info, err := os.Stat(filepath.Join(w.dir, "monday"))
	w.check(err)
	wantEqual(t, "the backup's mode", info.Mode().Perm(), 0o600)

	w.run(2, "store restore monday").says("--yes")
	w.run(0, "store restore monday --yes").prints("batch resume " + id).says("stay revoked: ana")
	w.serve("serve")
	ana.run(2, "batch list").says("refused the token")
	paused := w.run(3, "batch wait --json", id).batch()
	if paused.Pause.Cause != protocol.PauseRestored || paused.Counts.Completed != 3 || paused.Cost < w.model.Bill() {
		t.Errorf("the batch has %+v and cost %s of a bill of %s, and its pause is %+v", paused.Counts, paused.Cost, w.model.Bill(), paused.Pause)
	}
	w.wantCalls(8)
	wantEqual(t, "counts", w.run(0, "batch resume --json", id).batch().Counts, allDone)
}

func TestACopyOfAStoreOfFormat1ReplacesADamagedStore(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, 1)
	w.run(0, "batch run helper --tickets tickets.jsonl")
	stored := w.read(storeFile)
	kept := 2 * os.Getpagesize()
	w.write(storeFile, stored[:kept]+strings.Repeat("\x00", len(stored)-kept))
	said := w.run(2, "batch list").says("damaged", "agentfleet store restore FILE").stderr
	wantEqual(t, "lines", strings.Count(said, "\n"), 1)

	zipped, err := gzip.NewReader(strings.NewReader(readRepository(t, "e2e/format/testdata/1/bolt.gz")))
	w.check(err)
	old, err := io.ReadAll(zipped)
	w.check(err)
	w.write("old.db", string(old))
	restored := parse[protocol.Restored](w.run(0, "store restore old.db --yes --json"))
	if len(restored.Paused) == 0 || !strings.Contains(strings.Join(restored.Notices, " "), "was damaged") {
		t.Fatalf("got %+v", restored)
	}
	w.run(0, "batch list").prints("paused")
}

func TestDeletingTheStoreStopsTheSpending(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, 8)
	host, _, release := midBatch(t, w)
	w.check(os.RemoveAll(filepath.Join(w.dir, ".agentfleet")))
	release()
	said := w.exits(host, 1).stderr
	if strings.Count(said, "deleted or replaced") != 1 || strings.Contains(said, "level=") {
		t.Errorf("the command said:\n%s", said)
	}
	w.wantCalls(5)
}
