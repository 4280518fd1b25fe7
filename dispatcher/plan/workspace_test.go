package plan_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"agentfleet/config"
	"agentfleet/dispatcher/plan"
)

// files is a folder's content by path.
type files map[string]string

func (f files) write(t testing.TB) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range f {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func (f files) load(t testing.TB) *config.Workspace {
	t.Helper()
	return config.Load(f.write(t))
}

// withPipeline is a workspace with the pipeline p and two agents: plain, and sorter with a schema.
func withPipeline(text string) files {
	return files{
		"pipelines/p.yaml":  text,
		"agents/plain.yaml": "system_prompt: Answer.",
		"agents/sorter.yaml": `system_prompt: Sort.
output_schema:
  type: object
  properties:
    kind: {type: string, enum: [defect, feature]}
    urgent: {type: boolean}
    owner: {type: object, properties: {team: {type: string}}}
`,
	}
}

// env gives options that see only the named variables, given as pairs of name and value.
func env(pairs ...string) plan.Options {
	return plan.Options{Getenv: func(name string) string {
		for i := 0; i < len(pairs); i += 2 {
			if pairs[i] == name {
				return pairs[i+1]
			}
		}
		return ""
	}}
}

var keyed = env("ANTHROPIC_API_KEY", "test-key")

func compile(t *testing.T, ws *config.Workspace, name string, opts plan.Options) plan.Compiled {
	t.Helper()
	compiled, err := plan.Compile(ws, plan.Target{Name: name}, opts)
	if err != nil {
		t.Fatalf("%s did not compile:\n%v", name, err)
	}
	return compiled
}

func refusal(t *testing.T, ws *config.Workspace, name string, opts plan.Options) config.Problems {
	t.Helper()
	_, err := plan.Compile(ws, plan.Target{Name: name}, opts)
	problems, ok := errors.AsType[config.Problems](err)
	if !ok {
		t.Fatalf("compiling %s gave %v, want problems", name, err)
	}
	return problems
}

// expect wants exactly one message for each pattern, in order. In a pattern, … stands for any text.
func expect[M string | config.Problem](t *testing.T, messages []M, patterns ...string) {
	t.Helper()
	texts := make([]string, len(messages))
	for i, message := range messages {
		texts[i] = fmt.Sprint(message)
	}
	matches := func(text, pattern string) bool {
		return regexp.MustCompile("(?s)" + strings.ReplaceAll(regexp.QuoteMeta(pattern), "…", ".*")).MatchString(text)
	}
	if !slices.EqualFunc(texts, patterns, matches) {
		t.Errorf("got:\n%s\nwant:\n%s", strings.Join(texts, "\n"), strings.Join(patterns, "\n"))
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}
