//go:build unix

package process

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"syscall"
)

// guardName is the name under which the binary runs as the guard: one process that outlives the worker
// just long enough to kill the worker's remaining process groups. A parent-death signal would not reach grandchildren.
const guardName = "agentfleet-guard"

// The check is in init so that every binary that can start a program, tests included, can also be the guard.
func init() {
	if len(os.Args) == 1 && os.Args[0] == guardName {
		endGroupsAfter(os.Stdin)
		syscall.Exit(0)
	}
}

// notice tells the guard that a group has started or ended.
type notice struct {
	Group   int    `json:"group"`
	Scratch string `json:"scratch"`
	Ended   bool   `json:"ended"`
}

type groups map[int]notice

func (g groups) note(n notice) {
	if g[n.Group] = n; n.Ended {
		delete(g, n.Group)
	}
}

// endGroupsAfter reads until the worker's end of the pipe closes. The kernel closes it however the worker dies.
func endGroupsAfter(notices io.Reader) {
	left, decoder := groups{}, json.NewDecoder(notices)
	for n := (notice{}); decoder.Decode(&n) == nil; {
		left.note(n)
	}
	for group := range left {
		_ = syscall.Kill(-group, syscall.SIGKILL)
	}
	for _, n := range left {
		_ = os.RemoveAll(n.Scratch)
	}
}

// guardLink is the worker's side of the guard.
type guardLink struct {
	mutex   sync.Mutex
	running groups
	process *exec.Cmd
	pipe    io.WriteCloser
}

var guard = guardLink{running: groups{}}

// notify sends a notice to the guard, and starts a new guard if none is running.
func (g *guardLink) notify(n notice) error {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	g.running.note(n)
	if g.process != nil {
		if json.NewEncoder(g.pipe).Encode(n) == nil {
			return nil
		}
		_ = g.process.Wait()
		g.process = nil
	}
	self, err := Self()
	if err != nil {
		return err
	}
	// In its own session, the guard does not get the signals that a terminal or a supervisor sends to the worker's group.
	process := &exec.Cmd{Path: self, Args: []string{guardName}, Dir: "/", Env: []string{}, SysProcAttr: &syscall.SysProcAttr{Setsid: true}}
	if g.pipe, err = process.StdinPipe(); err != nil {
		return err
	}
	if err := process.Start(); err != nil {
		return err
	}
	g.process = process
	for _, n := range g.running {
		if err := json.NewEncoder(g.pipe).Encode(n); err != nil {
			return err
		}
	}
	return nil
}

// Self is the path by which this binary can be run again. On Linux the path works even after an upgrade has
// replaced the file.
func Self() (string, error) {
	if runtime.GOOS == "linux" {
		return "/proc/self/exe", nil
	}
	return os.Executable()
}

// startGroup starts a command in a new session, so that it has its own group and no terminal. end kills the group.
func startGroup(command *exec.Cmd, scratch string) (end func(), err error) {
	command.SysProcAttr = cmp.Or(command.SysProcAttr, &syscall.SysProcAttr{})
	command.SysProcAttr.Setsid = true
	if err := command.Start(); err != nil {
		return nil, err
	}
	group := command.Process.Pid
	end = func() {
		_ = syscall.Kill(-group, syscall.SIGKILL)
		_ = guard.notify(notice{Group: group, Ended: true}) // A guard that cannot be notified has died, and will kill nothing.
	}
	if err := guard.notify(notice{Group: group, Scratch: scratch}); err != nil {
		end()
		_ = command.Wait()
		return nil, fmt.Errorf("start the process that ends tools with their worker: %w", err)
	}
	return end, nil
}
