package transform_test

import (
	"context"
	"strings"
	"sync"
	"testing"
	"time"

	"agentfleet/internal/language/transform"
	"agentfleet/protocol"
)

func apply(ctx context.Context, t protocol.Transform, value string) string {
	program, err := transform.Compile(t)
	if err != nil {
		return "load: " + err.Error()
	}
	result, err := program.Apply(ctx, []byte(value), []byte(`{"least":2}`))
	if err != nil {
		return "error: " + err.Error()
	}
	return string(result)
}

func TestTransforms(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ name, jq, value, want string }{
		{name: "extract_ids", value: `[{"id":12345678901234567891},{"id":"b"},{"id":0}]`, want: `[12345678901234567891,"b",0]`},
		{name: "extract_ids", value: `[]`, want: `[]`},
		{name: "extract_ids", value: `[{"id":1},3]`, want: "error: item 2 of the list has no id"},
		{name: "first", value: `[false,1]`, want: `false`},
		{name: "first", value: `[]`, want: "error: the list is empty"},
		{name: "count", value: `{"total":9,"items":[1,2]}`, want: `2`},
		{name: "count", value: `"abc"`, want: "error: it needs a list, and got text"},
		{name: "count", value: `{"a":[],"b":[]}`, want: "error: it needs a list, and got an object with the fields a, b; choose one with {jq: .FIELD}"},
		{name: "flatten", value: `[[1,[2]],3]`, want: `[1,2,3]`},
		{jq: `map(select(. >= $input.least))`, value: `[1,2,3]`, want: `[2,3]`},
		{jq: `.[]`, value: `[1,"<b>"]`, want: `[1,"<b>"]`},
		{jq: `empty`, value: `1`, want: `null`},
		{jq: `[env, $ENV]`, value: `1`, want: `[{},{}]`},
		{jq: `reduce range(40) as $i (.; [., .])`, value: `"` + strings.Repeat("x", 9999) + `"`, want: "error: its output is over the limit of 16 MiB"},
	} {
		if got := apply(t.Context(), protocol.Transform{Name: c.name, JQ: c.jq}, c.value); got != c.want {
			t.Errorf("%s%s of %.50s: got %.200s, want %s", c.name, c.jq, c.value, got, c.want)
		}
	}
}

func TestJQReadsNoFiles(t *testing.T) {
	t.Parallel()
	for _, jq := range []string{`input`, `import "data" as $data; $data`, `include "module"; .`} {
		if got := apply(t.Context(), protocol.Transform{JQ: jq}, `1`); !strings.HasPrefix(got, "load: ") {
			t.Errorf("%s gave %s", jq, got)
		}
	}
}

func TestAnEndlessExpressionStopsWithItsContext(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	if got := apply(ctx, protocol.Transform{JQ: `until(false; .)`}, `1`); got != "error: context deadline exceeded" {
		t.Errorf("got %s", got)
	}
}

func TestConcurrentRunsShareNoLiteral(t *testing.T) {
	t.Parallel()
	var runs sync.WaitGroup
	for range 4 {
		runs.Go(func() {
			for range 200 {
				got := apply(t.Context(), protocol.Transform{JQ: `. + {meta: {source: "jira"}} | del(.secret)`}, `{"secret":2}`)
				if got != `{"meta":{"source":"jira"}}` {
					t.Errorf("got %s", got)
					return
				}
			}
		})
	}
	runs.Wait()
}
