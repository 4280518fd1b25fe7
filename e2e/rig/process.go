package rig

import (
	"bytes"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// Process is a running program, or one that has ended.
type Process struct {
	tb             TB
	cmd            *exec.Cmd
	stdout, output sharedBuffer
	frozen         atomic.Bool
	exited         chan struct{}
}

// Start runs a command and records its output. When the test ends the process is killed, and if the
// test failed, the end of its output is logged.
func Start(tb TB, cmd *exec.Cmd) *Process {
	tb.Helper()
	janitor, err := theJanitor()
	Must(tb, err)
	janitor.adopt(cmd)
	p := &Process{tb: tb, cmd: cmd, exited: make(chan struct{})}
	cmd.Stdout, cmd.Stderr = io.MultiWriter(&p.stdout, &p.output), &p.output
	cmd.WaitDelay = time.Second // The process's children may keep the pipes open.
	Must(tb, cmd.Start())
	go func() {
		defer close(p.exited)
		_ = cmd.Wait() // Process.Wait gives the exit code.
	}()
	tb.Cleanup(func() {
		p.Kill()
		if tb.Failed() {
			tb.Logf("%s (pid %d) ended with:\n%s", filepath.Base(cmd.Path), p.PID(), p.tail())
		}
	})
	return p
}

// PID is the process's id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Kill is kill -9. It returns once the process is gone.
func (p *Process) Kill() {
	p.signal(syscall.SIGKILL)
	<-p.exited
}

// Term sends SIGTERM.
func (p *Process) Term() { p.signal(syscall.SIGTERM) }

// Interrupt sends SIGINT, as Ctrl-C does.
func (p *Process) Interrupt() { p.signal(syscall.SIGINT) }

// Freeze sends SIGSTOP and returns once every thread has stopped. The process's sockets stay open.
func (p *Process) Freeze() {
	if !p.Exited() && !p.frozen.Swap(true) {
		p.signal(freezeSignal)
		awaitStop(p.PID())
	}
}

// Thaw lets a frozen process go on.
func (p *Process) Thaw() {
	p.signal(thawSignal)
	p.frozen.Store(false)
}

func (p *Process) signal(signal syscall.Signal) {
	if err := p.cmd.Process.Signal(signal); err != nil && !errors.Is(err, os.ErrProcessDone) {
		p.tb.Errorf("send %q to pid %d: %v", signal, p.PID(), err)
	}
}

// Wait returns the exit code, which is -1 for a process that a signal ended.
func (p *Process) Wait() int {
	p.tb.Helper()
	Eventually(p.tb, filepath.Base(p.cmd.Path)+" to exit", p.Exited)
	return p.cmd.ProcessState.ExitCode()
}

// Exited says whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// Output is all that the process has written so far, to standard output and standard error.
func (p *Process) Output() string { return p.output.String() }

// Stdout is all that the process has written so far to standard output.
func (p *Process) Stdout() string { return p.stdout.String() }

// AwaitOutput waits until the process has written the text, and fails at once if it exits first.
func (p *Process) AwaitOutput(text string) {
	p.tb.Helper()
	Eventually(p.tb, "the output "+text, func() bool { return p.Exited() || strings.Contains(p.Output(), text) })
	if !strings.Contains(p.Output(), text) {
		p.tb.Fatalf("%s exited without writing %q", filepath.Base(p.cmd.Path), text)
	}
}

func (p *Process) tail() string {
	const lines = 30
	all := strings.Split(strings.TrimSpace(p.Output()), "\n")
	return strings.Join(all[max(0, len(all)-lines):], "\n")
}

// sharedBuffer is a buffer that can be read while it is written.
type sharedBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *sharedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(p)
}

func (b *sharedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}
