// Command llama runs the router example through a built agentfleet against a real llama-server, and
// checks what must hold whichever model is loaded. `make llama` runs it.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"agentfleet/protocol"
)

// The price is made up, so that the server's token counts show as a cost.
const models = `providers:
  llama: {kind: openai-compatible, base_url: %q}
models:
  local: {provider: llama, id: local, max_output_tokens: 2000, price: {input: 1, output: 1}}
default: local
`

func main() {
	binary := flag.String("binary", "bin/agentfleet", "the agentfleet to run")
	url := flag.String("url", "", "the address of a running llama-server")
	flag.Parse()
	if err := route(*binary, *url); err != nil {
		fmt.Fprintln(os.Stderr, "llama:", err)
		os.Exit(1)
	}
}

func route(binary, url string) error {
	workspace, err := os.MkdirTemp("", "agentfleet-llama-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(workspace)
	baseURL := strings.TrimSuffix(strings.TrimRight(url, "/"), "/v1") + "/v1"
	errs := []error{os.WriteFile(filepath.Join(workspace, "models.yaml"), fmt.Appendf(nil, models, baseURL), 0o600)}
	for _, folder := range []string{"agents", "pipelines"} {
		errs = append(errs, os.CopyFS(filepath.Join(workspace, folder), os.DirFS(filepath.Join("examples", "router", folder))))
	}
	if err := errors.Join(errs...); err != nil {
		return err
	}
	command := exec.CommandContext(context.Background(), binary,
		"-C", workspace, "pipeline", "run", "router", "Exporting a report crashes the page", "--json")
	// With none of the user's settings, the run cannot go to their fleet or to a paid model.
	command.Env = []string{"HOME=" + workspace, "PATH=" + os.Getenv("PATH")}
	command.Stderr = os.Stderr
	output, err := command.Output()
	if err != nil {
		return fmt.Errorf("%s: %w\n%s", binary, err, output)
	}
	var run protocol.RunView
	if err := json.Unmarshal(output, &run); err != nil {
		return fmt.Errorf("read the run: %w", err)
	}
	if err := check(run); err != nil {
		return fmt.Errorf("%w\n%s", err, output)
	}
	_, err = fmt.Fprintf(os.Stdout, "ok: routed as %s, with %d tokens in and %d out\n", run.Vars["kind"], run.InputTokens, run.OutputTokens)
	return err
}

func check(run protocol.RunView) error {
	steps := map[string]protocol.StepView{}
	for _, step := range run.Steps {
		steps[step.Name] = step
	}
	kind := strings.Trim(string(run.Vars["kind"]), `"`)
	other, sorted := map[string]string{"defect": "feature", "feature": "defect"}[kind]
	switch {
	case run.Status != protocol.Completed || !sorted:
		return fmt.Errorf("the run is %s, and its kind is %q", run.Status, kind)
	case steps[kind].Status != protocol.Completed || steps[other].Status != protocol.Skipped:
		return fmt.Errorf("only the %s branch should have run", kind)
	case run.Output != steps[kind].Output || !json.Valid([]byte(run.Output)):
		return errors.New("the output is not the branch's JSON")
	case run.OutputTokens == 0 || run.Cost == 0 || run.EstimatedCost != 0:
		return errors.New("the cost does not come from the server's token counts")
	}
	return nil
}
