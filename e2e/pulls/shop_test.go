//go:build linux

// Package pulls_test takes tickets to pull requests, on real repositories and in the real sandbox.
package pulls_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"agentfleet/e2e/fleettest"
	"agentfleet/e2e/rig"
	"agentfleet/internal/repository/gittest"
	"agentfleet/internal/ticket/tracker/trackertest"
	"agentfleet/protocol"
	"agentfleet/server/service"
	"agentfleet/worker/model/modeltest"
)

func TestMain(m *testing.M) { fleettest.Main(m) }

const (
	branch    = "agentfleet/AB-1"
	coderStep = `steps: [{name: fix, agent: coder}]`
	// awsKey is made up, and in two parts so that no scanner takes this file for a leak.
	awsKey = "AKIA" + "QYLPMN5HHHFPZAM2"
)

// shopFiles pass their check unless price.txt has the word broken.
var shopFiles = gittest.Files{
	"price.txt":  "price = 1\ntax = 2\n",
	"check.sh":   "#!/bin/sh\nif grep broken price.txt; then exit 1; fi\n",
	".gitignore": "*.log\n",
}

// shop is a fleet with one writable repository, and the agents coder and reader.
type shop struct {
	*fleettest.Fleet
	// person is a person's working tree. remote is the same, unless the shop has a forge.
	person, remote gittest.Repository
	forge          *trackertest.Forge
}

func newShop(t *testing.T, files gittest.Files) *shop {
	t.Helper()
	t.Parallel()
	return openShop(fleettest.Start(t, fleettest.Options{}), files)
}

func openShop(fleet *fleettest.Fleet, files gittest.Files) *shop {
	all := maps.Clone(shopFiles)
	maps.Copy(all, files)
	s := &shop{Fleet: fleet, person: gittest.New(fleet.T, all)}
	s.remote = s.person
	s.Write("agents/coder.yaml", "system_prompt: coder\ntools: [files.*, git.*, shell.run]\nmax_iterations: 30\nmax_tool_calls: 60")
	s.Write("agents/reader.yaml", "system_prompt: reader\ntools: [files.read, git.diff]")
	s.configure("check: [./check.sh]")
	return s
}

// configure gives the repository's settings, other than where it is.
func (s *shop) configure(settings string) {
	where := fmt.Sprintf("git: %q", s.person.Dir)
	if s.forge != nil {
		where = fmt.Sprintf("git: %q, token_env: GIT_TOKEN", s.forge.CloneURL)
	}
	s.Write("tools.yaml", "resources: {repo: {"+where+", writable: true, "+settings+"}}")
}

// onForge moves the repository to a forge.
func (s *shop) onForge(kind trackertest.Kind) *shop {
	s.forge = trackertest.NewForge(s.T, kind)
	s.remote, s.Env["GIT_TOKEN"] = gittest.At(s.T, s.forge.Dir), s.forge.Token
	s.person.Git("push", s.forge.Dir, "main")
	s.configure("check: [./check.sh]")
	return s
}

func onEachForge(t *testing.T, test func(*shop)) {
	t.Helper()
	t.Parallel()
	for _, kind := range []trackertest.Kind{trackertest.GitHub, trackertest.GitLab} {
		t.Run(string(kind), func(t *testing.T) { test(newShop(t, nil).onForge(kind)) })
	}
}

// call takes the names and values of a tool's arguments in turn.
func call(tool string, arguments ...string) modeltest.Answer {
	object := map[string]string{}
	for pair := range slices.Chunk(arguments, 2) {
		object[pair[0]] = pair[1]
	}
	text, _ := json.Marshal(object)
	return modeltest.Call(tool, string(text))
}

func edit(path, old, replacement string) modeltest.Answer {
	return call("files_edit", "path", path, "old_string", old, "new_string", replacement)
}

func shell(command string) modeltest.Answer { return call("shell_run", "command", command) }

var (
	raisePrice = edit("price.txt", "price = 1", "price = 5")
	breakPrice = edit("price.txt", "price = 1", "broken")
	done       = modeltest.Answer{Text: "All tests pass."}
)

func (s *shop) start(pipeline string) string {
	s.T.Helper()
	return protocol.TicketRunID(s.StartBatch(pipeline, 1, 1), 1)
}

