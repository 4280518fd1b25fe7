//go:build llama

// Package llama_test needs a running llama-server, so only `make llama` runs it.
package llama_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"agentfleet/e2e/rig"
	"agentfleet/protocol"
)

var (
	binary = flag.String("binary", "../../bin/agentfleet", "the agentfleet to run")
	url    = flag.String("url", "", "the address of a running llama-server")
)

// The price is made up, so that the server's token counts show as a cost.
const models = `providers:
  llama: {kind: openai-compatible, base_url: %q}
models:
  local: {provider: llama, id: local, max_output_tokens: 2000, price: {input: 1, output: 1}}
default: local
`

// The checks hold whichever model the server has loaded.
func TestTheRouterExampleRunsOnLlamaServer(t *testing.T) {
	workspace := t.TempDir()
	baseURL := strings.TrimSuffix(strings.TrimRight(*url, "/"), "/v1") + "/v1"
	rig.Must(t, os.WriteFile(filepath.Join(workspace, "models.yaml"), fmt.Appendf(nil, models, baseURL), 0o600))
	for _, folder := range []string{"agents", "pipelines"} {
		rig.Must(t, os.CopyFS(filepath.Join(workspace, folder), os.DirFS(filepath.Join("../../examples/router", folder))))
	}
	command := exec.CommandContext(t.Context(), *binary, "-C", workspace, "pipeline", "run", "router", "Exporting a report crashes the page", "--json")
	// With none of the user's settings, the run cannot go to their fleet or to a paid model.
	command.Env = []string{"HOME=" + workspace, "PATH=" + os.Getenv("PATH")}
	command.Stderr = t.Output()
	output, err := command.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", *binary, err, output)
	}
	var run protocol.RunView
	rig.Must(t, json.Unmarshal(output, &run))

	steps := map[string]protocol.StepView{}
	for _, step := range run.Steps {
		steps[step.Name] = step
	}
	kind := strings.Trim(string(run.Vars["kind"]), `"`)
	other, sorted := map[string]string{"defect": "feature", "feature": "defect"}[kind]
	switch {
	case run.Status != protocol.Completed || !sorted:
		t.Fatalf("the run is %s, and its kind is %q\n%s", run.Status, kind, output)
	case steps[kind].Status != protocol.Completed || steps[other].Status != protocol.Skipped:
		t.Fatalf("only the %s branch should have run\n%s", kind, output)
	case run.Output != steps[kind].Output || !json.Valid([]byte(run.Output)):
		t.Fatalf("the output is not the branch's JSON\n%s", output)
	case run.OutputTokens == 0 || run.Cost == 0 || run.EstimatedCost != 0:
		t.Fatalf("the cost does not come from the server's token counts\n%s", output)
	}
	t.Logf("routed as %s, with %d tokens in and %d out", kind, run.InputTokens, run.OutputTokens)
}
