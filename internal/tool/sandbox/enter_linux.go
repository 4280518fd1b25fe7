//go:build amd64 || arm64

package sandbox

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"runtime"
	"syscall"

	"github.com/landlock-lsm/go-landlock/landlock"
	landlocksys "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"

	"agentfleet/internal/tool/process"
)

const (
	// entryName is the name under which the binary starts a confined shell and stays as its parent.
	entryName      = "agentfleet-sandbox"
	exitUnconfined = 125
	// limited allows no core dumps, files of 1 GiB and 4 GiB of data for each process. The shell sets the limits, since
	// this process may be over them already. A limit that cannot be set is already lower. The script is $0, and its
	// variables are the arguments.
	limited = `{ ulimit -c 0; ulimit -f 2097152; ulimit -d 4194304; } 2>/dev/null; [ $# = 0 ] || export "$@"; exec ` + shell + ` -c -- "$0" sh`
)

type policy struct {
	// ABI is the version of Landlock to use.
	ABI      int      `json:"abi"`
	Readable []string `json:"readable"`
	Writable []string `json:"writable"`
	// The fields from here on are needed only with an Isolation.
	Dir         string     `json:"dir"`
	Scratch     string     `json:"scratch"`
	Isolation   *Isolation `json:"isolation"`
	Authorities []string   `json:"authorities"`
}

// The check is in init so that every binary that can run a command, tests included, can also be the sandbox's entry.
func init() {
	if len(os.Args) >= 3 && os.Args[0] == entryName {
		code, err := supervise(os.Args[1], os.Args[2], os.Args[3:])
		if err != nil {
			fmt.Fprintf(os.Stderr, "%s: %v", entryName, err)
			code = exitUnconfined
		}
		syscall.Exit(code)
	}
}

// supervise runs the script, and gives its exit code as a shell would.
func supervise(rules, script string, variables []string) (int, error) {
	var p policy
	if err := json.Unmarshal([]byte(rules), &p); err != nil {
		return 0, err
	}
	// The worker may itself have been handed open files or sockets.
	if err := unix.CloseRange(3, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC); err != nil {
		return 0, fmt.Errorf("close inherited files: %w", err)
	}
	if p.Isolation != nil {
		if err := p.isolate(); err != nil {
			return 0, err
		}
	}
	var pid, listener int
	started := make(chan error)
	go func() {
		// Only this thread is confined. The shell inherits that, and the thread ends with the goroutine.
		runtime.LockOSThread()
		var err error
		if listener, err = p.confineThread(); err == nil {
			args := append([]string{"sh", "-c", limited, script}, variables...)
			//nolint:gosec // The script is confined by now.
			pid, err = syscall.ForkExec(shell, args, &syscall.ProcAttr{Env: os.Environ(), Files: []uintptr{0, 1, 2}})
		}
		started <- err
	}()
	if err := <-started; err != nil {
		return 0, err
	}
	go serveModeChanges(listener, p.Writable)

	// As the first process of a namespace, this one is also the parent of every orphan.
	var status syscall.WaitStatus
	var err error
	for ended := 0; ended != pid && (err == nil || errors.Is(err, syscall.EINTR)); {
		ended, err = syscall.Wait4(-1, &status, 0, nil)
	}
	if status.Signaled() {
		return process.LeastSignalCode + int(status.Signal()), err
	}
	return status.ExitStatus(), err
}

// confineThread confines the calling thread, and gives the descriptor on which its chmod calls arrive.
func (p policy) confineThread() (listener int, err error) {
	// With no_new_privs, not even root gets its capabilities back from exec.
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return 0, fmt.Errorf("set no_new_privs: %w", err)
	}
	if err := p.restrictThread(); err != nil {
		return 0, fmt.Errorf("apply Landlock: %w", err)
	}
	var none [2]unix.CapUserData
	if err := unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0]); err != nil {
		return 0, fmt.Errorf("drop capabilities: %w", err)
	}
	listener, err = installFilter(p.filter(), unix.SECCOMP_FILTER_FLAG_NEW_LISTENER)
	if errors.Is(err, unix.EBUSY) {
		// A process has at most one listener, and some containers have taken it. Without one, chmod fails.
		_, err = installFilter(p.filter(), 0)
		listener = -1
	}
	if err != nil {
		return 0, fmt.Errorf("apply seccomp: %w", err)
	}
	return listener, nil
}

// restrictThread does not use the library's best-effort mode, which does nothing at all on a kernel that lacks a right.
func (p policy) restrictThread() error {
	version := landlock.V3
	if p.ABI >= signalABI {
		version = landlock.V6
	}
	if p.Isolation != nil {
		// The command's namespace decides what it reaches, since Landlock cannot tell a loopback from another network.
		version.HandledAccessNet = 0
	}
	ruleset, flags, err := version.NewRulesetFD(
		landlock.RODirs(systemDirs...).IgnoreIfMissing(), landlock.ROFiles(systemFiles...).IgnoreIfMissing(), landlock.RWFiles(os.DevNull),
		landlock.RODirs(p.Readable...), landlock.RWDirs(p.Writable...).WithRefer(),
	)
	if err != nil {
		return err
	}
	return errors.Join(landlocksys.LandlockRestrictSelf(ruleset, flags), unix.Close(ruleset))
}
