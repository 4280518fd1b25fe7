package cli_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"agentfleet/protocol"
	"agentfleet/worker/model/modeltest"
)

// example is what a model says in one of the workspaces of examples/, and what the result must be.
type example struct {
	script func(modeltest.Request) modeltest.Answer
	// key is the ticket whose run is checked, if the example has tickets.
	key   string
	check func(w workspace, run shownRun)
}

var examples = map[string]example{
	"autonomous": {
		script: func(r modeltest.Request) modeltest.Answer {
			if !offers(r, "finish") {
				return modeltest.Answer{}
			}
			return modeltest.Turns(
				modeltest.Call("files_read", `{"path":"queue.md"}`),
				modeltest.Call("artifact_save", `{"name":"findings.md","content":"The relay limits us."}`),
				modeltest.Call("finish", `{"summary":"Halve the senders."}`),
			)(r)
		},
		key: "OPS-7",
		check: func(w workspace, run shownRun) {
			wantEqual(w.T, "the summary", run.Output, "Halve the senders.")
			w.run(0, "run show --transcripts -C examples/autonomous", run.ID).prints("MAIL_CONCURRENCY")
			w.run(0, "run artifact -C examples/autonomous "+run.ID+" findings.md").prints("The relay limits us.")
			// Three turns for the incident, and a triage for the other ticket alone.
			w.wantCalls(4)
		},
	},
	"hooks": {
		script: func(r modeltest.Request) modeltest.Answer {
			return modeltest.Answer{Text: "said by: " + strings.Join(strings.Fields(r.System)[:3], " ")}
		},
		key: "SHOP-1",
		check: func(w workspace, run shownRun) {
			wantText(w.T, run.Output, "said by: List the tests")
			wantText(w.T, run.AgentSummary, "said by: Name the security")
			for _, r := range w.model.Requests() {
				if prompt := r.System + r.Input(); strings.HasPrefix(r.System, "List the tests") {
					bug := strings.Contains(prompt, "SHOP-1")
					wantText(w.T, prompt, "said by: List the facts")
					wantEqual(w.T, "the checker's notes reach the next round", strings.Contains(prompt, "said by: Compare"), bug)
					wantEqual(w.T, "the skill joins the prompt", strings.Contains(prompt, "three releases"), !bug)
				}
			}
			// Four agents for each ticket, and the checker after both rounds of the bug.
			w.wantCalls(10)
		},
	},
	"research": {
		script: func(r modeltest.Request) modeltest.Answer {
			if offers(r, "artifact_save") {
				return modeltest.Turns(modeltest.Call("artifact_save", `{"name":"brief.md","content":"# Exports"}`), modeltest.Answer{})(r)
			}
			return modeltest.Turns(
				modeltest.Call("files_search", `{"pattern":"(?i)exports"}`),
				modeltest.Call("files_read", `{"path":"incident.md"}`),
				modeltest.Answer{Text: `{"facts":[{"fact":"The gateway waits 30 seconds","file":"incident.md"}],"unanswered":[]}`},
			)(r)
		},
		check: func(w workspace, run shownRun) {
			requests := w.model.Requests()
			wantText(w.T, requests[2].Results()[0].Text, "incident.md", "planning.md")
			wantText(w.T, requests[2].Results()[1].Text, "fail with a 504")
			wantText(w.T, requests[3].Input(), "Why do exports time out", "The gateway waits 30 seconds")
			w.run(0, "run artifact -C examples/research "+run.ID+" brief.md").prints("# Exports")
		},
	},
	"router": {
		script: func(r modeltest.Request) modeltest.Answer {
			if r.Number == 1 {
				return modeltest.Answer{Text: `{"kind":"defect"}`}
			}
			return modeltest.Answer{}
		},
		check: func(w workspace, run shownRun) {
			wantEqual(w.T, "steps", stepsOf(run), "sort completed, defect completed, feature skipped")
		},
	},
	"tool-pipeline": {
		check: func(w workspace, _ shownRun) {
			input := w.model.Requests()[0].Input()
			wantText(w.T, input, "Stream exports", "Rotate the signing key")
			wantEqual(w.T, "a fresh pull request is listed", strings.Contains(input, "typo"), false)

			asked := w.run(3, "", readmeCommands(w, "tool-pipeline")[1]...).says(`channel: "reviews"`, "pr_ids: [41,45]")
			w.run(0, asked.advice())
			wantEqual(w.T, "the outbox", w.read("examples/tool-pipeline/outbox.jsonl"), `{"channel":"reviews","pr_ids":[41,45]}`+"\n")
			w.run(0, "run show -C examples/tool-pipeline", idPattern.FindString(asked.stderr)).prints("- - open_prs", "- notify", "approved")
		},
	},
}

