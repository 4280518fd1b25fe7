package cli_test

import (
	"os"
	"testing"

	"agentfleet/e2e/rig"
	"agentfleet/protocol"
)

func TestPipedTextIsSentOrRefused(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, 1)
	w.stdin = "Two tickets are blocked."
	w.run(2, "agent run helper --tickets tickets.jsonl").says("there is text on standard input")
	w.run(0, "agent run helper", "Name the risks")
	wantEqual(t, "input", w.model.Requests()[0].Input(), "Name the risks\n\nTwo tickets are blocked.")
	w.stdin = w.read("tickets.jsonl")
	w.run(0, "agent run helper --tickets -")
	w.wantCalls(2)
}

func TestAnErrorBeforeTheStartIsJSONToo(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, 1)
	w.write("agents/broken.yaml", "system_promt: Help.\n")
	for line, want := range map[string]protocol.Refusal{
		"batch run helper --dryrun --json":                              {Kind: protocol.Invalid, Message: "--dry-run"},
		"agent run broken hello --json":                                 {Kind: protocol.Invalid, Message: "agents/broken.yaml:1:"},
		"run show r-22222222 --json":                                    {Kind: protocol.NotFound, Message: "r-22222222"},
		"batch list --json --token x --server http://" + rig.Address(t): {Kind: protocol.Unavailable, Message: "cannot reach"},
	} {
		got := parse[protocol.Refusal](w.run(2, line).says(want.Message))
		wantEqual(t, line, got.Kind, want.Kind)
		wantText(t, got.Message, want.Message)
	}
}

func TestAServerDoesNotPassOverLocalFilesInSilence(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, 1).with("AGENTFLEET_TOKEN=shared-token")
	url := urlInLog.FindStringSubmatch(w.serve("serve").Output())[1]
	user := emptyWorkspace(t).with("AGENTFLEET_TOKEN=shared-token", "AGENTFLEET_SERVER="+url)
	user.write("tickets.jsonl", w.read("tickets.jsonl"))
	user.write("agents/helper.yaml", "system_prompt: You help in another way.\n")
	user.write(".git/HEAD", "ref: refs/heads/main\n")
	for _, line := range []string{"agent run helper hello", "batch run helper --tickets tickets.jsonl --detach", "chat helper"} {
		user.run(2, line).says("agents/helper.yaml: the server's differs", "--use-server-files")
	}
	user.run(2, "validate").says("agents/helper.yaml: the server's differs")
	user.run(0, "validate --server", "")
	user.typing("/run code-review the staged changes").run(2, "chat assistant").says(user.dir, w.dir)

	// The serve of a workspace does not read the personal folder of another user.
	other := emptyWorkspace(t)
	other.write("agentfleet/agents/assistant.yaml", "system_prompt: You are brief.\n")
	w.with("XDG_CONFIG_HOME="+other.dir).run(2, "agent run assistant hello").says("@personal/agents/assistant.yaml")
	w.wantCalls(0)

	user.run(0, "agent run helper hello --use-server-files")
	user.write("agents/helper.yaml", w.read("agents/helper.yaml"))
	user.run(0, "agent run helper hello")
	w.wantCalls(2)
}

func TestACloneWithTheSameWorkNeedsNoFlag(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, 1).with("AGENTFLEET_TOKEN=shared-token", "PATH="+os.Getenv("PATH"))
	w.write("limits.txt", "10\n")
	for _, line := range []string{"init -q", "add .", "commit -qm first"} {
		w.git(line)
	}
	url := urlInLog.FindStringSubmatch(w.serve("serve").Output())[1]
	user := emptyWorkspace(t).with("AGENTFLEET_TOKEN=shared-token", "AGENTFLEET_SERVER="+url, "PATH="+os.Getenv("PATH"))
	user.git("clone -q " + w.dir + " .")
	const review = "pipeline run code-review everything --dry-run"
	user.run(0, review)
	user.write("limits.txt", "20\n")
	w.write("limits.txt", "30\n")
	user.run(2, review).says("the repository here is")
	w.write("limits.txt", "20\n")
	user.run(0, review)
	user.git("add limits.txt")
	user.run(2, review).says("the repository here is")
}
