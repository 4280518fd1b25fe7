package bolt

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"agentfleet/internal/store/engine"
)

const deletedText = "a ticket that was deleted"

var everything = []engine.Query{engine.Hash{Key: "kept"}, engine.Range{Key: "set", Limit: 1000}, engine.List{Key: "list", Stop: -1}}

// filled has rows of every size, and free pages that still have deletedText.
func filled(t *testing.T, path string) *Engine {
	t.Helper()
	e := open(t, path)
	writes := []engine.Write{engine.Set{Key: "gone", Field: "text", Value: strings.Repeat(deletedText, 4000)}}
	for i, size := range []int{0, 1, 3000, 3000, 10, 3000, 7000, 10, 10, 3000, 20_000} {
		value := strings.Repeat("x", size)
		writes = append(writes, engine.Set{Key: "kept", Field: strconv.Itoa(i), Value: value}, engine.Append{Key: "list", Item: value},
			engine.Add{Key: "set", Member: strconv.Itoa(i), Score: int64(i)})
	}
	commitOrFail(t, e, engine.Txn{ID: "fill", Writes: writes})
	commitOrFail(t, e, engine.Txn{ID: "delete", Writes: []engine.Write{engine.Delete{Key: "gone"}}})
	return e
}

func contentOf(t *testing.T, e engine.Engine) []engine.Answer {
	t.Helper()
	reading, err := e.Read(t.Context(), everything...)
	must(t, err)
	return reading.Answers
}

func bytesOf(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return data
}

func wantOnlyTheStore(t *testing.T, path string) {
	t.Helper()
	if files, _ := filepath.Glob(path + "*"); !slices.Equal(files, []string{path}) {
		t.Errorf("the folder has %v", files)
	}
}

func TestCompactionLosesNoCommitAndKeepsNoDeletedText(t *testing.T) {
	path := newPath(t)
	e := filled(t, path)
	want := contentOf(t, e)
	if !bytes.Contains(bytesOf(t, path), []byte(deletedText)) {
		t.Fatal("the deleted text is gone before the compaction")
	}
	before, after, err := e.Compact(t.Context())
	if data := bytesOf(t, path); err != nil || after >= before || int64(len(data)) != after || bytes.Contains(data, []byte(deletedText)) {
		t.Fatalf("it went from %d to %d bytes, and the file has %d or still has the text: %v", before, after, len(data), err)
	}
	var callers sync.WaitGroup
	for range 4 {
		callers.Go(func() {
			for range 5 {
				commitOrFail(t, e, increment())
				if reading, err := e.Read(t.Context(), everything...); err != nil || !reflect.DeepEqual(reading.Answers, want) {
					t.Errorf("a read during a compaction differs: %v", err)
				}
			}
		})
	}
	for range 3 {
		_, _, err := e.Compact(t.Context())
		must(t, err)
	}
	callers.Wait()
	if _, err := Open(path); !errors.Is(err, ErrLocked) {
		t.Errorf("the new file is not locked: %v", err)
	}
	must(t, e.Close())
	must(t, os.WriteFile(path+draftMark+"LEFTBYAKILL", []byte(deletedText), 0o600))
	expectCount(t, open(t, path), "20")
	wantOnlyTheStore(t, path)
}

func restore(t *testing.T, path string, backup []byte) error {
	t.Helper()
	name := filepath.Join(t.TempDir(), "backup")
	must(t, os.WriteFile(name, backup, 0o600))
	r, err := BeginRestore(t.Context(), path, name)
	if err != nil {
		return err
	}
	defer r.Close()
	return r.Finish()
}

func TestABackupIsOneStateAndHoldsUpNoCommit(t *testing.T) {
	path := newPath(t)
	e := filled(t, path)
	// The backup must be larger than its buffers, so that it is still reading while the file grows.
	noise := make([]byte, 400<<10)
	rand.Read(noise)
	commitOrFail(t, e, engine.Txn{ID: "noise", Writes: []engine.Write{engine.Set{Key: "a", Field: "noise", Value: string(noise)}}})
	want := contentOf(t, e)
	reader, writer := io.Pipe()
	go func() { writer.CloseWithError(e.Backup(t.Context(), writer)) }()
	first := make([]byte, 1)
	_, err := reader.Read(first)
	must(t, err)
	commitOrFail(t, e, engine.Txn{ID: "grow", Writes: []engine.Write{engine.Append{Key: "list", Item: strings.Repeat("x", 4<<20)}}})
	rest, err := io.ReadAll(reader)
	must(t, err)

	backup := slices.Concat(first, rest)
	if err := restore(t, path, backup); !errors.Is(err, ErrLocked) {
		t.Errorf("a restore of an open store gave %v", err)
	}
	must(t, e.Close())
	must(t, restore(t, path, backup))
	if got := contentOf(t, open(t, path)); !reflect.DeepEqual(got, want) || bytes.Contains(bytesOf(t, path), []byte(deletedText)) {
		t.Error("the restored store is not the one from the start of the backup")
	}
}

func TestABadBackupLeavesTheStoreAsItIs(t *testing.T) {
	path := newPath(t)
	e := filled(t, path)
	var good bytes.Buffer
	must(t, e.Backup(t.Context(), &good))
	must(t, e.Close())
	stored, backup := bytesOf(t, path), good.Bytes()
	flipped := slices.Clone(backup)
	flipped[len(flipped)/2] ^= 1
	for name, c := range map[string]struct {
		content []byte
		want    error
	}{
		"empty":                {nil, errNoStore},
		"text":                 {bytes.Repeat([]byte("not a store\n"), 2000), errNoStore},
		"a bit flipped":        {flipped, errDamaged},
		"cut in half":          {backup[:len(backup)/2], errDamaged},
		"without its checksum": {backup[:len(backup)-8], errDamaged},
		"a copy cut short":     {stored[:len(stored)/4], errDamaged},
	} {
		if err := restore(t, path, c.content); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
	if wantOnlyTheStore(t, path); !bytes.Equal(bytesOf(t, path), stored) {
		t.Error("the store was changed")
	}
}

func TestAZeroedPageBreaksTheStoreAndHidesNoRow(t *testing.T) {
	path := newPath(t)
	e := filled(t, path)
	_, _, err := e.Compact(t.Context())
	must(t, err)
	want, size := contentOf(t, e), e.file.Load().Info().PageSize
	must(t, e.Close())
	stored, broken := bytesOf(t, path), 0
	for page := range len(stored) / size {
		data, path := slices.Clone(stored), fmt.Sprint(path, page)
		clear(data[page*size : (page+1)*size])
		must(t, os.WriteFile(path, data, 0o600))
		e, err := Open(path)
		var reading engine.Reading
		if err == nil {
			e.file.Load().NoSync = true
			if reading, err = e.Read(t.Context(), everything...); err != nil {
				if _, again := e.Commit(t.Context(), increment()); !errors.Is(again, engine.ErrBroken) {
					t.Errorf("page %d: a commit to a broken store gave %v", page, again)
				}
			}
			must(t, e.Close())
		}
		switch {
		case errors.Is(err, engine.ErrBroken) && strings.Contains(err.Error(), "agentfleet store restore"):
			broken++
		case err != nil:
			t.Errorf("page %d: %v", page, err)
		case len(reading.Answers[0].Fields) != len(want[0].Fields) || !slices.Equal(reading.Answers[1].Members, want[1].Members):
			t.Errorf("page %d: rows are missing, with no error", page)
		}
	}
	if broken < 10 {
		t.Errorf("only %d pages broke the store", broken)
	}
}
