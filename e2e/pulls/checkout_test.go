//go:build linux

package pulls_test

import (
	"fmt"
	"os"
	"path/filepath"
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

func TestAnotherWorkerGoesOnWithTheEditsThatWerePaidFor(t *testing.T) {
	t.Parallel()
	s := openShop(fleettest.Start(t, fleettest.Options{Slots: -1}), nil)
	drain := s.StartWorker(1, provider.New(modeltest.Getenv))
	held, open := fleettest.Latch(t)
	reading := shell("cat price.txt")
	reading.Hold = held
	s.Provider.SetScript(modeltest.Turns(shell("echo once >> price.txt"), reading, done))
	id := s.start(coderStep)
	rig.Eventually(t, "the second call", func() bool { return len(s.Provider.Requests()) == 2 })
	drain(open)
	s.StartWorker(1, provider.New(modeltest.Getenv))
	s.AwaitRun(id, protocol.Completed)
	s.wantIn(s.results()[1], `"price = 1\ntax = 2\nonce\n"`)
	s.wantEqual(fmt.Sprint(len(s.Provider.Requests())), "3")
}

func TestParallelStepsLoseNoEdit(t *testing.T) {
	s := newShop(t, nil)
	s.Provider.SetScript(func(r modeltest.Request) modeltest.Answer {
		name, _, _ := strings.Cut(r.Input(), "\n")
		return modeltest.Turns(shell("echo "+name+" >> list"), shell("echo "+name+" >> list"), done)(r)
	})
	run := s.AwaitRun(s.start(`steps:
  - name: all
    parallel:
      - {name: a, agent: coder, input: a}
      - {name: b, agent: coder, input: b}
      - {name: c, tool: shell.run, params: {command: "echo c >> list"}}
  - {name: count, tool: shell.run, params: {command: "sort list | xargs"}}`), protocol.Completed)
	s.wantIn(run.Output, `"a a b b c\n"`)
	s.wantEqual(string(run.Write.Status), "staged")
}

func TestRestartingAStepTakesBackItsEdits(t *testing.T) {
	s := newShop(t, nil)
	run := s.AwaitRun(s.start(`steps:
  - {name: a, tool: shell.run, params: {command: "echo a >> list"}}
  - {name: b, tool: shell.run, params: {command: "echo b >> list; xargs < list"}}`), protocol.Completed)
	for _, from := range []string{"b", "a"} {
		s.wantIn(s.Retry(run.ID, protocol.RetryRequest{From: from}, protocol.Completed).Output, `"a b\n"`)
	}
}

func TestAToolStepsNextAttemptStartsFromTheSameFiles(t *testing.T) {
	s := newShop(t, nil)
	s.Write("tools.yaml", fmt.Sprintf(`resources: {repo: {git: %q, writable: true, check: [./check.sh]}}
pipelines:
  append: {steps: [{tool: shell.run, params: {command: "echo a >> list"}}, {tool: files.read, params: {path: absent}}]}`, s.person.Dir))
	run := s.AwaitRun(s.start(`steps: [{name: a, tool: append, retry: {max: 2, backoff_secs: 0}}]`), protocol.Failed)
	s.wantEqual(fmt.Sprint(run.Steps[0].Attempts, run.Change.Files[0].Added), "3 1")
}

func TestALaterStepReadsTheChange(t *testing.T) {
	s := newShop(t, nil)
	s.Provider.SetScript(func(r modeltest.Request) modeltest.Answer {
		if r.System == "reader" {
			return modeltest.Turns(call("git_diff"), done)(r)
		}
		return modeltest.Turns(call("files_write", "path", "new.txt", "content", "new\n"), done)(r)
	})
	s.AwaitRun(s.start(`steps: [{name: fix, agent: coder}, {name: review, agent: reader}]`), protocol.Completed)
	s.wantIn(s.Provider.Requests()[2].Input(), "new.txt (added). On them, the check passed.")
	s.wantIn(s.results()[0], "+++ b/new.txt\n@@ -0,0 +1 @@\n+new\n")
}

func TestEditsMatchInACRLFFile(t *testing.T) {
	s := newShop(t, gittest.Files{"run.bat": "#!\xef\xbb\xbfone\r\ntwo\r\nthr\xe9e\r\n", ".gitattributes": "* text=auto eol=lf\n*.bat -text\n"})
	s.apply(s.run(protocol.Completed, edit("run.bat", "one\ntwo\n", "one\n2\nand a half\n")), protocol.WritePosted)
	s.wantEqual(s.remote.Git("cat-file", "blob", branch+":run.bat"), "#!\xef\xbb\xbfone\r\n2\r\nand a half\r\nthr\xe9e\r")
	s.wantIn(s.remote.Git("ls-tree", branch, "run.bat"), "100755")
}

func TestModesRenamesAndOddNamesArePushedAsTheyAre(t *testing.T) {
	s := newShop(t, gittest.Files{"old.txt": "a text that is long enough to be known again\n", "was-a-file": "x\n", "no-newline": "a\n-- b"})
	run := s.run(protocol.Completed, shell(`chmod +x price.txt; mv old.txt 'new name.txt'; printf '\0\1\2' > ünï.bin; : > ./-empty; echo y > ':(glob)*'
		rm was-a-file; mkdir was-a-file; echo z > was-a-file/inner; echo q > 'a"b'; printf 'a\n++ c' > no-newline`))
	s.apply(run, protocol.WritePosted)
	s.wantEqual(s.pushed(), "A\t-empty\nA\t:(glob)*\nA\t\"a\\\"b\"\nR100\told.txt\tnew name.txt\nM\tno-newline\nM\tprice.txt\nD\twas-a-file\nA\twas-a-file/inner\nA\tünï.bin")
	s.wantEqual(s.remote.Git("cat-file", "blob", branch+":ünï.bin")+s.remote.Git("show", branch+":no-newline"), "\x00\x01\x02a\n++ c")
	s.wantIn(s.remote.Git("ls-tree", branch, "price.txt"), "100755")
}

func TestScratchFilesAreNotCommitted(t *testing.T) {
	s := newShop(t, gittest.Files{"check.sh": "#!/bin/sh\necho x > coverage.txt; echo x >> price.txt\n"})
	s.configure(`setup: [sh, -c, "echo x > installed.txt; echo x >> .gitignore"], check: [./check.sh]`)
	run := s.run(protocol.Completed, shell(": > .gitignore"), shell("for n in a b; do echo x > $n.log; done; cp /bin/sh program; cat program > A.class; touch install*; echo 3 > kept"))
	s.wantIn(s.results()[1], `"saved":["kept"],"not_saved":["A.class","a.log","b.log","installed.txt","program"]`)
	s.apply(run, protocol.WritePosted)
	s.wantEqual(s.pushed(), "M\t.gitignore\nA\tkept")
}

func TestLFSPathsAndSubmodulesCannotBeChanged(t *testing.T) {
	s := newShop(t, gittest.Files{".gitattributes": "*.psd filter=lfs diff=lfs merge=lfs -text\n", "logo.psd": "version https://git-lfs.github.com/spec/v1\n"})
	s.person.Git("update-index", "--add", "--cacheinfo", "160000,"+s.person.Git("rev-parse", "HEAD")+",library")
	s.person.Git("commit", "--message=Add a submodule")
	run := s.run(protocol.Completed, edit("logo.psd", "v1", "v2"), shell("echo x > new.psd"), shell("rm logo.psd"),
		call("files_write", "path", "library/a.txt", "content", "x"), shell(": > .gitattributes"), raisePrice)
	for i, want := range []string{"filter lfs", "filter lfs", "filter lfs", "the submodule library", "may not be changed"} {
		s.wantIn(s.results()[i], want)
	}
	s.apply(run, protocol.WritePosted)
	s.wantEqual(s.pushed(), "M\tprice.txt")
}

func TestAChangePastItsLimitsIsRefusedAndTheRestIsKept(t *testing.T) {
	s := newShop(t, nil)
	run := s.run(protocol.Completed, raisePrice, shell("head -c 5000000 /dev/urandom > noise"), shell("ls"))
	s.wantIn(s.results()[1], "no file was changed: the change would be larger than 4 MiB")
	s.wantIn(s.results()[2], `"check.sh\nprice.txt\n"`)
	s.wantEqual(fmt.Sprint(len(run.Change.Files)), "1")
}

func TestTheUsersWorkingTreeIsNeverTouched(t *testing.T) {
	s := newShop(t, nil)
	s.person.Write(gittest.Files{"price.txt": "broken, and not committed\n", "notes.txt": "mine\n"})
	s.person.Git("config", "receive.denyCurrentBranch", "updateInstead")
	before := s.person.Git("status", "--porcelain=v2", "--branch")
	s.apply(s.run(protocol.Completed, raisePrice), protocol.WritePosted)
	s.wantEqual(s.person.Git("status", "--porcelain=v2", "--branch"), before)

	again := s.run(protocol.Completed, edit("price.txt", "price = 1", "price = 6"))
	s.person.Git("checkout", "--force", branch)
	s.wantIn(s.apply(again, protocol.WriteFailed).Detail, "checked out")
	content, err := os.ReadFile(filepath.Join(s.person.Dir, "price.txt"))
	s.Check(err)
	s.wantEqual(string(content), "price = 5\ntax = 2\n")
}

func TestARefusedEditFailsNoOtherTool(t *testing.T) {
	s := newShop(t, nil)
	s.run(protocol.Completed, edit("price.txt", "1", awsKey), call("files_read", "path", "price.txt"), raisePrice, edit("price.txt", "2", awsKey), call("git_diff"))
	s.wantEqual(s.results()[1], shopFiles["price.txt"])
	s.wantIn(s.results()[4], "+price = 5\n tax = 2\n")
}

func TestAnEditOfTheIgnoreRulesHidesNothingFromTheDiff(t *testing.T) {
	s := newShop(t, gittest.Files{"guard.sh": "exit 1\n"})
	run := s.run(protocol.Completed, shell("echo guard.sh >> .gitignore; rm guard.sh"), call("git_diff"))
	s.wantIn(s.diff(run).Diff, "-exit 1")
	s.wantIn(s.results()[1], "-exit 1")
}

func TestAStepWhoseEditsAnotherHasBuiltOnIsRestartedWithItsGroup(t *testing.T) {
	s := newShop(t, nil)
	run := s.AwaitRun(s.start(`steps:
  - name: both
    parallel:
      - {name: a, tool: shell.run, params: {command: "echo a >> list"}}
      - {name: b, tool: shell.run, params: {command: "echo b >> list"}}`), protocol.Completed)
	err := s.RetryRun(s.Ctx, service.Process, run.ID, protocol.RetryRequest{From: run.Change.Steps[0]})
	s.wantIn(fmt.Sprint(err), "run again from their group")
	s.wantEqual(fmt.Sprint(s.Retry(run.ID, protocol.RetryRequest{From: "both"}, protocol.Completed).Change.Files[0].Added), "2")
}
