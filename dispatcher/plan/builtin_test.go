package plan_test

import (
	"encoding/json"
	"strings"
	"testing"

	"agentfleet/config"
	"agentfleet/dispatcher/flow"
	"agentfleet/dispatcher/plan"
	"agentfleet/internal/language/schema"
	"agentfleet/internal/ticket"
	"agentfleet/protocol"
)

func TestAnEmptyFolderIsValid(t *testing.T) {
	t.Parallel()
	equal(t, "report", plan.Validate(files{}.load(t), keyed), plan.Report{Pipelines: 4, Agents: 10, Problems: config.Problems{}, Notices: []string{}})
}

func TestSprintScanShowsTheJudgeTheTicketAndItsFindings(t *testing.T) {
	t.Parallel()
	compiled := compile(t, files{}.load(t), "sprint-scan", keyed)
	expect(t, compiled.Notices)
	scan := compiled.Snapshot.Plan
	lint, verdict := scan.Steps[0], scan.Steps[1]
	equal(t, "steps", []string{lint.Name, lint.Tool, verdict.Name}, []string{"lint", "ticket.lint", "verdict"})
	equal(t, "needs a ticket", scan.NeedsTicket, true)
	fields, _ := schema.Fields(verdict.Schema)
	equal(t, "fields", fields, []string{"dropped_rules", "duplicates", "reason", "risks", "questions", "gap_cost", "verdict"})
	equal(t, "verdicts", schema.Enum(verdict.Schema, "verdict"), []string{"ready", "needs_work", "blocked"})

	subject := protocol.Ticket{Key: "OPS-1", Title: "Rotate ${steps.lint.output}"}
	found, _ := json.Marshal(map[string][]ticket.Problem{"lint": ticket.Lint(subject, nil)})
	if _, err := schema.Read(lint.Schema, string(found)); err != nil {
		t.Fatalf("the tool's output does not fit its schema: %v", err)
	}
	input, err := flow.Scope{Plan: scan, State: flow.State{
		Input: ticket.Text(subject),
		Steps: map[string]protocol.StepState{"lint": {Status: protocol.Completed, Structured: true, Output: string(found)}},
	}}.Fill(verdict.Input)
	if err != nil || !strings.HasPrefix(input, ticket.Text(subject)) || !strings.Contains(input, `"rule":"no_description"`) {
		t.Errorf("the judge's input is %q, %v", input, err)
	}
}

func TestCodeReviewSaysWhenTwoReviewersShareAModel(t *testing.T) {
	t.Parallel()
	expect(t, compile(t, files{}.load(t), "code-review", keyed).Notices, "review-proposer and review-disputer share the same model")
	apart := files{"models.yaml": "bindings: {review-disputer: anthropic/claude-opus-5-5}"}
	expect(t, compile(t, apart.load(t), "code-review", keyed).Notices)
}

func TestBuiltinAgents(t *testing.T) {
	t.Parallel()
	ws := files{"tools.yaml": "resources: {repo: {git: ., writable: true, check: [make]}}"}.load(t)
	for _, agent := range plan.Agents(ws, keyed) {
		equal(t, agent.Name+" is an entrypoint", agent.Entrypoint, agent.Name == "assistant" || agent.Name == "readiness-judge")
		prompt := compile(t, ws, agent.Name, keyed).Snapshot.Agents[agent.Name].SystemPrompt
		if !strings.Contains(prompt, " is data") && !strings.Contains(prompt, " are data") {
			t.Errorf("%s is not told that what it reads is data", agent.Name)
		}
	}
}
