package transform

import (
	"testing"

	"agentfleet/protocol"
)

// This test measures the whole process, so it does not run in parallel.
func TestAnExpressionThatHoardsMemoryIsStopped(t *testing.T) {
	for _, jq := range []string{`[repeat("x" * 1000)] | length`, `def deeper: 1 + deeper; deeper`, `try ([range(1e9)] | length) catch 0`} {
		program, err := Compile(protocol.Transform{JQ: jq})
		if err != nil {
			t.Fatal(err)
		}
		program.memoryLimit = 4 << 20
		_, err = program.Apply(t.Context(), []byte(`1`), nil)
		if want := "the worker's memory grew by more than 4 MiB while it ran"; err == nil || err.Error() != want {
			t.Errorf("%s ended with %v, want %s", jq, err, want)
		}
	}
}
