package cli_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"agentfleet/e2e/rig"
	"agentfleet/worker/model/modeltest"
)

// npmServer gives the command line of a reference MCP server.
func npmServer(t *testing.T, name string) (node, script string) {
	t.Helper()
	script, err := filepath.Abs("../../.tools/mcp/node_modules/@modelcontextprotocol/server-" + name + "/dist/index.js")
	if err == nil {
		_, err = os.Stat(script)
	}
	if err == nil {
		node, err = exec.LookPath("node")
	}
	if err != nil {
		t.Fatalf("this test needs Node.js and the MCP servers that `make test` fetches: %v", err)
	}
	return node, script
}

// everythingOverHTTP starts the server on a free loopback port. By default the server takes a fixed port on every address.
func (w workspace) everythingOverHTTP() (address string) {
	w.write("loopback.cjs", `const server = require("net").Server.prototype, listen = server.listen;
server.listen = function () {
  return listen.call(this, 0, "127.0.0.1", () => console.log("http://127.0.0.1:" + this.address().port + "/mcp"));
};`)
	node, script := npmServer(w.T, "everything")
	cmd := exec.Command(node, "--require", "./loopback.cjs", script, "streamableHttp")
	cmd.Dir, cmd.Env = w.dir, w.env
	process := rig.Start(w.T, cmd)
	process.AwaitOutput("/mcp\n")
	return regexp.MustCompile(`http://\S+`).FindString(process.Stdout())
}

func TestAnAgentWorksThroughTheReferenceMCPServers(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, 0).with("DEMO_TOKEN=a-token-for-the-demo")
	node, filesystem := npmServer(t, "filesystem")
	_, everything := npmServer(t, "everything")
	w.write("notes/todo.txt", "add 20 and 22")
	w.write("tools.yaml", fmt.Sprintf(`mcp:
  disk: {command: [%q, %q, notes], tools: {read_text_file: {effect: read}}}
  demo: {command: [%[1]q, %[3]q, stdio], env: [DEMO_TOKEN], effect: read}
  remote: {url: %q, effect: read}
`, node, filesystem, everything, w.everythingOverHTTP()))
	w.write("agents/clerk.yaml", "system_prompt: Do what the notes say.\ntools: [disk.*, demo.*, remote.echo]\n")
	w.model.SetScript(modeltest.Turns(
		modeltest.Call("disk_read_text_file", `{"path":"todo.txt"}`).And("disk_read_text_file", `{"path":"absent.txt"}`),
		modeltest.Call("demo_get-sum", `{"a":20,"b":"22"}`).And("demo_get-sum", `{"a":20,"b":22}`),
		modeltest.Call("demo_get-env", `{}`).And("demo_get-tiny-image", `{}`).And("remote_echo", `{"message":"over HTTP"}`),
		modeltest.Call("disk_write_file", `{"path":"done.txt","content":"42"}`),
		modeltest.Answer{Text: "The sum is saved."},
	))
	w.run(0, "agent run clerk", "Go").prints("The sum is saved.")
	wantEqual(t, "the file", w.read("notes/done.txt"), "42")

	results := w.model.Requests()[4].Results()
	for i, want := range []string{
		"add 20 and 22", "ENOENT", "b: got string, want number", "42", "[redacted DEMO_TOKEN]", "an image left out", "Echo: over HTTP", "done.txt",
	} {
		wantText(t, results[i].Text, want)
		wantEqual(t, fmt.Sprint("result ", i, " is an error"), results[i].IsError, i == 1 || i == 2)
	}
	if strings.Contains(results[4].Text, modeltest.KeyEnv) {
		t.Errorf("the server has the provider's key: %s", results[4].Text)
	}
}

func TestAToolPipelineFeedsAnAgentAndRepeatsNoWrite(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, 0).with("PATH=" + os.Getenv("PATH"))
	w.write("prs.json", `[{"id": 7}, {"id": 9}]`)
	w.write("tools.yaml", `commands:
  open_prs: {run: [cat, prs.json], effect: read}
  notify: {run: [tee, -a, sent]}
  shaky: {run: [cat, ready], effect: read}
pipelines:
  digest:
    steps:
      - {name: list, tool: open_prs, transform: extract_ids}
      - {name: post, tool: notify, params: {ids: $prev, channel: $input.channel}}
      - {name: check, tool: shaky}
`)
	w.write("pipelines/p.yaml", `steps:
  - {name: digest, tool: digest, params: {channel: "${input}"}, retry: {max: 1}}
  - {name: tell, agent: helper, input: "State: ${steps.digest.state}"}
`)
	const sent = `{"channel":"ops","ids":[7,9]}` + "\n"
	w.run(0, "pipeline run p --dry-run", "dry")
	failed := w.run(1, "pipeline run p", "ops").says("step check", "exit code 1")
	wantEqual(t, "what was sent", w.read("sent"), sent)

	w.write("ready", `{"state": "green"}`)
	w.run(0, "run retry", idPattern.FindString(failed.stderr))
	wantEqual(t, "what was sent", w.read("sent"), sent)
	wantEqual(t, "the agent's input", w.model.Requests()[0].Input(), "State: green")
}
