package fleet

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"agentfleet/e2e/rig"
	"agentfleet/protocol"
	"agentfleet/server/service"
	"agentfleet/worker/model/modeltest"
)

func (f *fleet) submitTicket(pipeline string, dryRun bool, attach ...protocol.AttachRequest) string {
	f.t.Helper()
	f.write("pipelines/test.yaml", pipeline)
	run, err := f.SubmitRun(f.ctx, service.Process, protocol.RunRequest{
		Submission: protocol.Submission{Pipeline: "test", DryRun: dryRun}, Attach: attach,
		Ticket: &protocol.Ticket{Key: "AB-1", Title: "Refund times out"},
	})
	f.check(err)
	return run.ID
}

func TestAnAutonomousAgent(t *testing.T) {
	t.Parallel()
	save := modeltest.Call("artifact_save", `{"name":"plan.md","content":"The plan"}`)
	for name, test := range map[string]struct {
		turns            []modeltest.Answer
		status           protocol.Status
		summary, comment string
	}{
		"finishes": {
			[]modeltest.Answer{{Text: "Thinking"}, modeltest.Call("finish", "{}"), save.And("finish", `{"summary":"Fixed","comment":"Please review"}`)},
			protocol.Completed, "Fixed", "Please review",
		},
		"never says a word": {
			[]modeltest.Answer{save, save, save},
			protocol.Partial,
			"Stopped before finishing, since it reached max_iterations (3).", "Stopped before finishing, since it reached max_iterations (3).",
		},
		"runs out of turns": {
			[]modeltest.Answer{save, {Text: "Thinking"}, {Text: "Half way"}},
			protocol.Partial, "Half way", "Stopped before finishing, since it reached max_iterations (3).\n\nHalf way",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := start(t, options{provider: modeltest.Options{Script: modeltest.Turns(test.turns...)}})
			f.write("agents/fixer.yaml", "system_prompt: fixer\nmax_iterations: 3")
			run := f.awaitRun(f.submitTicket(threeSteps+"\nattach: [{agent: fixer, mode: autonomous, tickets: [AB-1]}]", false), test.status)
			if run.Digest != test.summary || run.Output != test.summary || len(run.Steps) != 1 || len(f.callers()) != 3 {
				t.Errorf("after calls by %v: %+v", f.callers(), run)
			}
			artifact, err := f.Artifact(f.ctx, service.Process, run.ID, "plan.md")
			f.check(err)
			stored, err := f.store.Run(f.ctx, run.ID)
			f.check(err)
			if comment := stored.Draft("fixer").Comment; artifact.Content != "The plan" || comment != test.comment {
				t.Errorf("the artifact is %q and the staged comment %q", artifact.Content, comment)
			}
		})
	}
}

func TestTheSummaryWaitsForAParallelAgent(t *testing.T) {
	t.Parallel()
	held, open := gate(t)
	f := start(t, options{provider: modeltest.Options{Script: func(request modeltest.Request) modeltest.Answer {
		if strings.HasPrefix(request.System, "backup") {
			return modeltest.Answer{Text: "No risk", Hold: held}
		}
		return modeltest.Answer{Text: request.System}
	}}})
	id := f.submitTicket(threeSteps, false, protocol.AttachRequest{Agent: "backup", Mode: protocol.ModeParallel})
	rig.Eventually(t, "the main execution to end", func() bool { return f.run(id).Output == "third" })
	if run := f.run(id); run.Status != protocol.Running || run.Digest != "" {
		t.Errorf("the run did not wait: %+v", run)
	}
	open()
	if run := f.awaitRun(id, protocol.Completed); run.Digest != "backup:\nNo risk" || run.Output != "third" {
		t.Errorf("summary %q and output %q", run.Digest, run.Output)
	}
}

func TestACallAttachesToOneTicketOfABatch(t *testing.T) {
	t.Parallel()
	f := start(t, options{provider: modeltest.Options{Script: func(r modeltest.Request) modeltest.Answer { return modeltest.Answer{Text: r.System} }}})
	f.write("pipelines/test.yaml", plainStep)
	request := batchRequest(4)
	request.Attach = map[string][]protocol.AttachRequest{
		"ab-2": {{Agent: "second", Mode: protocol.ModeStandalone}}, "AB-3": {{Agent: "third", Mode: protocol.ModeParallel}},
	}
	if _, err := f.SubmitBatch(f.ctx, service.Process, request, tickets(2)); !protocol.IsRefusal(err, protocol.Invalid) {
		t.Errorf("attaching to a ticket outside the batch gave %v", err)
	}
	batch, err := f.SubmitBatch(f.ctx, service.Process, request, tickets(3))
	f.check(err)
	f.awaitBatch(batch.ID, protocol.Counts{Total: 3, Completed: 3})
	views, err := f.BatchTickets(f.ctx, service.Process, batch.ID, protocol.Page{Limit: 3})
	f.check(err)
	for i, want := range []string{"first|", "second|", "first|third:\nthird"} {
		if got := views[i].Output + "|" + views[i].Digest; got != want {
			t.Errorf("%s gave %q, want %q", views[i].Key, got, want)
		}
	}
}

func TestSkillsAndKnowledgeJoinThePrompt(t *testing.T) {
	t.Parallel()
	f := start(t, options{provider: modeltest.Options{Kind: protocol.KindAnthropic}})
	f.write("skills/timeouts/SKILL.md", "---\ntriggers: ['times? ?out']\n---\nCheck the deadline.")
	f.write("skills/css/SKILL.md", "---\ntriggers: [css]\n---\nCheck the cascade.")
	f.write("knowledge/notes.md", "# Refunds\nThey take 14 days.\n# Deploys\nNever on Fridays.")

	f.awaitRun(f.submitTicket(plainStep, true), protocol.Completed)
	run := f.awaitRun(f.submitTicket(plainStep, false), protocol.Completed)
	var body struct {
		System []struct {
			Text  string          `json:"text"`
			Cache json.RawMessage `json:"cache_control"`
		} `json:"system"`
	}
	f.check(json.Unmarshal(f.provider.Requests()[0].Body, &body))
	if len(body.System) != 2 || body.System[0].Text != "first" || body.System[0].Cache == nil {
		t.Fatalf("the agent's own prompt is not cached by itself: %+v", body.System)
	}
	for text, want := range map[string]bool{"deadline": true, "14 days": true, "cascade": false, "Fridays": false} {
		if strings.Contains(body.System[1].Text, text) != want {
			t.Errorf("%q in the prompt is not %v: %s", text, want, body.System[1].Text)
		}
	}
	_, err := f.DisableSkill(f.ctx, service.Process, "timeouts", true)
	f.check(err)
	without := f.awaitRun(f.submitTicket(plainStep, false), protocol.Completed)
	if !slices.Equal(run.Steps[0].Skills, []string{"timeouts"}) || without.Steps[0].Skills != nil {
		t.Errorf("the step had %v, and %v once that was disabled", run.Steps[0].Skills, without.Steps[0].Skills)
	}
	skills, err := f.Skills(f.ctx, service.Process)
	f.check(err)
	if want := (protocol.SkillRecord{Uses: 1, Successes: 1, Disabled: true}); skills[1].SkillRecord != want || skills[0].Uses != 0 {
		t.Errorf("the records are %+v", skills)
	}
}
