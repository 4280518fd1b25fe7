package agent_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"agentfleet/e2e/fleettest"
	"agentfleet/e2e/rig"
	"agentfleet/protocol"
	"agentfleet/worker/model/modeltest"
	"agentfleet/worker/model/provider"
)

// withNotes gives a fleet the writable resource notes, and an agent scribe that edits it.
func withNotes(f *fleettest.Fleet) (read func() string) {
	f.Write("notes/list", "start\n")
	f.Write("tools.yaml", `resources: {notes: {path: notes, writable: true}}
pipelines: {add: {steps: [{tool: shell.run, params: {command: 'echo $input.line >> list; exit $input.code'}}]}}`)
	f.Write("agents/scribe.yaml", "system_prompt: scribe\ntools: [files.*]\nresources: [notes]")
	return func() string {
		text, err := os.ReadFile(filepath.Join(f.Dir, "notes/list"))
		f.Check(err)
		return string(text)
	}
}

func wantText(t *testing.T, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) {
		t.Errorf("got %q, want %q in it", got, want)
	}
}

func TestAnAgentOnAnotherWorkerKnowsWhatItHasRead(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, fleettest.Options{Slots: -1})
	list := withNotes(f)
	read := modeltest.Call("files_read", `{"path":"list"}`)
	write := func(lines string) string { return fmt.Sprintf(`{"path":"list","content":%q}`, lines) }
	held, open := fleettest.Latch(t)
	f.Provider.SetScript(func(request modeltest.Request) modeltest.Answer {
		if request.Turn() == 1 {
			<-held
		}
		// The second turn's read comes too late for the write beside it.
		return modeltest.Turns(read, read.And("files_write", write("start\nmine\n")),
			modeltest.Call("files_write", write("start\ntheirs\nmine\n")), fleettest.LastWord)(request)
	})
	drain := f.StartWorker(1, provider.New(modeltest.Getenv))
	id := f.Submit("steps: [{name: a, agent: scribe}]", "")
	rig.Eventually(t, "the second turn", func() bool { return len(f.Provider.Requests()) == 2 })
	f.Write("notes/list", "start\ntheirs\n")
	drain(open)
	f.StartWorker(1, provider.New(modeltest.Getenv))
	run := f.AwaitRun(id, protocol.Completed)
	wantText(t, list(), "start\ntheirs\nmine\n")
	wantText(t, fmt.Sprint(run.ToolFailures), `{1 files.write: "list" cannot be written: someone else changed it`)
}

func TestAStepDoesNotWriteOverAChangeSinceItsRunReadTheFile(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, fleettest.Options{})
	list := withNotes(f)
	const steps = `steps:
  - {name: read, tool: files.read, resources: [notes], params: {path: list}}
  - {name: think, agent: first}
  - {name: write, tool: files.write, resources: [notes], params: {path: list, content: "${steps.read.output}mine\n"}}`
	f.AwaitRun(f.Submit(steps, ""), protocol.Completed)
	f.Provider.SetScript(func(modeltest.Request) modeltest.Answer {
		f.Write("notes/list", list()+"theirs\n")
		return fleettest.LastWord
	})
	wantText(t, f.AwaitRun(f.Submit(steps, ""), protocol.Failed).Error, "changed it after this run read it")
	wantText(t, list(), "start\nmine\ntheirs\n")
	f.AwaitRun(f.Submit("steps: [{name: a, tool: files.write, resources: [notes], params: {path: list, content: anew}}]", ""), protocol.Completed)
	wantText(t, list(), "anew")
}

func TestAShellStepTakesValuesAsTextAndFailsWithItsCommand(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, fleettest.Options{})
	list := withNotes(f)
	const input, step = "it's `rm list` $(rm list); rm list", `steps: [{name: a, tool: add, resources: [notes], retry: {max: 1, backoff_secs: 0}, params: {line: "${input}", code: %d}}]`
	wantText(t, f.AwaitRun(f.Submit(fmt.Sprintf(step, 3), "lost"), protocol.Failed).Error, "exit code 3")
	f.AwaitRun(f.Submit(fmt.Sprintf(step, 0), input), protocol.Completed)
	wantText(t, list(), "start\n"+input+"\n")
}

func TestAShellStepThatSavedIsNotRepeatedForAnUnchangedTicket(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, fleettest.Options{})
	list := withNotes(f)
	f.Write("pipelines/test.yaml", `steps:
- {name: check, tool: shell.run, resources: [notes], params: {command: wc -l list}, when: {value: "${ticket.key}", equals: AB-2}}
- {name: add, tool: shell.run, resources: [notes], params: {command: "echo ${ticket.key} >> list"}}`)
	f.Rescan(2, true, false)
	f.WantCauses(f.Rescan(2, true, false), "reused read_outside")
	f.WantCauses(f.Rescan(2, true, false), "reused read_outside")
	if got := list(); strings.Count(got, "AB-") != 2 {
		t.Errorf("three scans of two tickets wrote %q", got)
	}
}

func TestARetryOfAToolPipelineDoesNotSaveItsShellStepAgain(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, fleettest.Options{})
	list := withNotes(f)
	f.Write("tools.yaml", `resources: {notes: {path: notes, writable: true}}
pipelines: {add: {steps: [{tool: shell.run, params: {command: 'echo once >> list'}}, {tool: shell.run, params: {command: 'exit 4'}}]}}`)
	f.AwaitRun(f.Submit("steps: [{name: a, tool: add, resources: [notes], retry: {max: 2, backoff_secs: 0}}]", ""), protocol.Failed)
	if got := list(); got != "start\nonce\n" {
		t.Errorf("three attempts wrote %q", got)
	}
}

func TestAFolderThatIsEmptyOnTheWorkerPausesTheWork(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, fleettest.Options{Slots: -1})
	withNotes(f)
	id := f.Submit("steps: [{name: a, tool: files.list, resources: [notes]}]", "")
	f.Check(os.Remove(filepath.Join(f.Dir, "notes/list")))
	f.StartWorker(1, provider.New(modeltest.Getenv))
	wantText(t, f.AwaitRun(id, protocol.Paused).Pause.Reason, "of the resource notes on this worker is empty")
}
