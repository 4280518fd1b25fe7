// Package rig runs real servers and other processes for tests, and breaks them on request. Each gets a
// loopback port and a folder of its own, and is gone when its test ends or the test binary dies.
//
// Every error fails the test, so call the rig from the test's own goroutine.
package rig

import (
	"context"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"
)

// TB is the part of testing.TB that the rig needs, which a program such as the benchmark can supply too.
type TB interface {
	Cleanup(func())
	Context() context.Context
	Errorf(format string, args ...any)
	Failed() bool
	Fatal(args ...any)
	Fatalf(format string, args ...any)
	Helper()
	Logf(format string, args ...any)
}

// WaitLimit is how long a wait may take. The limit is generous, since only a failing test reaches it.
const WaitLimit = time.Minute

// Loopback is the host of every Address.
const Loopback = "127.0.0.1"

// Eventually waits until the condition holds. what completes "gave up waiting for".
func Eventually(tb TB, what string, holds func() bool) {
	tb.Helper()
	Within(tb, WaitLimit, what, holds)
}

// Within is Eventually with the caller's time limit.
func Within(tb TB, limit time.Duration, what string, holds func() bool) {
	tb.Helper()
	giveUp := time.Now().Add(limit)
	for pause := time.Millisecond; !holds(); pause = min(2*pause, 50*time.Millisecond) {
		if time.Now().After(giveUp) {
			tb.Fatalf("gave up waiting for %s after %s", what, limit)
		}
		time.Sleep(pause)
	}
}

// Address returns a loopback address that nothing listens on, reserved until the test ends.
//
// The port is below the range that systems use for outgoing connections, so a killed server can restart
// on it. Binding the UDP port of the same number keeps other test binaries from choosing the port.
func Address(tb TB) string {
	tb.Helper()
	const lowest, count = 12_000, 14_000
	var err error
	for range 1000 {
		address := net.JoinHostPort(Loopback, strconv.Itoa(lowest+rand.IntN(count)))
		var reservation net.PacketConn
		if reservation, err = net.ListenPacket("udp", address); err != nil {
			continue
		}
		var trial net.Listener
		if trial, err = net.Listen("tcp", address); err != nil {
			reservation.Close()
			continue
		}
		trial.Close()
		tb.Cleanup(func() { reservation.Close() })
		return address
	}
	tb.Fatalf("found no free port: %v", err)
	return ""
}

// Port returns the port of an Address.
func Port(address string) string {
	_, port, _ := net.SplitHostPort(address)
	return port
}

// SharedDir returns the folder that all tests of this binary share. The folder is removed when the binary exits or dies.
func SharedDir() (string, error) {
	janitor, err := theJanitor()
	if err != nil {
		return "", err
	}
	return janitor.dir, nil
}

// Dir returns an empty folder. Unlike the test's TempDir, the folder is removed even if the test binary dies.
func Dir(tb TB) string {
	tb.Helper()
	janitor, err := theJanitor()
	Must(tb, err)
	dir, err := os.MkdirTemp(janitor.dir, "")
	Must(tb, err)
	tb.Cleanup(func() { os.RemoveAll(dir) })
	return dir
}

func writeFile(tb TB, dir, name, content string) string {
	tb.Helper()
	path := filepath.Join(dir, name)
	Must(tb, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// Program finds a program on the PATH, or else fails the test and says how to get it.
func Program(tb TB, name, howToGet string) string {
	tb.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		tb.Fatalf("%s is not on the PATH: %s", name, howToGet)
	}
	return path
}

// Must fails the test if there is an error.
func Must(tb TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}
