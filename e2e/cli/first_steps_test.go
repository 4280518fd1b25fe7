package cli_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"agentfleet/e2e/rig"
	"agentfleet/protocol"
)

func sampleSprint(t *testing.T) string {
	t.Helper()
	path, err := filepath.Abs("../../examples/sprint.csv")
	if err != nil {
		t.Fatal(err)
	}
	return path
}

func TestADryRunNeedsNothingAndANewProcessShowsIt(t *testing.T) {
	t.Parallel()
	w := emptyWorkspace(t)
	first := parse[[]protocol.Ticket](w.run(0, "ticket list --json --tickets", sampleSprint(t)))[0]
	ran := w.run(0, "batch run sprint-scan --dry-run --limit 3 --report report.md --tickets", sampleSprint(t))
	ran.says("dry run").prints("The prompt of step", first.Key, first.Title)

	batch := parse[[]protocol.BatchView](w.run(0, "batches list --json"))[0]
	wantEqual(t, "counts", batch.Counts, protocol.Counts{Total: 3, Completed: 3})
	if !batch.DryRun || batch.Cost != 0 || batch.Estimate == nil || batch.Estimate.High == 0 || batch.Trigger != protocol.TriggerCLI {
		t.Fatalf("got %+v", batch)
	}
	ran.prints(batch.Estimate.Low.String(), batch.Estimate.High.String())
	run := w.run(0, "batch show --json", batch.ID).batch().Tickets[0].Run
	for _, text := range []string{
		ran.stdout, w.read("report.md"), w.run(0, "batch list").stdout, w.run(0, "batch show", batch.ID).stdout,
		w.run(0, "batch report", batch.ID).stdout, w.run(0, "run show --transcripts", run).prints("system:", first.Title).stdout,
	} {
		wantText(t, strings.ToLower(text), "dry run")
	}
	wantEqual(t, "the state's ignore file", w.read(".agentfleet/.gitignore"), "*\n")
	state, err := os.Stat(filepath.Join(w.dir, ".agentfleet"))
	w.check(err)
	wantEqual(t, "the state's mode", state.Mode().Perm(), 0o700)
}

func TestReadingAnEmptyFolderCreatesNothing(t *testing.T) {
	t.Parallel()
	w := emptyWorkspace(t)
	for _, line := range []string{"batch list --json", "runs list --json", "spend --calls --json"} {
		wantEqual(t, line, w.run(0, line).stdout, "[]\n")
	}
	w.run(0, "spend --json").prints(`"rows": []`)
	w.run(0, "validate").prints("No problems")
	w.run(0, "pipelines list").prints("sprint-scan", "code-review")
	w.run(0, "pipeline show @builtin/sprint-scan").prints("ticket.lint")
	w.run(0, "agent list").prints("review-arbiter")
	w.run(0, "__complete batch run", "").prints("sprint-scan\t")
	w.run(0, "--version").prints("agentfleet version")
	w.run(2, "batch wait b-7k2m9xq4").says("b-7k2m9xq4")
	entries, err := os.ReadDir(w.dir)
	w.check(err)
	wantEqual(t, "files", len(entries), 0)
}

func TestInitGivesAWorkspaceThatRunsAndOverwritesNothing(t *testing.T) {
	t.Parallel()
	w := emptyWorkspace(t)
	w.write("fleet/agentfleet.yaml", "batch: {concurrency: 2}\n")
	advice := w.run(0, "-C fleet init").prints("kept     fleet/agentfleet.yaml", "created  fleet/pipelines/triage.yaml").advice()
	batch := w.run(0, advice+" --json").prints(`"prompts"`, "You sort tickets").batch()
	wantEqual(t, "counts", batch.Counts, protocol.Counts{Total: 3, Completed: 3})
	wantEqual(t, "concurrency", batch.Concurrency, 2)
}

func TestEachMistakeGetsOneClearMessage(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, 2)
	w.write("pipelines/placeholder.yaml", "steps:\n  - {name: a, agent: helper, input: '${ticket.titel}'}\n")
	w.write("pipelines/key.yaml", "steps:\n  - name: a\n    agent: helper\n    on_eror: continue\n")
	w.write("other/agentfleet.yaml", "\nworker: {slot: 4}\n")
	nowhere := rig.Address(t)
	servers := []string{"AGENTFLEET_REDIS_URL=redis://:hunter2@" + nowhere, "AGENTFLEET_NATS_URL=nats://" + nowhere}
	const batch = "batch run helper --tickets tickets.jsonl"
	for _, c := range []struct {
		line  string
		env   []string
		words []string
	}{
		{line: batch + " --sprint Sprint7", words: []string{"Sprint7", "Sprint 1"}},
		{line: "batch run key --tickets tickets.jsonl", words: []string{"pipelines/key.yaml:4:", `did you mean "on_error"`}},
		{line: "-C other batch list", words: []string{"agentfleet.yaml:2:", `did you mean "slots"`}},
		{line: batch, env: []string{"MODELTEST_KEY="}, words: []string{"MODELTEST_KEY"}},
		{line: "dispatcher", env: servers, words: []string{"Redis", nowhere}},
		{line: batch, env: servers, words: []string{"AGENTFLEET_SERVER"}},
		{line: "batch list --token x --server http://" + nowhere, words: []string{"cannot reach", nowhere}},
		{line: "worker", words: []string{"redis.url", "agentfleet serve"}},
		{line: batch + " --detach", words: []string{"agentfleet serve"}},
		{line: batch + " --report nowhere/report.md", words: []string{"cannot write the report"}},
		{line: batch + " --fail-on vars.", words: []string{"--fail-on"}},
		{line: "agent run helper --tickets tickets.jsonl", words: []string{"one ticket, not 2"}},
	} {
		got := w.with(c.env...).run(2, c.line).says(c.words...)
		if got.stdout != "" || strings.Count(got.stderr, "\n") > 4 || strings.Contains(got.stderr, "hunter2") {
			t.Errorf("%s printed:\n%s%s", c.line, got.stdout, got.stderr)
		}
	}
	w.run(2, "validate").says("placeholder.yaml:2:", "key.yaml:4:", "2 problems")
	w.wantCalls(0)
	emptyWorkspace(t).run(2, "batch run sprint-scan --tickets", sampleSprint(t)).says("ANTHROPIC_API_KEY", "ollama", "--dry-run")
}
