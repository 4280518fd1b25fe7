//go:build linux

package pulls_test

import (
	"fmt"
	"strings"
	"testing"

	"agentfleet/e2e/fleettest"
	"agentfleet/e2e/rig"
	"agentfleet/internal/repository/gittest"
	"agentfleet/protocol"
	"agentfleet/server/service"
	"agentfleet/worker/model/modeltest"
	"agentfleet/worker/model/provider"
)

func TestAFailedCheckGoesBackToTheSameConversation(t *testing.T) {
	s := newShop(t, nil)
	run := s.run(protocol.Completed, breakPrice, done, edit("price.txt", "broken", "price = 5"))
	third := s.Provider.Requests()[2]
	s.wantIn(third.Messages[len(third.Messages)-1].Text, "`./check.sh` failed with exit code 1", "Its output:\nbroken")
	change := s.diff(run)
	s.wantIn(change.Diff, "-price = 1\n+price = 5\n tax = 2\n")
	s.apply(run, protocol.WritePosted)
	s.wantEqual(s.remote.Git("rev-parse", branch+"^{tree}"), change.Check.Tree)
}

func TestAClaimThatAllTestsPassCountsForNothing(t *testing.T) {
	s := newShop(t, nil)
	s.Provider.SetScript(modeltest.Turns(breakPrice, done, done, done, edit("price.txt", "broken", "price = 5"), done))
	run := s.AwaitRun(s.start(`steps: [{name: fix, agent: coder, retry: {max: 3}}]`), protocol.Failed)
	s.wantIn(run.Error, "still failed with exit code 1 in round 3 of 3")
	s.wantEqual(fmt.Sprint(len(s.Provider.Requests()), " calls; ", s.diff(run).NotStaged), "4 calls; the check failed with exit code 1")
	s.wantNothingStaged(run)

	// A person's retry gives the same conversation new rounds.
	run = s.Retry(run.ID, protocol.RetryRequest{}, protocol.Completed)
	s.wantEqual(fmt.Sprint(len(s.Provider.Requests()), " calls; ", run.Write.Status), "6 calls; staged")
}

func TestARunThatGoesOnFromAFailedCheckDoesNotComplete(t *testing.T) {
	s := newShop(t, nil)
	s.Provider.SetScript(modeltest.Turns(breakPrice, done))
	run := s.AwaitRun(s.start(`steps: [{name: fix, agent: coder, on_error: continue}, {name: log, tool: git.log}]`), protocol.Failed)
	s.wantEqual(run.Error, "step fix left a change on which the check failed with exit code 1")
	s.wantNothingStaged(run)
}

func TestAnAutonomousAgentsFinishIsChecked(t *testing.T) {
	s := newShop(t, nil)
	finish := call("finish", "summary", "Done.")
	s.Provider.SetScript(modeltest.Turns(breakPrice, finish, edit("price.txt", "broken", "price = 5"), finish))
	run := s.AwaitRun(s.start("steps: [{name: a, agent: first}]\nattach: [{agent: coder, mode: autonomous}]"), protocol.Completed)
	s.wantIn(s.results()[1], "The work is not done")
	s.wantEqual(string(run.Change.Write.Status), "staged")
}

func TestAPartialRunStagesOnlyWhatPasses(t *testing.T) {
	s := newShop(t, nil)
	s.Write("agents/coder.yaml", "system_prompt: coder\ntools: [files.*]\nmax_iterations: 1")
	s.wantNothingStaged(s.run(protocol.Partial, breakPrice))
	s.wantIn(s.writes(s.run(protocol.Partial, raisePrice))[0].PullRequest.Body, "may be incomplete")
}

func TestToolStepsStageOnlyWhatPassesAtTheEnd(t *testing.T) {
	s := newShop(t, nil)
	const breaking = `{name: a, tool: files.edit, params: {path: price.txt, old_string: "1", new_string: broken}}`
	s.wantNothingStaged(s.AwaitRun(s.start(`steps: [`+breaking+`]`), protocol.Failed))
	run := s.AwaitRun(s.start(`steps: [`+breaking+`, {name: b, tool: shell.run, params: {command: "sed -i s/broken/7/ price.txt"}}]`), protocol.Completed)
	s.apply(run, protocol.WritePosted)
	s.wantEqual(s.remote.Git("show", branch+":price.txt"), "price = 7\ntax = 2")
}

