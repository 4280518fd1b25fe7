package rig

import (
	"errors"
	"os/exec"
	"syscall"
)

// Windows has neither signal. These values let the tests compile there, and then fail with theJanitor's message.
const (
	freezeSignal = syscall.Signal(-1)
	thawSignal   = syscall.Signal(-1)
)

func awaitStop(int) {}

type janitor struct{ dir string }

func theJanitor() (*janitor, error) {
	return nil, errors.New("this test runs Redis and sends Unix signals: on Windows, run it under WSL")
}

func (*janitor) adopt(*exec.Cmd) {}
