//go:build !linux

package bolt

import "go.etcd.io/bbolt"

// residency leaves the file's pages to the system.
type residency struct{}

func (*residency) note(*bbolt.Tx, int) {}
