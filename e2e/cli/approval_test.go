package cli_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"agentfleet/protocol"
	"agentfleet/worker/model/modeltest"
)

// guardedWorkspace has an agent "shipper" that deploys twice, and a pipeline "gate" that asks before its one call.
func guardedWorkspace(t *testing.T, tickets int) workspace {
	t.Helper()
	w := newWorkspace(t, tickets).with("PATH=" + os.Getenv("PATH"))
	w.write("tools.yaml", "commands:\n  deploy: {run: [tee, -a, deployed], approval: required}\n")
	w.write("deployed", "")
	w.write("agents/shipper.yaml", "system_prompt: Ship it.\ntools: [deploy, artifact.save]\n")
	w.write("pipelines/gate.yaml", "steps: [{name: go, agent: helper, approval: required}]\n")
	return w
}

type shownRun struct {
	protocol.RunView
	Transcripts []protocol.Transcript
	Audit       []protocol.AuditRecord
}

func TestEachCallIsApprovedOrRejectedAndTheRunShowsIt(t *testing.T) {
	t.Parallel()
	w := guardedWorkspace(t, 0)
	const notes = "shipped\x1b[2J\r\n"
	w.model.SetScript(modeltest.Turns(
		modeltest.Call("deploy", `{"to":"staging"}`),
		modeltest.Call("deploy", `{"to":"prod && \u001b[2J"}`).And("artifact_save", `{"name":"notes.md","content":"shipped\u001b[2J\r\n"}`),
		modeltest.Answer{Text: "Staging only."},
	))
	first := w.run(3, "agent run shipper", "Go").says("asks to run deploy in step shipper", `to: "staging"`)
	id := idPattern.FindString(first.stderr)
	w.run(0, "run show", id).prints("paused", "approval").says("It waits for approval", `to: "staging"`)
	w.run(3, "run resume", id).says(`to: "staging"`)
	wantEqual(t, "deployed before any approval", w.read("deployed"), "")

	w.run(3, first.advice(), "--reason", "looks safe").says("Approved deploy", `to: "prod && \u001b[2J"`)
	// Neither a repeat of the command, nor a command with an empty --question, answers the next question.
	w.run(2, first.advice()).says("not waiting for that approval")
	w.run(2, "run approve "+id+" --question", "").says("--question is empty")
	w.run(0, "run reject "+id+" --reason", "not on a Friday").prints("Staging only.").says("run artifact " + id + " notes.md")
	wantEqual(t, "deployed", w.read("deployed"), `{"to":"staging"}`+"\n")
	wantText(t, w.model.Requests()[2].Results()[1].Text, "rejected it: not on a Friday")
	w.wantCalls(3)

	w.run(0, "run show", id).prints("turn 3", "approved", ": looks safe", "command", "succeeded", "refused", "notes.md")
	w.run(0, "run show --transcripts", id).prints("Ship it.", `to: "staging"`, "not on a Friday")
	run := parse[shownRun](w.run(0, "run show --json", id))
	var audit []string
	for _, use := range run.Audit {
		audit = append(audit, use.Tool+" "+use.Resource+" "+string(use.Outcome))
	}
	wantEqual(t, "audit", strings.Join(audit, ", "), "deploy command succeeded, deploy  refused, artifact.save artifact succeeded")
	for _, entry := range run.Transcripts[0].Entries {
		if entry.Decision != nil {
			wantEqual(t, "who decided", entry.Decision.By, run.TriggeredBy)
		}
	}

	wantEqual(t, "the artifact, printed", w.run(0, "run artifact "+id+" notes.md").stdout, `shipped\x1b[2J`+"\n")
	w.run(0, "run artifact "+id+" notes.md -o saved.md")
	wantEqual(t, "the artifact, saved", w.read("saved.md"), notes)
	w.run(2, "run artifact "+id+" notes.md -o tools.yaml").says("replaces nothing")
	w.run(2, "run artifact "+id+" note.md").says("notes.md")
}

func TestApprovingStartsNothingElse(t *testing.T) {
	t.Parallel()
	w := guardedWorkspace(t, 7)
	paused := w.run(3, "batch run gate --tickets tickets.jsonl").says("7 of 7 tickets", "asks to run step go", "and 2 more")
	release := w.holdAfter(0)
	crashed := w.start("agent run helper", "other work")
	w.awaitCalls(1)
	crashed.Kill()
	release()

	open := parse[[]protocol.Approval](w.run(0, "run approvals --json"))
	wantEqual(t, "open questions", len(open), 7)
	w.run(0, "run approve", open[0].Run).prints(modeltest.DefaultText)
	w.run(1, "run reject", open[1].Run).says("rejected it")
	w.wantCalls(2)

	counts := w.run(1, paused.advice(), "--json").batch().Counts
	wantEqual(t, "counts", counts, protocol.Counts{Total: 7, Completed: 6, Failed: 1})
	w.wantCalls(7)
	w.run(0, "run approvals").says("Nothing waits")
	w.run(2, paused.advice()).says("nothing in it waits")
}

func TestASecondTerminalApprovesWhileABatchRuns(t *testing.T) {
	t.Parallel()
	w := guardedWorkspace(t, 2)
	hold := make(chan struct{})
	w.model.SetScript(func(r modeltest.Request) modeltest.Answer {
		if strings.Contains(r.Input(), "T-2") {
			return modeltest.Answer{Hold: hold}
		}
		return modeltest.Turns(modeltest.Call("deploy", `{}`), modeltest.Answer{Text: "Shipped."})(r)
	})
	first := w.start("batch run shipper --tickets tickets.jsonl")
	first.AwaitOutput("T-1 waits for approval")
	listed := w.run(0, "run approvals", startedID(first)).prints("(T-1) asks to run deploy", "with no arguments")
	w.run(0, output{stderr: listed.stdout}.advice()).prints("Shipped.")
	close(hold)
	w.exits(first, 0).prints("2 completed")
	wantEqual(t, "deployed", w.read("deployed"), "{}\n")
}

func TestAdviceAtAPauseWorks(t *testing.T) {
	t.Parallel()
	t.Run("a worker lacks a program", func(t *testing.T) {
		t.Parallel()
		w := guardedWorkspace(t, 0)
		program := filepath.Join(w.dir, "ship")
		install := func() { w.check(os.WriteFile(program, []byte("#!/bin/sh\necho shipped\n"), 0o700)) }
		install()
		w.write("tools.yaml", "commands:\n  deploy: {run: [./ship], approval: required}\n")
		w.write("pipelines/ship.yaml", "steps: [{name: ship, tool: deploy}]\n")
		asked := w.run(3, "pipeline run ship", "Go")
		w.check(os.Remove(program))
		lacking := w.run(3, asked.advice()).says("cannot run the command deploy", "Once a worker has what it lacks")
		install()
		w.run(0, lacking.advice()).prints("shipped")
	})
	t.Run("the fix is in the definitions", func(t *testing.T) {
		t.Parallel()
		w := newWorkspace(t, 0)
		w.write("models.yaml", strings.Replace(w.model.ModelsYAML(), ", api_key_env: "+modeltest.KeyEnv, "", 1))
		keyless := w.run(3, "agent run helper", "Go").says("api_key_env", "start a new one")
		wantEqual(t, "it suggests resuming", strings.Contains(keyless.stderr, "resume"), false)
		w.run(0, keyless.advice()).prints("Cancelled")
	})
}
