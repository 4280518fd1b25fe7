package repository

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"

	"agentfleet/internal/tool"
	"agentfleet/internal/tool/sandbox"
)

// The files of an entry. Each lock ends with the process that holds it, however that process dies.
const (
	// useLock is shared by all who use the entry, and keeps it from being removed. fillLock is held while it is filled.
	useLock  = "use.lock"
	fillLock = "fill.lock"
	// sizeFile is written once the entry is filled. Its time is that of the last use.
	sizeFile = "size"
	// failureFile has the error of the last try to fill the entry.
	failureFile = "failure"
	contentDir  = "content"
)

const (
	// listLock, at the top of the cache, is held briefly to begin using an entry, or to take one out.
	listLock = "list.lock"
	lockPoll = 10 * time.Millisecond
	// nameLetters is the length of an entry's name after its kind and a hyphen.
	nameLetters = 24
	// leastChecks is how many checks even the smallest worker runs at once.
	leastChecks = 4
)

// Cache keeps repositories, and what their setups have installed, in a folder that several processes may share.
// It removes the entries that were used longest ago, so only those in use, or just used, can take it past its limit.
type Cache struct {
	dir   string
	limit int64
	// grace keeps an entry between two steps, since a batch whose setup exceeds the limit would otherwise repeat it for each.
	grace  time.Duration
	getenv func(string) string
	// checks has a place for each check that may run. With no limit, a wide batch would make its own checks time out.
	checks chan struct{}
	// canIsolate is set once a command has been isolated here.
	canIsolate atomic.Bool
	swept      sync.Once
}

// NewCache returns a cache of at most limit bytes. It touches no file until it is used.
func NewCache(dir string, limit int64, getenv func(string) string) *Cache {
	return &Cache{dir: dir, limit: limit, grace: 10 * time.Minute, getenv: getenv, checks: make(chan struct{}, max(leastChecks, runtime.GOMAXPROCS(0)))}
}

// entry is a folder of the cache that is in use.
type entry struct {
	cache *Cache
	dir   string
	lock  *flock.Flock
}

func (e *entry) path(names ...string) string {
	return filepath.Join(append([]string{e.dir, contentDir}, names...)...)
}

// use begins the use of the entry for a key, which may be empty.
func (c *Cache) use(ctx context.Context, kind string, key ...string) (*entry, error) {
	// A process that was killed has left its scratch entries.
	c.swept.Do(func() { c.trim(ctx) })
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", key))
	e := &entry{cache: c, dir: filepath.Join(c.dir, fmt.Sprintf("%s-%x", kind, sum[:nameLetters/2]))}
	e.lock = flock.New(filepath.Join(e.dir, useLock))
	err := c.listing(ctx, func() error {
		if err := os.MkdirAll(e.path(), 0o700); err != nil {
			return err
		}
		return e.lock.RLock()
	})
	if err != nil && ctx.Err() == nil {
		err = &tool.MissingError{Message: fmt.Sprintf("the cache of repositories cannot be used (%v); set worker.cache_dir to a folder that can be written", err)}
	}
	return e, err
}

// scratch gives an empty entry, which is removed when it is no longer in use.
func (c *Cache) scratch(ctx context.Context) (*entry, error) {
	return c.use(ctx, "scratch", rand.Text())
}

func (c *Cache) listing(ctx context.Context, do func() error) error {
	if err := os.MkdirAll(c.dir, 0o700); err != nil {
		return err
	}
	return locked(ctx, filepath.Join(c.dir, listLock), do)
}

func locked(ctx context.Context, file string, do func() error) error {
	lock := flock.New(file)
	if _, err := lock.TryLockContext(ctx, lockPoll); err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	defer lock.Close()
	return do()
}

// release ends the use of entries, and trims their cache.
func release(entries ...*entry) {
	for _, e := range entries {
		_ = os.Chtimes(filepath.Join(e.dir, sizeFile), time.Time{}, time.Now()) // An entry that is not filled has no size.
		_ = e.lock.Close()                                                      // Closing the file releases the lock in any case.
	}
	if len(entries) > 0 {
		entries[0].cache.trim(context.Background())
	}
}

