//go:build unix

package bolt

import "syscall"

func diskSpace(dir string) (space, error) {
	var disk syscall.Statfs_t
	err := syscall.Statfs(dir, &disk)
	block := uint64(disk.Bsize)
	return space{total: disk.Blocks * block, free: disk.Bavail * block}, err
}
