// Package cli_test runs the agentfleet binary as its users do.
package cli_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"agentfleet/e2e/cluster"
	"agentfleet/e2e/rig"
	"agentfleet/protocol"
	"agentfleet/worker/model/modeltest"
)

// workspace is a user's folder and environment.
type workspace struct {
	*testing.T
	dir   string
	env   []string
	stdin string
	model *modeltest.Server
}

// emptyWorkspace has no files, no keys and no personal folder.
func emptyWorkspace(t *testing.T) workspace {
	t.Helper()
	home := t.TempDir()
	return workspace{T: t, dir: rig.Dir(t), env: []string{
		"HOME=" + home, "XDG_CONFIG_HOME=" + home, "AppData=" + home, "SystemRoot=" + os.Getenv("SystemRoot"),
		// A race must fail the command whatever its own exit code, and a command without a race need not wait at exit.
		"GORACE=halt_on_error=1 atexit_sleep_ms=0",
	}}
}

// newWorkspace has a loopback model, an agent "helper", and tickets T-1, T-2 and so on in tickets.jsonl.
func newWorkspace(t *testing.T, tickets int) workspace {
	t.Helper()
	w := emptyWorkspace(t).with(modeltest.KeyEnv + "=" + modeltest.Key)
	w.model = modeltest.New(t, modeltest.Options{})
	w.write("models.yaml", w.model.ModelsYAML())
	w.write("agents/helper.yaml", "system_prompt: You help with tickets.\n")
	var lines strings.Builder
	for i := range tickets {
		fmt.Fprintf(&lines, `{"key": "T-%d", "title": "A ticket", "project": "Shop", "sprints": ["Sprint 1"]}`+"\n", i+1)
	}
	w.write("tickets.jsonl", lines.String())
	return w
}

func (w workspace) with(variables ...string) workspace {
	w.env = slices.Concat(w.env, variables)
	return w
}

func (w workspace) check(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w workspace) write(name, text string) {
	w.Helper()
	path := filepath.Join(w.dir, name)
	w.check(os.MkdirAll(filepath.Dir(path), 0o755))
	w.check(os.WriteFile(path, []byte(text), 0o644))
}

func (w workspace) read(name string) string {
	w.Helper()
	text, err := os.ReadFile(filepath.Join(w.dir, name))
	w.check(err)
	return string(text)
}

// git runs git with the line split at spaces, and returns the output.
func (w workspace) git(line string) string {
	w.Helper()
	cmd := exec.Command("git", strings.Fields("-c user.name=backend-1 -c user.email=backend-1@example.com "+line)...)
	cmd.Dir, cmd.Env = w.dir, w.env
	output, err := cmd.Output()
	w.check(err)
	return string(output)
}

// command splits the line at spaces, and adds each of whole as one argument.
func (w workspace) command(line string, whole []string) *exec.Cmd {
	w.Helper()
	cmd := exec.Command(cluster.Binary(w), append(strings.Fields(line), whole...)...)
	cmd.Dir, cmd.Env, cmd.Stdin = w.dir, w.env, strings.NewReader(w.stdin)
	return cmd
}

type output struct {
	*testing.T
	stdout, stderr string
}

// run runs a command to its end, and checks the exit code.
func (w workspace) run(code int, line string, whole ...string) output {
	w.Helper()
	cmd := w.command(line, whole)
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	w.check(cmd.Start())
	defer time.AfterFunc(rig.WaitLimit, func() { _ = cmd.Process.Kill() }).Stop()
	_ = cmd.Wait()
	if got := cmd.ProcessState.ExitCode(); got != code {
		w.Fatalf("agentfleet %s: exit %d, want %d\n%s\n%s", line, got, code, &stdout, &stderr)
	}
	if strings.Contains(stderr.String(), "level=") {
		w.Errorf("agentfleet %s logged:\n%s", line, &stderr)
	}
	return output{T: w.T, stdout: stdout.String(), stderr: stderr.String()}
}

func (w workspace) start(line string, whole ...string) *rig.Process {
	w.Helper()
	return rig.Start(w.T, w.command(line, whole))
}

// serve starts serve, dispatcher or worker, and returns once it is ready.
func (w workspace) serve(role string) *rig.Process {
	w.Helper()
	process := w.with("AGENTFLEET_LISTEN=127.0.0.1:0").start(role)
	process.AwaitOutput("msg=ready")
	return process
}

func (w workspace) exits(process *rig.Process, code int) output {
	w.Helper()
	if got := process.Wait(); got != code {
		w.Fatalf("exit %d, want %d\n%s", got, code, process.Output())
	}
	return output{T: w.T, stdout: process.Stdout(), stderr: process.Output()}
}

// holdAfter lets some calls through, and keeps the later ones in flight until release is called.
func (w workspace) holdAfter(answered int) (release func()) {
	hold := make(chan struct{})
	w.model.SetScript(func(r modeltest.Request) modeltest.Answer {
		if r.Number <= answered {
			return modeltest.Answer{}
		}
		return modeltest.Answer{Hold: hold}
	})
	return sync.OnceFunc(func() { close(hold) })
}

func (w workspace) awaitCalls(count int) {
	w.Helper()
	rig.Eventually(w.T, fmt.Sprint(count, " calls"), func() bool { return len(w.model.Requests()) >= count })
}

func (w workspace) wantCalls(count int) {
	w.Helper()
	if got := len(w.model.Requests()); got != count {
		w.Fatalf("the model was called %d times, want %d", got, count)
	}
}

var idPattern = regexp.MustCompile(`\b[br]-[a-z0-9]{8}\b`)

// startedID is the id of the work that a command has announced.
func startedID(process *rig.Process) string {
	process.AwaitOutput("capped at")
	return idPattern.FindString(process.Output())
}

func parse[T any](o output) (value T) {
	o.Helper()
	if err := json.Unmarshal([]byte(o.stdout), &value); err != nil {
		o.Fatalf("%v in:\n%s", err, o.stdout)
	}
	return value
}

func (o output) batch() protocol.BatchView {
	o.Helper()
	return parse[protocol.BatchView](o)
}

func (o output) prints(texts ...string) output {
	o.Helper()
	wantText(o.T, o.stdout, texts...)
	return o
}

func (o output) says(texts ...string) output {
	o.Helper()
	wantText(o.T, o.stderr, texts...)
	return o
}

// advice is the last command that the output told the user to run, without the program's name.
func (o output) advice() string {
	return strings.TrimSpace(o.stderr[strings.LastIndex(o.stderr, "  agentfleet ")+len("  agentfleet "):])
}

func wantText(t *testing.T, got string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(got, text) {
			t.Errorf("%q is missing from:\n%s", text, got)
		}
	}
}

func wantEqual[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}