// fill calls add unless the entry has what is wanted. Those who wait meanwhile share the outcome, so a hundred tickets
// meet one failure together, and not one after the other.
func (e *entry) fill(ctx context.Context, has func() bool, add func() error) error {
	if has() {
		return nil
	}
	failure := filepath.Join(e.dir, failureFile)
	earlier, _ := os.ReadFile(failure) // There may have been none.
	return locked(ctx, filepath.Join(e.dir, fillLock), func() error {
		if has() {
			return nil
		}
		if latest, _ := os.ReadFile(failure); len(latest) > 0 && !slices.Equal(latest, earlier) {
			_, message, _ := strings.Cut(string(latest), "\n")
			return errors.New(message)
		}
		if err := add(); err != nil {
			if ctx.Err() == nil {
				_ = os.WriteFile(failure, []byte(rand.Text()+"\n"+err.Error()), 0o600) // Without the file, the others try for themselves.
			}
			return err
		}
		defer e.cache.trim(ctx)
		return os.WriteFile(filepath.Join(e.dir, sizeFile), []byte(strconv.FormatInt(diskUse(e.path()), 10)), 0o600)
	})
}

// build fills an entry that never changes afterwards. What an interrupted build has left is removed first.
func (e *entry) build(ctx context.Context, add func() error) error {
	return e.fill(ctx, func() bool { return sizeOf(e.dir) > 0 }, func() error {
		sandbox.Remove(e.path())
		if err := os.MkdirAll(e.path(), 0o700); err != nil {
			return err
		}
		return add()
	})
}

// sizeOf is zero for an entry that is not filled.
func sizeOf(dir string) int64 {
	text, _ := os.ReadFile(filepath.Join(dir, sizeFile))
	size, _ := strconv.ParseInt(string(text), 10, 64)
	return size
}

// diskUse rounds each file up to a block, which is most of the size of a package manager's many small files.
func diskUse(dir string) (size int64) {
	const block = 4096
	_ = filepath.Walk(dir, func(_ string, info fs.FileInfo, _ error) error {
		if info != nil {
			size += (info.Size()/block + 1) * block
		}
		return nil
	})
	return size
}

// trim removes the entries that nobody uses and that are not filled, and then the oldest until the rest fit the limit.
// What it cannot remove now is left for the next time.
func (c *Cache) trim(ctx context.Context) {
	var doomed []*entry
	_ = c.listing(ctx, func() error {
		dirs, err := fs.Glob(os.DirFS(c.dir), "*-"+strings.Repeat("?", nameLetters))
		used := map[string]time.Time{}
		for i, name := range dirs {
			dirs[i] = filepath.Join(c.dir, name)
			if info, err := os.Stat(filepath.Join(dirs[i], sizeFile)); err == nil {
				used[dirs[i]] = info.ModTime()
			}
		}
		slices.SortFunc(dirs, func(a, b string) int { return used[b].Compare(used[a]) })
		var total int64
		for _, dir := range dirs {
			size := sizeOf(dir)
			if total += size; size > 0 && (total <= c.limit || time.Since(used[dir]) < c.grace) {
				continue
			}
			if e := c.takeOut(dir); e != nil {
				doomed, total = append(doomed, e), total-size
			}
		}
		return err
	})
	for _, e := range doomed {
		// The lock's file goes last, so that no other process begins to remove the same files.
		sandbox.Remove(e.path())
		_ = c.listing(ctx, func() error { return errors.Join(e.lock.Close(), os.RemoveAll(e.dir)) })
	}
}

// takeOut renames an entry that nobody uses, so that it can be removed at leisure. It is nil for an entry in use.
func (c *Cache) takeOut(dir string) *entry {
	if _, err := os.Stat(filepath.Join(dir, useLock)); err != nil {
		return nil // The folder is not one of the cache's own.
	}
	probe := flock.New(filepath.Join(dir, useLock))
	if free, _ := probe.TryLock(); !free || probe.Close() != nil {
		return nil
	}
	e := &entry{cache: c, dir: filepath.Join(c.dir, "removed-"+rand.Text()[:nameLetters])}
	e.lock = flock.New(filepath.Join(e.dir, useLock))
	_ = os.Remove(filepath.Join(dir, sizeFile)) // An entry that was never filled has none.
	if os.Rename(dir, e.dir) != nil || e.lock.RLock() != nil {
		return nil
	}
	return e
}
