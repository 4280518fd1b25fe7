package flow_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/txtar"

	"agentfleet/config"
	"agentfleet/dispatcher/flow"
	"agentfleet/dispatcher/plan"
	"agentfleet/protocol"
)

var update = flag.Bool("update", false, "rewrite the transcripts in testdata")

// TestTranscripts plays each file in testdata: a pipeline, then a transcript whose lines that start
// with "> " are events and whose other lines are what must follow from them. Events joined by " & "
// arrive together:
//
//	new INPUT          begin a fresh run       done STEP TEXT     answer; JSON is structured
//	start              let a pending run begin partial STEP TEXT  answer, cut off
//	cancel                                     fail STEP ERROR
//	retry [STEP]                               over STEP SCOPE    fail on a budget
//	                                           wrote STEP ERROR   fail after a write
//
// Every result takes one second.
func TestTranscripts(t *testing.T) {
	files, err := filepath.Glob("testdata/*.txt")
	if err != nil || len(files) == 0 {
		t.Fatalf("no transcripts: %v", err)
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			archive, err := txtar.ParseFile(file)
			if err != nil {
				t.Fatal(err)
			}
			p := &player{t: t, plan: compile(t, archive.Files[0].Data)}
			want := string(archive.Files[1].Data)
			for line := range strings.Lines(want) {
				if events, ok := strings.CutPrefix(line, "> "); ok {
					p.out.WriteString(line)
					p.play(strings.TrimSpace(events))
				}
			}
			if *update {
				archive.Files[1].Data = []byte(p.out.String())
				if err := os.WriteFile(file, txtar.Format(archive), 0o644); err != nil {
					t.Fatal(err)
				}
			} else if got := p.out.String(); got != want {
				t.Errorf("the transcript differs; run with -update and read the diff. Got:\n%s", got)
			}
		})
	}
}

func compile(t *testing.T, pipeline []byte) protocol.Plan {
	dir := t.TempDir()
	files := map[string]string{
		"pipelines/test.yaml": string(pipeline),
		"agents/main.yaml":    "system_prompt: Answer.",
		"agents/judge.yaml":   "system_prompt: Answer.\noutput_schema: {type: object}",
		"agents/backup.yaml":  "system_prompt: Answer.",
	}
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	compiled, err := plan.Compile(config.Load(dir), plan.Target{Pipeline: "test"},
		plan.Options{DryRun: true, Getenv: func(string) string { return "" }})
	if err != nil {
		t.Fatal(err)
	}
	selector, err := plan.NewSelector(compiled.Snapshot.Plan)
	if err != nil {
		t.Fatal(err)
	}
	attached, err := selector.Select(sampleTicket)
	if err != nil {
		t.Fatal(err)
	}
	return compiled.Snapshot.Plan.For(attached)
}

var sampleTicket = &protocol.Ticket{
	Key: "AB-1", Title: "Escape {{braces}} and ${input}", Labels: []string{"api", "<ui>"},
	Fields: map[string]json.RawMessage{"Points": json.RawMessage("3")},
}

// marking is the tags around an output that is added to an input.
var marking = regexp.MustCompile(`\n<data_[0-9a-f]{12}>\n|\n</data_[0-9a-f]{12}>`)

type player struct {
	t     *testing.T
	plan  protocol.Plan
	state flow.State
	out   strings.Builder
}

func (p *player) say(format string, args ...any) { fmt.Fprintf(&p.out, "  "+format+"\n", args...) }

func (p *player) play(line string) {
	events := flow.Events{Results: map[string]protocol.Result{}}
	for event := range strings.SplitSeq(line, " & ") {
		verb, rest, _ := strings.Cut(event, " ")
		step, text, _ := strings.Cut(rest, " ")
		answer := protocol.Result{Output: text, Structured: strings.HasPrefix(text, "{"), Worked: time.Second}
		switch verb {
		case "new":
			p.state = flow.State{Run: protocol.RunState{Status: protocol.Pending}, Input: rest, Ticket: sampleTicket}
		case "start":
			events.Start = true
		case "cancel":
			events.Cancel = true
		case "done":
			answer.Status = protocol.Completed
			events.Results[step] = answer
		case "partial":
			answer.Status, answer.Error = protocol.Partial, "cut off"
			events.Results[step] = answer
		case "fail":
			events.Results[step] = protocol.Result{Status: protocol.Failed, Error: text, Worked: time.Second}
		case "wrote":
			events.Results[step] = protocol.Result{Status: protocol.Failed, Error: text, Wrote: true, Worked: time.Second}
		case "over":
			events.Results[step] = protocol.Result{Status: protocol.Failed, Error: "over budget", OverBudget: text, Worked: time.Second}
		case "retry":
			state, err := flow.Retry(p.plan, p.state, step)
			if err != nil {
				p.say("refused: %v", err)
				return
			}
			if p.state, events.Start = state.State, true; len(state.Restarted) > 0 {
				p.say("restart %s", strings.Join(state.Restarted, ", "))
			}
		default:
			p.t.Fatalf("unknown event %q", event)
		}
	}
	before := maps.Clone(p.state.Steps)
	next, effects := flow.Advance(p.plan, p.state, events, time.Unix(1, 0))
	if !maps.Equal(before, p.state.Steps) {
		p.t.Errorf("%s: Advance changed the state that it was given", line)
	}
	p.report(next, effects)
	p.state = next
}

func (p *player) report(next flow.State, effects flow.Effects) {
	for step := range protocol.Walk(p.plan.Steps) {
		if state := next.Steps[step.Name]; state.Status.Ended() && state.Status != p.state.Steps[step.Name].Status {
			line := strings.TrimSpace(fmt.Sprintf("%s %s %s", step.Name, state.Status, state.Error))
			if state.StopReason != "" {
				line += " because " + state.StopReason
			}
			p.say("%s", line)
		}
	}
	for _, step := range effects.Stop {
		p.say("stop %s", step)
	}
	for _, dispatch := range effects.Dispatch {
		task := dispatch.Task
		line := fmt.Sprintf("dispatch %s #%d %s %q", task.Step, task.Attempt, task.Agent, marking.ReplaceAllString(task.Input, "|"))
		if task.Tool != "" {
			line = strings.TrimSpace(fmt.Sprintf("dispatch %s #%d %s %s", task.Step, task.Attempt, task.Tool, task.Params))
		}
		if dispatch.Delay > 0 {
			line += fmt.Sprintf(" after %s", dispatch.Delay)
		}
		for _, budget := range task.Budgets {
			line += fmt.Sprintf(" [budget %s/%d, %s used]", budget.Scope, budget.Retries, budget.TimeUsed)
		}
		p.say("%s", line)
	}
	if next.Run.Status.Ended() && next.Run.Status != p.state.Run.Status {
		vars, _ := next.Vars(p.plan)
		text, _ := json.Marshal(vars)
		p.say("run %s output=%q vars=%s error=%q", next.Run.Status, next.RunOutput(p.plan), text, next.Run.Error)
		if summary := next.AgentSummary(p.plan); summary != "" {
			p.say("summary %q", summary)
		}
	}
}
