package agent_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"agentfleet/e2e/fleettest"
	"agentfleet/e2e/rig"
	"agentfleet/protocol"
	"agentfleet/server/service"
	"agentfleet/worker/model/modeltest"
)

func submitTicket(f *fleettest.Fleet, pipeline string, dryRun bool, attach ...protocol.AttachRequest) string {
	f.T.Helper()
	f.Write("pipelines/test.yaml", pipeline)
	run, err := f.SubmitRun(f.Ctx, service.Process, protocol.RunRequest{
		Submission: protocol.Submission{Pipeline: "test", DryRun: dryRun}, Attach: attach,
		Ticket: &protocol.Ticket{Key: "AB-1", Title: "Refund times out"},
	})
	f.Check(err)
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
			f := fleettest.Start(t, fleettest.Options{Provider: modeltest.Options{Script: modeltest.Turns(test.turns...)}})
			f.Write("agents/fixer.yaml", "system_prompt: fixer\nmax_iterations: 3")
			run := f.AwaitRun(submitTicket(f, fleettest.ThreeSteps+"\nattach: [{agent: fixer, mode: autonomous, tickets: [AB-1]}]", false), test.status)
			if run.AgentSummary != test.summary || run.Output != test.summary || len(run.Steps) != 1 || len(f.Callers()) != 3 {
				t.Errorf("after calls by %v: %+v", f.Callers(), run)
			}
			artifact, err := f.Artifact(f.Ctx, service.Process, run.ID, "plan.md")
			f.Check(err)
			stored, err := f.Store.Run(f.Ctx, run.ID)
			f.Check(err)
			if comment := stored.Draft("fixer").Comment; artifact.Content != "The plan" || comment != test.comment {
				t.Errorf("the artifact is %q and the staged comment %q", artifact.Content, comment)
			}
		})
	}
}

func TestTheSummaryWaitsForAParallelAgent(t *testing.T) {
	t.Parallel()
	held, open := fleettest.Latch(t)
	f := fleettest.Start(t, fleettest.Options{Provider: modeltest.Options{Script: func(request modeltest.Request) modeltest.Answer {
		if strings.HasPrefix(request.System, "backup") {
			return modeltest.Answer{Text: "No risk", Hold: held}
		}
		return modeltest.Answer{Text: request.System}
	}}})
	id := submitTicket(f, fleettest.ThreeSteps, false, protocol.AttachRequest{Agent: "backup", Mode: protocol.ModeParallel})
	rig.Eventually(t, "the main execution to end", func() bool { return f.RunView(id).Output == "third" })
	if run := f.RunView(id); run.Status != protocol.Running || run.AgentSummary != "" {
		t.Errorf("the run did not wait: %+v", run)
	}
	open()
	if run := f.AwaitRun(id, protocol.Completed); run.AgentSummary != "backup:\nNo risk" || run.Output != "third" {
		t.Errorf("summary %q and output %q", run.AgentSummary, run.Output)
	}
}

func TestSkillsAndKnowledgeJoinThePrompt(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, fleettest.Options{Provider: modeltest.Options{Kind: protocol.KindAnthropic}})
	f.Write("skills/timeouts/SKILL.md", "---\ntriggers: ['times? ?out']\n---\nCheck the deadline.")
	f.Write("skills/css/SKILL.md", "---\ntriggers: [css]\n---\nCheck the cascade.")
	f.Write("knowledge/notes.md", "# Refunds\nThey take 14 days.\n# Deploys\nNever on Fridays.")
	// A single run's prompt is cached only if its conversation can go on.
	f.Write("agents/first.yaml", "system_prompt: first\ntools: [ticket.lint]")

	f.AwaitRun(submitTicket(f, fleettest.PlainStep, true), protocol.Completed)
	run := f.AwaitRun(submitTicket(f, fleettest.PlainStep, false), protocol.Completed)
	var body struct {
		System []struct {
			Text  string          `json:"text"`
			Cache json.RawMessage `json:"cache_control"`
		} `json:"system"`
	}
	f.Check(json.Unmarshal(f.Provider.Requests()[0].Body, &body))
	if len(body.System) != 2 || body.System[0].Text != "first" || body.System[0].Cache == nil {
		t.Fatalf("the agent's own prompt is not cached by itself: %+v", body.System)
	}
	for text, want := range map[string]bool{"deadline": true, "14 days": true, "cascade": false, "Fridays": false} {
		if strings.Contains(body.System[1].Text, text) != want {
			t.Errorf("%q in the prompt is not %v: %s", text, want, body.System[1].Text)
		}
	}
	_, err := f.DisableSkill(f.Ctx, service.Process, "timeouts", true)
	f.Check(err)
	without := f.AwaitRun(submitTicket(f, fleettest.PlainStep, false), protocol.Completed)
	if !slices.Equal(run.Steps[0].Skills, []string{"timeouts"}) || without.Steps[0].Skills != nil {
		t.Errorf("the step had %v, and %v once that was disabled", run.Steps[0].Skills, without.Steps[0].Skills)
	}
	skills, err := f.Skills(f.Ctx, service.Process)
	f.Check(err)
	if want := (protocol.SkillRecord{Uses: 1, Successes: 1, Disabled: true}); skills[1].SkillRecord != want || skills[0].Uses != 0 {
		t.Errorf("the records are %+v", skills)
	}
}
