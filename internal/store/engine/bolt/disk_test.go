//go:build unix

package bolt

import (
	"errors"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"agentfleet/internal/store/engine"
)

// TestMain turns off the go command's log of the files that tests use, since limitFiles would make its writes fail too.
func TestMain(m *testing.M) {
	flag.Parse()
	_ = flag.Set("test.testlogfile", "")
	m.Run()
}

// limitFiles makes the kernel refuse writes past a size, as a full disk would. The limit applies to the whole
// process, so no test of this package runs in parallel.
func limitFiles(t *testing.T, size uint64) (lift func()) {
	t.Helper()
	var old syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &old))
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: size, Max: old.Max}))
	lift = func() { must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &old)) }
	t.Cleanup(lift)
	return lift
}

func TestAFullDiskLosesNothing(t *testing.T) {
	path := newPath(t)
	e := open(t, path)
	commitOrFail(t, e, increment())
	large := increment()
	large.Writes = append(large.Writes, engine.Set{Key: "h", Field: "output", Value: strings.Repeat("x", 2<<20)})

	lift := limitFiles(t, 1<<20)
	for range 2 {
		if _, err := e.Commit(t.Context(), large); !errors.Is(err, engine.ErrUnavailable) {
			t.Fatalf("got %v, want ErrUnavailable", err)
		}
		expectCount(t, e, "1")
	}
	lift()
	commitOrFail(t, e, large)
	must(t, e.Close())

	lift = limitFiles(t, 0)
	e, err := Open(path)
	lift()
	must(t, err)
	defer e.Close()
	expectCount(t, e, "2")
}

func TestAStoreBegunOnAFullDiskOpensLater(t *testing.T) {
	path := newPath(t)
	lift := limitFiles(t, 5000)
	_, err := Open(path)
	lift()
	if !errors.Is(err, engine.ErrUnavailable) {
		t.Fatalf("got %v, want ErrUnavailable", err)
	}
	commitOrFail(t, open(t, path), increment())
}

func TestAFileCutShortIsRefused(t *testing.T) {
	path := newPath(t)
	e := open(t, path)
	commitOrFail(t, e, engine.Txn{ID: "large", Writes: []engine.Write{engine.Append{Key: "l", Item: strings.Repeat("x", 1<<20)}}})
	must(t, e.Close())
	must(t, os.Truncate(path, 600<<10))
	if _, err := Open(path); err == nil || !strings.Contains(err.Error(), "restore it from a backup") {
		t.Errorf("got %v", err)
	}
}

func TestOnlyTheOwnerCanRead(t *testing.T) {
	path := newPath(t)
	open(t, path)
	for name, want := range map[string]os.FileMode{path: 0o600, filepath.Dir(path): 0o700} {
		info, err := os.Stat(name)
		must(t, err)
		if got := info.Mode().Perm(); got != want {
			t.Errorf("%s has mode %o, want %o", name, got, want)
		}
	}
}

func TestACompactionOnAFullDiskChangesNothing(t *testing.T) {
	path := newPath(t)
	e := filled(t, path)
	lift := limitFiles(t, 40<<10)
	_, _, err := e.Compact(t.Context())
	if lift(); err == nil || !strings.Contains(err.Error(), "the store is as it was") {
		t.Errorf("got %v", err)
	}
	wantOnlyTheStore(t, path)
	commitOrFail(t, e, increment())
}

func TestNothingIsCommittedToAFileThatIsGoneOrDamaged(t *testing.T) {
	for name, harm := range map[string]func(path string, earlier []byte) error{
		"deleted":     func(path string, _ []byte) error { return os.RemoveAll(filepath.Dir(path)) },
		"overwritten": func(path string, earlier []byte) error { return os.WriteFile(path, earlier, 0o600) },
		"replaced": func(path string, earlier []byte) error {
			return errors.Join(os.Remove(path), os.WriteFile(path, earlier, 0o600))
		},
		"zeroed": func(path string, _ []byte) error {
			data := bytesOf(t, path)
			clear(data[2*os.Getpagesize():])
			return os.WriteFile(path, data, 0o600)
		},
	} {
		path := newPath(t)
		e := open(t, path)
		earlier := bytesOf(t, path)
		commitOrFail(t, e, increment())
		must(t, harm(path, earlier))
		_, committed := e.Commit(t.Context(), increment())
		if _, read := e.Read(t.Context()); !errors.Is(committed, engine.ErrBroken) || !errors.Is(read, committed) || e.Broken().Err() == nil {
			t.Errorf("%s: a commit gave %v, and then a read %v", name, committed, read)
		}
	}
}
