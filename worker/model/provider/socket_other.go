//go:build !linux

package provider

import "syscall"

// limitResending keeps the system's own limit, since only Linux has TCP_USER_TIMEOUT.
func limitResending(string, string, syscall.RawConn) error { return nil }
