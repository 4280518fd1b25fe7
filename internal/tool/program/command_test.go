//go:build unix

package program_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"agentfleet/internal/tool"
	"agentfleet/internal/tool/program"
	"agentfleet/protocol"
)

var environment = map[string]string{
	"PATH": os.Getenv("PATH"), "ANTHROPIC_API_KEY": "the-provider-key", "TOKEN": `s3cr"et/<value>`, "PIN": "12345678", "DEBUG": "1",
}

// run runs a script as a command that lists the named variables. Its arguments are more than a pipe holds, and are left unread.
func run(ctx context.Context, script string, variables ...string) (tool.Output, error) {
	command := protocol.Command{
		ToolPolicy: protocol.ToolPolicy{Timeout: time.Minute}, Program: protocol.Program{Args: []string{"sh", "-c", script}}, Env: variables,
	}
	found := program.Command("script", command, func(name string) string { return environment[name] })
	return found.Run(ctx, tool.Call{Arguments: json.RawMessage(`{"unread":"` + strings.Repeat("x", 200_000) + `"}`)})
}

func TestAnAnswerIsValidTextWithNoSecrets(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		printed, want string
		structured    bool
	}{
		{"\ufeff[1,\r\n 2]\r\n", "[1,2]", true},
		{"caf\xe9\n", "caf\ufffd", false},
		{
			`{"a": "x s3cr\u0022et\/\u003cvalue> y", "pin" : 12345678, "n": [1, "12345678"]}`,
			`{"a":"x [redacted TOKEN] y","pin":"[redacted PIN]","n":[1,"[redacted PIN]"]}`, true,
		},
		{`GET /?t=s3cr%22et%2F%3Cvalue%3E "s3cr\"et/<value>"`, `GET /?t=[redacted TOKEN] "[redacted TOKEN]"`, false},
	} {
		got, err := run(t.Context(), "printf %s '"+c.printed+"'", "TOKEN", "PIN", "DEBUG")
		if err != nil || got.Text != c.want || got.Structured != c.structured {
			t.Errorf("%q gave %+v, %v; want %q (structured: %t)", c.printed, got, err, c.want, c.structured)
		}
	}
}

func TestACommandGetsOnlyItsVariables(t *testing.T) {
	t.Parallel()
	output, err := run(t.Context(), "env", "TOKEN", "DEBUG")
	if env := output.Text; err != nil || !strings.Contains(env, "TOKEN=[redacted TOKEN]") || !strings.Contains(env, "DEBUG=1") ||
		!strings.Contains(env, "PATH=") || strings.Contains(env, "ANTHROPIC") || strings.Contains(env, "PIN=") {
		t.Errorf("got %v, and the environment:\n%s", err, env)
	}
}

func TestAnExitCodeThatStandsForASignalMeansCutOff(t *testing.T) {
	t.Parallel()
	for code, isCutOff := range map[string]bool{"123": false, "124": true, "127": false, "128": true, "143": true} {
		_, err := run(t.Context(), "exit "+code)
		_, isMissing := errors.AsType[*tool.MissingError](err)
		if isMissing || errors.Is(err, tool.ErrCutOff) != isCutOff || !strings.Contains(fmt.Sprint(err), "exit code "+code) {
			t.Errorf("exit code %s gave %v", code, err)
		}
	}
}

func TestAStoppedCommandIsCutOff(t *testing.T) {
	t.Parallel()
	started := filepath.Join(t.TempDir(), "started")
	if err := syscall.Mkfifo(started, 0o600); err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(t.Context())
	go func() {
		_, _ = os.ReadFile(started) // Reading the pipe waits for the command to write to it.
		stop()
	}()
	if _, err := run(ctx, "echo > '"+started+"'; sleep 600"); !errors.Is(err, tool.ErrCutOff) || !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestAnAnswerOverTheLimitIsShortened(t *testing.T) {
	t.Parallel()
	output, err := run(t.Context(), `head -c 17825792 /dev/zero | tr '\0' x`)
	if text := output.Text; err != nil || len(text) > 1<<20 ||
		!strings.HasSuffix(text, "x\n[shortened: the output is over the limit of 16 MiB]") {
		t.Errorf("got %v and %d bytes, ending in %q", err, len(text), text[max(0, len(text)-80):])
	}
}
