//go:build amd64 || arm64

package sandbox

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"runtime"
	"syscall"

	"github.com/landlock-lsm/go-landlock/landlock"
	"golang.org/x/sys/unix"
)

const (
	// entryName is the name under which the binary confines itself and becomes the shell.
	entryName      = "agentfleet-sandbox"
	exitUnconfined = 125
	// limited allows no core dumps, files of 1 GiB and 4 GiB of data for each process. The shell sets them, since
	// this process may already have more. A limit that cannot be set is lower already.
	limited = `{ ulimit -c 0; ulimit -f 2097152; ulimit -d 4194304; } 2>/dev/null; exec ` + shell + ` -c -- "$1" sh`
)

type policy struct {
	// ABI is the version of Landlock to use.
	ABI      int      `json:"abi"`
	Readable []string `json:"readable"`
	Writable []string `json:"writable"`
}

// This is in init so that it holds for every binary that can run a command, tests included.
func init() {
	if len(os.Args) == 3 && os.Args[0] == entryName {
		fmt.Fprintf(os.Stderr, "%s: %v", entryName, enter(os.Args[1], os.Args[2]))
		syscall.Exit(exitUnconfined)
	}
}

// enter returns only if it fails.
func enter(rules, script string) error {
	// Capabilities and filters belong to a thread, and exec keeps those of the one that calls it.
	runtime.LockOSThread()
	var p policy
	if err := json.Unmarshal([]byte(rules), &p); err != nil {
		return err
	}
	// The worker may itself have been handed open files or sockets.
	if err := unix.CloseRange(3, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC); err != nil {
		return fmt.Errorf("close inherited files: %w", err)
	}
	if err := p.restrict(); err != nil {
		return fmt.Errorf("apply Landlock: %w", err)
	}
	// Landlock has set no_new_privs, so not even root gets its capabilities back from exec.
	var none [2]unix.CapUserData
	if err := unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0]); err != nil {
		return fmt.Errorf("drop capabilities: %w", err)
	}
	if err := installFilter(filter(p.ABI >= signalABI)); err != nil {
		return fmt.Errorf("apply seccomp: %w", err)
	}
	return syscall.Exec(shell, []string{"sh", "-c", limited, "sh", script}, os.Environ()) //nolint:gosec // The script is confined by now.
}

// restrict never uses best effort, which does nothing at all on a kernel that lacks a right.
func (p policy) restrict() error {
	version := landlock.V3
	if p.ABI >= signalABI {
		version = landlock.V6
	}
	return version.Restrict(
		landlock.RODirs(systemDirs...).IgnoreIfMissing(), landlock.ROFiles(systemFiles...).IgnoreIfMissing(), landlock.RWFiles(os.DevNull),
		landlock.RODirs(p.Readable...), landlock.RWDirs(p.Writable...).WithRefer(),
	)
}