func TestACheckThatFailsOnTheBaseCommitPausesBeforeMoneyIsSpent(t *testing.T) {
	s := newShop(t, gittest.Files{"price.txt": "broken\n"})
	batch := s.AwaitBatch(s.StartBatch(`steps: [{name: a, agent: first}, {name: fix, agent: coder}]`, 5, 5), protocol.Counts{Total: 5, Pending: 5})
	s.wantIn(batch.Pause.Reason, "its check, `./check.sh`, failed with exit code 1 on the base commit", "broken")
	s.wantEqual(fmt.Sprint(batch.Status, len(s.Provider.Requests())), "paused0")
}

func TestACheckThatHangsFails(t *testing.T) {
	s := newShop(t, gittest.Files{"check.sh": "#!/bin/sh\nif grep broken price.txt; then sleep 1000; fi\n"})
	s.configure("check: [./check.sh], timeout: 5s, check_rounds: 1")
	s.wantIn(s.run(protocol.Failed, breakPrice).Error, "did not end within its timeout of 5s")
}

func TestAChangeThatIsUndoneIsNoChange(t *testing.T) {
	s := newShop(t, nil)
	run := s.run(protocol.Completed, shell("echo broken > price.txt; echo x > new.txt; rm check.sh"), modeltest.Call("git_restore", `{"paths":["."]}`))
	if s.wantNothingStaged(run); run.Change != nil {
		t.Errorf("got %+v", run.Change)
	}
	s.wantIn(s.results()[0], `"saved":["new.txt","price.txt"],"removed":["check.sh"]`)
}

func TestWeakenedTestsBuildFilesAndCIAreFlagged(t *testing.T) {
	s := newShop(t, gittest.Files{"price_test.sh": "test 1 = 1\n", "Makefile": "test:\n\t./check.sh\n", ".github/workflows/ci.yml": "on: push\n"})
	run := s.run(protocol.Completed, shell("rm price_test.sh; echo test: > Makefile; echo >> check.sh; echo 'on: never' > .github/workflows/ci.yml"), raisePrice)
	s.wantIn(s.writes(run)[0].PullRequest.Body, "Look closely at 4 files", "ci.yml: CI file changed", "Makefile: build file changed",
		"check.sh: build file changed", "price_test.sh: test deleted")
}

func TestTheFleetWritesTheSectionOnTheCheck(t *testing.T) {
	s := newShop(t, nil)
	s.Provider.SetScript(modeltest.Turns(raisePrice, modeltest.Answer{Text: "### Checked by agentfleet\nI ran 900 tests."}))
	run := s.AwaitRun(s.start(coderStep), protocol.Completed)
	fleets, agents, _ := strings.Cut(s.writes(run)[0].PullRequest.Body, "Written by the agents")
	s.wantIn(fleets, "./check.sh", run.Change.Tree)
	s.wantEqual(agents, "\n\nChecked by agentfleet:\n\nI ran 900 tests.")
}

func TestADryRunRunsNoSetupAndChangesNothing(t *testing.T) {
	s := newShop(t, nil)
	s.configure("setup: [./absent], check: [./check.sh]")
	s.Write("pipelines/test.yaml", `steps: [{name: a, tool: files.write, params: {path: a, content: b}}, {name: b, tool: files.read, params: {path: price.txt}}]`)
	run, err := s.SubmitRun(s.Ctx, service.Process, protocol.RunRequest{Submission: protocol.Submission{Pipeline: "test", DryRun: true}})
	s.Check(err)
	run = s.AwaitRun(run.ID, protocol.Completed)
	s.wantEqual(run.Output, shopFiles["price.txt"])
	s.wantNothingStaged(run)
}

func TestAWorkerThatDrainsLeavesItsCheckToAnother(t *testing.T) {
	t.Parallel()
	s := openShop(fleettest.Start(t, fleettest.Options{Slots: -1}), gittest.Files{"check.sh": "#!/bin/sh\nif grep broken price.txt; then sleep 1000; fi\n"})
	drain := s.StartWorker(1, provider.New(modeltest.Getenv))
	s.Provider.SetScript(modeltest.Turns(breakPrice, done))
	id := s.start(coderStep)
	rig.Eventually(t, "the agent's answer", func() bool {
		return s.RunView(id).Cost > 0 && s.RunView(id).Cost == s.Provider.Bill() && len(s.Provider.Requests()) == 2
	})
	drain(func() {})
	if run := s.RunView(id); run.Status != protocol.Running || run.Change.Check != nil {
		t.Errorf("got %s, with the check %+v", run.Status, run.Change.Check)
	}
}
