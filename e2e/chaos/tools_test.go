package chaos_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"agentfleet/e2e/cluster"
	"agentfleet/e2e/rig"
	"agentfleet/protocol"
	"agentfleet/worker/model/modeltest"
)

// sent is all that the commands have written.
func sent(t *testing.T, f *cluster.Fleet) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(f.Dir, "sent"))
	check(t, err)
	return string(text)
}

func TestAKilledWorkerRepeatsNoWriteAndBuysNoTurnAgain(t *testing.T) {
	t.Parallel()
	f := cluster.Start(t, cluster.Options{Dispatchers: 1, Workers: 1, Lease: shortLease, Files: map[string]string{
		"sent": "",
		"tools.yaml": `commands:
  post: {run: [tee, -a, sent]}
  slow_post: {run: [sh, -c, "cat >> sent; sleep 50"]}
`,
		"agents/poster.yaml": "system_prompt: Post.\ntools: [post, slow_post]\n",
	}})
	// Told that the outcome is unknown, this model tries the very same write again.
	slow := modeltest.Call("slow_post", `{"n":2}`)
	turns := modeltest.Turns(modeltest.Call("post", `{"n":1}`), slow, slow.And("post", `{"n":3}`), modeltest.Answer{Text: "Posted."})
	never := make(chan struct{})
	f.Model.SetScript(func(r modeltest.Request) modeltest.Answer {
		answer := turns(r)
		if r.Number == 4 {
			answer.Hold = never
		}
		return answer
	})
	id := f.SubmitRun(protocol.RunRequest{Submission: protocol.Submission{Agent: "poster"}, Input: "Go"})

	rig.Eventually(t, "the second write to take effect", func() bool { return strings.Contains(sent(t, f), `{"n":2}`) })
	f.Workers[0].Restart()
	// The third turn and its write are saved, and the fourth turn is not.
	f.AwaitCalls(4)
	f.Workers[0].Restart()

	run := f.AwaitRun(id)
	wantEqual(t, "the run", fmt.Sprint(run.Status, " ", run.Output, " ", run.Steps[0].Attempts), "completed Posted. 1")
	wantEqual(t, "what was written", sent(t, f), "{\"n\":1}\n{\"n\":2}\n{\"n\":3}\n")
	requests := f.Model.Requests()
	var asked []int
	for _, request := range requests {
		asked = append(asked, request.Turn()+1)
	}
	wantEqual(t, "the turns asked for", fmt.Sprint(asked), "[1 2 3 4 4]")
	wantEqual(t, "the request after the second kill", string(requests[len(requests)-1].Body), string(requests[3].Body))
	wantEqual(t, "the model is told", strings.Contains(requests[2].Results()[1].Text, "outcome is unknown"), true)
	if run.EstimatedCost == 0 || run.Cost < f.Model.Bill() {
		t.Errorf("the run cost %s, %s of it estimated, and the bill is %s", run.Cost, run.EstimatedCost, f.Model.Bill())
	}

	transcripts, err := f.Client().Transcripts(t.Context(), id)
	check(t, err)
	var outcomes []protocol.ToolOutcome
	for _, use := range protocol.Audit(transcripts) {
		outcomes = append(outcomes, use.Outcome)
	}
	wantEqual(t, "the audit", fmt.Sprint(outcomes), "[succeeded unknown unknown succeeded]")
}

func TestAToolStepCutOffByAKillFailsAndIsNotRetried(t *testing.T) {
	t.Parallel()
	f := cluster.Start(t, cluster.Options{Dispatchers: 1, Workers: 1, Lease: shortLease, Files: map[string]string{
		"sent":                "",
		"tools.yaml":          "commands:\n  slow_post: {run: [sh, -c, \"cat >> sent; sleep 50\"]}\n",
		"pipelines/post.yaml": "steps: [{name: post, tool: slow_post, retry: {max: 2}}]\n",
	}})
	id := f.SubmitRun(protocol.RunRequest{Submission: protocol.Submission{Pipeline: "post"}, Input: "Go"})
	rig.Eventually(t, "the write to take effect", func() bool { return sent(t, f) != "" })
	f.Workers[0].Restart()

	run := f.AwaitRun(id)
	wantEqual(t, "status", run.Status, protocol.Failed)
	wantEqual(t, "the error says why", strings.Contains(run.Error, "outcome is unknown"), true)
	wantEqual(t, "what was written", sent(t, f), "{}\n")
}