// run has the coder take these turns on AB-1, and then say that it is done.
func (s *shop) run(ends protocol.Status, turns ...modeltest.Answer) protocol.RunView {
	s.T.Helper()
	s.Provider.SetScript(modeltest.Turns(append(turns, done)...))
	return s.AwaitRun(s.start(coderStep), ends)
}

func (s *shop) writes(run protocol.RunView) []protocol.Write {
	s.T.Helper()
	writes, err := s.RunWrites(s.Ctx, service.Process, run.ID)
	s.Check(err)
	return writes
}

// tryApply applies the run's first write, and asks again if it is told to wait, as the command does.
func (s *shop) tryApply(run protocol.RunView) (applied protocol.Applied, err error) {
	decision := protocol.WriteDecision{Digest: s.writes(run)[0].Digest}
	rig.Eventually(s.T, "an outcome", func() bool {
		applied, err = s.ApplyWrite(s.Ctx, service.Process, run.ID, decision)
		return applied.WaitMS == 0
	})
	return applied, err
}

func (s *shop) apply(run protocol.RunView, want protocol.WriteStatus) protocol.Applied {
	s.T.Helper()
	applied, err := s.tryApply(run)
	if s.Check(err); applied.Status != want {
		s.T.Fatalf("the write is %s (%s), want %s", applied.Status, applied.Detail, want)
	}
	return applied
}

func (s *shop) diff(run protocol.RunView) protocol.ChangeView {
	s.T.Helper()
	change, err := s.Diff(s.Ctx, service.Process, run.ID)
	s.Check(err)
	return change
}

// results are the tools' answers in the latest request.
func (s *shop) results() (texts []string) {
	requests := s.Provider.Requests()
	for _, result := range requests[len(requests)-1].Results() {
		texts = append(texts, result.Text)
	}
	return texts
}

// pushed lists what the branch changes.
func (s *shop) pushed() string {
	return s.remote.Git("-c", "core.quotePath=false", "diff", "--name-status", "--find-renames", branch+"~", branch)
}

func (s *shop) wantEqual(got, want string) {
	s.T.Helper()
	if got != want {
		s.T.Errorf("got %q, want %q", got, want)
	}
}

func (s *shop) wantIn(text string, parts ...string) {
	s.T.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			s.T.Errorf("%q is not in:\n%s", part, text)
		}
	}
}

func (s *shop) wantNothingStaged(run protocol.RunView) {
	s.T.Helper()
	open, err := s.OpenWrites(s.Ctx, service.Process, protocol.Page{Limit: 10})
	if s.Check(err); len(open)+len(s.writes(run)) > 0 {
		s.T.Errorf("a change is staged: %+v", s.writes(run))
	}
}

// wantKeptSecret searches all that the models were sent and the store holds, and the patch, which the store has in base64.
func (s *shop) wantKeptSecret(run protocol.RunView, secrets ...string) {
	s.T.Helper()
	record, err := s.Store.Run(s.Ctx, run.ID)
	s.Check(err)
	edit, err := s.Store.Edit(s.Ctx, record)
	s.Check(err)
	stored := s.Redis.Do("EVAL", `local all = {} for _, key in ipairs(redis.call("KEYS", "*")) do
		local kind = redis.call("TYPE", key).ok
		if kind == "hash" then table.insert(all, redis.call("HVALS", key)) elseif kind == "list" then table.insert(all, redis.call("LRANGE", key, 0, -1)) end
	end return all`, "0") + string(edit.Patch.Exact)
	s.wantIn(stored, "AB-1")
	for _, secret := range secrets {
		sent := slices.ContainsFunc(s.Provider.Requests(), func(r modeltest.Request) bool { return strings.Contains(string(r.Body), secret) })
		if sent || strings.Contains(stored, secret) {
			s.T.Errorf("%s is in the store, or was sent to a model (%t)", secret, sent)
		}
	}
}

// submit runs the test pipeline on one ticket, to its end.
func (s *shop) submit(ticket protocol.Ticket, comment bool) protocol.RunView {
	s.T.Helper()
	run, err := s.SubmitRun(s.Ctx, service.Process, protocol.RunRequest{Submission: protocol.Submission{Pipeline: "test", Comment: comment}, Ticket: &ticket})
	s.Check(err)
	return s.AwaitRun(run.ID, protocol.Completed)
}
