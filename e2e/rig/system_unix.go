//go:build unix

package rig

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"
)

const (
	freezeSignal = syscall.SIGSTOP
	thawSignal   = syscall.SIGCONT
)

// awaitStop also returns if the process ends first, in which case Process.Wait reports an exit by signal.
func awaitStop(pid int) {
	for {
		if _, err := syscall.Wait4(pid, nil, syscall.WUNTRACED, nil); !errors.Is(err, syscall.EINTR) {
			return
		}
	}
}

// janitor is a shell that outlives the test binary just long enough to clean up. The shell leads the process
// group of everything that the rig starts, and kills the group when its standard input closes.
type janitor struct {
	dir   string
	group int
	// stdin is never written. This reference keeps the garbage collector from closing the pipe.
	stdin io.Closer
}

var theJanitor = sync.OnceValues(func() (*janitor, error) {
	dir, err := os.MkdirTemp("", "agentfleet-rig-")
	if err != nil {
		return nil, err
	}
	// A server that runs as another user has to reach its own subfolder.
	if err := os.Chmod(dir, 0o711); err != nil {
		return nil, err
	}
	// The system sends SIGHUP to an orphaned group that has a frozen member.
	shell := exec.Command("/bin/sh", "-c", `trap '' HUP; read -r _; rm -rf "$0"; kill -9 0`, dir)
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	stdin, err := shell.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := shell.Start(); err != nil {
		return nil, err
	}
	return &janitor{dir: dir, group: shell.Process.Pid, stdin: stdin}, nil
})

func (j *janitor) adopt(cmd *exec.Cmd) {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Setpgid, cmd.SysProcAttr.Pgid = true, j.group
}
