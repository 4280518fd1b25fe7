//go:build linux

package pulls_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"agentfleet/e2e/cluster"
	"agentfleet/internal/repository/gittest"
	"agentfleet/protocol"
	"agentfleet/server/service"
	"agentfleet/worker/model/modeltest"
)

// laptop is the one binary, in a folder with no YAML but its model's.
type laptop struct {
	*cluster.Fleet
	t *testing.T
}

func newLaptop(t *testing.T, script func(modeltest.Request) modeltest.Answer) laptop {
	t.Helper()
	t.Parallel()
	tickets := "key,title\nT-5,times5 adds\nT-6,Make it better\n"
	return laptop{cluster.Start(t, cluster.Options{Embedded: true, Model: modeltest.Options{Script: script}, Files: map[string]string{"t.csv": tickets}}), t}
}

func (l laptop) say(code int, command string, parts ...string) (stdout string) {
	l.t.Helper()
	process := l.Command(nil, strings.Fields(command)...)
	if got := process.Wait(); got != code {
		l.t.Fatalf("%s exited %d:\n%s", command, got, process.Output())
	}
	for _, part := range parts {
		if !strings.Contains(process.Output(), part) {
			l.t.Errorf("%s did not say %q:\n%s", command, part, process.Output())
		}
	}
	return process.Stdout()
}

func (l laptop) batch(command string) (batch protocol.BatchView) {
	l.t.Helper()
	if err := json.Unmarshal([]byte(l.say(0, command+" --tickets t.csv --json")), &batch); err != nil {
		l.t.Fatal(err)
	}
	return batch
}

func TestFixTicketWorksWithNoYAMLOrSaysWhichLineToAdd(t *testing.T) {
	l := newLaptop(t, func(r modeltest.Request) modeltest.Answer {
		if strings.HasPrefix(r.Input(), "T-6") {
			return modeltest.Answer{Text: `{"reason":"Nothing is named.","questions":["Better in which way?"],"verdict":"too_vague"}`}
		}
		return fixTicketScript(r)
	})
	l.say(2, "batch run fix-ticket --tickets t.csv", "work in a repository, or add this line to tools.yaml: resources: {repo: {git: ")
	person := gittest.At(t, l.Dir)
	person.Git("init", "--initial-branch=main")
	person.Write(gittest.Files{"check.sh": "#!/bin/sh\ntest ! -d tests || sh tests/*\n", "times5": "#!/bin/sh\necho $(($1 + 5))\n"})
	commit := func() {
		person.Git("add", "--all")
		person.Git("commit", "--message=More")
	}
	commit()
	l.say(2, "batch run fix-ticket --tickets t.csv", "add this line to tools.yaml, with your own commands: resources: {repo: {git: ")
	l.say(0, "validate")
	person.Write(gittest.Files{"Makefile": "test:\n\t./check.sh\n"})
	commit()

	batch := l.batch("batch run fix-ticket")
	fixed, declined := batch.Tickets[0].Run, batch.Tickets[1].Run
	l.say(0, "batch report "+batch.ID, "Fixed (1)", "First review:** approved", "Too vague (1)", "Better in which way?", "Staged, not posted (1):** T-5")
	l.say(0, "run diff "+declined, "has no change")
	l.say(0, "run show "+fixed, "2 files, +2 -1, 1 flagged", "check")
	diff := l.say(0, "run diff "+fixed, "make test passed, on tree", "test  tests/5.sh", "-echo $(($1 + 5))\n+echo $(($1 * 5))")
	saved := filepath.Join(t.TempDir(), "saved.diff")
	if err := os.WriteFile(saved, []byte(diff), 0o600); err != nil {
		t.Fatal(err)
	}
	person.Git("apply", "--check", saved)
	l.say(0, "run apply "+fixed, "agentfleet/T-5, from main at commit", "1 staged")
	l.say(0, "run apply "+fixed+" --yes", "pushed the branch agentfleet/T-5")
	if got := person.Git("status", "--porcelain") + person.Git("diff", "--name-only", "main", "agentfleet/T-5"); got != "tests/5.sh\ntimes5" {
		t.Errorf("got %q for the working tree's changes and the branch's", got)
	}
}

func TestCodeScanCitesOnlyPathsThatExist(t *testing.T) {
	citing := func(paths string) modeltest.Answer {
		return modeltest.Answer{Text: `{"paths":[` + paths + `],"reason":"It adds.","size":"small","verdict":"not_done"}`}
	}
	l := newLaptop(t, func(r modeltest.Request) modeltest.Answer {
		if strings.HasPrefix(r.Input(), "T-5") {
			return modeltest.Turns(citing(`"sums.go"`), call("files_list"), citing(`"src/sums.go","src"`))(r)
		}
		return citing(`"../t.csv",".env","invented.go","src/sums.go"`)
	})
	l.Write("src/sums.go", "package sums\n")
	l.Write(".env", "A=1\n")
	gittest.At(t, l.Dir).Git("init")
	batch := l.batch("batch run code-scan")
	for i, want := range []string{`["src/sums.go","src"]`, `["src/sums.go"]`} {
		if got := strings.Join(strings.Fields(string(batch.Tickets[i].Vars["paths"])), ""); got != want || batch.Tickets[i].ToolFailures.Failed != i {
			t.Errorf("got %s with %+v, want %s", got, batch.Tickets[i].ToolFailures, want)
		}
	}
	for _, request := range l.Model.Requests() {
		if strings.Contains(string(request.Body), "files_edit") || strings.Contains(string(request.Body), "shell_run") {
			t.Fatal("code-scan has a tool that does more than read")
		}
	}
}

func TestFixTicketStagesNothingForAnAuthorThatGaveUp(t *testing.T) {
	s := newShop(t, nil)
	s.Provider.SetScript(func(r modeltest.Request) modeltest.Answer {
		if strings.HasPrefix(r.System, "You decide") {
			return modeltest.Answer{Text: `{"reason":"It adds.","questions":[],"verdict":"attempt"}`}
		}
		return modeltest.Turns(raisePrice, modeltest.Answer{Text: `{"reason":"I could not.","test":"","questions":[],"verdict":"not_fixed"}`})(r)
	})
	run, err := s.SubmitRun(s.Ctx, service.Process, protocol.RunRequest{Submission: protocol.Submission{Pipeline: "fix-ticket"}, Input: "Fix it"})
	s.Check(err)
	run = s.AwaitRun(run.ID, protocol.Completed)
	s.wantEqual(string(run.Vars["verdict"]), `"not_fixed"`)
	s.wantNothingStaged(run)
}
