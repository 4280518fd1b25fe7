package sandbox

import "golang.org/x/sys/unix"

const auditArchitecture = unix.AUDIT_ARCH_AARCH64

// This architecture has no older forms of the calls.
var ordinaryOlderCalls, olderModeCalls, ignoredOlderCalls []uint32
