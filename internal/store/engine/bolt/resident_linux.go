package bolt

import (
	"fmt"
	"os"
	"sync"
	"sync/atomic"

	"go.etcd.io/bbolt"
	"golang.org/x/sys/unix"
)

const (
	// mostResident is how much of the file may stay mapped in.
	mostResident = 8 << 20
	// queriesPerLook keeps the cost of looking below a hundredth of that of the reads.
	queriesPerLook = 64
)

// residency bounds the file's share of the process's resident memory. Linux counts every page of the map that was ever read,
// with its neighbours, so a pass over a large batch would take as much memory as the file. Released pages stay in the system's cache.
type residency struct {
	queries atomic.Int64
	mu      sync.Mutex
	// floor is what other files, such as the program's, had resident after the last release.
	floor int64
}

// note is called at the end of a transaction, which keeps bbolt from moving the map meanwhile.
func (r *residency) note(tx *bbolt.Tx, queries int) {
	if r.queries.Add(int64(queries)) < queriesPerLook || !r.mu.TryLock() {
		return
	}
	defer r.mu.Unlock()
	if r.queries.Store(0); residentFileBytes() > r.floor+mostResident {
		// The map is shared and read-only, so nothing is lost, and a failure only leaves the pages where they are.
		_, _, _ = unix.Syscall(unix.SYS_MADVISE, tx.DB().Info().Data, uintptr(tx.Size()), unix.MADV_DONTNEED)
		r.floor = residentFileBytes()
	}
}

// residentFileBytes is zero where /proc is not mounted.
func residentFileBytes() int64 {
	var size, resident, ofFiles int64
	text, _ := os.ReadFile("/proc/self/statm")
	_, _ = fmt.Sscan(string(text), &size, &resident, &ofFiles)
	return ofFiles * int64(os.Getpagesize())
}
