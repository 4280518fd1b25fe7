package finder_test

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

	"go.uber.org/goleak"

	"agentfleet/config"
	"agentfleet/dispatcher/plan"
	"agentfleet/internal/tool"
	"agentfleet/worker/tool/finder"
)

const (
	secret      = `s3cr"et/<value>`
	providerKey = "the-provider-key"
)

// The test binary is also the commands and the MCP server that the tests run.
func TestMain(m *testing.M) {
	if len(os.Args) > 2 && os.Args[1] == "as" {
		// Unlike os.Exit, syscall.Exit does not wait a second for the race detector.
		syscall.Exit(actAs(os.Args[2], os.Args[3:]))
	}
	if err := os.Setenv("ANTHROPIC_API_KEY", providerKey); err != nil {
		panic(err)
	}
	goleak.VerifyTestMain(m)
}

// bench is a finder with the toolbox of an agent that has the named tools.
type bench struct {
	*testing.T
	finder *finder.Finder
	scope  tool.Scope
	dir    string
}

// newBench replaces SELF in tools.yaml by the start of a command line that runs actAs.
func newBench(t *testing.T, toolsYAML, tools string, idle ...time.Duration) bench {
	t.Helper()
	self, err := os.Executable()
	b := bench{T: t, dir: t.TempDir()}
	b.check(errors.Join(err, os.Mkdir(filepath.Join(b.dir, "agents"), 0o755)))
	b.write("tools.yaml", strings.ReplaceAll(toolsYAML, "SELF", fmt.Sprintf("%q, as", self)))
	b.write("agents/a.yaml", "system_prompt: Act.\ntools: ["+tools+"]")
	compiled, err := plan.Compile(config.Load(b.dir), plan.Target{Agent: "a"}, plan.Options{KeysElsewhere: true})
	b.check(err)

	// A worker has the snapshot only as JSON.
	stored, err := json.Marshal(compiled.Snapshot.Toolbox)
	b.check(errors.Join(err, json.Unmarshal(stored, &b.scope.Toolbox)))
	b.scope.Grant = compiled.Snapshot.Agents["a"].Grant
	settings := finder.Config{Getenv: func(name string) string {
		if value, ok := map[string]string{"TOKEN": secret, "PIN": "12345678"}[name]; ok {
			return value
		}
		return os.Getenv(name)
	}}
	if idle != nil {
		settings.IdleTime = idle[0]
	}
	b.finder = finder.New(settings)
	t.Cleanup(func() { b.check(b.finder.Close()) })
	return b
}

func (b bench) check(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func (b bench) write(name, text string) {
	b.Helper()
	b.check(os.WriteFile(filepath.Join(b.dir, name), []byte(text), 0o644))
}

func (b bench) read(name string) string {
	text, _ := os.ReadFile(filepath.Join(b.dir, name))
	return string(text)
}

func (b bench) use(ctx context.Context, name string, arguments json.RawMessage) (tool.Output, error) {
	found, err := b.finder.Find(ctx, b.scope, name)
	if err == nil {
		err = found.Check(arguments)
	}
	if err != nil {
		return tool.Output{}, err
	}
	return found.Run(ctx, tool.Call{Arguments: arguments, Inner: func(ctx context.Context, _, name string, arguments json.RawMessage) (tool.Output, error) {
		return b.use(ctx, name, arguments)
	}})
}

func (b bench) output(name, arguments string) tool.Output {
	b.Helper()
	output, err := b.use(b.Context(), name, json.RawMessage(arguments))
	b.check(err)
	return output
}

func (b bench) gives(name, arguments, text string, structured bool) {
	b.Helper()
	if got := b.output(name, arguments); got.Text != text || got.Structured != structured {
		b.Errorf("%s %s gave %.500q (structured: %t), want %q (%t)", name, arguments, got.Text, got.Structured, text, structured)
	}
}

// ending is the kind of an error, which decides what the agent's loop does next.
type ending string

const (
	failed  ending = "failed"
	cutOff  ending = "cut off"
	missing ending = "missing"
)

func (b bench) fails(name, arguments string, want ending, texts ...string) {
	b.Helper()
	_, err := b.use(b.Context(), name, json.RawMessage(arguments))
	if err == nil {
		b.Fatalf("%s %.200s did not fail", name, arguments)
	}
	got := failed
	if _, isMissing := errors.AsType[*tool.MissingError](err); isMissing {
		got = missing
	} else if errors.Is(err, tool.ErrCutOff) {
		got = cutOff
	}
	if got != want || strings.Contains(err.Error(), "s3cr") {
		b.Errorf("%s ended as %s, want %s and no secret: %v", name, got, want, err)
	}
	for _, text := range texts {
		if !strings.Contains(err.Error(), text) {
			b.Errorf("%s: %q is missing from: %v", name, text, err)
		}
	}
}

func (b bench) await(what string, condition func() bool) {
	b.Helper()
	for deadline := time.Now().Add(time.Minute); !condition(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.Fatalf("waited in vain for %s", what)
		}
	}
}

func (b bench) names() string {
	b.Helper()
	tools, err := b.finder.List(b.Context(), b.scope)
	b.check(err)
	var names []string
	for _, each := range tools {
		names = append(names, each.Name)
	}
	return strings.Join(names, " ")
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func toolCall(arguments string) tool.Call { return tool.Call{Arguments: json.RawMessage(arguments)} }
