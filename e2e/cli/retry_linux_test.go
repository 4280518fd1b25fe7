package cli_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"agentfleet/protocol"
)

// withKilledWriter has a pipeline "announce" whose script writes. In the first run, its child process is then killed.
func withKilledWriter(t *testing.T) workspace {
	w := newWorkspace(t, 1).with("PATH=" + os.Getenv("PATH"))
	w.write("post.sh", "cat >> posts\n[ -e killed ] || { touch killed; sh -c 'kill -9 $$'; exit $?; }\n")
	w.write("tools.yaml", "commands: {post: {run: [sh, post.sh]}}")
	w.write("pipelines/announce.yaml", `steps: [{name: send, tool: post, params: {text: "${input}"}, retry: {max: 2, backoff_secs: 0.01}}]`)
	return w
}

func TestAKilledWriteIsSettledAndRepeatedOnlyOnRequest(t *testing.T) {
	t.Parallel()
	w := withKilledWriter(t)
	wantPosts := func(count int) {
		t.Helper()
		wantEqual(t, "posts", strings.Count(w.read("posts"), "Shipped"), count)
	}
	failed := w.run(1, "pipeline run announce", "<Shipped>").says("exit code 137")
	id, settle := idPattern.FindString(failed.stderr), regexp.MustCompile(`run settle \S+ --write send.1 --happened`).FindString(failed.stderr)
	w.run(0, "run show", id).prints(settle)
	w.run(2, "run settle", id).says("--did-not-happen")
	w.run(0, settle).says("that write send.1 happened")
	w.run(0, settle)
	w.run(0, "run show", id).prints("that write send.1 happened")
	wantPosts(1)

	w.stdin = "y\n"
	w.run(2, "run retry --from send", id).says(`step send: post {"text":"<Shipped>"}`, "--repeat-writes")
	wantEqual(t, "writes in JSON", len(parse[protocol.Refusal](w.run(2, "run retry --from send --json", id)).Writes), 1)
	wantPosts(1)
	wantText(t, w.typeAt("run retry --from send "+id, "y\n"), `post {"text":"<Shipped>"}`, "[y/N]")
	wantPosts(2)
	w.run(0, "run retry --from send --repeat-writes", id)
	wantPosts(3)
}

func TestABrowserSettlesAWriteAndIsAskedBeforeRepeatingIt(t *testing.T) {
	t.Parallel()
	w := withKilledWriter(t)
	b, site := w.browse()
	b.Open(site + "/runs/" + idPattern.FindString(w.run(1, "pipeline run announce", "<Shipped>").stderr))
	b.AwaitText(".asks", "Did post take effect?")
	b.AwaitText(".asks", "<Shipped>")
	b.Click(".asks button")
	b.AwaitText("#step-send.completed", "completed")
	b.AwaitText("#audit", "the web pages said")
	b.AwaitText(".asks", "It happened.")

	b.ClickAndAnswer("#detail-send button", true)
	b.AwaitText("dialog", "Repeat 1 write?")
	b.AwaitText("dialog", "<Shipped>")
	wantEqual(t, "posts before consent", strings.Count(w.read("posts"), "Shipped"), 1)
	b.Click("#repeat button")
	b.AwaitText("#notice", "The run has completed")
	b.AwaitText("#step-send.completed", "completed")
	wantEqual(t, "posts", strings.Count(w.read("posts"), "Shipped"), 2)
}
