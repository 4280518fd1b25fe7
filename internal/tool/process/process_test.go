//go:build unix

package process_test

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"agentfleet/internal/tool"
	"agentfleet/internal/tool/process"
)

const (
	patience  = 30 * time.Second
	workerEnv = "PROCESS_TEST_WORKER"
	// holder leaves a grandchild that holds the pipe "alive" open for as long as it lives.
	holder = `exec 3>alive; (sleep 600 &); echo started >&3; `
)

var roomy = process.Limits{Timeout: patience, OutputBytes: 1000}

func TestMain(m *testing.M) {
	if dir := os.Getenv(workerEnv); dir != "" {
		spec := script(dir, holder+"read go; echo told >&3; sleep 600")
		spec.Scratch = filepath.Join(dir, "scratch")
		_, _ = process.Run(context.Background(), spec, []byte("go\n"), roomy)
		return
	}
	m.Run()
}

func script(dir, text string) process.Spec {
	return process.Spec{Path: "/bin/sh", Args: []string{"sh", "-c", text}, Dir: dir, Env: []string{"PATH=/usr/bin:/bin"}}
}

// watch makes the pipe. Its lines arrive on the channel, which is closed when no process holds it any more.
func watch(t *testing.T) (dir string, lines chan string) {
	t.Helper()
	dir, lines = t.TempDir(), make(chan string, 2)
	if err := syscall.Mkfifo(filepath.Join(dir, "alive"), 0o600); err != nil {
		t.Fatal(err)
	}
	go func() {
		defer close(lines)
		pipe, _ := os.Open(filepath.Join(dir, "alive"))
		defer pipe.Close()
		for scanner := bufio.NewScanner(pipe); scanner.Scan(); {
			lines <- scanner.Text()
		}
	}()
	return dir, lines
}

// expect waits for the wanted lines. An empty one stands for the closing of the pipe.
func expect(t *testing.T, lines chan string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		select {
		case got := <-lines:
			if got != want {
				t.Fatalf("got %q, want %q", got, want)
			}
		case <-time.After(patience):
			t.Fatalf("still waiting for %q", want)
		}
	}
}

func TestRunPassesInputAndBoundsOutput(t *testing.T) {
	t.Parallel()
	result, err := process.Run(t.Context(), script("", "cat >&2; head -c 3000000 /dev/zero; exit 3"), []byte("hello"), roomy)
	if err != nil || result.ExitCode != 3 || string(result.Stderr.Start) != "hello" || result.Stderr.Cut || len(result.Stdout.Start) != 1000 || !result.Stdout.Cut {
		t.Errorf("got %+v, %v", result, err)
	}
}

func TestNothingIsInherited(t *testing.T) {
	t.Parallel()
	result, err := process.Run(t.Context(), process.Spec{Path: "/usr/bin/env", Args: []string{"env"}}, make([]byte, 1<<20), roomy)
	if err != nil || len(result.Stdout.Start) != 0 {
		t.Errorf("got %q, %v", result.Stdout.Start, err)
	}
	values := map[string]string{"PATH": "/bin", "CHAT_TOKEN": "wanted", "ANTHROPIC_API_KEY": "secret"}
	if got := strings.Join(process.Environment(func(name string) string { return values[name] }, "CHAT_TOKEN"), " "); got != "PATH=/bin CHAT_TOKEN=wanted" {
		t.Errorf("the environment is %q", got)
	}
}

func TestOnlyAProgramThatStartedIsCutOff(t *testing.T) {
	t.Parallel()
	if _, err := process.Run(t.Context(), process.Spec{Path: filepath.Join(t.TempDir(), "none")}, nil, roomy); err == nil || errors.Is(err, tool.ErrCutOff) {
		t.Errorf("a missing program: %v", err)
	}
	if _, err := process.Run(t.Context(), script("", "kill -9 $$"), nil, roomy); !errors.Is(err, tool.ErrCutOff) {
		t.Errorf("a killed program: %v", err)
	}
	_, err := process.Run(t.Context(), script("", "sleep 600"), make([]byte, 1<<20), process.Limits{Timeout: 50 * time.Millisecond})
	if !errors.Is(err, tool.ErrCutOff) || !strings.Contains(err.Error(), "timeout of 50ms") {
		t.Errorf("a slow program: %v", err)
	}
}

func TestChildrenEndWithTheProgram(t *testing.T) {
	t.Parallel()
	dir, lines := watch(t)
	if _, err := process.Run(t.Context(), script(dir, holder), nil, roomy); err != nil {
		t.Fatal(err)
	}
	expect(t, lines, "started", "")
}

func TestStopKillsWhatOutlastsItsInput(t *testing.T) {
	t.Parallel()
	dir, lines := watch(t)
	child, err := process.Start(script(dir, holder+"sleep 600"), io.Discard, io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	expect(t, lines, "started")
	child.Stop(time.Millisecond)
	expect(t, lines, "")
}

func TestChildrenEndWhenTheWorkerIsKilled(t *testing.T) {
	t.Parallel()
	dir, lines := watch(t)
	scratch := filepath.Join(dir, "scratch")
	worker := exec.Command(os.Args[0])
	worker.Env = []string{workerEnv + "=" + dir}
	if err := errors.Join(os.Mkdir(scratch, 0o700), worker.Start()); err != nil {
		t.Fatal(err)
	}
	expect(t, lines, "started", "told")
	_ = worker.Process.Kill()
	_ = worker.Wait()
	expect(t, lines, "")
	for deadline := time.Now().Add(patience); ; time.Sleep(10 * time.Millisecond) {
		if _, err := os.Stat(scratch); err != nil {
			return
		} else if time.Now().After(deadline) {
			t.Fatal("the scratch folder is left")
		}
	}
}
