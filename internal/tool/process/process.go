// Package process runs a program in a process group of its own, which ends with the program, and also
// when the worker is killed.
package process

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"
)

// drainTime limits the wait for the end of the output, since a process that left the group may keep the pipes open.
const drainTime = 2 * time.Second

// Spec says what to run.
type Spec struct {
	// Path is the program's file, and Args are its arguments, starting with its own name.
	Path string
	Args []string
	Dir  string
	// Env is the program's whole environment. Nothing is inherited, even when it is nil.
	Env []string
	// Scratch is a folder to remove if the worker is killed while the program runs. It is not removed on Windows.
	Scratch string
	// Attributes may be nil. They put the program in new namespaces, and are not used on Windows.
	Attributes *syscall.SysProcAttr
}

// Child is a running program.
type Child struct {
	Stdin io.WriteCloser

	kill   func()
	done   chan struct{}
	status *os.ProcessState
}

// Start starts a program. Its output is copied to the writers, and Wait does not return while one of them blocks.
func Start(spec Spec, stdout, stderr io.Writer) (*Child, error) {
	// The pipes are not left to exec.Cmd, whose Wait would wait for the program's children to close them.
	var readers, writers [3]*os.File
	for i := range readers {
		var err error
		if readers[i], writers[i], err = os.Pipe(); err != nil {
			closeAll(append(readers[:i:i], writers[:i]...)...)
			return nil, err
		}
	}
	command := &exec.Cmd{
		Path: spec.Path, Args: spec.Args, Dir: spec.Dir, Env: append([]string{}, spec.Env...),
		Stdin: readers[0], Stdout: writers[1], Stderr: writers[2], SysProcAttr: spec.Attributes,
	}
	endGroup, err := startGroup(command, spec.Scratch)
	closeAll(readers[0], writers[1], writers[2])
	if err != nil {
		closeAll(writers[0], readers[1], readers[2])
		return nil, fmt.Errorf("it could not be started: %w", err)
	}

	child := &Child{Stdin: writers[0], kill: sync.OnceFunc(endGroup), done: make(chan struct{})}
	var copying sync.WaitGroup
	copying.Go(func() { drain(stdout, readers[1]) })
	copying.Go(func() { drain(stderr, readers[2]) })
	go func() {
		_ = command.Wait() // ProcessState says how it ended.
		child.kill()
		giveUp := time.AfterFunc(drainTime, func() { closeAll(readers[1], readers[2]) })
		copying.Wait()
		giveUp.Stop()
		closeAll(writers[0], readers[1], readers[2])
		child.status = command.ProcessState
		close(child.done)
	}()
	return child, nil
}

// drain goes on reading after its writer has failed, so that the program does not block.
func drain(to io.Writer, from io.Reader) {
	_, _ = io.Copy(to, from)
	_, _ = io.Copy(io.Discard, from)
}

func closeAll(files ...*os.File) {
	for _, file := range files {
		_ = file.Close()
	}
}

// Wait returns when the program and its group have ended and their output is copied.
func (c *Child) Wait() *os.ProcessState {
	<-c.done
	return c.status
}

// Stop closes the program's input, allows it the grace period to exit, then kills its group and waits as Wait does.
func (c *Child) Stop(grace time.Duration) {
	_ = c.Stdin.Close()
	select {
	case <-c.done:
	case <-time.After(grace):
		c.kill()
		<-c.done
	}
}

// Environment gives the variables that programs need to work at all, and the named ones, if they are set.
func Environment(getenv func(string) string, names ...string) []string {
	basics := []string{
		"PATH", "HOME", "USER", "LANG", "LC_ALL", "TZ", "TMPDIR",
		"SYSTEMROOT", "SYSTEMDRIVE", "COMSPEC", "PATHEXT", "TEMP", "TMP", "USERPROFILE", "APPDATA", "LOCALAPPDATA",
	}
	var env []string
	for _, name := range append(basics, names...) {
		if value := getenv(name); value != "" {
			env = append(env, name+"="+value)
		}
	}
	return env
}
