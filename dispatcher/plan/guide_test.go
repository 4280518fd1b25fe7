package plan_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"agentfleet/dispatcher/plan"
)

// example matches a fenced block whose first line is a comment that names its file.
var example = regexp.MustCompile("(?s)```(?:yaml\n# |markdown\n<!-- )(\\S+)[^\n]*\n(.*?)```")

func TestTheGuidesExamplesLoad(t *testing.T) {
	t.Parallel()
	content, err := os.ReadFile("../../docs/pipelines.md")
	if err != nil {
		t.Fatal(err)
	}
	guide := strings.ReplaceAll(string(content), "\r\n", "\n")
	workspace := files{}
	for _, match := range example.FindAllStringSubmatch(guide, -1) {
		workspace[match[1]] = match[2]
	}
	equal(t, "examples that name their file", len(workspace), strings.Count(guide, "```yaml")+strings.Count(guide, "```markdown"))
	ws := workspace.load(t)
	report := plan.Validate(ws, keyed)
	expect(t, report.Problems)
	expect(t, report.Notices)
	equal(t, "steps of triage", len(compile(t, ws, "triage", keyed).Snapshot.Plan.Steps), 3)
}

func TestTheToolGuidesExamplesLoad(t *testing.T) {
	t.Parallel()
	content, err := os.ReadFile("../../docs/tools.md")
	if err != nil {
		t.Fatal(err)
	}
	workspace := files{}
	for _, match := range example.FindAllStringSubmatch(strings.ReplaceAll(string(content), "\r\n", "\n"), -1) {
		workspace[match[1]] = match[2]
	}
	ws := workspace.load(t)
	expect(t, plan.Validate(ws, keyed).Problems)
	equal(t, "steps of announce", len(compile(t, ws, "announce", elsewhere).Snapshot.Plan.Steps), 3)
}