func offers(r modeltest.Request, tool string) bool {
	return slices.ContainsFunc(r.Tools, func(offered protocol.ToolDefinition) bool { return offered.Name == tool })
}

func stepsOf(run shownRun) string {
	var steps []string
	for _, step := range run.Steps {
		steps = append(steps, step.Name+" "+string(step.Status))
	}
	return strings.Join(steps, ", ")
}

var (
	commandLine = regexp.MustCompile(`(?m)^\s*agentfleet (.*)$`)
	shellWord   = regexp.MustCompile(`"([^"]*)"|'([^']*)'|(#.*)|(\S+)`)
)

// readmeCommands gives the arguments of each command in an example's README.
func readmeCommands(w workspace, name string) (commands [][]string) {
	w.Helper()
	readme := strings.ReplaceAll(w.read(filepath.Join("examples", name, "README.md")), "\\\n", "")
	for _, line := range commandLine.FindAllStringSubmatch(readme, -1) {
		var words []string
		for _, word := range shellWord.FindAllStringSubmatch(line[1], -1) {
			if comment := word[3]; comment == "" {
				words = append(words, word[1]+word[2]+word[4])
			}
		}
		commands = append(commands, words)
	}
	if len(commands) == 0 {
		w.Fatalf("the README of examples/%s has no command", name)
	}
	return commands
}

// copyExamples leaves out what running an example in the checkout has left there.
func (w workspace) copyExamples() {
	w.check(filepath.WalkDir("../../examples", func(path string, entry os.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.Name() == ".agentfleet":
			return filepath.SkipDir
		case entry.IsDir() || entry.Name() == "outbox.jsonl":
			return nil
		}
		text, err := os.ReadFile(path)
		w.write(strings.TrimPrefix(filepath.ToSlash(path), "../../"), string(text))
		return err
	}))
}

func TestEveryExampleRunsAsItsREADMESays(t *testing.T) {
	t.Parallel()
	entries, err := os.ReadDir("../../examples")
	if err != nil {
		t.Fatal(err)
	}
	folders := slices.DeleteFunc(entries, func(entry os.DirEntry) bool { return !entry.IsDir() })
	wantEqual(t, "folders in examples/, against those checked here", len(folders), len(examples))
	for _, folder := range folders {
		t.Run(folder.Name(), func(t *testing.T) {
			t.Parallel()
			example, known := examples[folder.Name()]
			if !known {
				t.Fatal("add what this example must do to the table of examples")
			}
			w, dir := newWorkspace(t, 0).with("PATH="+os.Getenv("PATH")), "examples/"+folder.Name()
			w.copyExamples()
			w.write(dir+"/models.yaml", w.model.ModelsYAML())
			w.model.SetScript(example.script)
			w.run(0, "validate -C", dir)
			command, shell := readmeCommands(w, folder.Name())[0], w
			if !slices.Contains(command, "-C") {
				shell.dir = filepath.Join(w.dir, dir)
			}
			shell.run(0, "", command...)
			if at := slices.Index(command, "--dry-run"); at >= 0 {
				w.wantCalls(0)
				shell.run(0, "", slices.Delete(command, at, at+1)...)
			}
			runs := parse[[]protocol.RunView](w.run(0, "run list --json -C", dir))
			at := slices.IndexFunc(runs, func(run protocol.RunView) bool { return !run.DryRun && run.Key == example.key })
			if at < 0 {
				t.Fatalf("no run of %q is among %+v", example.key, runs)
			}
			example.check(w, parse[shownRun](w.run(0, "run show --json -C "+dir, runs[at].ID)))
		})
	}
}
