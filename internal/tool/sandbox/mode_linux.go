//go:build amd64 || arm64

package sandbox

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// notification is the kernel's seccomp_notif: a call that waits for a response.
type notification struct {
	id        uint64
	pid, _    uint32
	call, _   uint32
	_         uint64
	arguments [6]uint64
}

// response is the kernel's seccomp_notif_resp.
type response struct {
	id       uint64
	_        int64
	errno, _ int32
}

// serveModeChanges carries out a command's chmod calls, in its writable folders only. Landlock would let the command
// change the mode of any file that the worker owns, and chmod cannot be forbidden, since linkers and tar need it.
func serveModeChanges(listener int, writable []string) {
	for {
		var n notification
		switch errno := ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_RECV, &n); errno {
		case 0:
			r := response{id: n.id}
			if err := n.changeMode(writable); errors.Is(err, unix.ENOENT) {
				r.errno = -int32(unix.ENOENT)
			} else if err != nil {
				r.errno = -int32(unix.EPERM)
			}
			_ = ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_SEND, &r) // The caller may have been killed.
		case unix.EINTR, unix.ENOENT:
		default:
			return
		}
	}
}

func ioctl[T notification | response](fd int, request uintptr, value *T) unix.Errno {
	_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), request, uintptr(unsafe.Pointer(value))) //nolint:gosec // The call takes an address.
	return errno
}

// changeMode opens the file first and then asks where it is, so that no link can be swapped in between.
func (n notification) changeMode(writable []string) error {
	name, mode, err := n.target()
	if err != nil {
		return err
	}
	fd, err := unix.Open(name, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	opened := fmt.Sprintf("/proc/self/fd/%d", fd)
	location, err := os.Readlink(opened)
	if err != nil || !slices.ContainsFunc(writable, func(dir string) bool { return strings.HasPrefix(location+"/", physical(dir)+"/") }) {
		return unix.EPERM
	}
	return unix.Chmod(opened, uint32(mode)&uint32(os.ModePerm))
}

// target gives the call's file by a path that means the same to this process.
func (n notification) target() (name string, mode uint64, err error) {
	caller := fmt.Sprintf("/proc/%d/", n.pid)
	dir, address, mode := caller+"cwd", n.arguments[0], n.arguments[1]
	described := fmt.Sprintf("%sfd/%d", caller, int32(n.arguments[0]))
	switch n.call {
	case unix.SYS_FCHMOD:
		return described, mode, nil
	case unix.SYS_FCHMODAT:
		if address, mode = n.arguments[1], n.arguments[2]; int32(n.arguments[0]) != unix.AT_FDCWD {
			dir = described
		}
	}
	text := make([]byte, unix.PathMax)
	local := []unix.Iovec{{Base: &text[0], Len: unix.PathMax}}
	if _, err := unix.ProcessVMReadv(int(n.pid), local, []unix.RemoteIovec{{Base: uintptr(address), Len: unix.PathMax}}, 0); err != nil {
		return "", 0, err
	}
	text, _, _ = bytes.Cut(text, []byte{0})
	if own, found := strings.CutPrefix(string(text), "/proc/self/"); found {
		return caller + own, mode, nil
	}
	if name = string(text); name != "" && !filepath.IsAbs(name) {
		name = dir + "/" + name
	}
	return name, mode, nil
}
