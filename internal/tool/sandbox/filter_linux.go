//go:build amd64 || arm64

package sandbox

import (
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// What the filter answers.
const (
	allow = unix.SECCOMP_RET_ALLOW
	deny  = unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)
	// absent makes a program fall back to an older call, as from clone3 to clone.
	absent      = unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)
	noTerminal  = unix.SECCOMP_RET_ERRNO | uint32(unix.ENOTTY)
	unsupported = unix.SECCOMP_RET_ERRNO | uint32(unix.EOPNOTSUPP)
	// refer hands the call to serveModeChanges.
	refer = unix.SECCOMP_RET_USER_NOTIF
	// ignore reports success and does nothing.
	ignore = unix.SECCOMP_RET_ERRNO
)

const (
	newNamespaces = unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWNET |
		unix.CLONE_NEWIPC | unix.CLONE_NEWUTS | unix.CLONE_NEWCGROUP
	socketTypeBits = 0xf
	allBits        = ^uint32(0)

	fionread, fionbio, fionclex, fioclex = 0x541b, 0x5421, 0x5450, 0x5451
)

type program []unix.SockFilter

// filter lists what is allowed. Every other call is absent, those of later kernels included. The first answer counts.
func (p policy) filter() program {
	// The offsets in the kernel's seccomp_data.
	const number, architecture = 0, 4
	signals := deny
	if p.ABI >= signalABI {
		signals = allow
	}
	return slices.Concat(
		load(architecture), unless(auditArchitecture, answer(unix.SECCOMP_RET_KILL_PROCESS)), load(number), p.isolatedFilter(),
		each(ordinaryCalls, allow), each(ordinaryOlderCalls, allow), each(modeCalls, refer), each(olderModeCalls, refer),
		each(networkCalls, deny), each(ignoredCalls, ignore), each(ignoredOlderCalls, ignore), each(attributeCalls, unsupported),
		each([]uint32{unix.SYS_TKILL, unix.SYS_TGKILL}, signals),
		// A program such as timeout believes that it has its own process group, so its signal to that group would end the shell too.
		when(unix.SYS_KILL, byArgument(0, allBits, []uint32{0}, ignore, signals)),
		when(unix.SYS_CLONE, byArgument(0, newNamespaces, []uint32{0}, allow, deny)),
		// A pair of datagram sockets could send to any address.
		when(unix.SYS_SOCKETPAIR, byArgument(1, socketTypeBits, []uint32{unix.SOCK_STREAM, unix.SOCK_SEQPACKET}, allow, deny)),
		// Given another process's ID, prlimit would set that process's limits.
		when(unix.SYS_PRLIMIT64, byArgument(0, allBits, []uint32{0}, allow, deny)),
		// F_SETOWN could send signals to another process, and F_SETLEASE could block whoever opens the file.
		when(unix.SYS_FCNTL, byArgument(1, allBits, []uint32{unix.F_SETOWN, unix.F_SETOWN_EX, unix.F_SETLEASE}, deny, allow)),
		when(unix.SYS_IOCTL, byArgument(1, allBits, []uint32{fionread, fionbio, fionclex, fioclex}, allow, noTerminal)),
		answer(absent),
	)
}

// isolatedFilter allows what an isolated command may do and others may not.
func (p policy) isolatedFilter() program {
	if p.Isolation == nil {
		return nil
	}
	// A namespace does not confine every family: a vsock reaches the host of a virtual machine.
	families := []uint32{unix.AF_INET, unix.AF_INET6, unix.AF_NETLINK}
	if !p.Isolation.Network {
		// Abstract Unix sockets belong to the network, so with the worker's network they would be the worker's too.
		families = append(families, unix.AF_UNIX)
	}
	return slices.Concat(each(isolatedCalls, allow), each(olderModeCalls, allow), when(unix.SYS_SOCKET, byArgument(0, allBits, families, allow, deny)))
}

func load(offset uint32) program {
	return program{{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}}
}

func answer(verdict uint32) program { return program{{Code: unix.BPF_RET | unix.BPF_K, K: verdict}} }

// when runs a block, which ends in an answer, if the loaded value is this one.
func when(value uint32, block program) program {
	return append(program{{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: value, Jf: uint8(len(block))}}, block...)
}

func unless(value uint32, block program) program {
	return append(program{{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: value, Jt: uint8(len(block))}}, block...)
}

func each(values []uint32, verdict uint32) (p program) {
	for _, value := range values {
		p = append(p, when(value, answer(verdict))...)
	}
	return p
}

// byArgument tests an argument's lower 32 bits, which is all that the kernel reads of the arguments tested here.
func byArgument(index, bits uint32, values []uint32, verdict, otherwise uint32) program {
	const first, size = 16, 8
	return slices.Concat(load(first+size*index), program{{Code: unix.BPF_ALU | unix.BPF_AND | unix.BPF_K, K: bits}}, each(values, verdict), answer(otherwise))
}

// installFilter gives the listener, if the flags ask for one.
func installFilter(p program, flags uintptr) (int, error) {
	whole := unix.SockFprog{Len: uint16(len(p)), Filter: &p[0]}
	//nolint:gosec // The call takes the program's address.
	listener, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&whole)))
	if errno != 0 {
		return 0, errno
	}
	return int(listener), nil
}
