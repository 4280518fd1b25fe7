package provider

import (
	"cmp"
	"syscall"

	"golang.org/x/sys/unix"
)

// limitResending applies deadAfter to a request that is never acknowledged. Linux sends no keep-alive probe
// meanwhile, and would resend the request for a quarter of an hour.
func limitResending(_, _ string, socket syscall.RawConn) (err error) {
	failure := socket.Control(func(fd uintptr) {
		err = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, int(deadAfter.Milliseconds()))
	})
	return cmp.Or(failure, err)
}
