//go:build linux

package pulls_test

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"agentfleet/e2e/cluster"
	"agentfleet/e2e/rig"
	"agentfleet/internal/repository/gittest"
	"agentfleet/protocol"
	"agentfleet/worker/model/modeltest"
)

var ticketNumber = regexp.MustCompile(`^T-(\d+)`)

// fixTicketScript plays the agents of fix-ticket. Ticket T-N asks for the program timesN to multiply, where it adds.
func fixTicketScript(r modeltest.Request) modeltest.Answer {
	n := ticketNumber.FindStringSubmatch(r.Input())[1]
	switch {
	case strings.HasPrefix(r.System, "You decide"):
		return modeltest.Answer{Text: `{"reason":"It adds.","questions":[],"verdict":"attempt"}`}
	case strings.HasPrefix(r.System, "You review"):
		return modeltest.Turns(call("git_diff"), modeltest.Answer{Text: `{"first_review_findings":[],"first_review":"approved"}`})(r)
	}
	// Neither edit would survive being made twice.
	return modeltest.Turns(
		shell(fmt.Sprintf(`mkdir -p tests; echo 'test "$(./times%s 3)" = $((3 * %[1]s))' >> tests/%[1]s.sh; ./check.sh`, n)),
		edit("times"+n, "$1 +", "$1 *"),
		modeltest.Answer{Text: `{"reason":"It multiplies now.","test":"tests/","questions":[],"verdict":"fixed"}`},
	)(r)
}

func TestTwentyTicketsBecomeTwentyDraftsOnGiteaThroughKills(t *testing.T) {
	t.Parallel()
	const tickets, turns = 20, 6
	gitea := rig.StartGitea(t)
	address := gitea.CreateRepository("sums")
	withToken := strings.Replace(address, "://", "://"+rig.GiteaUser+":"+gitea.Token+"@", 1)
	files := gittest.Files{"check.sh": "#!/bin/sh\nfor test in tests/*; do test ! -f $test || sh $test || exit 1; done\n"}
	for n := 1; n <= tickets; n++ {
		files[fmt.Sprint("times", n)] = fmt.Sprintf("#!/bin/sh\necho $(($1 + %d))\n", n)
	}
	person := gittest.New(t, files)
	person.Git("push", withToken, "main")

	fleet := cluster.Start(t, cluster.Options{
		Dispatchers: 2, Lease: 3 * time.Second, Env: []string{"GIT_TOKEN=" + gitea.Token, "AGENTFLEET_WORKER_SLOTS=3"},
		Files: map[string]string{"tools.yaml": fmt.Sprintf("resources: {repo: {git: %q, ref: main, token_env: GIT_TOKEN, writable: true, check: [./check.sh]}}", address)},
		Model: modeltest.Options{Script: fixTicketScript},
	})
	// Each worker has a cache of its own, as on another machine.
	addWorker := func() *cluster.Node {
		return fleet.AddWorker("AGENTFLEET_WORKER_CACHE_DIR=" + filepath.Join(rig.Dir(t), "cache"))
	}
	workers := []*cluster.Node{addWorker(), addWorker()}
	id := fleet.SubmitBatch(protocol.BatchRequest{Submission: protocol.Submission{Pipeline: "fix-ticket"}}, cluster.Tickets(tickets))
	const kills = 3
	for kill := range kills {
		fleet.AwaitCalls(25 * (kill + 1))
		workers[kill].Kill()
		workers = append(workers, addWorker())
	}
	rig.Within(t, 3*time.Minute, "the batch to end", func() bool {
		batch, err := fleet.Client().Batch(t.Context(), id)
		return err == nil && batch.AtRest()
	})
	if batch := fleet.AwaitBatch(id); batch.Counts.Completed != tickets || len(gitea.PullRequests("sums")) > 0 {
		t.Fatalf("got %+v, %+v, and %d pull requests before any apply", batch.Counts, batch.Pause, len(gitea.PullRequests("sums")))
	}
	// Only a call that was in flight on a killed worker is made again.
	if made := len(fleet.Model.Requests()); made > tickets*turns+kills*3 {
		t.Errorf("%d calls were made for %d turns", made, tickets*turns)
	}

	apply := func(dispatcher *cluster.Node) *rig.Process {
		return fleet.Command([]string{"AGENTFLEET_SERVER=http://" + dispatcher.Address}, "batch", "apply", id, "--yes")
	}
	cutOff := apply(fleet.Dispatchers[0])
	cutOff.AwaitOutput("T-3  posted")
	cutOff.Kill()
	for _, process := range []*rig.Process{apply(fleet.Dispatchers[0]), apply(fleet.Dispatchers[1])} {
		rig.Within(t, 3*time.Minute, "an apply to end", process.Exited)
		if process.Wait() != 0 {
			t.Errorf("an apply failed:\n%s", process.Output())
		}
	}
	if last := apply(fleet.Dispatchers[1]); last.Wait() != 0 || !strings.Contains(last.Output(), "20 posted.") {
		t.Errorf("the last apply said:\n%s", last.Output())
	}

	pulls := gitea.PullRequests("sums")
	if len(pulls) != tickets {
		t.Fatalf("got %d pull requests", len(pulls))
	}
	person.Git("fetch", withToken, "refs/heads/agentfleet/*:refs/heads/agentfleet/*")
	for _, pull := range pulls {
		n := strings.TrimPrefix(pull.Head.Name, "agentfleet/T-")
		got := fmt.Sprint(pull.Draft, " ", pull.Title, "\n", person.Git("diff", "--numstat", "main", pull.Head.Commit))
		if want := fmt.Sprintf("true WIP: T-%s: Ticket number %[1]s\n1\t0\ttests/%[1]s.sh\n1\t1\ttimes%[1]s", n); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
