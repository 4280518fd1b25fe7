package web_test

import (
	"fmt"
	"net/http"
	"testing"

	"agentfleet/internal/repository/gittest"
	"agentfleet/protocol"
	"agentfleet/worker/model/modeltest"
)

func TestARunsPageShowsItsChangeAsText(t *testing.T) {
	t.Parallel()
	a := newActor(t, modeltest.Options{})
	repository := gittest.New(t, gittest.Files{"a_test.js": "old\n"})
	a.write("tools.yaml", fmt.Sprintf(`resources: {repo: {git: %q, writable: true, check: [sh, -c, "! grep broken a_test.js"]}}`, repository.Dir))
	change := func(content string, ends protocol.Status) (run string) {
		step := fmt.Sprintf(`steps: [{name: a, tool: files.write, params: {path: a_test.js, content: %q}}]`, content)
		return a.f.AwaitRun(a.f.Submit(step, "Replace the test"), ends).ID
	}
	run := change("<script>alert(1)</script>\n", protocol.Completed)
	a.get("/runs/"+run).has("1 file, &#43;1 -1, 1 flagged", `<span class="tag warn">test</span>`, `<span class="removed">-old`, "&lt;script&gt;alert(1)",
		">passed</span>", "on tree", "Approve and push").lacks("<script>alert")
	a.visit("GET /runs/"+run+"/diff", nil).is(http.StatusOK).has("-old\n+<script>")
	a.get("/approvals").has("Pull request for", "agentfleet/"+run, "Checked by agentfleet")
	a.get("/runs/" + change("broken\n", protocol.Failed)).has("It is not staged, since the check failed with exit code 1").lacks("Approve and push")
}
