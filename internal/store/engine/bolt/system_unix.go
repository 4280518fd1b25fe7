//go:build unix

package bolt

import "syscall"

// spareMap is mapped beyond the end of the file. bbolt can enlarge the map only while nothing reads, so without this
// room a backup would hold up every commit once the file grew. It costs no memory and no disk.
const spareMap = 1 << 30

// renamesOpenFiles says that a file can take another's place while both stay open and locked.
const renamesOpenFiles = true

func diskSpace(dir string) (space, error) {
	var disk syscall.Statfs_t
	err := syscall.Statfs(dir, &disk)
	block := uint64(disk.Bsize)
	return space{total: disk.Blocks * block, free: disk.Bavail * block}, err
}
